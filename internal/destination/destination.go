// Package destination is the contract between Spillway and the places that
// store its rows: Snowflake and SQLite.
package destination

import (
	"context"
	"errors"
	"time"

	"spillway/internal/table"
)

// A Store is a schema in Snowflake, or a SQLite file. It is safe for concurrent
// use. Errors that only a person can end are marked with fault.WithRemedy.
type Store interface {
	table.Store
	Streams
	SQL
	Surveyor
	Views

	// Ping proves that the store can be reached with these credentials. It wakes
	// no warehouse, and its error names the address.
	Ping(ctx context.Context) error
	// Tables lists the names of the tables.
	Tables(ctx context.Context) ([]string, error)
	// Now reads the clock that stamps channels and refusals.
	Now(ctx context.Context) (time.Time, error)
	// String names the store for a person, without secrets.
	String() string
	Close() error
}

// Streams opens channels and says what became of their rows.
type Streams interface {
	// Open creates the channel or takes it over: the last writer is fenced, and
	// rows that were acknowledged but not committed may be thrown away.
	Open(ctx context.Context, name ChannelName) (Channel, Status, error)
	// Reset takes the channel over and overwrites its token.
	Reset(ctx context.Context, name ChannelName, token string) (Status, error)
	// Peek reads a channel's status without disturbing its writer. It returns
	// an error that wraps ErrChannelLost if there is no such channel.
	Peek(ctx context.Context, name ChannelName) (Status, error)
	RefusalReader
	// QueryLag bounds the time from a commit until queries see its rows.
	QueryLag() time.Duration
}

// A ChannelName picks a channel of a table. Channel holds only A-Z, 0-9, _ and -.
type ChannelName struct {
	Table   string
	Channel string
}

// A Channel is an ordered, fenced stream of rows into one table. One goroutine
// appends at a time, and another may ask for the Status. After any error but
// ErrTooLarge, open it again and resume from the token that it reports (invariant 4).
type Channel interface {
	// Append hands over rows. Success means received, not stored: see Status.
	// It keeps to the rate limits, resends the same bytes a few times after a
	// passing fault, and does not touch the batch after it returns.
	Append(ctx context.Context, rows Batch) error
	// Status reports the last token stored and how many rows were refused up to
	// it. It does not reveal that another writer has taken the channel over.
	Status(ctx context.Context) (Status, error)
}

// Status is what the destination has committed for a channel.
type Status struct {
	Token   string // empty until something commits
	Refused int64  // rows refused since the channel was created
	Created int64  // milliseconds since the epoch; it changes if the channel is made anew
}

// The ways in which a channel fails that a writer tells apart.
var (
	// ErrFenced: the channel was opened again, or must be.
	ErrFenced = errors.New("the channel must be opened again")
	// ErrChannelLost: the channel is gone, with its token.
	ErrChannelLost = errors.New("the channel no longer exists")
	// ErrPoisoned: an uncommitted row broke the channel and would do so again.
	// Opening the channel clears it.
	ErrPoisoned = errors.New("a row invalidated the channel")
	// ErrTooLarge: the batch was not taken, and the channel is still usable.
	ErrTooLarge = errors.New("the request is too large")
)

// A RefusalQuery selects the error table's entries for one channel.
type RefusalQuery struct {
	ChannelName
	// Since, by the store's clock, leaves out older entries. It may leave out newer
	// ones too, unless their Batch.Since was at least as late.
	Since     time.Time
	FromToken int64 // entries of batches whose decimal last token is lower are left out
}

// A Refusal is a row that the destination acknowledged and then did not store.
type Refusal struct {
	Channel    string
	Row        []byte // the line as it was sent; it may be cut or not be JSON
	Column     string // the column at fault, if one is named
	Message    string // may quote the row
	FirstToken string // the bounds of the row's batch
	LastToken  string
}
