package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"spillway/internal/checkpoint"
	"spillway/internal/deadletter"
	"spillway/internal/record/fault"
)

// ErrRouteDown reports that parked letters cannot be made sure of yet.
var ErrRouteDown = errors.New("the dead letter route does not answer")

// Remake makes sure of the letters that a task's checkpoint has as unrouted, which give it its offsets.
// Those that are neither in the route nor in this machine's lot are made again from Kafka. Drained says
// that drains have sent as many letters as were parked.
//
// It returns the offsets of those that are parked here. If some are lost for good, the error is a hold.
func (r *Reconciler) Remake(ctx context.Context, task Task, drained bool) (parked []int64, result Result, err error) {
	if err := r.takeTurn(ctx); err != nil {
		return nil, result, err
	}
	defer r.endTurn()
	if err := r.opts.Keeper.Probe(ctx); err != nil {
		return nil, result, fmt.Errorf("%w: %w", ErrRouteDown, err)
	}
	p, c, u := task.Partition, task.Checkpoint, task.Checkpoint.Unrouted
	letters := newLetters(p, c, u.Offsets.Hull())
	// A margin, for the clocks of other machines.
	err = r.readQueues(ctx, letters, deadletter.TrustedSince(time.UnixMilli(u.Since)).Add(-time.Hour))
	found, parked := letters.among(u.Offsets)
	switch {
	case fault.NeedsOperator(err) && drained:
		return parked, result, nil // a route that may only be written has taken them
	case fault.NeedsOperator(err): // a second copy is better than none
	case err != nil:
		return nil, result, err
	case found == u.Offsets.Size():
		return parked, result, nil
	}

	if err := r.readLedgers(ctx, letters); err != nil {
		return nil, result, err
	}
	log, err := r.opts.Log.Extent(ctx, p)
	if err != nil {
		return nil, result, err
	}
	// Among many letters the offsets take in other records. Unless letters are lacking, one of those without a row was deleted on purpose.
	task.OnlyLetters, task.Blind = u.Letters == 0 || drained && found >= u.Letters, true
	task.Offsets = u.Offsets.Without(checkpoint.Span{To: log.Start})
	// The records may be old, but their letters were not.
	task.Expired = u.Letters > 0 && u.Since >= letters.expiredBefore.UnixMilli()
	found, _ = letters.among(u.Offsets)
	if result, err = r.run(ctx, task, letters); err != nil {
		return nil, result, err
	}
	for offset, place := range result.Letters {
		if place == deadletter.Parked {
			parked = append(parked, offset)
		}
	}

	accounted := found + result.Loaded + int64(len(result.Letters))
	// Among many letters, an offset without a record may as well be a transaction's marker.
	holes := found+result.seen < u.Offsets.Size() && (u.Offsets.Size() == u.Letters || r.opts.Log.MayBeCompacted(ctx, p.Topic))
	gone := task.Offsets.Size() < u.Offsets.Size() || holes
	hull := u.Offsets.Hull()
	switch {
	case accounted >= u.Letters:
	case gone:
		err = checkpoint.NewHold(checkpoint.HoldLettersLost,
			"If the disk still exists, run `spillway parking drain` on it. If not, run "+checkpoint.AcceptGap+" to go on without them.",
			"%d of the letters that were parked among offsets %d to %d are in neither the route nor this machine's lot, and Kafka no longer has their records",
			u.Letters-accounted, hull.From, hull.To-1)
	case result.wasBlind && !letters.expiredBefore.After(time.UnixMilli(u.Since)):
		err = checkpoint.NewHold(checkpoint.HoldLettersLost,
			"Give the role a warehouse and SELECT on the table, or run `spillway parking drain` on the disk that has them. Or run "+checkpoint.AcceptGap+" to go on without them.",
			"%d of the letters that were parked among offsets %d to %d are lost, and only the table can say which records they were", u.Letters-accounted, hull.From, hull.To-1)
	}
	slices.Sort(parked)
	return parked, result, err
}

// among counts the letters at some offsets, and lists those that are parked.
func (l *Letters) among(offsets checkpoint.Spans) (count int64, parked []int64) {
	for offset, found := range l.byOffset {
		if offsets.Has(offset) {
			count++
			if found.place == deadletter.Parked {
				parked = append(parked, offset)
			}
		}
	}
	return count, parked
}
