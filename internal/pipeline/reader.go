package pipeline

import (
	"context"
	"fmt"
	"time"

	"spillway/internal/record"
)

// A reader is a session's place in the log.
type reader struct {
	inbox      *inbox
	next       int64 // the next offset to judge
	active     bool
	checked    bool      // the feed has been seen to start in the right place
	quietSince time.Time // when the feed last brought anything
}

// quietProbe is how long a feed may bring nothing, short of the log's end, before we look for a hole.
const quietProbe = 2 * time.Second

func (r *reader) stop() {
	r.active = false
	r.inbox.close()
}

func (s *session) startReading() {
	r := &s.reader
	r.next, r.active = s.saved.Offset, s.saved.Offset < s.lane.stopAt
	if r.active {
		r.quietSince = time.Now()
		r.inbox.follow(s.opts.Fetcher, s.lane.partition, s.saved.TopicID, r.next)
	}
}

func (s *session) nextBatchDue() (time.Time, error) {
	oneAtATime := s.lane.bisection.Suspects(s.saved.Offset)
	if !s.reader.active || oneAtATime && len(s.queue) > 0 || s.lettersFillShare() {
		return time.Time{}, nil
	}
	due, err := s.reader.inbox.due(s.lane.batchBytes * 2 / 3)
	if !due.IsZero() {
		s.reader.quietSince = time.Now()
	}
	return due, err
}

// knownEnd is how far there is certainly something to read.
func (s *session) knownEnd() int64 { return min(s.lane.position.stable, s.lane.stopAt) }

func (s *session) quietDue() time.Time {
	if !s.reader.active || s.reader.next >= s.knownEnd() || len(s.queue) > 0 && !s.onlyGathers() {
		return time.Time{}
	}
	return s.reader.quietSince.Add(quietProbe)
}

// skipEmptyTail passes offsets at the end of the log that hold no record, as
// compaction and aborted transactions leave them. A feed never mentions those.
func (s *session) skipEmptyTail(ctx context.Context) error {
	end, empty := s.knownEnd(), true
	err := s.opts.Log.Read(ctx, s.lane.partition, s.reader.next, end, func([]record.Record) bool {
		empty = false
		return false
	})
	s.reader.quietSince = time.Now()
	if err == nil && empty {
		s.enqueue(&batch{first: s.reader.next, next: end, epoch: -1, judgedAt: s.now()})
	}
	return err
}

// checkFeedStart guards against a feed that silently began elsewhere, which the
// Kafka client does if the log moves at the wrong moment.
func (s *session) checkFeedStart(ctx context.Context, taken Delivery) error {
	r := &s.reader
	if r.checked {
		return nil
	}
	r.checked = true
	first := taken.Next - 1
	if len(taken.Records) > 0 {
		first = taken.Records[0].Offset
	}
	if first == r.next {
		return nil
	}
	extent, err := s.opts.Log.Extent(ctx, s.lane.partition)
	if err == nil && (first < s.saved.Offset || extent.Start > r.next) {
		return fmt.Errorf("offset %d: %w", r.next, ErrOutOfRange)
	}
	return err
}
