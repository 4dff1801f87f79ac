package changes

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"time"

	"spillway/internal/format/json"
	"spillway/internal/format/logical"
	"spillway/internal/table"
)

// AppendKey writes a decoded key as the column Key has it, or nothing if it is null or has no fields. The shape may be nil.
//
// One row must give one text, however its key was encoded. So fields go by their names, strings and numbers
// are spelt in one way, and a date or time is the number that a key without a schema has.
func AppendKey(out, key []byte, shape *table.Shape) []byte {
	c := json.Cursor{Text: key}
	switch c.Peek() {
	case 0, 'n':
		return out
	case '{':
	default:
		return append(AppendKeyValue(append(out, '['), c.Value(), table.FieldShape{}), ']')
	}
	type member struct{ name, value []byte }
	members := make([]member, 0, 8)
	for c.Enter(); c.More(); {
		members = append(members, member{c.Key(), c.Value()})
	}
	if len(members) == 0 {
		return out
	}
	slices.SortStableFunc(members, func(a, b member) int { return bytes.Compare(a.name, b.name) })
	separator := byte('[')
	for _, m := range members {
		var field table.FieldShape
		if shape != nil && m.value[0] == '"' {
			field = shape.Fields[string(m.name)]
		}
		out, separator = AppendKeyValue(append(out, separator), m.value, field), ','
	}
	return append(out, ']')
}

// HoldsOnlyKey reports whether a deleted row has nothing but fillers outside the fields of the record's decoded key.
// PostgreSQL sends no more without REPLICA IDENTITY FULL, and Debezium makes up a zero for each column that is NOT NULL.
func HoldsOnlyKey(row *json.Message, key []byte) bool {
	if !bytes.HasPrefix(key, []byte("{")) {
		return false
	}
	return !slices.ContainsFunc(row.Fields(row.Rows[0]), func(f json.Field) bool {
		return !bytes.Contains(key, row.Text[f.Key:f.KeyEnd]) && !filler.Match(row.Value(f))
	})
}

var filler = regexp.MustCompile(`^(null|false|\[]|\{}|"?(1970-01-01)?[-0.:TZ]*"?)$`)

var variableDecimal = logical.Source{}.Named("io.debezium.data.VariableScaleDecimal", logical.Struct, nil)

// AppendKeyValue writes one value of a key in its one spelling.
func AppendKeyValue(out, value []byte, field table.FieldShape) []byte {
	start := len(out)
	switch first := value[0]; {
	case first == '"':
		return appendKeyText(out, value, field)
	case first == '-' || first-'0' <= 9:
		return appendNumber(out, value)
	case first != '{' && first != '[':
		return append(out, value...)
	}
	out = append(out, value...)
	out = out[:start+len(json.Compact(out[start:]))]
	if !bytes.HasPrefix(out[start:], []byte(`{"scale":`)) {
		return out
	}
	number, err := variableDecimal.Rewrite(bytes.Clone(out[start:]), 0)
	if err != nil {
		return out
	}
	return AppendKeyValue(out[:start], number, variableDecimal.Column)
}

func appendKeyText(out, value []byte, field table.FieldShape) []byte {
	text := value[1 : len(value)-1]
	switch {
	case field.Unit != 0:
		if count, ok := countOf(string(text), field); ok {
			return strconv.AppendInt(out, count, 10)
		}
	case (field.Numeral || field.Type.Kind == table.Number) && isNumber(text):
		return appendNumber(out, text)
	case field.Type.Kind == table.Date || field.Type.Kind == table.Time: // Debezium's ISO text ends in a Z
		return append(append(out, value[:len(value)-1]...), `Z"`...)
	case bytes.IndexByte(text, '\\') >= 0:
		var unquoted []byte
		return json.AppendQuote(out, json.Unquote(value, &unquoted))
	}
	return append(out, value...)
}

func isNumber(text []byte) bool {
	if len(text) == 0 || text[0] != '-' && text[0]-'0' > 9 {
		return false
	}
	_, failure := new(json.Decoder).Value(text)
	return failure == nil
}

// countOf undoes what a logical type has made of a number.
func countOf(text string, field table.FieldShape) (count int64, ok bool) {
	switch field.Type.Kind {
	case table.Date:
		text += "T00:00:00Z"
	case table.Time:
		text = "1970-01-01T" + text + "Z"
	default:
	}
	t, err := time.Parse(time.RFC3339Nano, text)
	counts := [...]int64{table.Days: t.Unix() / (24 * 60 * 60), table.Seconds: t.Unix(), table.Millis: t.UnixMilli(), table.Micros: t.UnixMicro(), table.Nanos: t.UnixNano()}
	return counts[field.Unit], err == nil
}

// appendNumber writes a JSON number without needless zeros, and without an exponent unless that is huge.
func appendNumber(out, number []byte) []byte {
	const mostZeros = 400
	if counter(number) != nil {
		return append(out, number...)
	}
	mantissa, exponent := number, 0
	if at := bytes.IndexAny(number, "eE"); at >= 0 {
		var err error
		mantissa = number[:at]
		exponent, err = strconv.Atoi(string(number[at+1:]))
		if err != nil || exponent < -mostZeros || exponent > mostZeros {
			return append(out, number...)
		}
	}
	mantissa, negative := bytes.CutPrefix(mantissa, []byte("-"))
	whole, fraction, _ := bytes.Cut(mantissa, []byte("."))
	var buffer [48]byte
	digits := bytes.TrimLeft(append(append(buffer[:0], whole...), fraction...), "0")
	point := len(digits) - len(fraction) + exponent
	digits = bytes.TrimRight(digits, "0")
	if negative && len(digits) > 0 {
		out = append(out, '-')
	}
	switch {
	case len(digits) == 0:
		return append(out, '0')
	case point <= 0:
		return append(append(append(out, "0."...), bytes.Repeat([]byte("0"), -point)...), digits...)
	case point < len(digits):
		return append(append(append(out, digits[:point]...), '.'), digits[point:]...)
	}
	return append(append(out, digits...), bytes.Repeat([]byte("0"), point-len(digits))...)
}
