package pipeline

import (
	"context"
	"slices"
	"time"

	"spillway/internal/deadletter"
)

// rounds tracks the letters on their way to the route. A round is the letters of
// all the batches that were judged since the last one began.
type rounds struct {
	waiting      []*batch // for the next round
	waitingBytes int      // of their letters
	bytes        int      // of all letters that are not durable yet
	running      int
	begunAt      time.Time
	done         chan keptRound
}

type keptRound struct {
	batches []*batch
	places  deadletter.Places
	err     error
}

const (
	mostRounds = 64
	roundEvery = 500 * time.Millisecond // each costs requests
)

func (r *rounds) add(b *batch) {
	if len(b.letters) > 0 {
		r.waiting, r.waitingBytes, r.bytes = append(r.waiting, b), r.waitingBytes+b.letterBytes, r.bytes+b.letterBytes
	}
}

// unsure reports whether the route may have letters of unsettled records that the recovery did not see.
func (s *session) unsure() bool { return s.earlier.unsure && s.saved.Offset <= s.earlier.last }

// roundDue says when to begin a round. It is zero if that is not before another has ended.
func (s *session) roundDue() time.Time {
	r := &s.rounds
	switch {
	case len(r.waiting) == 0:
		return time.Time{}
	case r.running == 0:
		return time.Now()
	case !s.opts.Keeper.Overlaps() || s.unsure() || r.running == mostRounds:
		return time.Time{}
	case !s.reader.active:
		return time.Now()
	case r.waitingBytes >= s.reader.inbox.fairShare()/32, s.cleared < len(s.queue):
		// To wait for the round before would cost memory, or keep rows waiting for two commits.
		return r.begunAt.Add(roundEvery)
	}
	return time.Time{}
}

// keepLetters begins a round.
func (s *session) keepLetters(ctx context.Context) {
	batches := s.rounds.waiting
	d := deadletter.Delivery{Letters: slices.Clip(batches[0].letters), Since: s.committedSince()}
	for _, b := range batches[1:] {
		d.Letters = append(d.Letters, b.letters...)
	}
	s.lane.position.written = max(s.lane.position.written, d.Letters[len(d.Letters)-1].Record.Offset)
	s.rounds.running++
	s.rounds.waiting, s.rounds.waitingBytes, s.rounds.begunAt = nil, 0, time.Now()
	earlier, unsure := &s.earlier, s.unsure()
	s.background.Go(func() {
		places, err := s.lane.pipeline.keep(ctx, d, unsure, earlier)
		s.rounds.done <- keptRound{batches, places, err}
	})
}

func (s *session) lettersKept(kept keptRound) error {
	s.rounds.running--
	if kept.err != nil {
		return kept.err
	}
	// Once a token has passed a parked letter, only the checkpoint says that there is one.
	s.commitFirst = noteLetters(s.saved, kept.places) || s.commitFirst
	for _, b := range kept.batches {
		for i := range b.letters {
			b.counts.addLetter(kept.places[b.letters[i].Record.Offset])
		}
		s.reader.inbox.charge(-b.letterBytes)
		s.rounds.bytes -= b.letterBytes
		b.letters, b.letterBytes = nil, 0
	}
	s.owing = slices.DeleteFunc(s.owing, func(b *batch) bool { return len(b.letters) == 0 })
	return nil
}

// endRounds takes note of the letters that became durable after the session had failed, so that the next need not look for them.
func (s *session) endRounds() {
	for s.rounds.running > 0 {
		_ = s.lettersKept(<-s.rounds.done) // what is not kept stays owed
	}
}

// lettersFillShare reports that judging must wait for the route (invariant 8). To pause
// the fetching is not enough, as a letter's document can be far larger than its record.
func (s *session) lettersFillShare() bool { return s.rounds.bytes > s.reader.inbox.fairShare() }
