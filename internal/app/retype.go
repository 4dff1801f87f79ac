package app

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"spillway/internal/checkpoint"
	"spillway/internal/deadletter/replay"
	"spillway/internal/destination"
	"spillway/internal/record"
	"spillway/internal/record/fault"
	"spillway/internal/retype"
	"spillway/internal/table"
	"spillway/internal/wait"
)

func (a *App) retypesItself() bool { return a.Config.Destination.Retype != "never" }

func (a *App) openRetyper() {
	d := a.Config.Destination
	a.retyper = retype.New(retype.Options{
		Store: a.store, Automatic: a.retypesItself(), Declared: d.Columns, Metadata: table.MetadataStyle(d.Metadata),
		Company: a.company, Ledger: a.newLedger, Logger: a.Logger,
	})
	a.closers = append(a.closers, func() {
		const patience = 3 * time.Second // what is left of the time that a stop may take
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		a.retyper.Close(ctx)
	})
}

// recordRetypes is for a command that has done its work, and can wait for a slow ledger.
func (a *App) recordRetypes(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, a.Config.DeadLetters.Timeout)
	defer cancel()
	a.retyper.Flush(ctx)
}

// Retypes counts the columns that this process has retyped by itself.
func (a *App) Retypes() int64 { return a.retyper.Count() }

// company knows the pipeline's channels by their exact names. A namesake on another cluster has other hashes.
func (a *App) company(ctx context.Context, feeds []destination.Feed) (company retype.Company, err error) {
	statuses, err := a.Partitions(ctx, Everything)
	if err != nil {
		return company, err
	}
	own := map[string]bool{replay.Channel(a.Config.Name): true}
	for _, s := range statuses {
		for _, id := range s.Checkpoint.Identities() {
			if !id.Unproven {
				own[record.Source{Pipeline: id.Name, Topic: s.Partition.Topic, Partition: s.Partition.Index, Hash: id.Hash}.Channel()] = true
				own[replay.Channel(id.Name)] = true
			}
		}
		company.OldRelease = company.OldRelease || s.facts.Saved.IsFirstFormat()
	}
	for _, feed := range feeds {
		own[feed.Name] = own[feed.Name] || checkpoint.IsRetired(feed.Token)
	}
	company.Others = slices.DeleteFunc(feeds, func(f destination.Feed) bool {
		return !f.Pipe && own[strings.TrimSuffix(strings.TrimSuffix(f.Name, destination.ProbeSuffix), destination.RepairSuffix)]
	})
	if company.OldRelease {
		company.OldRelease, err = a.groups.Running(ctx, a.Config.Kafka.Group)
	}
	return company, err
}

// PlanRetype changes nothing. The request may leave out the table of a pipeline that has only one.
func (a *App) PlanRetype(ctx context.Context, request retype.Request) (plan retype.Plan, err error) {
	if request.Table == "" {
		request.Table, err = a.onlyTable(ctx)
		if err != nil {
			return plan, err
		}
	}
	if route := a.Config.DeadLetters.Table; route != nil && a.routeStore == a.store && a.reservedTables()[strings.ToUpper(request.Table)] {
		return plan, fault.WithRemedy(errors.New("table "+request.Table+" belongs to the dead letter route"), "Spillway needs its columns as they are.")
	}
	return a.retyper.Plan(ctx, request)
}

func (a *App) onlyTable(ctx context.Context) (string, error) {
	d, topics := &a.Config.Destination, a.Config.Kafka.Topics
	if a.Config.Kafka.TopicPattern != nil {
		extents, _, err := a.extents(ctx)
		if err != nil {
			return "", err
		}
		for partition := range extents {
			topics = append(slices.Clip(topics), partition.Topic)
		}
	}
	tables := map[string]bool{}
	for _, topic := range topics {
		tables[d.TableFor(topic)] = true
	}
	if len(tables) != 1 || d.TableFrom != "" {
		return "", ErrWhichTable
	}
	return slices.Collect(maps.Keys(tables))[0], nil
}

// ErrWhichTable reports that an operation needs to be told its table.
var ErrWhichTable = errors.New("the pipeline does not have just one table")

// Retype carries a plan out, while the pipeline may be running.
func (a *App) Retype(ctx context.Context, plan retype.Plan) error {
	if err := a.retyper.Apply(ctx, plan); err != nil {
		return err
	}
	known := time.Now().Add(table.LetterAge) // by then no writer makes a letter on the strength of the old type
	a.recordRetypes(ctx)
	a.mendViews(ctx, plan.Table)
	_ = wait.For(ctx, time.Until(known)) // the retype is done, even if this is interrupted
	return nil
}
