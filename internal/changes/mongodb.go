package changes

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"strconv"

	"spillway/internal/format/json"
	"spillway/internal/format/logical"
	"spillway/internal/record"
	"spillway/internal/table"
)

// A bsonType is one that JSON has no word for, and that asks for a column of its own kind.
type bsonType byte

const (
	plainJSON bsonType = iota
	bsonDate
	bsonDecimal
	bsonBinary
	bsonDouble
)

var (
	dateType    = logical.AvroTime("timestamp-millis")
	bsonColumns = [...]table.FieldShape{bsonDate: dateType.Column, bsonDecimal: variableDecimal.Column, bsonBinary: logical.BytesColumn, bsonDouble: logical.FloatColumn}
)

// documents turns MongoDB's Extended JSON, in its strict, canonical and relaxed forms, into plain JSON.
type documents struct {
	extended, plain json.Decoder
	unquoted, text  []byte

	shape *table.Shape // of the last document
	// shapes are by the typed fields of a document, so that documents of one kind share a shape.
	shapes map[string]*table.Shape
	typed  []byte // each such field's type, and then its quoted key
}

func (d *documents) release() {
	const kept = 1 << 20
	d.extended.Release()
	d.plain.Release()
	if cap(d.unquoted)+cap(d.text) > kept {
		*d = documents{}
	}
}

// read takes a document in a JSON string.
func (d *documents) read(quoted []byte) (*json.Message, *record.Failure) {
	d.extended.Dialect.Lenient, d.extended.MaxMessage = true, len(quoted) // MongoDB's strict form has a bare NaN
	m, failure := d.extended.JSON(json.Unquote(quoted, &d.unquoted))
	if failure != nil {
		return nil, Invalid("the event's document is not Extended JSON: %s", failure.Message)
	}
	if len(m.Rows) != 1 {
		return nil, Invalid("the event holds %d documents in the place of one", len(m.Rows))
	}
	d.text, d.typed = append(d.text[:0], '{'), d.typed[:0]
	for _, f := range m.Fields(m.Rows[0]) {
		var t bsonType
		key := m.Text[f.Key:f.KeyEnd]
		d.text, t = appendPlain(append(append(d.text, key...), ':'), &json.Cursor{Text: m.Value(f)})
		d.text = append(d.text, ',')
		if t != plainJSON {
			d.typed = append(append(d.typed, byte(t)), key...)
		}
	}
	d.text, d.shape = closed(d.text, '}'), d.shapeOfTyped()
	return d.plain.Derived(d.text)
}

func (d *documents) shapeOfTyped() *table.Shape {
	const mostShapes, longest = 256, 4096
	if shape := d.shapes[string(d.typed)]; shape != nil {
		return shape
	}
	if d.shapes == nil || len(d.shapes) == mostShapes {
		d.shapes = map[string]*table.Shape{}
	}
	shape := &table.Shape{Fields: map[string]table.FieldShape{}}
	var buffer []byte
	for c := (json.Cursor{Text: d.typed}); c.At < len(c.Text); {
		t := c.Text[c.At]
		c.At++
		shape.Fields[string(json.Unquote(c.Value(), &buffer))] = bsonColumns[t]
	}
	if len(d.typed) <= longest {
		d.shapes[string(d.typed)] = shape
	}
	return shape
}

// closed ends a container, each of whose members is followed by a comma.
func closed(text []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(text, []byte(",")), bracket)
}

// appendPlain converts the next value. A type that plain JSON cannot hold, such as $regex or $timestamp, stays as it is.
func appendPlain(out []byte, c *json.Cursor) ([]byte, bsonType) {
	opening := c.Peek()
	if opening != '{' && opening != '[' {
		return append(out, c.Value()...), plainJSON
	}
	if ahead := *c; opening == '{' {
		if converted, t, ok := appendWrapped(out, &ahead); ok {
			*c = ahead
			return converted, t
		}
	}
	out = append(out, opening)
	for c.Enter(); c.More(); out = append(out, ',') {
		if opening == '{' {
			out = append(append(out, c.Value()...), ':')
		}
		out, _ = appendPlain(out, c)
	}
	return closed(out, opening+('}'-'{')), plainJSON
}

// appendWrapped converts an object that stands for one value, if the next is one.
func appendWrapped(out []byte, c *json.Cursor) (_ []byte, t bsonType, ok bool) {
	c.Enter()
	if !c.More() {
		return out, t, false
	}
	switch name := c.Key(); string(name) {
	case "$oid", "$symbol":
		value := c.Value()
		out, ok = append(out, value...), value[0] == '"'
	case "$numberInt", "$numberLong":
		digits := bytes.Trim(c.Value(), `"`)
		out, ok = append(out, digits...), isInteger(digits)
	case "$numberDouble":
		out, t, ok = appendNumeral(out, c.Value()), bsonDouble, true
	case "$numberDecimal":
		out, t, ok = appendDecimal(out, c.Value()), bsonDecimal, true
	case "$date":
		out, ok = appendDate(out, c.Value())
		t = bsonDate
	case "$binary":
		out, ok = appendBinary(out, c)
		t = bsonBinary
	case "$uuid":
		raw, err := hex.AppendDecode(nil, bytes.ReplaceAll(bytes.Trim(c.Value(), `"`), []byte("-"), nil))
		out, t, ok = append(base64.StdEncoding.AppendEncode(append(out, '"'), raw), '"'), bsonBinary, err == nil
	}
	return out, t, ok && !c.More()
}

func isInteger(text []byte) bool {
	digits := bytes.TrimPrefix(text, []byte("-"))
	return string(text) == "0" || len(digits) > 0 && len(counter(digits)) == len(digits)
}

// appendNumeral writes the number in a string. NaN and the infinities stay strings.
func appendNumeral(out, value []byte) []byte {
	if digits := bytes.Trim(value, `"`); isNumber(digits) {
		return append(out, digits...)
	}
	return append(out, value...)
}

// appendDecimal leaves a string of what no NUMBER holds, since Snowflake would round it to a double.
func appendDecimal(out, value []byte) []byte {
	const mostDigits = 38
	digits := bytes.Trim(value, `"`)
	if !isNumber(digits) {
		return append(out, value...)
	}
	longer := appendNumber(out, digits)
	plain := bytes.TrimPrefix(longer[len(out):], []byte("-"))
	if len(plain)-bytes.Count(plain, []byte(".")) > mostDigits || bytes.ContainsAny(plain, "eE") {
		return append(out, value...)
	}
	return longer
}

func appendDate(out, value []byte) ([]byte, bool) {
	if value[0] == '"' {
		return append(out, value...), true
	}
	var buffer [24]byte
	count := value
	if value[0] == '{' {
		c := json.Cursor{Text: value}
		c.Enter()
		if !c.More() || string(c.Key()) != "$numberLong" {
			return out, false
		}
		count = append(buffer[:0], bytes.Trim(c.Value(), `"`)...)
	}
	millis, err := strconv.ParseInt(string(count), 10, 64)
	return dateType.AppendCount(out, millis), err == nil
}

// appendBinary drops the subtype.
func appendBinary(out []byte, c *json.Cursor) (_ []byte, ok bool) {
	value := c.Value()
	if value[0] == '"' {
		return append(out, value...), c.More() && string(c.Key()) == "$type" && c.Value() != nil
	}
	inner := json.Cursor{Text: value}
	for inner.Enter(); value[0] == '{' && inner.More(); {
		name, member := inner.Key(), inner.Value()
		if string(name) == "base64" {
			return append(out, member...), member[0] == '"'
		}
	}
	return out, false
}
