package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"spillway/internal/checkpoint"
	"spillway/internal/destination"
	"spillway/internal/record"
	"spillway/internal/table"
)

// A channel is a session's stream of rows into one table.
type channel struct {
	writer   *destination.Writer
	opened   checkpoint.Channel // as it was then: no row at or below that token is appended
	instance int64              // of its table
	appended int64
	columns  table.Fingerprint // its rows were judged against these, or the first of them
	// confirmed is the highest token up to which every refusal has its letter.
	confirmed int64
	refused   int64   // the error count at confirmed
	unsettled []int64 // the offset of each of those refusals that is not settled yet
	// gathered is a later token, and the refusals up to it that have not been asked about. It is zero if there are none.
	gathered struct{ token, rows int64 }
}

// committed is the highest token that was seen committed, with the columns unchanged.
func (c *channel) committed() int64 {
	if c.gathered.rows > 0 {
		return c.gathered.token
	}
	return c.confirmed
}

func (s *session) channelIn(table string) destination.ChannelName {
	return destination.ChannelName{Table: table, Channel: s.source.Channel()}
}

// open opens the partition's channel into a table, which it creates if need be.
func (s *session) open(ctx context.Context, name destination.ChannelName) (*channel, error) {
	schema, err := s.flow.Catalog.Ensure(ctx, name.Table)
	if err != nil {
		return nil, err
	}
	writer, err := destination.OpenWriter(ctx, s.opts.Store, name, schema.Fingerprint(), s.lane.commitTimeout())
	if err != nil {
		return nil, err
	}
	writer.Catalog = s.flow.Catalog
	opened, err := checkpoint.ChannelOf(writer.Name, writer.Status())
	if err != nil {
		return nil, err
	}
	c := &channel{writer: writer, opened: opened, instance: schema.Instance(), appended: opened.Token, columns: writer.Columns(), confirmed: record.NoOffset}
	s.channels[name.Table] = c
	return c, nil
}

// waiting reports whether rows await their commit, or refusals their letters.
func (c *channel) waiting() bool { return c.confirmed < c.appended }

// confirm takes note of a trace. Refusals below the settled position are history.
func (c *channel) confirm(found trace, settled int64) {
	c.confirmed, c.refused, c.gathered.rows = found.token, found.refused, 0
	c.unsettled = append(c.unsettled, found.offsets...)
	c.settle(settled)
}

func (c *channel) settle(settled int64) {
	c.unsettled = slices.DeleteFunc(c.unsettled, func(offset int64) bool { return offset < settled })
}

func (s *session) markChannels(saved *checkpoint.Checkpoint) {
	saved.Channels = make(checkpoint.Marks, len(s.channels))
	for table, c := range s.channels {
		saved.Channels[checkpoint.TableKey(table)] = checkpoint.Mark{
			Created: c.opened.Created, Refused: c.refused - int64(len(c.unsettled)), Token: c.confirmed, Columns: c.columns, Table: c.instance,
		}
	}
}

// appendRows appends the batches whose turn has come.
func (s *session) appendRows(ctx context.Context) error {
	for ; s.sent < s.cleared && !s.awaitsColumns(s.queue[s.sent]); s.sent++ {
		b := s.queue[s.sent]
		for i := range b.loads {
			if err := s.append(ctx, &b.loads[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// longestIdle is how long a channel may lie idle before an append asks whether it is still there.
const longestIdle = 30 * time.Second

func (s *session) append(ctx context.Context, l *load) error {
	c := l.channel
	// A channel may expire or be replaced while it lies idle. Were the append to find that out, its rows would be in doubt.
	if c.writer.Idle() >= min(s.opts.CommitTimeout, longestIdle) {
		if _, err := c.writer.Poll(ctx); err != nil {
			return err
		}
	}
	if err := s.fitColumns(ctx, l); err != nil {
		return err
	}
	l.attempted = true
	l.rows.Since = c.since(s.saved.ResetAt)
	err := c.writer.Append(ctx, l.rows)
	if !errors.Is(err, destination.ErrChannelLost) && !errors.Is(err, destination.ErrTooLarge) {
		s.lane.position.written = max(s.lane.position.written, l.last)
	}
	if err != nil {
		return fmt.Errorf("append offsets %s to %d to %s: %w", l.rows.FirstToken, l.last, c.opened.Table, err)
	}
	if c.committed() >= c.appended {
		s.poller.at = time.Now()
	}
	c.appended = l.last
	s.reader.inbox.charge(-len(l.rows.Body))
	l.rows.Body = nil
	return nil
}
