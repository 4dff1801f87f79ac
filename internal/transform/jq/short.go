package jq

import (
	"math"
	"strconv"
)

// shortDigits is how many digits every double keeps.
const shortDigits = 15

// A short is a number such as a price: units / 10^places, of which doubles hold both parts exactly.
// The quotient of two exact doubles is the double nearest to the true one, so shorts need no big numbers.
type short struct {
	units  float64
	places int
}

func shortOf(value Value) (short, bool) {
	switch v := value.(type) {
	case int:
		return short{units: float64(v)}, -1e15 < v && v < 1e15
	case Number:
		return parseShort(v)
	case float64:
		var buffer [32]byte
		if math.Abs(v) < 1e15 {
			return parseShort(strconv.AppendFloat(buffer[:0], v, 'f', -1, 64))
		}
	}
	return short{}, false
}

func parseShort[Text Number | []byte](text Text) (s short, ok bool) {
	if len(text) == 0 || len(text) > shortDigits {
		return s, false
	}
	units, sign := 0, 1
	for i := range len(text) {
		switch c := text[i]; {
		case '0' <= c && c <= '9':
			units = units*10 + int(c-'0')
		case c == '-' && i == 0:
			sign = -1
		case c == '.' && s.places == 0:
			s.places = len(text) - i - 1
		default:
			return s, false
		}
	}
	s.units = float64(sign * units)
	return s, true
}

// aligned returns two numbers as multiples of one fraction.
func aligned(a, b short) (x, y, denominator float64) {
	places := max(a.places, b.places)
	return a.units * math.Pow10(places-a.places), b.units * math.Pow10(places-b.places), math.Pow10(places)
}

// nearest divides the first of some whole numbers by the second, unless any is too large to be exact.
func nearest(whole ...float64) (float64, bool) {
	for _, n := range whole {
		if math.Abs(n) >= 1<<53 {
			return 0, false
		}
	}
	if whole[0] == 0 {
		return 0, whole[1] != 0 // and not -0
	}
	return whole[0] / whole[1], whole[1] != 0
}

func shortSum(a, b short) (float64, bool) {
	x, y, denominator := aligned(a, b)
	return nearest(x+y, denominator, x, y)
}

func shortDifference(a, b short) (float64, bool) { return shortSum(a, short{-b.units, b.places}) }

func shortProduct(a, b short) (float64, bool) {
	return nearest(a.units*b.units, math.Pow10(a.places+b.places))
}

func shortQuotient(a, b short) (float64, bool) {
	x, y, _ := aligned(a, b)
	return nearest(x, y)
}
