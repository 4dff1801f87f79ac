package destination

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"spillway/internal/record"
	"spillway/internal/record/fault"
	"spillway/internal/table"
	"spillway/internal/wait"
)

// An Inquiry asks which rows account for a rise in a channel's error count.
type Inquiry struct {
	ChannelName
	// Since is when the channel was made or its token was last reset, whichever is later.
	Since time.Time
	// ResetAt is when its token was last reset, if ever. Earlier entries never count.
	ResetAt        time.Time
	After, Through int64 // the tokens before and after the rise
	Rows           int64 // by how much the count rose
	// Patience is how long entries may take to appear in the error table.
	Patience time.Duration
	// Locate gives the position, in the terms of the tokens, of a row's record.
	Locate func(Refusal) (int64, bool)
}

// Explain returns, by the position of each record, what add has made of its refused
// rows. If it cannot find them all, it returns those that it found, with an operator fault.
func Explain[T any](ctx context.Context, store RefusalReader, q Inquiry, add func(T, Refusal) T) (map[int64]T, error) {
	deadline := time.Now().Add(q.Patience)
	for attempt := 1; ; attempt++ {
		found, rows, err := collect(ctx, store, q, q.Since, add)
		if err != nil || rows >= q.Rows {
			return found, err
		}
		if time.Now().After(deadline) {
			// Batches without a Since may have entries that look older than the channel. Those of an
			// earlier channel of this name look the same, so only an exact count is believed.
			if all, count, err := collect(ctx, store, q, q.ResetAt, add); err != nil || count == q.Rows {
				return all, err
			}
			return found, fault.WithRemedy(fmt.Errorf("the error table accounts for only %d", rows),
				fmt.Sprintf("See whether ERROR_TABLE(%s) was truncated, or error logging was off.", table.Quote(q.Table)))
		}
		if err := wait.For(ctx, wait.Backoff(attempt, 200*time.Millisecond, 2*time.Second)); err != nil {
			return found, err
		}
	}
}

// collect reads the error table once, and counts the rows that it found.
func collect[T any](ctx context.Context, store RefusalReader, q Inquiry, since time.Time, add func(T, Refusal) T) (found map[int64]T, rows int64, err error) {
	found = map[int64]T{}
	for refusal, err := range store.Refusals(ctx, RefusalQuery{ChannelName: q.ChannelName, Since: since, FromToken: q.After + 1}) {
		if err != nil {
			return found, rows, err
		}
		if at, ok := q.Locate(refusal); ok && q.After < at && at <= q.Through {
			found[at] = add(found[at], refusal)
			rows++
		}
	}
	return found, rows, nil
}

// RefusalReasons are what the error table says of records.
type RefusalReasons map[record.Address]*record.Failure

// Reasons reads why the rows of the batches with these tokens were refused. It is for
// callers who know from the table which rows those are, so it does without the error table if it must.
func Reasons(ctx context.Context, store Streams, query RefusalQuery, tokens []string) RefusalReasons {
	reasons := RefusalReasons{}
	for r, err := range store.Refusals(ctx, query) {
		if err != nil {
			break
		}
		if origin, _, ok := table.OriginOf(r.Row); ok && slices.Contains(tokens, r.LastToken) {
			reasons[origin] = record.Fail(record.StageDestination, record.RejectedByDestination, r.Column, "%s", r.Message)
		}
	}
	return reasons
}

// Of returns the failure of a record that was refused.
func (r RefusalReasons) Of(address record.Address) *record.Failure {
	return cmp.Or(r[address], record.Fail(record.StageDestination, record.RejectedByDestination, "", "the destination refused its row"))
}
