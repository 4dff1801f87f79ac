package pipeline

import (
	"strconv"

	"spillway/internal/destination"
	"spillway/internal/judge"
	"spillway/internal/record"
	"spillway/internal/table"
)

// A workbench is the memory in which a lane turns records into a batch. There
// are only a few, however many lanes there are.
type workbench struct {
	judge   *judge.Worker
	records []record.Record
	lines   []byte
	picks   []pick
}

// A pick is a record whose rows are to be appended.
type pick struct {
	channel *channel
	offset  int64
	rows    []byte
	columns table.Fingerprint
}

// compress packs the picked rows into appends. A record's rows stay together.
func (w *workbench) compress() (loads []load) {
	for picks := w.picks; len(picks) > 0; {
		c, first := picks[0].channel, picks[0].offset
		l := load{channel: c, columns: picks[0].columns}
		var lines []byte
		rest, full, copied := picks[:0], false, false
		for _, p := range picks {
			full = full || p.channel == c && l.records > 0 && len(lines)+len(p.rows) > destination.BatchLimit
			switch {
			case p.channel != c || full:
				rest = append(rest, p)
				continue
			case l.records == 0:
				lines = p.rows
			case !copied && adjoins(lines, p.rows):
				lines = lines[:len(lines)+len(p.rows)]
			case !copied:
				lines, copied = append(append(w.lines[:0], lines...), p.rows...), true
			default:
				lines = append(lines, p.rows...)
			}
			l.last, l.records = p.offset, l.records+1
		}
		if copied {
			w.lines = lines
		}
		l.rows = destination.NewBatch(lines, strconv.FormatInt(first, 10), strconv.FormatInt(l.last, 10))
		loads, picks = append(loads, l), rest
	}
	return loads
}

// adjoins reports whether next lies right after rows in one buffer, as the judge
// leaves them. Then they need no copying.
func adjoins(rows, next []byte) bool {
	return cap(rows)-len(rows) >= len(next) && &rows[:len(rows)+1][len(rows)] == &next[0]
}

// tidy lets go of fetch buffers, and of memory that one huge record needed.
func (w *workbench) tidy() {
	clear(w.records)
	clear(w.picks)
	w.records, w.picks = w.records[:0], w.picks[:0]
	if cap(w.lines) > 2*destination.BatchLimit {
		w.lines = nil
	}
}
