package checkpoint

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"spillway/internal/destination"
	"spillway/internal/record"
	"spillway/internal/record/fault"
	"spillway/internal/table"
)

// A Log reads partitions, committed transactions only.
type Log interface {
	// Extent is asked at the start of each session. An error ends the session.
	Extent(ctx context.Context, p record.Partition) (record.Extent, error)
	// EpochEnd returns the offset at which a leader epoch ended, or NoOffset if the broker does not say.
	EpochEnd(ctx context.Context, p record.Partition, epoch int32) (int64, error)
	// Read visits the records in [from, to), a fetch at a time, until visit returns false.
	Read(ctx context.Context, p record.Partition, from, to int64, visit func([]record.Record) bool) error
	// MayBeCompacted is true unless the topic is known not to be.
	MayBeCompacted(ctx context.Context, topic string) bool
	// KeepsFor is how long past its timestamp a record is sure to stay.
	KeepsFor(ctx context.Context, topic string) time.Duration
}

// An Asker answers Resume's questions about one partition.
type Asker struct {
	Log    Log
	Groups Groups
	Group  string
	// Store is nil where only Kafka may be asked. The decision then keeps its first question for the destination.
	Store destination.Store
	// Table takes all of the partition's rows. It is empty under table_from.
	Table string
	// Unlisted is a table of table_from that is known to have a token, though the checkpoint does not list it.
	Unlisted string
	// SearchAll asks every table for a token, even if the checkpoint seems to list those that have one.
	SearchAll bool
	// NoRows, if set, is the reason not to query the tables.
	NoRows error
	// Decodes is the judge's word on a record.
	Decodes func(context.Context, *record.Record) (bool, error)
	// Replayed lists the offsets of a partition's letters that a replay has loaded.
	Replayed func(context.Context, record.Partition, Checkpoint) (map[int64]bool, error)
	// Channel reads the partition's channel in a table. A lane opens it, and the commands only peek.
	Channel func(ctx context.Context, name destination.ChannelName) (Channel, error)

	// adopted is set once the checkpoint is an earlier name's. It may be stale, and not list every table that has our rows.
	adopted bool
}

// Resume returns a decision that has no question left, with the facts that it rests on.
func (a Asker) Resume(ctx context.Context, f Facts) (Decision, Facts, error) {
	for {
		var err error
		d := Resume(f)
		switch {
		case d.Question == AskWitnesses:
			f.Witnesses, err = a.witnesses(ctx, &f, d.Saved)
		case d.Question == AskPredecessor && a.Store == nil:
			f.Predecessor = &Predecessor{}
		case d.Question == NoQuestion || a.Store == nil:
			return d, f, nil
		case d.Question == AskChannels:
			a.adopted = f.Predecessor != nil && f.Predecessor.Found
			f.Channels, err = a.channels(ctx, d.Next.Source(f.Partition), d.Saved, d.Saved.Routing != f.Routing)
			if err == nil && a.adopted {
				err = a.inspectAgain(ctx, &f)
			}
		case d.Question == AskTail:
			f.Tail, err = a.tail(ctx, f.Partition, d.Next.Epoch)
		case d.Question == AskSiblings:
			f.Siblings, err = a.siblings(ctx)
		case d.Question == AskRows:
			f.Rows, err = a.rows(ctx, &f, d.Next, d.Saved.Offset)
		case d.Question == AskPredecessor:
			f.Predecessor, err = a.Predecessor(ctx, &f)
			if err == nil && f.Predecessor.Found { // the other answers were about another checkpoint
				f.Witnesses, f.Channels, f.Tail, f.Rows = nil, nil, nil, nil
			}
		}
		if err != nil {
			return d, f, err
		}
	}
}

func (a Asker) witnesses(ctx context.Context, f *Facts, saved Checkpoint) (*Witnesses, error) {
	var heard Witnesses
	// The checkpoint may be newer than the extent, if it is that of a running pipeline or of a predecessor.
	extent, err := f.Log, error(nil)
	if max(saved.Last.Next, saved.Reached.Next) > extent.Stable {
		extent, err = a.Log.Extent(ctx, f.Partition)
	}
	if err == nil && saved.Reached.Next >= saved.Last.Next {
		heard.Reached, err = hear(ctx, a.Log, f.Partition, extent, saved.Reached)
	}
	// A log loses records only from its end, so the later witness speaks for both.
	heard.Last = heard.Reached
	if err == nil && heard.Reached != Same && saved.Last != saved.Reached {
		heard.Last, err = hear(ctx, a.Log, f.Partition, extent, saved.Last)
	}
	return &heard, err
}

func (a Asker) tail(ctx context.Context, partition record.Partition, epoch int32) (*Tail, error) {
	extent, err := a.Log.Extent(ctx, partition)
	tail := &Tail{End: extent.End, EpochEnd: record.NoOffset}
	if err == nil && epoch >= 0 {
		tail.EpochEnd, err = a.Log.EpochEnd(ctx, partition, epoch)
	}
	return tail, err
}

func (a Asker) channels(ctx context.Context, source record.Source, saved Checkpoint, rerouted bool) (channels *Channels, err error) {
	channels = &Channels{}
	tables := []string{a.Table}
	if a.Table == "" {
		// The last owner may have been held over a token that the checkpoint does not list.
		held := saved.Hold != nil && saved.Hold.Kind == HoldNoPosition
		if tables, err = a.tablesFed(ctx, source, saved, a.SearchAll || a.adopted || rerouted || held || a.Unlisted != "", channels); err != nil {
			return nil, err
		}
	}
	for _, name := range tables {
		c, err := a.Channel(ctx, destination.ChannelName{Table: name, Channel: source.Channel()})
		if err == nil && c.Token == record.NoOffset {
			c.TableEmpty, c.TableCreated, err = a.describe(ctx, name)
		}
		if err != nil {
			return nil, err
		}
		channels.Open = append(channels.Open, c)
	}
	return channels, nil
}

// tablesFed finds the tables that a checkpoint lists, and notes in channels those that are
// out of reach. With search, it asks every other table for a channel of the source too.
func (a Asker) tablesFed(ctx context.Context, source record.Source, saved Checkpoint, search bool, channels *Channels) (fed []string, err error) {
	all, err := a.Store.Tables(ctx)
	if err != nil {
		return nil, err
	}
	channels.Gone = len(saved.Channels)
	answers := make([]answer, len(all))
	var group errgroup.Group
	group.SetLimit(8)
	for i, name := range all {
		// The checkpoint has room only for hashes of the names.
		_, listed := saved.Channels[TableKey(name)]
		switch {
		case listed:
			answers[i] = hasChannel
			channels.Gone--
		case name == a.Unlisted:
			answers[i] = hasChannel
		case search:
			group.Go(func() (err error) {
				answers[i], err = a.lookForChannel(ctx, destination.ChannelName{Table: name, Channel: source.Channel()})
				if answers[i] == noChannel && err == nil && (a.adopted || saved.Routing == "" || saved.Offset == record.NoOffset) {
					// A table that the role may not describe is not ours.
					if empty, _, failure := a.describe(ctx, name); !fault.NeedsOperator(failure) && !empty {
						answers[i], err = hasRows, failure
					}
				}
				return err
			})
		}
	}
	err = group.Wait()
	for i, name := range all {
		switch answers[i] {
		case hasChannel:
			fed = append(fed, name)
		case hasRows:
			channels.Others = append(channels.Others, name)
		case wontSay:
			channels.Hidden = append(channels.Hidden, name)
		}
	}
	return fed, err
}

type answer uint8

const (
	noChannel answer = iota
	hasChannel
	hasRows // and no channel
	wontSay
)

func (a Asker) lookForChannel(ctx context.Context, name destination.ChannelName) (answer, error) {
	_, err := a.Store.Peek(ctx, name)
	switch {
	case err == nil:
		return hasChannel, nil
	case absent(err):
		return noChannel, nil
	case !fault.NeedsOperator(err):
		return noChannel, err
	}
	// The schema may hold other people's tables. One without our metadata was never ours.
	schema, err := a.Store.Describe(ctx, name.Table)
	switch {
	case errors.Is(err, table.ErrMissing), err == nil && !slices.ContainsFunc(schema.Columns, isMetadata):
		return noChannel, nil
	case err == nil, fault.NeedsOperator(err):
		return wontSay, nil
	}
	return noChannel, err
}

func isMetadata(c table.Column) bool { return table.RecordMetadata.Reserves(c.Name) }

// describe wakes no warehouse. A table counts as empty if it cannot have a row of a Kafka record.
func (a Asker) describe(ctx context.Context, name string) (empty bool, created int64, err error) {
	schema, err := a.Store.Describe(ctx, name)
	if errors.Is(err, table.ErrMissing) {
		return true, 0, nil
	}
	return err == nil && (schema.Empty || schema.Pipe == "" && !slices.ContainsFunc(schema.Columns, isMetadata)), schema.Created, err
}

func absent(err error) bool {
	return errors.Is(err, destination.ErrChannelLost) || errors.Is(err, table.ErrMissing)
}

// Peek reads a channel without disturbing its writer or waking a warehouse.
func Peek(ctx context.Context, store destination.Streams, name destination.ChannelName) (Channel, error) {
	status, err := store.Peek(ctx, name)
	if err != nil && !absent(err) {
		return Channel{Table: name.Table, Token: record.NoOffset}, err
	}
	return ChannelOf(name, status)
}

// ChannelOf reads the status of a lane's channel. If the token is another program's, the error is a hold.
func ChannelOf(name destination.ChannelName, status destination.Status) (Channel, error) {
	token, err := ParseToken(status.Token)
	if err != nil {
		return Channel{Table: name.Table, Token: record.NoOffset}, NewHold(HoldOperator, "Stop that program and the pipeline, then run `spillway offsets reset`.",
			"channel %s of table %s: %v", name.Channel, name.Table, err)
	}
	return Channel{Table: name.Table, Token: token, Created: status.Created, Refused: status.Refused, Retired: status.Token == retiredToken}, nil
}
