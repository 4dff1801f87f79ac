// Package json turns a record's bytes into JSON objects whose top-level
// members are located but not copied. It builds no tree and converts no number.
package json

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"
	"strconv"

	"spillway/internal/record"
)

// A Kind is the form of a JSON value.
type Kind uint8

// The kinds. A number is one of three, by how it is written.
const (
	Null Kind = iota
	Boolean
	Integer
	Fraction // with a decimal point and no exponent
	Exponent
	String
	Array
	Object

	// Kinds is how many kinds there are.
	Kinds
)

// IsNumber reports whether the kind is one of the ways to write a number.
func (k Kind) IsNumber() bool { return k == Integer || k == Fraction || k == Exponent }

func (k Kind) String() string {
	return [Kinds]string{"null", "a boolean", "a number", "a number", "a number", "a string", "an array", "an object"}[k]
}

// A Field locates one top-level member in a message's text. The key and a
// string value include their quotes.
type Field struct {
	Key, KeyEnd int32
	Value, End  int32
	Kind        Kind
}

// A Row locates one of a message's objects.
type Row struct {
	Start, End  int32
	first, last int32 // its fields
}

// A Message is valid JSON text and the objects in it. It lasts until its
// decoder's next call, and may share the bytes that were decoded.
//
// Its keys have not been compared with each other. Whoever matches them with
// columns learns that for nothing; anyone else calls RepeatedKey.
type Message struct {
	Text []byte
	Rows []Row
	// Multiline is set if a line break may stand inside a row.
	Multiline bool
	// LongNumbers is set if a number, at any depth, may be neither a fixed-point one of 38 digits nor a double.
	LongNumbers bool

	fields []Field
	inner  []Field // of the objects among them, if the decoder Opens those
	origin origin
	frame  int  // bytes of the value before the text
	array  bool // the rows stood in an array

	slots      []int32 // RepeatedKey's hash table
	key, other []byte
}

// An origin says how positions in the text relate to the record's value.
type origin uint8

const (
	fromUTF8 origin = iota
	fromUTF16
	fromElsewhere
)

// Fields returns the members of a row, in the order written.
func (m *Message) Fields(row Row) []Field { return m.fields[row.first:row.last] }

// IsString reports whether a row is a string, which only a decoder that TakesStrings lets pass.
func (m *Message) IsString(row Row) bool { return m.Text[row.Start] == '"' }

// Key returns a field's key with its escapes resolved.
func (m *Message) Key(f Field) string {
	var buffer []byte
	return string(Unquote(m.Text[f.Key:f.KeyEnd], &buffer))
}

// Fail builds a failure about the text at a position. Its message starts with
// the matching offset in the record's value, if there is one.
func (m *Message) Fail(at int, stage record.Stage, code record.Code, column, format string, args ...any) *record.Failure {
	switch m.origin {
	case fromUTF16:
		at = utf16Offset(m.Text[:at])
	case fromElsewhere:
		return record.Fail(stage, code, column, format, args...)
	case fromUTF8:
	}
	return record.Fail(stage, code, column, "byte "+strconv.Itoa(m.frame+at)+": "+format, args...)
}

// Document returns a copy of the message as one line of JSON: its object, or
// an array of its objects.
func (m *Message) Document() []byte {
	list := m.array || len(m.Rows) != 1
	document := make([]byte, 0, len(m.Text)+len(m.Rows)+2)
	if list {
		document = append(document, '[')
	}
	for i, row := range m.Rows {
		if i > 0 {
			document = append(document, ',')
		}
		document = append(document, m.Text[row.Start:row.End]...)
	}
	if list {
		document = append(document, ']')
	}
	if m.Multiline {
		return Compact(document)
	}
	return document
}

var keySeed = maphash.MakeSeed()

// RepeatedKey returns a failure for the first top-level key that a row has twice.
func (m *Message) RepeatedKey() *record.Failure {
	for _, row := range m.Rows {
		fields := m.Fields(row)
		if m.plainlyDistinct(row) {
			continue
		}
		size := 2 << bits.Len(uint(len(fields)))
		m.slots = slices.Grow(m.slots[:0], size)[:size]
		clear(m.slots)
		for i, f := range fields {
			if !m.remember(fields, i) {
				return m.Fail(int(f.Key), record.StageDecode, record.DuplicateKey, m.Key(f),
					"the key %s appears twice in one object", Show(m.Key(f)))
			}
		}
	}
	return nil
}

// plainlyDistinct is a quick look at a short row without escapes. It compares
// only keys that agree in a few bits, and false means no more than "look closer".
func (m *Message) plainlyDistinct(row Row) bool {
	fields := m.Fields(row)
	if len(fields) > 32 || bytes.IndexByte(m.Text[row.Start:row.End], '\\') >= 0 {
		return false
	}
	var seen [256]bool
	for i, f := range fields {
		key := m.Text[f.Key:f.KeyEnd]
		mark := byte(len(key))*37 + key[1]*5 + key[len(key)-2]
		if seen[mark] && slices.ContainsFunc(fields[:i], func(earlier Field) bool { return bytes.Equal(m.Text[earlier.Key:earlier.KeyEnd], key) }) {
			return false
		}
		seen[mark] = true
	}
	return true
}

// remember enters a field in the hash table, unless an earlier one has its key.
func (m *Message) remember(fields []Field, i int) bool {
	key := Unquote(m.Text[fields[i].Key:fields[i].KeyEnd], &m.key)
	mask := uint64(len(m.slots) - 1)
	slot := maphash.Bytes(keySeed, key) & mask
	for ; m.slots[slot] != 0; slot = (slot + 1) & mask {
		earlier := fields[m.slots[slot]-1]
		if bytes.Equal(key, Unquote(m.Text[earlier.Key:earlier.KeyEnd], &m.other)) {
			return false
		}
	}
	m.slots[slot] = int32(i + 1)
	return true
}
