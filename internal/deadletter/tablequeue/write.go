package tablequeue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"spillway/internal/deadletter"
	"spillway/internal/destination"
	"spillway/internal/record"
	"spillway/internal/table"
)

// Write implements deadletter.Queue.
func (q *Queue) Write(ctx context.Context, d deadletter.Delivery) (deadletter.Unfit, error) {
	confirm, err := q.Send(ctx, d)
	if err != nil {
		return nil, err
	}
	return confirm(ctx, func() ([]record.Letter, error) { return d.Letters, nil })
}

// Send implements deadletter.Queue.
func (q *Queue) Send(ctx context.Context, d deadletter.Delivery) (deadletter.Confirm, error) {
	c, unfit := q.channel(d.Letters[0].Source), deadletter.Unfit{}
	f, err := c.send(ctx, d, unfit)
	d.Letters = nil
	return func(ctx context.Context, recall func() ([]record.Letter, error)) (deadletter.Unfit, error) {
		count, alone, err := c.land(ctx, f)
		if err != nil || count == 0 {
			return unfit, err
		}
		letters, err := recall()
		if err != nil {
			return nil, err
		}
		d.Letters, err = c.findRefused(ctx, fitAmong(deadletter.Without(letters, f.present), unfit), count, alone, unfit)
		if err != nil {
			return nil, err
		}
		return unfit, q.writeBare(ctx, d, unfit)
	}, err
}

// writeBare gives refused letters another try without their structured payload, the one part that Spillway does not write itself.
func (q *Queue) writeBare(ctx context.Context, refused deadletter.Delivery, unfit deadletter.Unfit) error {
	var bare []record.Letter
	for _, letter := range refused.Letters {
		if letter.Document != nil {
			letter.Document = nil
			bare = append(bare, letter)
			delete(unfit, letter.Record.Offset)
		}
	}
	if len(bare) == 0 {
		return nil
	}
	refused.Letters = bare
	still, err := q.Write(ctx, refused)
	maps.Copy(unfit, still)
	return err
}

// A flight is letters that await their commit.
type flight struct {
	writer  *writer
	before  destination.Status
	wasIdle bool
	token   string
	present deadletter.Offsets // that the table had, and were not sent
}

// send appends the letters that the table lacks, but for those that it notes in unfit. Their flight, which may be nil, must be landed.
func (c *channel) send(ctx context.Context, d deadletter.Delivery, unfit deadletter.Unfit) (f *flight, err error) {
	low, high := deadletter.OffsetBounds(d.Letters)
	err = c.use(ctx, low, false, func() error {
		if err := c.clear(ctx, d, unfit); err != nil {
			return err
		}
		present, err := c.present(ctx, low, high+1, c.history.trustedSince(d.Since))
		if err != nil && !errors.Is(err, deadletter.ErrUnreadable) {
			return err
		}
		if err != nil && d.Unreadable != nil {
			d.Unreadable(err)
		}
		before := c.writer.Status()
		wasIdle := before.Token == c.lastToken
		sent, err := c.appendAll(ctx, fitAmong(deadletter.Without(d.Letters, present), unfit), unfit)
		if err != nil || len(sent) == 0 {
			return err
		}
		f = &flight{c.writer, before, wasIdle, c.lastToken, present}
		return c.awaiting.Acquire(ctx, 1)
	})
	return f, err
}

// land waits for a flight's commit, and counts the rows that were refused meanwhile. Unless it was alone, they may be another's.
func (c *channel) land(ctx context.Context, f *flight) (refused int, alone bool, err error) {
	if f == nil {
		return 0, false, nil
	}
	defer c.awaiting.Release(1)
	after, err := f.writer.await(ctx)
	if err == nil {
		err = f.writer.Verify(ctx, c.queue.columns)
	}
	if errors.Is(err, table.ErrColumnsChanged) {
		f.writer.fail(err)
	}
	return int(after.Refused - f.before.Refused), f.wasIdle && after.Token == f.token, err
}

// findRefused is for letters during whose commit the table refused so many rows. Unless
// they were alone in flight, any of those rows may be another write's.
func (c *channel) findRefused(ctx context.Context, sent []record.Letter, count int, alone bool, unfit deadletter.Unfit) (refused []record.Letter, err error) {
	name := c.queue.Table
	blame := func(letters []record.Letter, cause error) {
		for i := range letters {
			unfit[letters[i].Record.Offset] = cause
		}
	}
	var present deadletter.Offsets
	if !alone || count < len(sent) {
		low, high := deadletter.OffsetBounds(sent)
		err = c.use(ctx, low, false, func() error {
			present, err = c.present(ctx, low, high+1, deadletter.FirstFailure(sent))
			return err
		})
	}
	refused = deadletter.Without(sent, present)
	switch {
	case errors.Is(err, deadletter.ErrUnreadable):
		// To send them again would copy those that are stored, so all of them park.
		blame(sent, fmt.Errorf("%s refused %d of %d rows, and %w", name, min(count, len(sent)), len(sent), err))
		return nil, nil
	case err != nil:
		return nil, err
	case len(refused) > count:
		// Unfit letters never drain by themselves, so do not blame one that may be stored.
		return nil, fmt.Errorf("%s refused %d of %d rows, and queries do not show the others yet", name, count, len(sent))
	}
	blame(refused, fmt.Errorf("%s refused the row; compare its columns with the documented ones, or see its error table", name))
	return refused, nil
}

// requestBytes is half of what a request takes, as every source may be filling one at once.
const requestBytes = destination.BatchLimit / 2

var lineBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// appendAll sends the letters, several to a request, but for those that it notes in unfit.
func (c *channel) appendAll(ctx context.Context, letters []record.Letter, unfit deadletter.Unfit) (sent []record.Letter, err error) {
	lines, _ := lineBuffers.Get().(*bytes.Buffer)
	defer lineBuffers.Put(lines)
	var search destination.Bisection // by index in letters
	for at := int64(0); at < int64(len(letters)); {
		if culprit := search.Culprit(at); culprit != nil {
			unfit[letters[at].Record.Offset] = errors.New(culprit.Message)
			at++
			continue
		}
		rest := letters[at:]
		taken := fill(lines, rest[:min(len(rest), search.Limit(at))], unfit)
		if lines.Len() > 0 {
			next := c.history.with(rest[:taken], c.writer.Columns())
			token := next.newToken()
			err := c.writer.Append(ctx, destination.NewBatch(lines.Bytes(), token, token))
			if errors.Is(err, destination.ErrTooLarge) && search.Narrow(err, taken, at, at+int64(taken)-1) {
				continue
			}
			if err != nil {
				return nil, err
			}
			c.history, c.lastToken = next, token
		}
		at += int64(taken)
	}
	return fitAmong(letters, unfit), nil
}

func fitAmong(letters []record.Letter, unfit deadletter.Unfit) []record.Letter {
	if len(unfit) == 0 {
		return letters
	}
	return slices.DeleteFunc(slices.Clone(letters), func(l record.Letter) bool { return unfit[l.Record.Offset] != nil })
}

// fill replaces lines by the rows of as many letters as fit a request, and counts those
// letters. One that has no row, because it is unfit, counts too.
func fill(lines *bytes.Buffer, letters []record.Letter, unfit deadletter.Unfit) (taken int) {
	lines.Reset()
	for i := range letters {
		before := lines.Len()
		if err := writeEnvelope(lines, &letters[i]); err != nil {
			unfit[letters[i].Record.Offset] = err
		} else if before > 0 && lines.Len() > requestBytes {
			lines.Truncate(before)
			return i
		}
	}
	return len(letters)
}
