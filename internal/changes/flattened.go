package changes

import (
	"bytes"

	"spillway/internal/format/json"
	"spillway/internal/record"
)

// addedPrefix starts the name of each field and header that ExtractNewRecordState adds.
const addedPrefix = "__"

func hasAddedPrefix(name []byte) bool {
	return len(name) >= len(addedPrefix) && string(name[:len(addedPrefix)]) == addedPrefix
}

// isAdded reports whether ExtractNewRecordState can add a field of this name, less its prefix.
// Any other that starts alike, such as Mongoose's __v, is the source's own.
func isAdded(name []byte) bool {
	switch string(name) {
	case "op", "deleted", "ts_ms", "ts_us", "ts_ns", "version", "connector", "name", "snapshot", "db", "schema", "table", "sequence",
		"txId", "lsn", "xmin", "server_id", "gtid", "file", "pos", "row", "thread", "query",
		"change_lsn", "commit_lsn", "event_serial_no", "scn", "commit_scn", "lcr_position", "rs_id", "ssn", "redo_thread", "user_name", "row_id",
		"rs", "collection", "ord", "lsid", "txnNumber", "wallTime", "total_order", "data_collection_order":
		return true
	}
	return bytes.HasPrefix(name, []byte("source_")) || bytes.HasPrefix(name, []byte("transaction_"))
}

// added is what a flattened event has beside its row, as JSON.
type added struct{ op, deleted []byte }

func (a *added) note(s *source, name, value []byte) {
	switch string(name) {
	case "op":
		a.op = value
	case "deleted":
		a.deleted = value
	case "ts_ms", "ts_us", "ts_ns": // when the connector saw the change
	default:
		s.note(bytes.TrimPrefix(name, []byte("source_")), value)
	}
}

// strip takes the added fields out of a flattened event, whose first fields are plain. If none says otherwise, it is an update.
func (r *Reader) strip(fields []json.Field, plain int, from *record.Record) (failure *record.Failure) {
	e := &r.event
	m := e.envelope
	var a added
	for _, h := range from.Headers {
		if h.Key == addedPrefix+"op" {
			a.op = json.AppendQuote(nil, bytes.Trim(h.Value, `"`))
			if len(a.op) != len(`"c"`) { // in a converter's wrapping
				a.op = nil
			}
		}
	}
	e.Row, e.Op = m, Update
	if plain < len(fields) {
		r.builder.ResetTo(m, plain)
		for _, f := range fields[plain:] {
			name := m.Name(f)
			if hasAddedPrefix(name) && isAdded(name[len(addedPrefix):]) {
				a.note(&e.source, name[len(addedPrefix):], m.Value(f))
			} else {
				r.builder.Copy(m, f)
			}
		}
		e.Row = r.builder.EndRow()
	}
	switch {
	case string(bytes.Trim(a.deleted, `"`)) == "true":
		e.Op = Delete
	case len(a.op) > 0 && a.op[0] != 'n':
		e.Op, failure = operation(a.op)
	}
	if e.Op == Truncate {
		e.Row = nil
	}
	return failure
}
