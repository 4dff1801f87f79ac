package pipeline

import (
	"cmp"
	"context"
	"slices"
	"time"

	"spillway/internal/checkpoint"
	"spillway/internal/destination"
	"spillway/internal/judge"
	"spillway/internal/record"
	"spillway/internal/table"
)

// A batch is a stretch of the partition that has been judged.
type batch struct {
	first, next int64 // it covers the offsets [first, next)
	epoch       int32
	last        checkpoint.Witness // of its last record
	oldest      int64              // the earliest timestamp of its records, or the time of judging
	judgedAt    time.Time
	readAfter   time.Time // the same by this process's clock: the columns are read again after it
	counts      Counts
	merged      bool  // it has absorbed others, and awaits the query for refused rows
	failed      []int // the indexes of the records that failed, for the breaker

	letters     []record.Letter // until a round takes them
	letterBytes int
	unkept      []int64 // their offsets, until they are durable
	loads       []load
}

// size is the memory that the batch holds.
func (b *batch) size() int {
	size := b.letterBytes
	for i := range b.loads {
		size += len(b.loads[i].rows.Body)
	}
	return size
}

// A load is one append.
type load struct {
	channel   *channel
	rows      destination.Batch
	last      int64
	records   int
	columns   table.Fingerprint // that they were judged against
	attempted bool
}

// judgeNext turns the oldest records of the inbox into a batch.
func (s *session) judgeNext(ctx context.Context) error {
	bench, giveBack, err := s.borrow(ctx)
	if err != nil {
		return err
	}
	defer giveBack()

	inbox, lane := s.reader.inbox, s.lane
	taken, size := inbox.take(bench.records, lane.batchBytes, lane.bisection.Limit(s.reader.next), lane.stopAt)
	defer func() { inbox.charge(-size) }()
	bench.records, lane.position.stable = taken.Records, max(lane.position.stable, taken.Stable)
	if err := s.checkFeedStart(ctx, taken); err != nil || taken.Next <= s.reader.next {
		return err
	}
	verdicts, err := s.judgeBatch(ctx, bench.judge, taken.Records)
	if err != nil {
		return err
	}
	if rest := taken; len(verdicts) < len(taken.Records) {
		rest.Records = slices.Clone(taken.Records[len(verdicts):])
		taken.Next = rest.Records[0].Offset
		size -= inbox.putBack(rest)
	}
	b := &batch{first: s.reader.next, next: taken.Next, epoch: taken.Epoch, judgedAt: s.now(), readAfter: time.Now()}
	b.oldest = b.judgedAt.UnixMilli()
	s.sort(b, bench, verdicts)
	b.loads = bench.compress()
	s.enqueue(b)
	if b.counts.Read > 0 {
		b.last = checkpoint.WitnessOf(&taken.Records[b.counts.Read-1])
		s.reach(b.last)
	}
	return nil
}

// reach makes sure that the group knows how far the log was read before anything of it is written.
// Should the broker then lose those records, the next owner finds others in their place (invariant 10).
func (s *session) reach(last checkpoint.Witness) {
	if last.Next <= s.saved.Reached.Next {
		return
	}
	// In a backlog, one commit then serves several batches.
	if newest, found := s.reader.inbox.newest(s.lane.stopAt); found {
		last = checkpoint.WitnessOf(&newest)
	}
	s.saved.Reached, s.commitFirst = last, true
}

// sort gives each record its one place (invariant 1).
func (s *session) sort(b *batch, bench *workbench, verdicts []judge.Verdict) {
	failures := 0
	for i := range verdicts {
		if verdicts[i].Outcome == judge.DeadLetter {
			failures++
		}
	}
	b.letters, b.unkept, b.failed = make([]record.Letter, 0, failures), make([]int64, 0, failures), make([]int, 0, failures)
	var c *channel // nil for a record that failed before table_from named its table
	for i := range verdicts {
		r, verdict := &bench.records[i], &verdicts[i]
		if i == 0 || verdict.Table != verdicts[i-1].Table {
			c = s.channels[verdict.Table]
		}
		place := s.earlier.places[r.Offset]
		covered := c != nil && r.Offset <= c.opened.Token
		failure := cmp.Or(s.lane.bisection.Culprit(r.Offset), verdict.Failure)

		switch {
		case place != 0:
			// It has its letter, whatever it is judged to be now.
			s.breaker.judged.add(true)
			b.counts.addLetter(place)
			b.failed = append(b.failed, i)
			// A letter of some rows leaves the others to the table, which a restore may have taken them from.
			if refused := s.earlier.closed.RefusedRows(r.Offset); refused != nil && !covered && verdict.Outcome == judge.Row && failure == nil {
				if rest := table.RowsWithout(verdict.Rows, refused); len(rest) > 0 && len(rest) < len(verdict.Rows) {
					bench.picks = append(bench.picks, pick{c, r.Offset, rest, verdict.Columns})
				}
			}
		case verdict.Outcome == judge.Skipped:
			s.breaker.judged.add(false)
			b.counts.Skipped++
		case covered:
			// The recovery has made the letters that were owed, so it is a row, or its letter is somewhere we cannot see (invariant 2).
			s.breaker.judged.add(false)
			b.counts.Loaded++
		case !s.breaker.judged.admit(failure != nil && r.Offset != s.breaker.waived):
			b.next = r.Offset
			s.trip(r.Offset, failure.Code)
			return
		case failure != nil:
			letter := record.Letter{
				Source: s.source, Record: r.Clone(), Failure: *failure, FailedAt: b.judgedAt, Document: verdict.Document,
			}
			b.letters, b.unkept, b.letterBytes = append(b.letters, letter), append(b.unkept, r.Offset), b.letterBytes+letter.Size()
			if r.Offset != s.breaker.waived {
				b.failed = append(b.failed, i)
			}
		default:
			bench.picks = append(bench.picks, pick{c, r.Offset, verdict.Rows, verdict.Columns})
			b.counts.Loaded++
		}
		b.counts.Read, b.oldest = b.counts.Read+1, min(b.oldest, r.Timestamp)
	}
}

func (s *session) trip(offset int64, code record.Code) {
	s.reader.stop()
	s.breaker.tripped = s.opts.Breaker.hold(offset, code)
}

func (s *session) enqueue(b *batch) {
	s.reader.inbox.charge(b.size())
	s.rounds.add(b)
	s.queue, s.reader.next = append(s.queue, b), b.next
	if s.reader.next >= s.lane.stopAt {
		s.reader.stop()
	}
}
