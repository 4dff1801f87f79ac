package table

import (
	"math"

	"spillway/internal/format/json"
)

// An allowance is what a column is sure to take as it is written. Most values need no other check.
// The zero value allows nothing.
type allowance struct {
	length [json.Kinds]int32 // for each kind of value, up to which length
	// Longer fractions are allowed by their digits on each side of the point, or as doubles.
	whole, places int
	doubles       bool
}

const anyLength = math.MaxInt32

func allowanceOf(c *Column, h *hints, server bool) (a allowance) {
	switch t := &c.Type; {
	case h.swapsTextAndBytes(c):
	case t.Kind == Number:
		a.whole, a.places = t.precision()-t.Scale, t.Scale
		a.length[json.Integer], a.length[json.Fraction] = int32(a.whole), int32(min(a.whole, len("0.")+t.Scale))
	case t.Kind == Float:
		a.length[json.Integer], a.length[json.Fraction], a.doubles = sureDigits, sureDigits+int32(len(".")), true
		if h.guardsDecimals(c) {
			a.places = shortScale
		}
	case t.Kind == Varchar:
		a.allowAll(int32(t.MaxLength()))
		a.length[json.Integer], a.length[json.Fraction], a.length[json.Exponent] = int32(min(t.MaxLength(), maxPrecision)), 0, 0
	case t.Kind == Variant, server && (t.Kind == Boolean && c.Choice != ByValues || t.Kind == Binary):
		a.allowAll(anyLength)
	case t.Kind == Boolean:
		a.length[json.Boolean] = anyLength
	case t.Kind == Array:
		a.length[json.Array] = anyLength
	case t.Kind == Object:
		a.length[json.Object] = anyLength
	}
	if h.longNumbers {
		a.length[json.Exponent], a.length[json.Array], a.length[json.Object] = 0, 0, 0
		a.length[json.Integer], a.length[json.Fraction] = min(a.length[json.Integer], maxPrecision), min(a.length[json.Fraction], maxPrecision)
	}
	a.length[json.Null] = anyLength
	if c.NotNull && c.Type.Kind != Variant && !server || h.isAbsence(c) {
		a.length[json.Null] = 0
	}
	return a
}

func (a *allowance) allowAll(length int32) {
	for kind := range a.length {
		a.length[kind] = length
	}
}

// fraction is for a number with a point and no exponent.
func (a *allowance) fraction(text []byte) bool {
	if text[0] == '-' {
		text = text[1:]
	}
	point := 1
	for text[point] != '.' {
		point++
	}
	if a.doubles {
		return surelyDouble(text[:point], text[point+1:], a.places)
	}
	return point <= a.whole && len(text)-point-1 <= a.places
}

// isAbsence reports whether a null is a schema's way to say that there is no value. It is then left out of
// the row, or a VARIANT would hold JSON null. That cannot be done if the column is required or has a default.
func (h *hints) isAbsence(c *Column) bool {
	return c.Type.Kind == Variant && (h.sqlNulls || h.field.Type != Type{}) && !h.field.NullIsValue && !c.NotNull && !c.HasDefault
}
