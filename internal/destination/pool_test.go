package destination_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"spillway/internal/destination"
)

// errorTable takes a second to give two entries for each channel, and then fails.
type errorTable struct {
	mu         sync.Mutex
	statements []int // how many channels each asked about
}

var errCut = errors.New("the result was cut short")

func (e *errorTable) Refusals(ctx context.Context, queries ...destination.RefusalQuery) iter.Seq2[destination.Refusal, error] {
	return func(yield func(destination.Refusal, error) bool) {
		e.mu.Lock()
		e.statements = append(e.statements, len(queries))
		e.mu.Unlock()
		time.Sleep(time.Second)
		for _, q := range slices.Repeat(queries, 2) {
			if !yield(destination.Refusal{Channel: q.Channel, Message: q.Table + q.Channel}, ctx.Err()) {
				return
			}
		}
		yield(destination.Refusal{}, errCut)
	}
}

func TestAPoolGivesEachCallerItsOwnEntriesThoughOthersLeave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &errorTable{}
		pool := destination.NewRefusalPool(store, time.Second)
		ask := func(patience time.Duration, table, channel string, wantEntries int, wantErr error) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			var entries []string
			var last error
			for entry, err := range pool.Refusals(ctx, destination.RefusalQuery{ChannelName: destination.ChannelName{Table: table, Channel: channel}}) {
				if last = err; err == nil {
					entries = append(entries, entry.Message)
				}
			}
			if !slices.Equal(entries, slices.Repeat([]string{table + channel}, wantEntries)) || !errors.Is(last, wantErr) {
				t.Errorf("%s of %s got %q and %v", channel, table, entries, last)
			}
		}
		var callers sync.WaitGroup
		callers.Go(func() { ask(1500*time.Millisecond, "T", "FIRST", 0, context.DeadlineExceeded) })
		synctest.Wait()
		callers.Go(func() { ask(time.Hour, "OTHER", "C0", 2, errCut) })
		for i := range 120 {
			callers.Go(func() { ask(time.Hour, "T", fmt.Sprint("C", i), 2, errCut) })
		}
		callers.Wait()
		if got := slices.Sorted(slices.Values(store.statements)); !slices.Equal(got, []int{1, 21, 100}) {
			t.Errorf("the statements asked about %v channels", got)
		}
	})
}
