package jq

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"spillway/internal/table"
)

// mostDigits bounds the numbers that are worked out digit by digit, as 1e999999999 would fill the memory.
const mostDigits = 5000

var errTooManyDigits = fmt.Errorf("a number has too many digits to work with exactly, over %d; leave it as it is, or use tostring", mostDigits)

// isFinite reports whether a value is a number other than NaN and infinity.
func isFinite(value Value) bool {
	switch v := value.(type) {
	case int, *big.Int, Number:
		return true
	case float64:
		return !math.IsNaN(v) && !math.IsInf(v, 0)
	}
	return false
}

// isInteger reports whether gojq takes a value for an integer, which it keeps exact at any size.
func isInteger(value Value) bool {
	switch v := value.(type) {
	case int, *big.Int:
		return true
	case Number:
		return !strings.ContainsAny(string(v), ".eE")
	}
	return false
}

// smallInteger returns an integer of up to 64 bits.
func smallInteger(value Value) (int, bool) {
	if text, written := value.(Number); written && isInteger(value) {
		small, err := strconv.Atoi(string(text))
		return small, err == nil
	}
	small, is := value.(int)
	return small, is
}

// isLong reports whether a value is a number with more digits than a double keeps.
func isLong(value Value) bool {
	const exact = 1 << 53
	if small, is := smallInteger(value); is {
		return small < -exact || small > exact
	}
	switch v := value.(type) {
	case *big.Int:
		return v.CmpAbs(big.NewInt(exact)) > 0
	case Number:
		if _, isShort := parseShort(v); isShort {
			return false
		}
		return isInteger(v) || !table.Type{Kind: table.Float}.HoldsNumber(string(v))
	}
	return false
}

// rational returns a finite number. A double stands for the digits that it is printed with.
func rational(value Value) (*big.Rat, error) {
	var text string
	switch v := value.(type) {
	case int:
		return big.NewRat(int64(v), 1), nil
	case *big.Int:
		if v.BitLen() > mostDigits*10/3 {
			return nil, errTooManyDigits
		}
		return new(big.Rat).SetInt(v), nil
	case float64:
		if v == math.Trunc(v) && math.Abs(v) <= 1<<64 {
			return new(big.Rat).SetFloat64(v), nil // such as pow(2; 64)
		}
		text = strconv.FormatFloat(v, 'e', -1, 64)
	case Number:
		text = string(v)
	}
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		exponent, err := strconv.Atoi(text[at+1:])
		if err != nil || exponent < -mostDigits || exponent > mostDigits {
			return nil, errTooManyDigits
		}
	}
	if len(text) > mostDigits {
		return nil, errTooManyDigits
	}
	r, valid := new(big.Rat).SetString(text)
	if !valid {
		return nil, errors.New("invalid number")
	}
	return r, nil
}

func rationals(a, b Value) (x, y *big.Rat, err error) {
	x, err = rational(a)
	if err == nil {
		y, err = rational(b)
	}
	return x, y, err
}

// decimal returns a number with all its digits. If they never end, as those of a third, it keeps
// 18 after the point, and 18 that count.
func decimal(r *big.Rat) Value {
	const kept = 18
	if r.IsInt() {
		return new(big.Int).Set(r.Num())
	}
	places, ends := r.FloatPrec()
	if ends {
		return Number(r.FloatString(places))
	}
	places = kept + max(0, len(r.Denom().String())-len(new(big.Int).Abs(r.Num()).String()))
	// Digits are cut and not rounded, so that floor still gives the right answer.
	scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(places)), nil)
	digits := new(big.Int).Mul(r.Num(), scale)
	return Number(new(big.Rat).SetFrac(digits.Quo(digits, r.Denom()), scale).FloatString(places))
}
