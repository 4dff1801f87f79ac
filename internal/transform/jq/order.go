package jq

import (
	"cmp"
	"maps"
	"slices"

	"github.com/itchyny/gojq"
)

// An ordering is jq's order of values, but tells apart the numbers that share a double.
type ordering struct {
	meter *meter
	depth int
	err   error // a comparison could not be made
}

func (o *ordering) unlessFailed(result Value) Value {
	if o.err != nil {
		return o.err
	}
	return result
}

func (o *ordering) compare(a, b Value) int {
	o.meter.spend(itemWork + min(len(textOf(a)), len(textOf(b)))/8 + numberWork(digitsOf(a)) + numberWork(digitsOf(b)))
	if o.depth > deepest {
		o.meter.fail(errDepth)
	}
	if o.meter.err != nil {
		return 1 // any difference ends the walk
	}
	o.depth++
	defer func() { o.depth-- }()
	switch left := a.(type) {
	case []Value:
		if right, same := b.([]Value); same {
			return slices.CompareFunc(left, right, o.compare)
		}
	case map[string]Value:
		if right, same := b.(map[string]Value); same {
			return o.compareObjects(left, right)
		}
	}
	if !isFinite(a) || !isFinite(b) || isInteger(a) && isInteger(b) || !isLong(a) && !isLong(b) {
		return gojq.Compare(a, b)
	}
	o.meter.spend(rationalWork)
	x, y, err := rationals(a, b)
	if err != nil {
		o.err = cmp.Or(o.err, err)
		return 0
	}
	return x.Cmp(y)
}

func (o *ordering) compareObjects(a, b map[string]Value) int {
	o.meter.spend((len(a) + len(b) + 1) * keyWork)
	keys := slices.Sorted(maps.Keys(a))
	order := slices.Compare(keys, slices.Sorted(maps.Keys(b)))
	for i := 0; order == 0 && i < len(keys); i++ {
		order = o.compare(a[keys[i]], b[keys[i]])
	}
	return order
}

// comparison makes an operator such as < of a test on what compare returns.
func comparison(holds func(order int) bool) operation {
	return func(m *meter, a, b Value) Value {
		o := ordering{meter: m}
		return o.unlessFailed(holds(o.compare(a, b)))
	}
}

// ranks replaces the items of an array with integers in the same order, which gojq can be left to sort.
func ranks(m *meter, value Value) Value {
	items, isArray := value.([]Value)
	if !isArray {
		return value
	}
	o := ordering{meter: m}
	sorted := slices.SortedFunc(slices.Values(items), o.compare)
	places := make([]Value, len(items))
	for i, item := range items {
		places[i], _ = slices.BinarySearchFunc(sorted, item, o.compare)
	}
	return o.unlessFailed(places)
}

// standIn returns for a long number a value that gojq finds equal only to that of an equal number.
func standIn(value Value) Value {
	if isInteger(value) || !isLong(value) {
		return value
	}
	r, err := rational(value)
	switch {
	case err != nil:
		return err
	case r.IsInt():
		return r.Num()
	}
	return "\xff" + r.String() + "\xff" // no document has such a string
}
