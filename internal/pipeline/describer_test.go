package pipeline

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"spillway/internal/destination"
	"spillway/internal/table"
	"spillway/internal/wait"
)

// A slowStore takes a second to describe a table, and gives the count of its calls as the time of creation.
type slowStore struct {
	destination.Store
	calls atomic.Int64
}

func (s *slowStore) Describe(ctx context.Context, _ string) (table.Schema, error) {
	return table.Schema{Created: s.calls.Add(1)}, wait.For(ctx, time.Second)
}

func TestLanesShareTheNextDescriptionAndNotAStoppedLanesError(t *testing.T) {
	for stopped, want := range map[bool]int64{false: 2, true: 3} {
		synctest.Test(t, func(t *testing.T) {
			d := newDescriber(new(slowStore))
			asker, stop := context.WithCancel(t.Context())
			defer stop()
			for _, ctx := range []context.Context{t.Context(), asker} {
				go func() { _, _ = d.Describe(ctx, "T") }()
				synctest.Wait()
			}
			answers := make(chan int64)
			for range 50 {
				go func() {
					schema, err := d.Describe(t.Context(), "T")
					if err != nil {
						t.Error(err)
					}
					answers <- schema.Created
				}()
			}
			synctest.Wait()
			if stopped {
				stop()
			}
			for range 50 {
				// After a stop, one of them asks at once, and the others share the next.
				if got := <-answers; got != want && (!stopped || got != want+1) {
					t.Errorf("a lane got description %d, want %d", got, want)
				}
			}
		})
	}
}
