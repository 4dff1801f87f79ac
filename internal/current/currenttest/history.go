// Package currenttest makes histories of a source table, for tests of its current state.
//
// A history is made by changing a table in memory, so what it should come to is simply that table.
// Nothing here knows how changes are put in order.
package currenttest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"spillway/internal/changes"
	"spillway/internal/table"
)

// Source lists the source's columns, which are all text. The first two are its key. Some are named like the query's own.
var Source = []string{"REGION", "AGE", "C1", `it's, "big" \ %s @`, "STAY"}

// Key is a value of destination.current.key.
var Key = Source[:2]

// Columns are those of the table of changes.
func Columns(style table.MetadataStyle) []table.Column {
	columns := []table.Column{{Name: style.Column(), Type: table.Type{Kind: table.Variant}}}
	for _, name := range Source {
		columns = append(columns, table.Column{Name: name, Type: table.Type{Kind: table.Varchar}})
	}
	return append(columns, changes.Columns...)
}

// A Row holds the cells that are not NULL, by column. Its metadata is JSON.
type Row map[string]string

// Options say how a history's rows are written.
type Options struct {
	Style table.MetadataStyle
	// ByColumns gives keyless records, whose rows only Key tells apart.
	ByColumns bool
}

// A History is the rows of a table of changes, in any order, and the source's rows at the end, as sorted Lines.
type History struct {
	Rows []Row
	Want []string
}

// Line writes a row of the source for comparing.
func Line(row Row) string {
	cells := make([]string, len(Source))
	for i, name := range Source {
		value, present := row[name]
		cells[i] = "NULL"
		if present {
			cells[i] = "'" + value + "'"
		}
	}
	return strings.Join(cells, " ")
}

type rowKey struct{ region, id int }

// An event is one record. It has two rows if it changes a key and Options.ByColumns is set.
type event struct {
	key  rowKey
	rows []Row
}

// A world is a source table, its connector and its topic.
type world struct {
	Options
	random *rand.Rand
	topic  string
	source map[rowKey]Row
	// positions says whether events have them. Only then may the clock step back or events be sent again
	// among truncations and key changes, as nothing else would give their order across partitions.
	positions, crossing bool
	position, values    int

	clock, latest int64
	moved         int64 // when keys last moved to other partitions; the clock never steps back past that
	log           int
	offsets       []int64
	sent          [][]event // by change of the source
	rows          []Row
}

// New makes the history of a seed. Its topic and keys are its own, so many can share a table.
func New(seed uint64, o Options) History {
	w := newWorld(seed, o)
	w.positions, w.crossing = w.random.IntN(3) > 0, w.random.IntN(4) > 0
	for range 10 + w.random.IntN(50) {
		w.disturb()
		w.change()
	}
	return w.history()
}

// Chain makes the history of one row whose key changes so many times, each time without its large values.
func Chain(keyChanges int) History {
	w := newWorld(0, Options{})
	w.insert(rowKey{}, changes.Create)
	w.source[rowKey{}][Source[3]] = "large"
	w.send(event{rowKey{}, []Row{w.row(rowKey{}, changes.Update, w.source[rowKey{}])}})
	for i := range keyChanges {
		w.move(rowKey{id: i}, rowKey{id: i + 1}, Source[2:])
	}
	return w.history()
}

func newWorld(seed uint64, o Options) *world {
	const start = 1_700_000_000_000
	random := rand.New(rand.NewPCG(seed, 1))
	return &world{
		Options: o, random: random, topic: fmt.Sprint("t", seed), source: map[rowKey]Row{}, positions: true,
		clock: start, latest: start, offsets: make([]int64, 1+random.IntN(3)),
	}
}

// history doubles some rows and shuffles them all, as a replay may load any row at any time.
func (w *world) history() History {
	h := History{Rows: w.rows}
	for range w.random.IntN(4) {
		h.Rows = append(h.Rows, h.Rows[w.random.IntN(len(h.Rows))])
	}
	w.random.Shuffle(len(h.Rows), func(i, j int) { h.Rows[i], h.Rows[j] = h.Rows[j], h.Rows[i] })
	for _, row := range w.source {
		h.Want = append(h.Want, Line(row))
	}
	slices.Sort(h.Want)
	return h
}

// disturb does what may happen to a connector and its topic between two changes.
func (w *world) disturb() {
	ordered := w.positions || !w.crossing
	switch w.random.IntN(30) {
	case 0: // partitions are added, so keys move
		w.offsets, w.clock = append(w.offsets, 0), w.latest+1
		w.moved = w.clock
	case 1: // the topic is made again
		w.log, w.offsets, w.clock = w.log+1, make([]int64, 1+w.random.IntN(3)), w.latest+1
		w.moved = w.clock
	case 2, 3:
		if ordered {
			w.clock = max(w.moved, w.clock-w.random.Int64N(2000))
		}
	case 4, 5: // the connector starts again from an earlier position
		for _, events := range w.sent[max(0, len(w.sent)-w.random.IntN(8)):] {
			if ordered {
				w.produce(events)
			}
		}
	case 6:
		w.clock = w.latest + 3_600_000
	}
}

func (w *world) change() {
	key, other := rowKey{w.random.IntN(2), w.random.IntN(2)}, rowKey{w.random.IntN(2), w.random.IntN(3)}
	if w.random.IntN(3) == 0 {
		key, other = other, key
	}
	switch roll := w.random.IntN(40); {
	case roll == 0 && w.crossing:
		clear(w.source)
		w.send(event{rowKey{id: w.random.IntN(9)}, []Row{{changes.Op: changes.Truncate}}})
	case w.source[key] == nil:
		w.insert(key, []string{changes.Create, changes.Snapshot}[w.random.IntN(2)])
	case roll < 5:
		delete(w.source, key)
		w.send(w.deletion(key)...)
	case roll < 22 && w.crossing && w.source[other] == nil:
		w.move(key, other, w.update(key))
	default:
		leftOut := w.update(key)
		w.send(event{key, []Row{w.row(key, changes.Update, w.source[key], leftOut...)}})
	}
}

func (w *world) keyCells(key rowKey) Row {
	return Row{Source[0]: fmt.Sprint(w.topic, "-", key.region), Source[1]: fmt.Sprint(key.id)}
}

func (w *world) keyText(key rowKey) string {
	return fmt.Sprintf(`["%s-%d",%d]`, w.topic, key.region, key.id)
}

func (w *world) insert(key rowKey, op string) {
	w.source[key] = w.keyCells(key)
	w.update(key)
	w.send(event{key, []Row{w.row(key, op, w.source[key])}})
}

// update gives some columns a new value or NULL, and lists the others.
func (w *world) update(key rowKey) (unchanged []string) {
	for _, name := range Source[len(Key):] {
		w.values++
		switch w.random.IntN(8) {
		case 0:
			delete(w.source[key], name)
		case 1, 2, 3:
			w.source[key][name] = fmt.Sprint("v", w.values)
		default:
			unchanged = append(unchanged, name)
		}
	}
	return unchanged
}

// deletion is a delete, its tombstone, or both.
func (w *world) deletion(key rowKey) []event {
	both := []event{{key, []Row{w.row(key, changes.Delete, w.keyCells(key))}}, {key, []Row{w.row(key, changes.Delete, w.keyCells(key))}}}
	return both[:1+w.random.IntN(2)]
}

func (w *world) move(from, to rowKey, leftOut []string) {
	w.source[to] = w.source[from]
	delete(w.source, from)
	maps.Copy(w.source[to], w.keyCells(to))
	events, arrival := w.deletion(from), w.row(to, changes.Create, w.source[to], leftOut...)
	if w.ByColumns {
		w.send(event{to, []Row{events[0].rows[0], arrival}})
		return
	}
	arrival[changes.OldKey] = w.keyText(from)
	w.send(append(events, event{to, []Row{arrival}})...)
}

func (w *world) row(key rowKey, op string, cells Row, leftOut ...string) Row {
	row := maps.Clone(cells)
	row[changes.Op] = op
	if !w.ByColumns {
		row[changes.Key] = w.keyText(key)
	}
	var quoted []string
	for _, name := range leftOut {
		delete(row, name)
		quoted = append(quoted, table.Quote(name))
	}
	if quoted != nil {
		row[changes.Unchanged] = strings.Join(quoted, ",")
	}
	return row
}

// send gives the events of one change their position, which a tombstone lacks.
func (w *world) send(events ...event) {
	w.position++
	for i, e := range events {
		for _, row := range e.rows {
			if tombstone := i == 1 && row[changes.Op] == changes.Delete; w.positions && !tombstone {
				row[changes.Position] = fmt.Sprintf("%08d", w.position)
			}
		}
	}
	w.sent = append(w.sent, events)
	w.produce(events)
}

func (w *world) produce(events []event) {
	w.clock += w.random.Int64N(3) // so many changes share a millisecond
	if !w.positions {
		w.clock++
	}
	w.latest = max(w.latest, w.clock)
	for _, e := range events {
		partition := (e.key.region*3 + e.key.id) % len(w.offsets)
		if w.ByColumns {
			partition = len(w.offsets) - 1 // keyless records are in order only within one
		}
		for i, row := range e.rows {
			index := ""
			if len(e.rows) > 1 {
				index = fmt.Sprintf(`,"index":%d`, i)
			}
			row = maps.Clone(row)
			row[changes.Log] = fmt.Sprint("log", w.log, "-", partition)
			row[w.Style.Column()] = fmt.Sprintf(`{"topic":%q,"partition":%d,"offset":%d,%q:%d%s}`,
				w.topic, partition, w.offsets[partition], w.Style.TimeFields()[0], w.clock, index)
			w.rows = append(w.rows, row)
		}
		w.offsets[partition]++
	}
}
