package destination

import (
	"context"
	"iter"
	"strings"
	"sync"
	"time"
)

// A RefusalReader reads error tables. Every Store is one.
type RefusalReader interface {
	// Refusals reads what any of the queries selects, in one statement, which wakes a warehouse.
	// They name one table. Entries may appear some time after the status that counts them.
	Refusals(ctx context.Context, queries ...RefusalQuery) iter.Seq2[Refusal, error]
}

// A RefusalPool answers with one statement the callers that ask about a table at nearly the same time.
type RefusalPool struct {
	store  RefusalReader
	linger time.Duration

	mu      sync.Mutex
	forming map[string]*party // by table
}

// largestParty keeps a statement short.
const largestParty = 100

// A party is the callers that share a statement.
type party struct {
	members map[string]*member // by channel
	present int                // those who have not left; guarded by the pool
	cancel  context.CancelFunc
	done    chan struct{}
	err     error // set before done is closed
}

type member struct {
	query   RefusalQuery
	entries chan Refusal // unbuffered, as a table may have refused more than memory holds
	left    chan struct{}
}

// NewRefusalPool returns a pool in which a caller waits so long for others.
func NewRefusalPool(store RefusalReader, linger time.Duration) *RefusalPool {
	return &RefusalPool{store: store, linger: linger, forming: map[string]*party{}}
}

// Refusals yields what the store would. The statement begins after the call, so it is no less recent.
func (p *RefusalPool) Refusals(ctx context.Context, queries ...RefusalQuery) iter.Seq2[Refusal, error] {
	if len(queries) != 1 {
		return p.store.Refusals(ctx, queries...)
	}
	return func(yield func(Refusal, error) bool) {
		m := &member{query: queries[0], entries: make(chan Refusal), left: make(chan struct{})}
		joined := p.join(ctx, m)
		defer p.leave(joined, m)
		for {
			select {
			case entry := <-m.entries:
				if !yield(entry, nil) {
					return
				}
			case <-joined.done:
				if joined.err != nil {
					yield(Refusal{}, joined.err)
				}
				return
			case <-ctx.Done():
				yield(Refusal{}, ctx.Err())
				return
			}
		}
	}
}

func (p *RefusalPool) join(ctx context.Context, m *member) *party {
	p.mu.Lock()
	defer p.mu.Unlock()
	table, channel := m.query.Table, strings.ToUpper(m.query.Channel)
	joined := p.forming[table]
	if joined == nil || joined.present == 0 || joined.members[channel] != nil || len(joined.members) == largestParty {
		// The statement outlives its first caller if others still want it.
		shared, cancel := context.WithCancel(context.WithoutCancel(ctx))
		joined = &party{members: map[string]*member{}, cancel: cancel, done: make(chan struct{})}
		p.forming[table] = joined
		time.AfterFunc(p.linger, func() { p.ask(shared, table, joined) })
	}
	joined.members[channel] = m
	joined.present++
	return joined
}

func (p *RefusalPool) leave(joined *party, m *member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(m.left)
	joined.present--
	if joined.present == 0 {
		joined.cancel()
	}
}

// ask runs a party's statement, and hands each entry to the member whose channel it names.
func (p *RefusalPool) ask(ctx context.Context, table string, asking *party) {
	defer close(asking.done)
	p.mu.Lock()
	if p.forming[table] == asking {
		delete(p.forming, table)
	}
	p.mu.Unlock()
	var queries []RefusalQuery
	for _, m := range asking.members {
		queries = append(queries, m.query)
	}
	for entry, err := range p.store.Refusals(ctx, queries...) {
		if err != nil {
			asking.err = err
			return
		}
		if m := asking.members[strings.ToUpper(entry.Channel)]; m != nil {
			select {
			case m.entries <- entry:
			case <-m.left:
			}
		}
	}
}
