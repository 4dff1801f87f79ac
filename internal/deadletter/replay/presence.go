package replay

import (
	"context"
	"fmt"
	"slices"

	"spillway/internal/deadletter/ledger"
	"spillway/internal/destination"
	"spillway/internal/packed"
	"spillway/internal/record"
	"spillway/internal/table"
)

// origins are the Kafka records that some letters are about, by topic.
type origins map[string]*topicOrigins

type topicOrigins struct {
	query destination.RowQuery
	set   ledger.Set
	count int
}

// Up to so many offsets are named in a query. More are asked for as a range.
const namedOffsets = 5000

func (o origins) add(r *record.Record) {
	t := o[r.Topic]
	if t == nil {
		t = &topicOrigins{query: destination.RowQuery{Topic: r.Topic, From: r.Offset, ByIndex: true}, set: ledger.Set{}}
		o[r.Topic] = t
	}
	q := &t.query
	if !slices.Contains(q.Partitions, r.Partition) {
		q.Partitions = append(q.Partitions, r.Partition)
	}
	q.From, q.To = min(q.From, r.Offset), max(q.To, r.Offset+1)
	t.set.Add(ledger.OfRecord(r.Address()))
	t.count++
	if t.count <= namedOffsets {
		q.Offsets = append(q.Offsets, r.Offset)
	} else {
		q.Offsets = nil
	}
}

// presence lists the rows that a table holds.
type presence struct {
	records ledger.Index // where log has each one's rows
	log     packed.Log
	scratch record.Encoder
}

func newPresence() *presence { return &presence{records: ledger.Index{}} }

type heldRow struct {
	timestamp int64
	index     int32
	copies    int32 // how many rows the table has with this index; zero for one that this replay has loaded
}

func (p *presence) empty() bool { return len(p.records) == 0 }

func (p *presence) rows(at record.Address) (rows []heldRow) {
	ref, found := p.records.Get(ledger.OfRecord(at))
	if !found {
		return nil
	}
	for r := record.NewDecoder(p.log.Get(ref)); !r.Complete(); {
		rows = append(rows, heldRow{r.Int(), int32(r.Int()), int32(r.Int())})
	}
	return rows
}

func (p *presence) set(at record.Address, rows []heldRow) {
	p.scratch = p.scratch[:0]
	for _, row := range rows {
		p.scratch.Int(row.timestamp)
		p.scratch.Int(int64(row.index))
		p.scratch.Int(int64(row.copies))
	}
	p.records.Put(ledger.OfRecord(at), p.log.Add(p.scratch))
}

func (p *presence) add(at record.Address, rows ...heldRow) {
	if len(rows) > 0 {
		p.set(at, append(p.rows(at), rows...))
	}
}

// of returns the indexes of the rows of a letter's record.
func (p *presence) of(l *letter) (indexes []int32) {
	for _, row := range p.rows(l.Address()) {
		if record.SameTime(row.timestamp, l.Timestamp) {
			indexes = append(indexes, row.index)
		}
	}
	return indexes
}

// addLoaded notes that this replay has loaded a letter's record whole.
func (p *presence) addLoaded(l *letter) {
	p.add(l.Address(), heldRow{timestamp: l.Timestamp, index: table.OnlyRow})
}

// find asks a table which rows it has of the records.
func (o origins) find(ctx context.Context, store destination.Store, name string) (*presence, error) {
	found := newPresence()
	for topic, t := range o {
		query := t.query
		query.Table = name
		// A record's rows come one after another, and are stored together.
		var last record.Address
		var rows []heldRow
		for row, err := range destination.LoadedRows(ctx, store, query) {
			if err != nil {
				return nil, fmt.Errorf("see which rows table %s holds already: %w", name, err)
			}
			at := record.Address{Topic: topic, Partition: row.Partition, Offset: row.Offset}
			if !t.set.Has(ledger.OfRecord(at)) {
				continue
			}
			if at != last {
				found.add(last, rows...)
				last, rows = at, rows[:0]
			}
			rows = append(rows, heldRow{row.Timestamp, int32(row.Index), int32(row.Rows)})
		}
		found.add(last, rows...)
	}
	return found, nil
}
