package transform

import (
	"spillway/internal/format/json"
	"spillway/internal/table"
	"spillway/internal/transform/jq"
)

// typing carries a schema's types along with the members of one message. A message
// without a schema never comes here.
type typing struct {
	tracer Tracer
	kept   []table.FieldShape // what the members of the row at hand point to
	key    []byte

	// outcomes are by the shape before the steps, and outcome is that of the message at hand.
	outcomes map[*table.Shape]*outcome
	*outcome
	message uint64 // counts them
}

// An outcome has the keys of the rows that came out of the steps. It outlasts a message, so that
// the next with the same types gets the very same shape, for which the encoder is ready.
type outcome struct {
	results map[string]*result
	shape   *table.Shape // nil if results have changed since it was made
}

// A result is the type that a key has in all rows of a message.
type result struct {
	field   table.FieldShape
	message uint64 // the last that had the key
	null    bool   // it has only had null there
}

func (t *typing) keep(field table.FieldShape) *table.FieldShape {
	if field == untyped {
		return nil
	}
	t.kept = append(t.kept, field)
	return &t.kept[len(t.kept)-1]
}

// open starts on a message.
func (t *typing) open(shape *table.Shape) {
	const mostSchemas, mostKeys = 64, 1024
	t.message++
	t.outcome = t.outcomes[shape]
	if t.outcome != nil && len(t.results) <= mostKeys {
		return
	}
	if t.outcomes == nil || len(t.outcomes) >= mostSchemas {
		t.outcomes = map[*table.Shape]*outcome{}
	}
	t.outcome = &outcome{results: map[string]*result{}}
	t.outcomes[shape] = t.outcome
}

// begin gives the members of a decoded row their types.
func (t *typing) begin(o object, shape *table.Shape) {
	t.kept = t.kept[:0]
	t.tracer.reset()
	for i := range o {
		o[i].field = t.keep(shape.Fields[string(json.Unquote(o[i].key, &t.key))])
	}
}

// mark hands the types of a row's members to the tracer, which follows them in its tree.
func (t *typing) mark(current row) {
	tree := current.tree.(map[string]jq.Value)
	for _, m := range current.members {
		key := string(json.Unquote(m.key, &t.key))
		t.tracer.markMember(tree, key, tree[key], m.typed())
	}
}

// recover gives the members that were made of a program's result their types.
func (t *typing) recover(o object, tree jq.Value) {
	whole := t.tracer.values[jq.IdentityOf(tree)]
	for i := range o {
		key := string(json.Unquote(o[i].key, &t.key))
		if whole != untyped {
			o[i].field = t.keep(whole.Member(key))
		} else {
			o[i].field = t.keep(t.tracer.within(key, tree.(map[string]jq.Value)[key]))
		}
	}
}

// note takes in the types of a row that has passed all steps.
func (t *typing) note(current row) {
	for _, m := range current.members {
		t.noteKey(json.Unquote(m.key, &t.key), m.typed(), m.value[0] == 'n')
	}
	if current.members != nil || current.tree == nil {
		return
	}
	whole := t.tracer.values[jq.IdentityOf(current.tree)]
	for key, value := range current.tree.(map[string]jq.Value) {
		t.key = append(t.key[:0], key...)
		if whole != untyped {
			t.noteKey(t.key, whole.Member(key), value == nil)
		} else {
			t.noteKey(t.key, t.tracer.handedOn(key, value), value == nil)
		}
	}
}

func (t *typing) noteKey(key []byte, field table.FieldShape, null bool) {
	known := t.results[string(key)]
	if known == nil {
		known = &result{}
		t.results[string(key)], t.shape = known, nil
	}
	if known.message == t.message && null {
		return
	}
	if null && field == untyped && t.tracer.sawAbsence {
		// It is most likely that null under another name. Any type says as much, so the last one will do.
		field = table.FieldShape{Type: table.Type{Kind: table.Variant}, Assumed: true}
		if known.field != untyped && !known.field.NullIsValue {
			field = known.field
		}
	}
	if known.message == t.message && !known.null && known.field != field {
		field = untyped // the rows differ, and a message has one shape
	}
	if known.field != field {
		t.shape = nil
	}
	*known = result{field, t.message, null}
}

// end returns the shape of the rows that were noted. It may also have keys that they lack.
func (t *typing) end() *table.Shape {
	if t.shape != nil {
		return t.shape
	}
	t.shape = &table.Shape{Fields: make(map[string]table.FieldShape, len(t.results))}
	for key, r := range t.results {
		if r.field != untyped {
			t.shape.Fields[key] = r.field
		}
	}
	return t.shape
}

// release lets go of the last message, and of memory that grew for a huge one.
func (t *typing) release() {
	const kept = 1 << 12
	t.tracer.reset()
	if cap(t.kept)+cap(t.key) > kept || t.outcome != nil && len(t.results) > kept {
		*t = typing{}
	}
}

func (m member) typed() table.FieldShape {
	if m.field == nil {
		return untyped
	}
	return *m.field
}

// memberOf returns the type of a member of an object, or nil.
func memberOf(parent *table.FieldShape, key string) *table.FieldShape {
	if parent == nil || parent.Member(key) == untyped {
		return nil
	}
	return new(parent.Member(key))
}

// inherit gives the members of a nested object their types.
func (o object) inherit(parent *table.FieldShape) {
	var buffer []byte
	for i := 0; parent != nil && i < len(o); i++ {
		o[i].field = memberOf(parent, string(json.Unquote(o[i].key, &buffer)))
	}
}

// shape is the type of an object that has these members. It is nil if none of them has a type.
func (o object) shape() (whole *table.FieldShape) {
	var buffer []byte
	for _, m := range o {
		if m.field == nil {
			continue
		}
		if whole == nil {
			whole = new(objectOf(&table.Shape{Fields: map[string]table.FieldShape{}}))
		}
		whole.Nested.Fields[string(json.Unquote(m.key, &buffer))] = *m.field
	}
	return whole
}

// typeOfDefault returns a field's type if it holds the path's default as it is, or else nil.
func (p *path) typeOfDefault(field *table.FieldShape) *table.FieldShape {
	switch {
	case field == nil || !field.Type.Takes(p.value):
		return nil
	case p.value[0] == '{' || p.value[0] == '[':
		return &table.FieldShape{Type: field.Type} // the schema does not speak for what is inside
	}
	return field
}
