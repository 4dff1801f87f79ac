package current

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"spillway/internal/destination"
	"spillway/internal/table"
)

const (
	// lookEvery bounds how long a view stays dropped, or as a process left it that died with older columns in hand.
	lookEvery = 5 * time.Minute
	// firstRetry doubles after each failure, up to lookEvery, or to lastRetry where each attempt may wake a warehouse.
	firstRetry = 2 * time.Second
	lastRetry  = time.Hour
	// maxPuts is how often in a row a view is made before others are taken to be undoing that.
	maxPuts = 5
)

// A Keeper keeps the current states of a store's tables in step. It is safe for concurrent use,
// and needs no lock against other processes: whoever makes a view reads the table's columns again afterwards.
type Keeper struct {
	store    destination.Store
	settings Settings
	log      *slog.Logger
	wake     chan struct{}

	mu     sync.Mutex
	tables map[string]*kept
}

type kept struct {
	columns []table.Column // as last noticed
	due     time.Time      // of the next look
	pause   time.Duration  // after the last failure
	failure error
}

// NewKeeper returns a Keeper that knows no table yet.
func NewKeeper(store destination.Store, settings Settings, log *slog.Logger) *Keeper {
	return &Keeper{store: store, settings: settings, log: log, wake: make(chan struct{}, 1), tables: map[string]*kept{}}
}

// Notice tells of a table, and of its columns if they are known. It never waits, so it holds up no rows.
func (k *Keeper) Notice(name string, columns []table.Column) {
	k.mu.Lock()
	defer k.mu.Unlock()
	t := k.tables[name]
	switch {
	case t == nil:
		k.tables[name] = &kept{columns: slices.Clone(columns)}
	case columns == nil, slices.Equal(t.columns, columns):
		return
	default:
		t.columns, t.due = slices.Clone(columns), time.Time{}
	}
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

// Watch looks at each table when its columns change and from time to time, until ctx ends.
func (k *Keeper) Watch(ctx context.Context) {
	tick := time.NewTicker(firstRetry)
	defer tick.Stop()
	for {
		for _, name := range k.take(time.Now()) {
			if err := k.keep(ctx, name); err != nil && ctx.Err() == nil {
				k.log.Warn("the current state is not in step; rows go on loading", "table", name, "cause", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-k.wake:
		case <-tick.C:
		}
	}
}

// Settle brings the current states of all noticed tables in step now.
func (k *Keeper) Settle(ctx context.Context) error {
	var failures []error
	for _, name := range k.take(time.Now().Add(2 * lastRetry)) {
		if err := k.keep(ctx, name); err != nil {
			failures = append(failures, fmt.Errorf("the rows of table %s are loaded, but its current state is not in step: %w", name, err))
		}
	}
	return errors.Join(failures...)
}

// Failing counts the tables whose current state the last attempt left out of step.
func (k *Keeper) Failing() (count int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, t := range k.tables {
		if t.failure != nil {
			count++
		}
	}
	return count
}

// take lists the tables that are due by a time. It sets their next look first, so a Notice meanwhile is not lost.
func (k *Keeper) take(by time.Time) (names []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for name, t := range k.tables {
		if !t.due.After(by) {
			names, t.due = append(names, name), time.Now().Add(lookEvery)
		}
	}
	slices.Sort(names)
	return names
}

func (k *Keeper) keep(ctx context.Context, name string) error {
	err := k.mend(ctx, name)
	k.mu.Lock()
	defer k.mu.Unlock()
	t := k.tables[name]
	t.failure = err
	if err == nil {
		t.pause = 0
		return nil
	}
	longest := lookEvery
	if k.settings.Kind() == destination.DynamicTable {
		longest = lastRetry
	}
	t.pause = min(max(2*t.pause, firstRetry), longest)
	if !t.due.IsZero() {
		t.due = time.Now().Add(t.pause)
	}
	return err
}

// mend judges a failure by looking again. If anything has changed meanwhile, another process was at work.
func (k *Keeper) mend(ctx context.Context, name string) error {
	var tried Finding
	var failure error
	for puts := 0; ; puts++ {
		f, err := k.settings.Look(ctx, k.store, name)
		switch {
		case err != nil, f.State == NotDue:
			return err
		case f.State == InStep:
			if puts > 0 && failure == nil {
				k.log.Info("made the current state", "table", name, "name", f.Want.Name, "kind", f.Want.Kind())
			}
			return nil
		case failure != nil && f == tried:
			return failure
		case puts == maxPuts:
			return errors.Join(failure, errors.New("it keeps being changed; do all processes have the same destination.current?"))
		}
		tried, failure = f, k.store.PutView(ctx, f.Want, f.Found)
	}
}
