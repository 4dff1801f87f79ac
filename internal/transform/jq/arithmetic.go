package jq

import (
	"maps"
	"math"
	"math/big"
	"slices"
	"sync"

	"github.com/itchyny/gojq"
)

// An operator is one of + - * / %, with decimal arithmetic where gojq's is binary.
type operator struct {
	// small is a shortcut for small integers. It returns false if it has no answer.
	small func(a, b int) (int, bool)
	// short is one for short decimals, if there is one.
	short func(a, b short) (float64, bool)
	// exact returns nil for a division by zero.
	exact func(a, b *big.Rat) *big.Rat
	// original is gojq's own, for all that is not two finite numbers.
	original func(a, b Value) Value
}

var (
	plus = operator{
		func(a, b int) (int, bool) { return a + b, (a+b >= a) == (b >= 0) },
		shortSum,
		func(a, b *big.Rat) *big.Rat { return a.Add(a, b) },
		original(". + $b"),
	}
	minus = operator{
		func(a, b int) (int, bool) { return a - b, (a-b <= a) == (b >= 0) },
		shortDifference,
		func(a, b *big.Rat) *big.Rat { return a.Sub(a, b) },
		original(". - $b"),
	}
	times = operator{
		func(a, b int) (int, bool) { return a * b, b == 0 || b > 0 && a*b/b == a },
		shortProduct,
		func(a, b *big.Rat) *big.Rat { return a.Mul(a, b) },
		original(". * $b"),
	}
	over = operator{
		func(a, b int) (int, bool) { return a / max(b, 1), b > 0 && a%b == 0 },
		shortQuotient,
		func(a, b *big.Rat) *big.Rat {
			if b.Sign() == 0 {
				return nil
			}
			return a.Quo(a, b)
		},
		original(". / $b"),
	}
	modulo = operator{
		func(a, b int) (int, bool) { return a % max(b, 1), b > 0 },
		nil,
		func(a, b *big.Rat) *big.Rat {
			divisor := truncated(b)
			if divisor.Sign() == 0 {
				return nil
			}
			return a.SetInt(divisor.Rem(truncated(a), divisor))
		},
		original(". % $b"),
	}
)

// original returns what gojq makes of a program with the input a and the variable $b.
func original(program string) func(a, b Value) Value {
	code := sync.OnceValue(func() *gojq.Code {
		compiled, err := gojq.Compile(mustParse(program), gojq.WithVariables([]string{"$b"}))
		if err != nil {
			panic(err) // the text is constant
		}
		return compiled
	})
	return func(a, b Value) Value {
		result, _ := code().Run(a, b).Next()
		return result
	}
}

// apply returns the result or an error. Where a double held both numbers, the result is the double nearest
// to the exact one, so that a FLOAT column takes it. Otherwise it has every digit.
func (o *operator) apply(m *meter, a, b Value) Value {
	if !isFinite(a) || !isFinite(b) {
		m.spend(rationalWork)
		return o.original(a, b)
	}
	i, smallA := smallInteger(a)
	j, smallB := smallInteger(b)
	if result, known := o.small(i, j); smallA && smallB && known {
		return result
	}
	if result, known := o.applyToShorts(a, b); known && (!smallA || !smallB || result != math.Trunc(result)) {
		return result
	}
	m.spend(2 * rationalWork)
	m.keep(digitsOf(a) + digitsOf(b))
	x, y, err := rationals(a, b)
	if err != nil {
		return err
	}
	result := o.exact(x, y)
	if result == nil {
		return o.original(a, b)
	}
	if isLong(a) || isLong(b) || result.IsInt() && isInteger(a) && isInteger(b) {
		return decimal(result)
	}
	const leastNormal = 0x1p-1022
	double, _ := result.Float64()
	if math.IsInf(double, 0) || math.Abs(double) < leastNormal && result.Sign() != 0 {
		return decimal(result)
	}
	return double
}

func (o *operator) applyToShorts(a, b Value) (float64, bool) {
	x, shortA := shortOf(a)
	y, shortB := shortOf(b)
	if !shortA || !shortB || o.short == nil {
		return 0, false
	}
	return o.short(x, y)
}

// add joins texts and objects by itself, as programs do that for every record.
func add(m *meter, a, b Value) Value {
	if b == nil {
		return a
	}
	switch left := a.(type) {
	case nil:
		return b
	case string:
		if right, same := b.(string); same {
			return left + right
		}
	case map[string]Value:
		if right, same := b.(map[string]Value); same {
			both := make(map[string]Value, len(left)+len(right))
			maps.Copy(both, left)
			maps.Copy(both, right)
			return both
		}
	}
	return plus.apply(m, a, b)
}

func subtract(m *meter, a, b Value) Value {
	left, isArray := a.([]Value)
	right, same := b.([]Value)
	if !isArray || !same {
		return minus.apply(m, a, b)
	}
	order := ordering{meter: m}
	rest := slices.DeleteFunc(append([]Value{}, left...), func(item Value) bool {
		return m.err != nil || slices.ContainsFunc(right, func(other Value) bool { return order.compare(item, other) == 0 })
	})
	return order.unlessFailed(rest)
}

// sum adds up an array or an object of numbers. It returns null for anything else.
func sum(m *meter, container Value) (total Value) {
	items, _ := container.([]Value)
	if object, is := container.(map[string]Value); is {
		for _, key := range slices.Sorted(maps.Keys(object)) {
			items = append(items, object[key])
		}
	}
	if slices.ContainsFunc(items, func(item Value) bool { return item != nil && !isFinite(item) }) {
		return nil
	}
	for _, item := range items {
		m.spend(itemWork + numberWork(digitsOf(item)))
		total = add(m, total, item)
		if _, failed := total.(error); failed || m.err != nil {
			break
		}
	}
	return total
}

func truncated(r *big.Rat) *big.Int { return new(big.Int).Quo(r.Num(), r.Denom()) }

// roundings make a long number whole. Each is asked about one with a fraction, which is under, at or over
// a half, and says whether it goes away from zero.
var roundings = map[string]func(negative, odd bool, half int) bool{
	"floor":     func(negative, _ bool, _ int) bool { return negative },
	"ceil":      func(negative, _ bool, _ int) bool { return !negative },
	"trunc":     func(_, _ bool, _ int) bool { return false },
	"round":     func(_, _ bool, half int) bool { return half >= 0 },
	"rint":      halfToEven,
	"nearbyint": halfToEven,
}

func halfToEven(_, odd bool, half int) bool { return half > 0 || half == 0 && odd }

// whole rounds a long number, and returns null for any other value.
func whole(value Value, away func(negative, odd bool, half int) bool) Value {
	if !isLong(value) {
		return nil
	}
	r, err := rational(value)
	if err != nil {
		return err
	}
	quotient, rest := new(big.Int).QuoRem(r.Num(), r.Denom(), new(big.Int))
	half := rest.Lsh(rest, 1).CmpAbs(r.Denom())
	if !r.IsInt() && away(r.Sign() < 0, quotient.Bit(0) == 1, half) {
		quotient.Add(quotient, big.NewInt(int64(r.Sign())))
	}
	return quotient
}
