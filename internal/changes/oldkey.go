package changes

import (
	"bytes"
	"encoding/base64"
	"math/big"

	"spillway/internal/format/json"
	"spillway/internal/format/logical"
	"spillway/internal/table"
)

// OldKeyHeader is on the event that follows a change of the primary key.
const OldKeyHeader = "__debezium.oldkey"

// SpellLike rewrites the decimals of an old key that has no schema as the record's own key has them, whose shape may be nil.
// Connect's default converter for headers writes a decimal as a number, and JsonConverter as its digits in base64.
func SpellLike(old, key []byte, shape *table.Shape) []byte {
	from, like := json.Cursor{Text: old}, json.Cursor{Text: key}
	if from.Peek() != '{' || like.Peek() != '{' {
		return old
	}
	out := []byte{'{'}
	like.Enter()
	for from.Enter(); from.More(); out = append(out, ',') {
		if !like.More() {
			return old
		}
		name, value, ownName, own := from.Value(), from.Value(), like.Key(), like.Value()
		out = append(append(out, name...), ':')
		start := len(out)
		switch {
		case shape == nil && own[0] == '"' && isNumber(value):
			out = appendUnscaled(out, value)
		case shape != nil && value[0] == '"' && shape.Fields[string(ownName)].Type.Kind == table.Number:
			column := shape.Fields[string(ownName)].Type
			out, _ = logical.Decimal(column.Precision, column.Scale).Rewrite(append(out, value...), start) // or it stays as it is
		default:
			out = append(out, value...)
		}
	}
	return closed(out, '}')
}

// appendUnscaled writes a number's digits in the fewest bytes of two's complement, in base64.
func appendUnscaled(out, number []byte) []byte {
	const mostDigits = 2000
	mantissa, _, _ := bytes.Cut(bytes.ToUpper(number), []byte("E"))
	if len(mantissa) > mostDigits {
		return append(out, number...)
	}
	n, _ := new(big.Int).SetString(string(bytes.ReplaceAll(mantissa, []byte("."), nil)), 10)
	negative := n.Sign() < 0
	if negative {
		n.Not(n)
	}
	raw := n.FillBytes(make([]byte, n.BitLen()/8+1))
	for i := 0; negative && i < len(raw); i++ {
		raw[i] = ^raw[i]
	}
	return append(base64.StdEncoding.AppendEncode(append(out, '"'), raw), '"')
}
