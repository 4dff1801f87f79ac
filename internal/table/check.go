package table

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"unicode/utf8"

	"spillway/internal/format/json"
	"spillway/internal/record"
)

// A problem is why a column cannot take a value. It never quotes the value.
type problem struct {
	code record.Code
	why  string
	// silent is set if Snowflake would change the value and not refuse it, so that it cannot be left to Snowflake.
	silent bool
	// tooNarrow is set if the value is of the column's kind, and mayRound if the step round mends it.
	tooNarrow, mayRound bool
}

func refused(code record.Code, why string) *problem { return &problem{code: code, why: why} }

func altered(code record.Code, why string) *problem {
	return &problem{code: code, why: why, silent: true}
}

func (p *problem) narrow() *problem {
	p.tooNarrow = true
	return p
}

func (p *problem) roundable() *problem {
	p.mayRound = true
	return p.narrow()
}

var (
	wrongKind   = refused(record.TypeMismatch, "")
	nullValue   = refused(record.MissingRequired, "")
	longValue   = refused(record.TooLong, "it is too long").narrow()
	notABoolean = refused(record.TypeMismatch, "it is none of true, false, yes, no, on, off, 1 and 0")
	notBase64   = refused(record.TypeMismatch, "it is not standard base64 with padding")
	notAnObject = refused(record.TypeMismatch, "it does not hold one JSON object")
	notSpelt    = altered(record.TypeMismatch, "it is neither true nor false")
	notAnArray  = altered(record.TypeMismatch, "Snowflake would wrap it in an array")
	notText     = altered(record.TypeMismatch, "its schema now has bytes, and these are not UTF-8 text")
	textOrBytes = altered(record.TypeMismatch, "its schema now has a union of text and bytes, and either would be taken for the other")

	jsonTrue, jsonFalse = []byte("true"), []byte("false")
)

// hints are what is known of a value beyond its text and its column.
type hints struct {
	field       FieldShape // zero if no schema declares it
	epoch       Unit       // of a number for a time column, if the configuration names it
	rounding    bool       // round where a digit would be lost
	longNumbers bool       // as json.Message has it
	sqlNulls    bool       // the row is a database's, so a null is no value even without a schema
}

// MaxLength is the most characters of a VARCHAR, or bytes of a BINARY.
func (t Type) MaxLength() int {
	if t.Kind == Binary {
		return cmp.Or(t.Length, defaultLength/2)
	}
	return cmp.Or(t.Length, defaultLength)
}

// A checker holds the buffers that checking a value needs.
type checker struct {
	server     bool // the destination finds what it refuses, so text is read as freely as it would read it
	unquoted   []byte
	decoded    []byte
	rewritten  []byte
	rebuilt    []byte // a structured value, whose parts pass through the other buffers
	structures map[string]*structure
}

func (k *checker) size() int {
	return cap(k.unquoted) + cap(k.decoded) + cap(k.rewritten) + cap(k.rebuilt)
}

// check returns why the column cannot give a JSON value back as it is (invariant 9). If Snowflake would
// misread or refuse the value as written, it also returns what to send for it, valid until the next call.
func (k *checker) check(c *Column, h *hints, kind json.Kind, value []byte) (instead []byte, bad *problem) {
	switch t := &c.Type; {
	case kind == json.Null: // in a VARIANT even null is a value
		return nil, unless(!c.NotNull || t.Kind == Variant, nullValue)
	case t.Declared != "":
		return k.checkDeclared(t, h, kind, value)
	case kind == json.String && h.field.Text && h.field.Bytes && h.swapsTextAndBytes(c):
		return nil, textOrBytes
	case t.Kind == Varchar:
		return k.checkVarchar(c, h, kind, value)
	case t.Kind == Variant, t.Kind == Array && kind == json.Array, t.Kind == Object && kind == json.Object:
		return k.checkNumbersIn(value, h)
	case t.Kind == Array:
		return nil, notAnArray
	case kind == json.String:
		return k.checkString(c, h, json.Unquote(value, &k.unquoted))
	case kind.IsNumber() && t.isNumeric():
		return k.checkNumeral(c, h, value)
	case kind.IsNumber() && (t.isTimestamp() || t.isTemporal() && h.epoch != 0):
		// Snowflake shifts a bare number into the account's time zone.
		return k.epochText(c, h, value)
	case kind.IsNumber() && t.Kind == Boolean && c.Choice == ByValues:
		return nil, notSpelt
	case kind.IsNumber() && t.Kind == Boolean:
		return numberAsBoolean(value)
	}
	return nil, unless(c.Type.Kind == Boolean && kind == json.Boolean, wrongKind)
}

// numberAsBoolean is needed because the streaming API refuses every number, even 0 and 1.
func numberAsBoolean(number []byte) ([]byte, *problem) {
	switch d, _ := parseDecimal(number); {
	case d.length() == 0:
		return jsonFalse, nil
	case d.length() == 1 && d.point == 1 && d.digit(0) == 1 && !d.negative:
		return jsonTrue, nil
	}
	return nil, notABoolean
}

func (k *checker) checkString(c *Column, h *hints, text []byte) ([]byte, *problem) {
	t := &c.Type
	if k.server && (t.isNumeric() || t.isTemporal()) {
		text = bytes.TrimSpace(text)
	}
	switch {
	case t.isTemporal():
		return k.checkMoment(c, h, text)
	case t.isNumeric() && h.field.Unit != 0:
		return k.checkCount(c, h, text)
	case t.isNumeric():
		return k.checkNumericText(c, h, text)
	case t.Kind == Boolean && c.Choice == ByValues:
		return nil, unless(isOneOf(text, "true", "false"), notSpelt)
	case t.Kind == Boolean:
		return checkBoolean(text)
	case t.Kind == Binary && h.swapsTextAndBytes(c):
		k.rewritten = append(base64.StdEncoding.AppendEncode(append(k.rewritten[:0], '"'), text), '"')
		return k.rewritten, unless(len(text) <= t.MaxLength(), longValue)
	case t.Kind == Binary:
		return nil, checkBinary(text, t.MaxLength())
	case t.Kind == Object:
		var inner json.Decoder
		m, failure := inner.Derived(text)
		if failure != nil || len(m.Rows) != 1 || bytes.TrimSpace(text)[0] != '{' {
			return nil, notAnObject
		}
		instead, bad := k.checkNumbersIn(text, &hints{rounding: h.rounding, longNumbers: m.LongNumbers})
		return json.Compact(instead), bad
	}
	return nil, wrongKind
}

// swapsTextAndBytes reports whether the column's schema has changed a string to bytes, or bytes to
// a string. Avro reads either as the other, by UTF-8, and base64 must not be taken for text, or text for base64.
func (h *hints) swapsTextAndBytes(c *Column) bool {
	return c.Choice == BySchema && (c.Type.Kind == Varchar && h.field.hasBytes() || c.Type.Kind == Binary && h.field.hasText())
}

func checkBoolean(text []byte) ([]byte, *problem) {
	switch {
	case isOneOf(text, "true", "false", "yes", "no", "on", "off"):
		return nil, nil
	// SQL takes the short forms, but the streaming API is not known to.
	case isOneOf(text, "1", "t", "y"):
		return jsonTrue, nil
	case isOneOf(text, "0", "f", "n"):
		return jsonFalse, nil
	}
	return nil, notABoolean
}

func checkBinary(text []byte, limit int) *problem {
	data := bytes.TrimRight(text, "=")
	if len(text)%4 != 0 || len(text)-len(data) > 2 {
		return notBase64
	}
	for _, c := range data {
		if (c|0x20)-'a' >= 26 && c-'0' > 9 && c != '+' && c != '/' {
			return notBase64
		}
	}
	if len(data)*3/4 > limit {
		return longValue
	}
	return nil
}

// checkVarchar counts characters. What is not a string is stored as compact JSON.
func (k *checker) checkVarchar(c *Column, h *hints, kind json.Kind, value []byte) (instead []byte, bad *problem) {
	var text []byte
	limit := c.Type.MaxLength()
	quote := kind.IsNumber() && isRespelt(kind, value) || h.longNumbers && (kind == json.Array || kind == json.Object)
	switch {
	case kind == json.String && h.swapsTextAndBytes(c):
		text = json.Unquote(value, &k.unquoted)
		data, err := base64.StdEncoding.AppendDecode(k.decoded[:0], text)
		if err == nil { // or else a step has made text of it
			k.decoded, text, quote = data, data, true
		}
		if !utf8.Valid(text) {
			return nil, notText
		}
	case len(value) <= limit && !quote:
		return nil, nil
	case kind == json.String:
		text = json.Unquote(value, &k.unquoted)
	default:
		k.unquoted = append(k.unquoted[:0], value...)
		text = json.Compact(k.unquoted)
	}
	if quote {
		k.rewritten = appendQuoted(k.rewritten[:0], text)
		instead = k.rewritten
	}
	return instead, unless(len(text) <= limit || utf8.RuneCount(text) <= limit, longValue)
}

// isRespelt reports whether Snowflake, which parses a number before it makes text of it, may write it in another way.
func isRespelt(kind json.Kind, number []byte) bool {
	return mayBeReadAsDouble(number) || kind == json.Fraction && number[len(number)-1] == '0'
}
