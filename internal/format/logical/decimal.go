package logical

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"strconv"

	"spillway/internal/format/json"
	"spillway/internal/table"
)

const (
	// Snowflake's bounds on a NUMBER.
	maxPrecision = 38
	maxScale     = 37

	// The time to print a number grows faster than its length.
	maxDecimalBytes = 1024
	// Past so many zeros, an exponent stands in for them.
	maxZeros = 100
)

var (
	errLongDecimal = fmt.Errorf("a decimal has more than %d bytes", maxDecimalBytes)
	errNotADecimal = errors.New("the schema says a decimal, and the value is neither a number nor bytes in base64")
)

var numeralColumn = table.FieldShape{Type: TextColumn.Type, Numeral: true}

// Decimal returns the type of decimals with a fixed scale. As in Oracle, the scale may be
// negative or above the precision. If no NUMBER holds them all, they are text.
func Decimal(precision, scale int) *Type {
	t := &Type{wire: Bytes, meaning: decimal, scale: scale, Column: numeralColumn}
	digits := max(precision-min(scale, 0), scale)
	if digits <= maxPrecision && scale <= maxScale {
		t.Column = numberColumn(digits, max(scale, 0))
	}
	return t
}

// The types of decimals whose values each bring their own scale.
var (
	VariantDecimal = &Type{wire: Bytes, meaning: decimal, Column: VariantColumn}
	TextDecimal    = &Type{wire: Bytes, meaning: decimal, Column: numeralColumn}
)

// Scale is the scale that the schema gives a decimal.
func (t *Type) Scale() int { return t.scale }

// AppendDecimal writes a big-endian two's complement integer, divided by 10 to the scale. It is a
// string if the column is text or no NUMBER holds it, since Snowflake would round such a number to a double.
func (t *Type) AppendDecimal(text, unscaled []byte, scale int) ([]byte, error) {
	if len(unscaled) > maxDecimalBytes {
		return text, errLongDecimal
	}
	var buffer [48]byte
	digits := appendInteger(buffer[:0], unscaled)
	isText := t.Column.Type.Kind == table.Varchar
	if scale > maxZeros || !isText && !fitsNumber(digits, scale) {
		digits, scale = withoutTrailingZeros(digits, scale)
	}
	if !isText && fitsNumber(digits, scale) {
		return appendScaled(text, digits, scale), nil
	}
	text = append(text, '"')
	if scale > maxZeros || scale < -maxZeros || scale < 0 && isText {
		text = strconv.AppendInt(append(append(text, digits...), 'e'), int64(-scale), 10)
	} else {
		text = appendScaled(text, digits, scale)
	}
	return append(text, '"'), nil
}

func fitsNumber(digits []byte, scale int) bool {
	length := len(digits) - min(scale, 0)
	if digits[0] == '-' {
		length--
	}
	return length <= maxPrecision && scale <= maxScale
}

func withoutTrailingZeros(digits []byte, scale int) ([]byte, int) {
	if digits[0] == '0' {
		return digits, 0
	}
	zeros := min(len(digits)-len(bytes.TrimRight(digits, "0")), max(scale, 0))
	return digits[:len(digits)-zeros], scale - zeros
}

// appendScaled writes the digits of an integer, divided by 10 to the scale, without an exponent.
func appendScaled(text, digits []byte, scale int) []byte {
	if digits[0] == '-' {
		text, digits = append(text, '-'), digits[1:]
	}
	whole := len(digits) - scale
	switch {
	case scale <= 0 && digits[0] == '0':
		return append(text, '0')
	case scale <= 0:
		return appendZeros(append(text, digits...), -scale)
	case whole > 0:
		return append(append(append(text, digits[:whole]...), '.'), digits[whole:]...)
	}
	return append(appendZeros(append(text, "0."...), -whole), digits...)
}

func appendZeros(text []byte, count int) []byte {
	for range count {
		text = append(text, '0')
	}
	return text
}

func appendInteger(text, raw []byte) []byte {
	const word = 8
	var small int64
	if len(raw) > 0 && raw[0] >= 0x80 {
		small = -1
	}
	// A fixed repeats the sign to its full width.
	for len(raw) > word && raw[0] == byte(small) && (raw[0]^raw[1]) < 0x80 {
		raw = raw[1:]
	}
	if len(raw) <= word {
		for _, b := range raw {
			small = small<<8 | int64(b)
		}
		return strconv.AppendInt(text, small, 10)
	}
	large := new(big.Int).SetBytes(raw)
	if small < 0 {
		large.Sub(large, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	return large.Append(text, 10)
}

// appendEncodedDecimal takes the unscaled bytes in base64, or the number itself, as under decimal.format=NUMERIC.
func (t *Type) appendEncodedDecimal(text, value []byte, scale int) ([]byte, error) {
	if value[0] == '-' || '0' <= value[0] && value[0] <= '9' {
		if t.Column.Type.Kind == table.Varchar || len(value) > maxPrecision+len("-0.") {
			return append(append(append(text, '"'), value...), '"'), nil
		}
		return append(text, value...), nil
	}
	var buffer [48]byte
	unscaled, ok := appendBytes(buffer[:0], value)
	if !ok {
		return text, errNotADecimal
	}
	return t.AppendDecimal(text, unscaled, scale)
}

// appendBytes decodes a JSON string of base64.
func appendBytes(raw, value []byte) ([]byte, bool) {
	if len(value) == 0 || value[0] != '"' {
		return raw, false
	}
	var unescaped []byte
	raw, err := base64.StdEncoding.AppendDecode(raw, json.Unquote(value, &unescaped))
	return raw, err == nil
}
