// Package emulator stands in for Snowflake: it serves the Snowpipe Streaming
// REST API and the SQL API, commits late, and keeps rows in SQLite.
//
// It imports nothing from the rest of Spillway, so that the two cannot share a mistake.
//
// Methods that take a table accept its exact name, either bare or as
// DATABASE.SCHEMA.TABLE. Methods that take a channel accept any part of its
// name, in any case. In both, the empty string means all.
package emulator

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"
)

// An Emulator is one Snowflake account. It is safe for concurrent use.
type Emulator struct {
	opts    Options
	mux     *http.ServeMux
	wake    chan struct{}
	closing chan struct{}
	stopped chan struct{}
	close   func() error

	// storeMu serialises commits, statements, opens and drops. It is taken
	// before mu. Appends and status calls need only mu, so a commit never delays them.
	storeMu sync.Mutex
	store   *store

	mu            sync.Mutex
	channels      map[channelKey]*channel
	pipes         map[tableName]bool      // the tables whose default pipe exists
	customPipes   map[tableName]tableName // from a pipe to its table
	lastSequencer int64
	accessToken   string
	signingKey    []byte
	users         map[string]User
	oauthClients  map[string]OAuthClient
	oauthTokens   map[string]time.Time // when each expires
	sessionTokens []string
	serviceToken  string
	trouble       trouble
	results       resultCache
	violations    []string
	statements    []string
	counters      Counters
}

// Counters say how much the emulator was asked to do.
type Counters struct {
	// Requests counts by operation, failed ones included.
	Requests map[Op]int `json:"requests"`
	// WarehouseQueries counts the statements that woke a warehouse.
	WarehouseQueries int `json:"warehouse_queries"`
	// AppendedBytes sums the bodies of the appends that were taken, as they were sent.
	AppendedBytes int64 `json:"appended_bytes"`
	// QueryTags counts the statements that were submitted, by their tag. Those without one are under "".
	QueryTags map[string]int `json:"query_tags"`
}

// A Result is the answer to a query.
type Result struct {
	Columns []string
	// Rows hold cells as the SQL API prints them, with Null for SQL NULL.
	Rows [][]string
}

// Null stands for SQL NULL in a Result.
const Null = "NULL"

// logLimit bounds the kept statements and violations.
const logLimit = 1000

// New opens the database and starts committing. Serve the result over HTTP, then Close it.
func New(opts Options) (*Emulator, error) {
	opts.TokenLifetime = cmp.Or(opts.TokenLifetime, time.Hour)
	if opts.PartitionRows <= 0 {
		opts.PartitionRows = 10_000
	}
	s, err := openStore(opts.DB)
	if err != nil {
		return nil, fmt.Errorf("open database %q: %w", opts.DB, err)
	}
	e := &Emulator{
		opts:         opts,
		wake:         make(chan struct{}, 1),
		closing:      make(chan struct{}),
		stopped:      make(chan struct{}),
		store:        s,
		channels:     map[channelKey]*channel{},
		pipes:        map[tableName]bool{},
		accessToken:  opts.Token,
		signingKey:   []byte(rand.Text()),
		users:        map[string]User{},
		oauthClients: map[string]OAuthClient{},
		oauthTokens:  map[string]time.Time{},
		trouble:      noTrouble(),
		counters:     Counters{Requests: map[Op]int{}, QueryTags: map[string]int{}},
	}
	if err := e.restoreChannels(); err != nil {
		return nil, errors.Join(fmt.Errorf("read channels from %q: %w", opts.DB, err), s.close())
	}
	e.indexPipes()
	e.mux = e.routes()
	e.close = sync.OnceValue(e.shutDown)
	go e.commitLoop()
	return e, nil
}

// ServeHTTP serves the account host, the ingest host and the /emulator/ routes.
func (e *Emulator) ServeHTTP(w http.ResponseWriter, r *http.Request) { e.mux.ServeHTTP(w, r) }

// Close commits what is pending and not stalled, and closes the database. It may be called again.
func (e *Emulator) Close() error { return e.close() }

func (e *Emulator) shutDown() error {
	close(e.closing)
	<-e.stopped
	e.storeMu.Lock()
	defer e.storeMu.Unlock()
	return errors.Join(e.commit(e.notStalled), e.saveIntactChannels(), e.store.close())
}

// AddUser lets a user sign in with a key pair. It replaces an earlier user of that name.
func (e *Emulator) AddUser(u User) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.users[u.subject()] = u
}

// Exec runs a statement as an administrator, whom no fault, privilege or lag
// affects and nothing counts. Table names must be fully qualified.
func (e *Emulator) Exec(statement string, bindings ...string) error {
	_, err := e.Query(statement, bindings...)
	return err
}

// Query is like Exec and returns the result.
func (e *Emulator) Query(statement string, bindings ...string) (Result, error) {
	s := &session{emulator: e, admin: true}
	for _, b := range bindings {
		s.bindings = append(s.bindings, binding{Type: "TEXT", Value: &b})
	}
	e.storeMu.Lock()
	defer e.storeMu.Unlock()
	set, err := s.run(context.Background(), statement)
	if err != nil {
		return Result{}, asSQLError(err)
	}
	return set.plain(), nil
}

// Violations lists the client's first 1,000 breaches of the protocol.
func (e *Emulator) Violations() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.violations)
}

// Statements lists the last 1,000 statements received over HTTP, oldest first.
func (e *Emulator) Statements() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.statements)
}

// Counters returns the counts since New.
func (e *Emulator) Counters() Counters {
	e.mu.Lock()
	defer e.mu.Unlock()
	c := e.counters
	c.Requests, c.QueryTags = maps.Clone(c.Requests), maps.Clone(c.QueryTags)
	return c
}

// A ChannelInfo describes a channel.
type ChannelInfo struct {
	// Table is DATABASE.SCHEMA.TABLE.
	Table, Name string
	// Pipe is the custom pipe, or empty.
	Pipe string
	// OffsetToken is the committed token, or empty.
	OffsetToken string
	// Code is the channel_status_code.
	Code                      string
	RowsInserted, RowsRefused int64
	// Pending counts the batches that are acknowledged but not committed.
	Pending int
}

// Channels lists the channels by table and name.
func (e *Emulator) Channels() []ChannelInfo {
	e.mu.Lock()
	defer e.mu.Unlock()
	var infos []ChannelInfo
	for key, ch := range e.channels {
		info := ChannelInfo{
			Table: key.Table.String(), Name: key.Name, Pipe: key.Pipe, Code: ch.Code,
			RowsInserted: ch.Inserted, RowsRefused: ch.Refused, Pending: len(ch.pending),
		}
		if ch.OffsetToken != nil {
			info.OffsetToken = *ch.OffsetToken
		}
		infos = append(infos, info)
	}
	slices.SortFunc(infos, func(a, b ChannelInfo) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Pipe, b.Pipe))
	})
	return infos
}

// violate records a breach of the protocol. The caller holds mu.
func (e *Emulator) violate(format string, args ...any) {
	if len(e.violations) < logLimit {
		e.violations = append(e.violations, fmt.Sprintf(format, args...))
	}
}

// locked runs f while holding mu.
func (e *Emulator) locked(f func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	f()
}
