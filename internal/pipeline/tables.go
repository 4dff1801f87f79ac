package pipeline

import (
	"context"
	"fmt"

	"spillway/internal/judge"
	"spillway/internal/record"
)

// judgeBatch returns verdicts whose rows all have an open channel. Under table_from, that may mean opening more.
func (s *session) judgeBatch(ctx context.Context, worker *judge.Worker, records []record.Record) ([]judge.Verdict, error) {
	worker.Log = s.source.Hash
	for {
		verdicts, err := worker.Judge(ctx, records)
		if err != nil || !s.flow.ByContent() {
			return verdicts, err
		}
		before := len(s.channels)
		if err := s.openNewTables(ctx, verdicts); err != nil {
			return nil, err
		}
		if len(s.channels) == before {
			return verdicts, s.refuseSurplus(ctx, worker, records, verdicts)
		}
		// The checkpoint lists a channel before it is written to, so a recovery finds it.
		if err := s.commit(ctx); err != nil {
			return nil, err
		}
		// Opening may have made a dropped table anew, without the columns that these verdicts rest on.
	}
}

// openNewTables opens the channels that a batch needs, as far as the limit allows.
func (s *session) openNewTables(ctx context.Context, verdicts []judge.Verdict) error {
	for i := 0; i < len(verdicts) && len(s.channels) < s.flow.MaxTables; i++ {
		name := verdicts[i].Table
		if verdicts[i].Outcome != judge.Row || s.channels[name] != nil {
			continue
		}
		c, err := s.open(ctx, s.channelIn(name))
		if err != nil {
			return err
		}
		if c.opened.Token != record.NoOffset {
			delete(s.channels, name)
			s.lane.unlisted = name
			return fmt.Errorf("table %s has rows of this partition that the checkpoint does not know of", name)
		}
	}
	return nil
}

// refuseSurplus keeps the checkpoint within its size. The judge's own count is not
// enough, as it also admits whatever the process's other partitions fed before.
func (s *session) refuseSurplus(ctx context.Context, worker *judge.Worker, records []record.Record, verdicts []judge.Verdict) error {
	if len(s.channels) < s.flow.MaxTables {
		return nil
	}
	for i := range verdicts {
		if v := &verdicts[i]; v.Outcome == judge.Row && s.channels[v.Table] == nil {
			_, document, err := worker.Inspect(ctx, &records[i], judge.AsProduced)
			if err != nil {
				return err
			}
			*v = judge.Verdict{Outcome: judge.DeadLetter, Failure: s.flow.OneTableTooMany(), Document: document}
		}
	}
	return nil
}
