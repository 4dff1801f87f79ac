package tablequeue

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"golang.org/x/sync/semaphore"

	"spillway/internal/deadletter"
	"spillway/internal/destination"
	"spillway/internal/record"
	"spillway/internal/record/fault"
	"spillway/internal/table"
)

// A channel carries one source's letters into the table.
//
// Writes append one at a time and then await their commits side by side, as each
// takes seconds. Whatever must ask the table first lets
// those commits end, so that the answer covers all that was sent.
type channel struct {
	queue    *Queue
	source   record.Source
	awaiting *semaphore.Weighted // each write holds 1 until its commit
	turn     *semaphore.Weighted // guards the fields below

	writer    *writer // nil until it is opened
	repairs   int64   // the queue's count at that time
	history   history
	lastToken string
	// deleteLapses is until when a DELETE that failed may still take effect.
	deleteLapses time.Time
}

const allWrites = math.MaxInt32

// A writer is one opening of a channel. Its first failure ends every write
// that awaits a commit, and the next use opens the channel again (invariant 4).
// A write that runs out of time is no such failure: a new pipe's first commit can outlast
// several attempts, and to open the channel again would throw its rows away.
type writer struct {
	*destination.Writer
	usable context.Context
	fail   context.CancelCauseFunc
}

func (q *Queue) channel(source record.Source) *channel {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.channels[source] == nil {
		q.channels[source] = &channel{queue: q, source: source, awaiting: semaphore.NewWeighted(allWrites), turn: semaphore.NewWeighted(1)}
	}
	return q.channels[source]
}

// use runs work with the channel open and to itself. No letter at or past the offset
// from is then in flight. With reopen set, any other process's writer is fenced first.
func (c *channel) use(ctx context.Context, from int64, reopen bool, work func() error) error {
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.turn.Release(1)
	// Nothing else would reveal a column that was dropped since the last write
	// (invariant 6). Describing a table wakes no warehouse.
	columns, err := c.queue.prepare(ctx)
	if err == nil && (reopen || c.stale(columns) || from <= c.history.highest) {
		if err := c.settle(ctx); err != nil {
			return err
		}
		if reopen || c.stale(columns) {
			err = c.open(ctx, columns)
		}
		if err == nil {
			err = c.noteChange(ctx)
		}
	}
	if err == nil {
		err = work()
	}
	if err != nil && c.writer != nil {
		c.writer.fail(err)
	}
	return err
}

// settle waits until all that was appended is committed, or the writer has failed.
func (c *channel) settle(ctx context.Context) error {
	if err := c.awaiting.Acquire(ctx, allWrites); err != nil {
		return err
	}
	c.awaiting.Release(allWrites)
	if !c.usable() {
		return nil
	}
	if _, err := c.writer.await(ctx); c.usable() {
		return err
	}
	return nil
}

func (c *channel) usable() bool { return c.writer != nil && c.writer.usable.Err() == nil }

// stale is also true of a channel that was opened under other columns, as it may not know the new ones.
func (c *channel) stale(columns table.Fingerprint) bool {
	return !c.usable() || c.repairs != c.queue.repairs.Load() || c.writer.Columns() != columns
}

func (c *channel) open(ctx context.Context, columns table.Fingerprint) error {
	c.repairs = c.queue.repairs.Load()
	opened, err := destination.OpenWriter(ctx, c.queue.store, c.queue.channelOf(c.source), columns, c.queue.CommitTimeout)
	if err != nil {
		return err
	}
	usable, fail := context.WithCancelCause(context.WithoutCancel(ctx))
	doubted := c.history.doubted
	if c.writer != nil && errors.Is(context.Cause(c.writer.usable), table.ErrColumnsChanged) {
		doubted = c.history.newest // even if the change has been undone
	}
	c.writer, c.lastToken = &writer{opened, usable, fail}, opened.Status().Token
	c.history = historyOf(c.lastToken)
	c.history.doubted = max(c.history.doubted, doubted)
	return nil
}

// await returns once all that was appended so far is committed, or the writer has failed.
func (w *writer) await(ctx context.Context) (destination.Status, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.usable, cancel)()
	status, err := w.Await(ctx)
	if err == nil || errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return status, err
	}
	w.fail(err)
	return status, context.Cause(w.usable)
}

// Offsets implements deadletter.Queue.
func (q *Queue) Offsets(ctx context.Context, source record.Source, from int64, since time.Time) (present deadletter.Offsets, err error) {
	c := q.channel(source)
	err = c.use(ctx, from, true, func() error {
		present, err = c.present(ctx, from, math.MaxInt64, c.history.trustedSince(since))
		return err
	})
	return present, err
}

// present finds the offsets in [from, to) that have a letter in the table.
func (c *channel) present(ctx context.Context, from, to int64, since time.Time) (deadletter.Offsets, error) {
	if from > c.history.highest {
		return nil, nil
	}
	if err := c.writer.AwaitVisible(ctx); err != nil {
		return nil, err
	}
	d := c.queue.store.Dialect()
	statement := fmt.Sprintf("SELECT SOURCE_OFFSET FROM %s WHERE SOURCE_TOPIC = ? AND SOURCE_PARTITION = %[2]s"+
		" AND SOURCE_OFFSET >= %[2]s AND SOURCE_OFFSET < %[2]s AND ID LIKE ? AND FAILURE_TIMESTAMP >= %[3]s",
		d.Table(c.queue.Table), d.Param(table.Number), d.Param(table.TimestampNTZ))
	args := []string{
		c.source.Topic, strconv.Itoa(int(c.source.Partition)), strconv.FormatInt(from, 10), strconv.FormatInt(to, 10),
		"%:" + c.source.Hash, strconv.FormatInt(max(since.UnixMilli(), 0), 10),
	}
	present := deadletter.Offsets{}
	for row, err := range c.queue.store.Query(ctx, statement, args...) {
		if fault.NeedsOperator(err) || errors.Is(err, table.ErrMissing) {
			return nil, fmt.Errorf("%w: %w", deadletter.ErrUnreadable, err)
		}
		if err != nil {
			return nil, err
		}
		present[row.Int(0)] = true
	}
	return present, nil
}

// Highest implements deadletter.Queue.
func (q *Queue) Highest(ctx context.Context, source record.Source) (int64, error) {
	status, err := q.store.Peek(ctx, q.channelOf(source))
	if errors.Is(err, destination.ErrChannelLost) || errors.Is(err, table.ErrMissing) {
		err = nil
	}
	return historyOf(status.Token).highest, err
}

func (q *Queue) channelOf(source record.Source) destination.ChannelName {
	return destination.ChannelName{Table: q.Table, Channel: source.Channel() + "_DLQ"}
}
