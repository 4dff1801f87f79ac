package current

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"

	"spillway/internal/changes"
	"spillway/internal/destination"
	"spillway/internal/packed"
	"spillway/internal/table"
)

const (
	// manyChanges is where one reading of all a table's keys gets cheaper than a statement for every few of them.
	manyChanges = 5 * changesAtOnce
	// Changes are spread over buckets by their keys, and only one bucket is in memory at a time.
	buckets     = 512
	bucketBytes = 4 << 10
	sieveBits   = 1 << 25
)

// A Tally does the work of StaleKeys for any number of changes and tables, in little memory (invariant 8).
type Tally struct {
	seed    maphash.Seed
	logs    []tableLog
	logIDs  map[tableLog]int
	counts  map[string]int // of missing changes, by table
	sieve   []byte         // has a bit set for each missing change's key, and so for few other keys
	spool   packed.Log
	buckets [buckets]struct {
		full []packed.Ref
		open []byte
	}
}

// A tableLog is where some of a table's changes came from. Offsets compare within one.
type tableLog struct {
	table, topic, hash string
	partition          int32
}

// A sighting is a missing change of a key, or else the last that the table has of it from one log.
type sighting struct {
	Change
	stored bool
}

// NewTally returns a Tally without changes.
func NewTally() *Tally {
	return &Tally{seed: maphash.MakeSeed(), logIDs: map[tableLog]int{}, counts: map[string]int{}, sieve: make([]byte, sieveBits/8)}
}

// Add notes a change that may be missing from its table.
func (t *Tally) Add(changesTable string, c Change) {
	t.counts[changesTable]++
	at, bit := t.sieveBit(c.Key)
	*at |= bit
	t.put(changesTable, sighting{Change: c})
}

func (t *Tally) sieveBit(key string) (at *byte, bit byte) {
	n := maphash.String(t.seed, key) % sieveBits
	return &t.sieve[n/8], 1 << (n % 8)
}

func (t *Tally) put(changesTable string, s sighting) {
	log := tableLog{changesTable, s.Topic, s.Hash, s.Partition}
	id, known := t.logIDs[log]
	if !known {
		id = len(t.logs)
		t.logs, t.logIDs[log] = append(t.logs, log), id
	}
	stored := int64(0)
	if s.stored {
		stored = 1
	}
	b := &t.buckets[maphash.String(t.seed, s.Key)%buckets]
	for _, n := range [...]int64{int64(id), stored, s.Offset, s.Timestamp, int64(len(s.Key))} {
		b.open = binary.AppendVarint(b.open, n)
	}
	b.open = append(b.open, s.Key...)
	if len(b.open) >= bucketBytes {
		b.full, b.open = append(b.full, t.spool.Add(b.open)), nil
	}
}

type tableKey struct{ table, key string }

// A history is what bears on whether one key is stale.
type history struct{ missing, stored []Change }

func (t *Tally) readBucket(index int) map[tableKey]history {
	keys := map[tableKey]history{}
	read := func(data []byte) {
		next := func() int64 {
			n, size := binary.Varint(data)
			data = data[size:]
			return n
		}
		for len(data) > 0 {
			log, stored, offset, timestamp, size := t.logs[next()], next() == 1, next(), next(), next()
			c := Change{Key: string(data[:size]), Topic: log.topic, Partition: log.partition, Offset: offset, Timestamp: timestamp, Hash: log.hash}
			data = data[size:]
			h := keys[tableKey{log.table, c.Key}]
			if stored {
				h.stored = append(h.stored, c)
			} else {
				h.missing = append(h.missing, c)
			}
			if len(h.missing) == changesAtOnce { // one key may have millions
				h.missing = decisive(h.missing)
			}
			keys[tableKey{log.table, c.Key}] = h
		}
	}
	for _, ref := range t.buckets[index].full {
		read(t.spool.Get(ref))
	}
	read(t.buckets[index].open)
	return keys
}

// Stale counts the keys as StaleKeys does. Call it once. With an error, the count is of those found so far.
func (t *Tally) Stale(ctx context.Context, store destination.Store) (stale int, err error) {
	truncations := map[string][]Change{} // of the tables that were scanned
	for name, count := range t.counts {
		if count >= manyChanges {
			truncations[name], err = t.scan(ctx, store, name)
		}
		if err != nil {
			return 0, fmt.Errorf("read the keys of table %s: %w", name, err)
		}
	}
	doubtful := map[string][]Change{}
	ask := func(name string) error {
		count, err := StaleKeys(ctx, store, name, doubtful[name])
		stale += count
		delete(doubtful, name)
		return err
	}
	for index := range buckets {
		for k, h := range t.readBucket(index) {
			missing := decisive(h.missing)
			cuts, scanned := truncations[k.table]
			switch {
			case len(missing) == 0: // another key's bit let it through the sieve
			case scanned && h.offsetsDecide(cuts):
				if len(h.stored) == 0 || h.stored[0].Offset < slices.MaxFunc(missing, byOffset).Offset {
					stale++
				}
			case len(doubtful[k.table])+len(missing) < changesAtOnce:
				doubtful[k.table] = append(doubtful[k.table], missing...)
			default:
				if err := ask(k.table); err != nil {
					return stale, err
				}
				doubtful[k.table] = missing
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(doubtful)) {
		if err := ask(name); err != nil {
			return stale, err
		}
	}
	return stale, nil
}

func byOffset(a, b Change) int { return int(a.Offset - b.Offset) }

func sameLog(a, b Change) bool {
	return a.Topic == b.Topic && a.Partition == b.Partition && a.Hash == b.Hash
}

// offsetsDecide reports the plain case: the key has stayed in one log, and its last missing change follows every truncation.
func (h history) offsetsDecide(truncations []Change) bool {
	last := slices.MaxFunc(h.missing, byOffset)
	elsewhere := func(c Change) bool { return !sameLog(c, last) }
	return !slices.ContainsFunc(h.missing, elsewhere) && !slices.ContainsFunc(h.stored, elsewhere) &&
		!slices.ContainsFunc(truncations, func(t Change) bool {
			return t.Timestamp >= last.Timestamp || sameLog(t, last) && t.Offset >= last.Offset
		})
}

// scan notes the table's last change of each key that may be missing one. It returns each log's last truncation.
func (t *Tally) scan(ctx context.Context, store destination.Store, changesTable string) (truncations []Change, err error) {
	schema, err := store.Columns(ctx, changesTable)
	switch {
	case errors.Is(err, table.ErrMissing), err == nil && !hasChanges(schema):
		return nil, nil
	case err != nil:
		return nil, err
	}
	place, err := placeColumns(store.Dialect(), schema)
	if err != nil {
		return nil, err
	}
	statement := fill(`SELECT ROW_KEY, TOPIC, PART, LOG_ID, MAX(OFFS), MAX(TS) FROM (SELECT %s, %s AS ROW_KEY FROM %s) c
WHERE ROW_KEY IS NOT NULL OR OP = {truncate} GROUP BY ROW_KEY, TOPIC, PART, LOG_ID`, place, table.Quote(changes.Key), store.Dialect().Table(changesTable))
	for row, err := range store.Query(ctx, statement) {
		if err != nil {
			return nil, err
		}
		c := Change{Key: row[0].String, Topic: row[1].String, Partition: int32(row.Int(2)), Hash: row[3].String, Offset: row.Int(4), Timestamp: row.Int(5)}
		at, bit := t.sieveBit(c.Key)
		if !row[0].Valid {
			truncations = append(truncations, c)
		} else if *at&bit != 0 {
			t.put(changesTable, sighting{c, true})
		}
	}
	return truncations, nil
}
