package app

import (
	"context"

	"spillway/internal/current"
	"spillway/internal/table"
)

func (a *App) openViews() {
	if a.Config.Destination.Current != nil {
		a.views = current.NewKeeper(a.store, a.Config.Destination.CurrentSettings(), a.Logger)
	}
}

// attend is shown each description of a table that rows are about to go to.
func (a *App) attend(ctx context.Context, name string, schema table.Schema) error {
	if a.views != nil {
		a.views.Notice(name, schema.Columns)
	}
	return a.retyper.Attend(ctx, name, schema)
}

// watchViews keeps the current states in step until ctx ends. A single pass leaves that to its end,
// so that a dynamic table is built once, and with all the rows.
func (a *App) watchViews(ctx context.Context, once bool) {
	if a.views != nil && !once {
		a.noticeTables(ctx)
		a.views.Watch(ctx)
	}
}

// noticeTables covers the topics that have nothing new. A table that it misses is noticed with its next rows.
func (a *App) noticeTables(ctx context.Context) {
	if d := &a.Config.Destination; d.TableFrom == "" {
		topics, _ := a.sourceTopics(ctx)
		for _, topic := range topics {
			a.views.Notice(d.TableFor(topic), nil)
		}
	}
}

// settleViews ends a single pass.
func (a *App) settleViews(ctx context.Context) error {
	if a.views == nil {
		return nil
	}
	a.noticeTables(ctx)
	return a.views.Settle(ctx)
}

// mendViews is for a command that may have changed the columns of these tables, or of those that it loaded.
// Its own work is done, so a failure is only logged.
func (a *App) mendViews(ctx context.Context, tables ...string) {
	if a.views == nil {
		return
	}
	for _, name := range tables {
		a.views.Notice(name, nil)
	}
	if err := a.views.Settle(ctx); err != nil {
		a.Logger.Warn("the current state is not in step; the next run tries again", "cause", err)
	}
}

// FailingViews counts the tables whose current state this process could not bring in step.
func (a *App) FailingViews() int {
	if a.views == nil {
		return 0
	}
	return a.views.Failing()
}
