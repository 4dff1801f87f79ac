package changes

import (
	"bytes"
	"slices"

	"spillway/internal/format/json"
	"spillway/internal/record"
	"spillway/internal/table"
)

// A Kind is what a record on a topic of changes is.
type Kind uint8

// The kinds.
const (
	Unknown   Kind = iota // it does not decode, or is no event
	Envelope              // with before, after, source and op
	Flattened             // the row itself, as ExtractNewRecordState leaves it
	Tombstone
	Skip // a heartbeat, a transaction's marker or a schema's change
)

// An Event is one record, unwrapped. It lasts until its reader's next call.
type Event struct {
	Kind Kind
	Op   string
	// Row is the source's row: after the change, or before a delete. It is nil if the event has none.
	Row   *json.Message
	Shape *table.Shape // of Row; nil without a schema
	// Documents is set if the source is MongoDB.
	Documents bool

	envelope *json.Message
	before   json.Field // of an update; its kind is Null if there is none
	source   source
}

// A Reader unwraps events, and reuses its memory. One goroutine uses it at a time.
type Reader struct {
	event     Event
	builder   json.Builder
	documents documents
	// earlier has its own memory for the row before an update.
	earlier *Reader
}

// Release lets go of the last event.
func (r *Reader) Release() {
	r.event = Event{}
	r.builder.Release()
	r.documents.release()
	if r.earlier != nil {
		r.earlier.Release()
	}
}

// Invalid is the failure of a record that is no change which can be loaded.
func Invalid(format string, args ...any) *record.Failure {
	return record.Fail(record.StageDecode, record.InvalidChange, "", format, args...)
}

// outline has the members that tell the kinds of event apart. One that is absent has no End.
type outline struct {
	before, after, source, op json.Field
	others                    int // members that no envelope has
	plain                     int // members before the first that flattening may have added
	repeats, cloudEvent       bool
}

func outlineOf(m *json.Message, fields []json.Field) (o outline) {
	o.plain = len(fields)
	for i := range fields {
		var member *json.Field
		name := m.Text[fields[i].Key+1 : fields[i].KeyEnd-1]
		switch string(name) {
		case "before":
			member = &o.before
		case "after":
			member = &o.after
		case "source":
			member = &o.source
		case "op":
			member = &o.op
		case "ts_ms", "ts_us", "ts_ns", "transaction", "message", "updateDescription", "patch", "filter":
			continue
		case "iodebeziumop":
			o.cloudEvent = true
			continue
		default:
			o.others++
			if i < o.plain && hasAddedPrefix(name) {
				o.plain = i
			}
			continue
		}
		o.repeats = o.repeats || member.End != 0
		*member = fields[i]
	}
	return o
}

// isEnvelope tells one from a flattened row of a table that has such columns too, as an audit log may.
func (o *outline) isEnvelope(m *json.Message, key []byte) bool {
	hasSource, hasOp, hasRow := o.source.Kind == json.Object, o.op.End != 0, o.before.End != 0 || o.after.End != 0
	if o.others == 0 {
		return hasOp || hasSource && hasRow
	}
	if !hasSource || !hasOp || !hasRow {
		return false
	}
	// A flattened row has the fields of its key.
	inKey := func(f json.Field) bool { return bytes.Contains(key, m.Text[f.Key:f.KeyEnd]) }
	return has(m, m.Members(o.source), "connector") || bytes.HasPrefix(key, []byte("{")) && !slices.ContainsFunc(m.Fields(m.Rows[0]), inKey)
}

// UntypedPayload returns what is wrapped as Connect does it, but with no schema or an empty one. The message may be nil.
func UntypedPayload(m *json.Message) []byte {
	if m == nil || len(m.Rows) != 1 || len(m.Fields(m.Rows[0])) > 2 {
		return nil
	}
	fields := m.Fields(m.Rows[0])
	payload := valueOf(m, fields, "payload")
	if bytes.HasPrefix(payload, []byte("{")) && (len(fields) == 1 || bytes.HasPrefix(valueOf(m, fields, "schema"), []byte("{"))) {
		return payload
	}
	return nil
}

func has(m *json.Message, fields []json.Field, name string) bool {
	return valueOf(m, fields, name) != nil
}

func valueOf(m *json.Message, fields []json.Field, name string) []byte {
	for _, f := range fields {
		if string(m.Name(f)) == name {
			return m.Value(f)
		}
	}
	return nil
}

// Read unwraps a record's value, whose decoder Opens objects. The event is never nil.
func (r *Reader) Read(m *json.Message, shape *table.Shape, from *record.Record) (*Event, *record.Failure) {
	e := &r.event
	*e = Event{envelope: m}
	if len(m.Rows) != 1 {
		return e, Invalid("the value holds %d objects, and a change event is one", len(m.Rows))
	}
	fields := m.Fields(m.Rows[0])
	o := outlineOf(m, fields)
	switch {
	case o.isEnvelope(m, from.Key):
		e.Kind = Envelope
		return e, r.unwrap(&o, shape)
	case isBookkeeping(m, fields, &o, from):
		e.Kind = Skip
		return e, nil
	case len(fields) == 0:
		return e, Invalid("the value is an empty object, which is no change event")
	case len(fields) == 2 && has(m, fields, "payload") && has(m, fields, "schemaId"):
		return e, Invalid("the value is from Apicurio's ExtJsonConverter, which is not read; give the connector JsonConverter or an Avro converter")
	case o.cloudEvent:
		return e, Invalid("the value is a CloudEvent, which is not read; give the connector JsonConverter or an Avro converter")
	}
	e.Kind, e.Shape = Flattened, shape
	return e, r.strip(fields, o.plain, from)
}

// Tombstone returns the event that a null value stands for.
func (r *Reader) Tombstone() *Event {
	r.event = Event{Kind: Tombstone, Op: Delete}
	return &r.event
}

var schemaEventMembers = []string{"source", "position", "ts_ms", "ts_us", "ts_ns", "databaseName", "schemaName", "ddl", "tableChanges"}

// isBookkeeping recognises heartbeats, the markers of transactions, and the changes and the history of schemas.
func isBookkeeping(m *json.Message, fields []json.Field, o *outline, from *record.Record) bool {
	switch {
	case o.source.Kind == json.Object:
		foreign := slices.ContainsFunc(fields, func(f json.Field) bool { return !slices.Contains(schemaEventMembers, string(m.Name(f))) })
		return !foreign && (has(m, fields, "tableChanges") || has(m, fields, "ddl"))
	case len(fields) == 1:
		return has(m, fields, "ts_ms") && !bytes.Contains(from.Key, []byte(`"ts_ms"`))
	case o.others == 4 && has(m, fields, "event_count") && has(m, fields, "data_collections"):
		status := string(valueOf(m, fields, "status"))
		return status == `"BEGIN"` || status == `"END"`
	}
	return false
}

func (r *Reader) unwrap(o *outline, shape *table.Shape) (failure *record.Failure) {
	e := &r.event
	m := e.envelope
	if o.repeats {
		return m.RepeatedKey()
	}
	e.Op, failure = operation(m.Value(o.op))
	if failure != nil {
		return failure
	}
	for _, f := range m.Members(o.source) {
		e.source.note(m.Name(f), m.Value(f))
	}
	e.Documents = e.source.ord != nil || string(e.source.connector) == `"mongodb"`
	row, name := o.after, "after"
	switch e.Op {
	case Truncate:
		return nil
	case Delete:
		row, name = o.before, "before"
	case Update:
		e.before = o.before
	}
	if shape != nil {
		e.Shape = shape.Fields[name].Nested
	}
	e.Row, failure = r.rowIn(e, row, name)
	switch {
	case e.Row != nil && e.Documents:
		e.Shape = r.documents.shape
	case e.Row != nil || failure != nil || e.Op == Delete:
	case e.Documents:
		return Invalid(`the event has no "after", so the document is not known; set capture.mode to change_streams_update_full on the connector`)
	default:
		return Invalid(`the event's op is %q, and it has no row in "after"`, e.Op)
	}
	return failure
}

// rowIn returns nil if the field holds no row.
func (r *Reader) rowIn(e *Event, f json.Field, name string) (*json.Message, *record.Failure) {
	value := e.envelope.Value(f)
	switch {
	case f.Kind == json.Object:
		e.Documents = false
		return r.builder.Within(e.envelope, f), nil
	case f.Kind == json.Null || string(value) == `""`: // Protobuf has no null
		return nil, nil
	case f.Kind == json.String && e.Documents:
		return r.documents.read(value)
	}
	return nil, Invalid("the event's %q is %s, and a row is an object", name, f.Kind)
}

// Before returns the row as it was before the last event, if that is an update and says so.
func (r *Reader) Before() (*json.Message, *record.Failure) {
	if r.event.before.Kind == json.Null {
		return nil, nil
	}
	if r.earlier == nil {
		r.earlier = new(Reader)
	}
	return r.earlier.rowIn(&r.event, r.event.before, "before")
}

// DocumentOfKey returns a MongoDB event's key as a document that has just its _id, or nil.
func (r *Reader) DocumentOfKey(key *json.Message) (*json.Message, *table.Shape) {
	id := valueOf(key, key.Fields(key.Rows[0]), "id")
	if len(id) == 0 || id[0] != '"' {
		return nil, nil
	}
	document, _ := r.documents.read(append(append([]byte(`"{\"_id\":`), id[1:len(id)-1]...), `}"`...))
	return document, r.documents.shape
}

func operation(value []byte) (string, *record.Failure) {
	switch string(value) {
	case `"c"`:
		return Create, nil
	case `"r"`:
		return Snapshot, nil
	case `"u"`:
		return Update, nil
	case `"d"`:
		return Delete, nil
	case `"t"`:
		return Truncate, nil
	case `"m"`:
		return "", Invalid(`the event is a message from pg_logical_emit_message (op "m"), and changes no row; leave its topic out with kafka.topic_exclude`)
	}
	return "", Invalid(`the event's "op" is missing, or is none of c, r, u, d and t`)
}
