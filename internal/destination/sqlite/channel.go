package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"time"

	"spillway/internal/destination"
	"spillway/internal/table"
)

// channelState is a row of _spillway_channels. Each opening raises the epoch.
type channelState struct {
	destination.Status
	id, epoch int64
	marker    string
}

// precedes reports that a state is from before another, as when a backup was restored in place.
func (c channelState) precedes(later channelState) bool {
	return c.marker != later.marker || c.epoch < later.epoch
}

const stateColumns = "id, epoch, marker, token, refused, created"

func scanState(row *sql.Row) (c channelState, err error) {
	err = row.Scan(&c.id, &c.epoch, &c.marker, &c.Token, &c.Refused, &c.Created)
	return c, err
}

func readState(ctx context.Context, q querier, name destination.ChannelName) (channelState, error) {
	state, err := scanState(q.QueryRowContext(ctx,
		"SELECT "+stateColumns+" FROM _spillway_channels WHERE marker = "+markerOf+" AND name = ?2", name.Table, name.Channel))
	if errors.Is(err, sql.ErrNoRows) || errors.Is(markMissingTable(err), table.ErrMissing) {
		return state, destination.ErrChannelLost
	}
	return state, err
}

func onChannel(action string, name destination.ChannelName) string {
	return fmt.Sprintf("%s channel %s of table %s in", action, name.Channel, table.Quote(name.Table))
}

// Open creates the channel or takes it over, from this process or another.
func (s *Store) Open(ctx context.Context, name destination.ChannelName) (destination.Channel, destination.Status, error) {
	state, err := s.takeOver(ctx, name, sql.NullString{})
	if err != nil {
		return nil, destination.Status{}, s.explain(onChannel("open", name), err)
	}
	return &channel{store: s, name: name, opened: state, token: state.Token}, state.Status, nil
}

// Reset takes the channel over and overwrites its token.
func (s *Store) Reset(ctx context.Context, name destination.ChannelName, token string) (destination.Status, error) {
	state, err := s.takeOver(ctx, name, sql.NullString{String: token, Valid: true})
	return state.Status, s.explain(onChannel("reset", name), err)
}

func (s *Store) takeOver(ctx context.Context, name destination.ChannelName, token sql.NullString) (state channelState, err error) {
	err = s.write(ctx, func(tx *sql.Tx) error {
		marker, err := ensureMarker(ctx, tx, name.Table)
		if err != nil {
			return err
		}
		state, err = scanState(tx.QueryRowContext(ctx, `
			INSERT INTO _spillway_channels (marker, name, epoch, token, refused, created) VALUES (?1, ?2, 1, coalesce(?3, ''), 0, ?4)
			ON CONFLICT DO UPDATE SET epoch = epoch + 1, token = coalesce(?3, token)
			RETURNING `+stateColumns, marker, name.Channel, token, time.Now().UnixMilli()))
		// A token that is meant for the file as it was must not vouch for the rows of a backup.
		if err == nil && token.Valid && s.restoredSinceOpen(name, state) {
			return destination.ErrChannelLost
		}
		return err
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.opened, name)
	if err == nil {
		s.opened[name] = state
	}
	return state, err
}

// restoredSinceOpen takes the state of a channel that was just taken over.
func (s *Store) restoredSinceOpen(name destination.ChannelName, state channelState) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, known := s.opened[name]
	state.epoch--
	return known && state.precedes(last)
}

// Peek reads a channel's status without disturbing its writer.
func (s *Store) Peek(ctx context.Context, name destination.ChannelName) (destination.Status, error) {
	state, err := readState(ctx, s.lookups, name)
	return state.Status, s.explain(onChannel("read", name), err)
}

// Refusals yields each channel's refused rows, oldest first.
func (s *Store) Refusals(ctx context.Context, queries ...destination.RefusalQuery) iter.Seq2[destination.Refusal, error] {
	return func(yield func(destination.Refusal, error) bool) {
		for _, query := range queries {
			for r, err := range s.refusalsOf(ctx, query) {
				r.Channel = query.Channel
				if !yield(r, err) || err != nil {
					return
				}
			}
		}
	}
}

func (s *Store) refusalsOf(ctx context.Context, query destination.RefusalQuery) iter.Seq2[destination.Refusal, error] {
	const statement = `
		SELECT line, column_name, message, first_token, last_token FROM _spillway_refusals
		WHERE channel = (SELECT id FROM _spillway_channels WHERE marker = ` + markerOf + ` AND name = ?2)
			AND refused_at >= ?3 AND CAST(last_token AS INTEGER) >= ?4
		ORDER BY refused_at, rowid`
	scan := func(rows *sql.Rows) (r destination.Refusal, err error) {
		err = rows.Scan(&r.Row, &r.Column, &r.Message, &r.FirstToken, &r.LastToken)
		return r, err
	}
	action := onChannel("read the refusals of", query.ChannelName)
	return func(yield func(destination.Refusal, error) bool) {
		if _, err := findTable(ctx, s.lookups, query.Table); err != nil {
			yield(destination.Refusal{}, s.explain(action, err))
			return
		}
		for r, err := range each(ctx, s.streams, scan, statement, query.Table, query.Channel, query.Since.UnixMilli(), query.FromToken) {
			// A file that Spillway has never written to has no bookkeeping, and no refusals.
			if errors.Is(markMissingTable(err), table.ErrMissing) || !yield(r, s.explain(action, err)) {
				return
			}
		}
	}
}

type channel struct {
	store  *Store
	name   destination.ChannelName
	opened channelState
	token  string // the last one appended
}

func (c *channel) Status(ctx context.Context) (destination.Status, error) {
	state, err := c.state(ctx, c.store.lookups)
	if err == nil {
		err = c.store.checkStillThere()
	}
	return state.Status, c.store.explain(onChannel("read", c.name), err)
}

func (c *channel) state(ctx context.Context, q querier) (channelState, error) {
	state, err := readState(ctx, q, c.name)
	if err == nil && state.precedes(c.opened) {
		return channelState{}, destination.ErrChannelLost
	}
	return state, err
}

// Append commits the rows, the refusals and the token together, before it returns.
func (c *channel) Append(ctx context.Context, batch destination.Batch) error {
	err := errRolledBack
	if len(batch.Body) > destination.MaxRequest {
		err = destination.ErrTooLarge
	}
	fatalLines := map[int]*refusal{}
	for errors.Is(err, errRolledBack) {
		err = c.store.write(ctx, func(tx *sql.Tx) error { return c.append(ctx, tx, batch, fatalLines) })
	}
	if err == nil {
		c.token = batch.LastToken
	}
	return c.store.explain(onChannel("append to", c.name), err)
}

func (c *channel) append(ctx context.Context, tx *sql.Tx, batch destination.Batch, fatalLines map[int]*refusal) error {
	state, err := c.state(ctx, tx)
	if err != nil {
		return err
	}
	// A backup that is restored in place may have the same epoch, with an older token.
	if state.epoch != c.opened.epoch || state.Token != c.token {
		return destination.ErrFenced
	}
	target, err := readLayout(ctx, tx, c.name.Table)
	if err != nil {
		return err
	}
	refused, err := newLoader(tx, target, fatalLines).load(ctx, state.id, batch)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, "UPDATE _spillway_channels SET token = ?, refused = refused + ? WHERE id = ?", batch.LastToken, refused, state.id)
	return err
}
