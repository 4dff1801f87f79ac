package json

import "slices"

// open reads an object that is a row's member, and notes where its own members are.
func (d *Decoder) open(text []byte, start, depth int) int {
	if depth > d.maxDepth {
		return d.tooDeep(start)
	}
	m, i := &d.message, d.space(text, start+1)
	if at(text, i) != '}' {
		m.fields, m.inner, d.Opens = m.inner, m.fields, false
		i = d.members(text, i, depth)
		m.fields, m.inner, d.Opens = m.inner, m.fields, true
	}
	if i == failed {
		return failed
	}
	return i + 1
}

// Members returns those of a field that is an object, if the message's decoder Opens them.
func (m *Message) Members(f Field) []Field {
	byPlace := func(inner Field, place int32) int { return int(inner.Key - place) }
	first, _ := slices.BinarySearchFunc(m.inner, f.Value, byPlace)
	count, _ := slices.BinarySearchFunc(m.inner[first:], f.End, byPlace)
	return m.inner[first : first+count]
}

// Name returns a field's key as it is written, without its quotes.
func (m *Message) Name(f Field) []byte { return m.Text[f.Key+1 : f.KeyEnd-1] }

// Value returns a field's value as it is written.
func (m *Message) Value(f Field) []byte { return m.Text[f.Value:f.End] }

// A Builder makes a message out of parts of others, which are not scanned again. It reuses its memory.
type Builder struct {
	message Message
	view    Message
	start   Row // of the row at hand
}

// Within returns the object in a field as a message of one row, which shares the text. See Members.
func (b *Builder) Within(m *Message, f Field) *Message {
	v := &b.view
	v.Text, v.Multiline, v.LongNumbers, v.origin, v.frame = m.Text, m.Multiline, m.LongNumbers, m.origin, m.frame
	v.fields = m.Members(f)
	v.Rows = append(v.Rows[:0], Row{Start: f.Value, End: f.End, last: int32(len(v.fields))})
	return v
}

// Reset begins a message without rows.
func (b *Builder) Reset() {
	m := &b.message
	m.Text, m.Rows, m.fields, m.Multiline, m.LongNumbers, m.origin = m.Text[:0], m.Rows[:0], m.fields[:0], false, false, fromElsewhere
	b.start = Row{}
}

// ResetTo begins a message with the first fields of another's first row. It is faster than copying each.
func (b *Builder) ResetTo(from *Message, count int) {
	b.Reset()
	if count == 0 {
		return
	}
	m, row := &b.message, from.Rows[0]
	m.Multiline, m.LongNumbers = from.Multiline, from.LongNumbers
	m.fields = append(m.fields, from.Fields(row)[:count]...)
	m.Text = append(m.Text, from.Text[:m.fields[count-1].End]...)
	b.start.Start = row.Start
}

// Copy adds a field of a message to the row at hand.
func (b *Builder) Copy(from *Message, f Field) { b.Replace(from, f, f.Kind, from.Value(f)) }

// Replace adds a field of a message with another value, which is valid JSON of that kind.
func (b *Builder) Replace(from *Message, f Field, kind Kind, value []byte) {
	m := &b.message
	m.Multiline, m.LongNumbers = m.Multiline || from.Multiline, m.LongNumbers || from.LongNumbers
	separator := byte(',')
	if len(m.Text) == int(b.start.Start) {
		separator = '{'
	}
	key := int32(len(m.Text)) + 1
	keyEnd := key + f.KeyEnd - f.Key
	m.Text = append(append(append(append(m.Text, separator), from.Text[f.Key:f.KeyEnd]...), ':'), value...)
	m.fields = append(m.fields, Field{Key: key, KeyEnd: keyEnd, Value: keyEnd + 1, End: int32(len(m.Text)), Kind: kind})
}

// EndRow closes the row at hand, and returns the message so far. It lasts until Reset.
func (b *Builder) EndRow() *Message {
	m := &b.message
	if len(m.Text) == int(b.start.Start) {
		m.Text = append(m.Text, '{')
	}
	m.Text = append(m.Text, '}')
	b.start.End, b.start.last = int32(len(m.Text)), int32(len(m.fields))
	m.Rows, b.start = append(m.Rows, b.start), Row{Start: b.start.End, first: b.start.last}
	return m
}

// Release lets go of other messages, and of memory that grew for a huge one.
func (b *Builder) Release() {
	const kept = 1 << 18
	b.view.Text, b.view.fields = nil, nil
	if cap(b.message.Text)+cap(b.message.slots)+cap(b.view.slots) > kept {
		*b = Builder{}
	}
}
