package pipeline

import (
	"context"
	"sync"

	"spillway/internal/destination"
	"spillway/internal/table"
)

// A describer is a store whose descriptions are shared by the lanes that recover together.
// A lane must see the table as it is after it has fenced the last writer (invariant 10).
// So it never joins a description under way, but shares the next one.
type describer struct {
	destination.Store

	mu     sync.Mutex
	latest map[string]*description // by table
}

type description struct {
	begun  bool
	done   chan struct{}
	schema table.Schema
	err    error
	// abandoned is set if the lane that asked was stopped, which says nothing to the others.
	abandoned bool
}

func newDescriber(store destination.Store) *describer {
	return &describer{Store: store, latest: map[string]*description{}}
}

// Describe returns a schema that callers share, and must not change.
func (d *describer) Describe(ctx context.Context, name string) (table.Schema, error) {
	for ctx.Err() == nil {
		d.mu.Lock()
		earlier := d.latest[name]
		shared := earlier
		if earlier == nil || earlier.begun {
			shared = &description{done: make(chan struct{})}
			d.latest[name] = shared
		}
		d.mu.Unlock()
		if shared != earlier {
			d.ask(ctx, name, shared, earlier)
		}
		if shared.await(ctx) && !shared.abandoned {
			return shared.schema, shared.err
		}
	}
	return table.Schema{}, ctx.Err()
}

// ask fills in a description, once the earlier one is done.
func (d *describer) ask(ctx context.Context, name string, next, earlier *description) {
	if earlier != nil {
		earlier.await(ctx)
	}
	d.mu.Lock()
	next.begun = true
	d.mu.Unlock()
	next.schema, next.err = d.Store.Describe(ctx, name)
	next.abandoned = ctx.Err() != nil
	close(next.done)
}

func (d *description) await(ctx context.Context) (done bool) {
	select {
	case <-d.done:
		return true
	case <-ctx.Done():
		return false
	}
}
