package jq

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

// A price charges the meter for a native function before it runs.
type price func(m *meter, input Value, arguments []Value)

func (m *meter) charging(name string, f native) native {
	p := priceOf(name)
	return func(input Value, arguments []Value) Value {
		work := itemWork + numberWork(digitsOf(input))
		for _, argument := range arguments {
			work += numberWork(digitsOf(argument)) + len(textOf(argument))/16
		}
		m.spend(work)
		if m.err == nil {
			p(m, input, arguments)
		}
		if m.err != nil {
			return m.err
		}
		result := f(input, arguments)
		if _, failed := result.(error); failed && name != "_break" {
			m.quoting(input)
			m.quoting(arguments...)
		}
		return result
	}
}

// quoting charges for the message of an error, which quotes the start of each value. To find an object's start is to sort it.
func (m *meter) quoting(values ...Value) {
	const quoted = 32 // bytes, and so values at most
	for range quoted {
		if len(values) == 0 {
			return
		}
		first := values[0]
		values = values[1:]
		m.spend(itemWork + scalarWork(first))
		switch v := first.(type) {
		case []Value:
			values = slices.Concat(v[:min(len(v), quoted)], values)
		case map[string]Value:
			m.spend(len(v) * keyWork)
		}
	}
}

// naming is the price of .name, which is free unless it fails.
func naming(m *meter, input Value, _ []Value) {
	if _, isObject := input.(map[string]Value); !isObject {
		m.quoting(input)
	}
}

// priceOf knows the functions that cost much less, or more, than to write out their input. Any other pays for that.
func priceOf(name string) price {
	switch name {
	case "type", "has", "utf8bytelength", "_break", "_allocator", "_alternative", "_is_long", "_stand_in":
		return func(*meter, Value, []Value) {}
	case "_key":
		return func(m *meter, v Value, _ []Value) { m.quoting(v) }
	case "_equal", "_notequal", "_less", "_lesseq", "_greater", "_greatereq", "_subtract": // within gojq's builtins
		return func(m *meter, _ Value, a []Value) {
			if shellBytes(a[0]) > arrayBytes && shellBytes(a[1]) > arrayBytes {
				searching(false)(m, a[0], a[1:])
			}
		}
	case "_range":
		return counting
	case "length", "startswith", "endswith", "ltrimstr", "rtrimstr", "trimstr", "ltrim", "rtrim", "trim":
		return scanning
	case "keys", "reverse", "_ranks", "_sum":
		return listing
	case "_sort_by", "_group_by", "_unique_by", "_min_by", "_max_by":
		return sorting
	case "add", "join":
		return joining
	case "_add", nameOf(gojq.OpAdd):
		return adding
	case nameOf(gojq.OpSub):
		return func(m *meter, _ Value, a []Value) { m.build(shellBytes(a[0])) }
	case "_multiply", nameOf(gojq.OpMul):
		return multiplying
	case "_divide", nameOf(gojq.OpDiv):
		return func(m *meter, _ Value, a []Value) { splitting(m, a[0], a[1:]) }
	case "split":
		return splitting
	case "explode":
		return func(m *meter, v Value, _ []Value) { m.build(len(textOf(v)) * (itemBytes + boxBytes/2)) }
	case "fromjson":
		return func(m *meter, v Value, _ []Value) {
			m.spend(10 * len(textOf(v)))
			m.keep(len(textOf(v)))
			m.build(len(textOf(v)) + treeBytes(textOf(v)))
		}
	case "flatten":
		return func(m *meter, v Value, _ []Value) { m.build(2 * itemBytes * m.weigh(v).values) }
	case "transpose":
		return transposing
	case "contains", "inside", "indices", "index", "rindex":
		return searching(name == "indices")
	case "_index":
		return func(m *meter, _ Value, a []Value) { m.step(a[0], a[1]) }
	case "_slice":
		return func(m *meter, _ Value, a []Value) { m.step(a[0], nil) }
	case "getpath":
		return getting
	case "setpath", "_setpath":
		return setting
	case "delpaths", "_delpaths":
		return deleting
	case "_match":
		return matching(2*objectBytes + 4*memberBytes)
	case "_splits":
		return matching(objectBytes / 2)
	case "tostring":
		return func(m *meter, v Value, _ []Value) {
			if _, isText := v.(string); !isText {
				m.keep(m.weigh(v).text)
			}
		}
	case "_tohtml", "_touri", "_tosh", "format":
		return writing(len("&apos;"))
	case "_tocsv", "_totsv", "_tobase64", "_tobase64d":
		return writing(2)
	case "strftime", "strflocaltime":
		const widest = 1024
		return func(m *meter, _ Value, a []Value) {
			m.build(widest * strings.Count(textOf(a[0]), "%"))
			m.keep(len(textOf(a[0])) * 8)
		}
	case "tonumber", "_number":
		return func(m *meter, v Value, _ []Value) { m.spend(numberWork(digitsOf(Number(textOf(v))))) }
	case "jn", "yn": // these loop as often as their first argument says
		return func(m *meter, _ Value, a []Value) { m.spend(10 * max(amount(a[0]), -amount(a[0]))) }
	}
	if strings.HasPrefix(name, "_operator") { // the ordering charges for comparisons as it goes
		return func(*meter, Value, []Value) {}
	}
	return writing(1)
}

func textOf(value Value) string {
	text, _ := value.(string)
	return text
}

// amount is a number as a count, and zero for any other value.
func amount(value Value) int {
	const most = 1 << 40
	f, _ := gojq.ToFloat64(value)
	if math.IsNaN(f) {
		return 0
	}
	return int(max(-most, min(f, most)))
}

// itemsOf returns the values in an array or an object, in any order.
func itemsOf(value Value) iter.Seq[Value] {
	if object, isObject := value.(map[string]Value); isObject {
		return maps.Values(object)
	}
	array, _ := value.([]Value)
	return slices.Values(array)
}

// writing is the price of a function that makes up to growth bytes of each in its input.
func writing(growth int) price {
	return func(m *meter, input Value, arguments []Value) {
		var text int
		for _, argument := range arguments {
			text += m.weigh(argument).text
		}
		switch input.(type) {
		case string, []Value, map[string]Value:
			text += m.weigh(input).text
		}
		m.keep(growth * text)
	}
}

func scanning(m *meter, input Value, _ []Value) { m.spend(len(textOf(input))) }

func listing(m *meter, input Value, _ []Value) {
	switch v := input.(type) {
	default:
		m.spend(scalarWork(v))
	case []Value:
		m.build(len(v) * (2*itemBytes + boxBytes))
	case map[string]Value:
		m.spend(len(v) * keyWork)
		m.build(len(v) * (2*itemBytes + boxBytes))
	}
}

// counting refuses long numbers, which range would read again for each result, out of the meter's sight.
func counting(m *meter, _ Value, bounds []Value) {
	const longest = 400 // more than any double has
	if slices.ContainsFunc(bounds, func(bound Value) bool { return digitsOf(bound) > longest }) {
		m.fail(fmt.Errorf("a number has too many digits for range, over %d; check it before the range", longest))
	}
}

func sorting(m *meter, input Value, arguments []Value) {
	keys := m.weigh(arguments[0])
	m.spend(product(keys.work, bits.Len(uint(keys.values))))
	m.build(4 * shellBytes(input))
}

func joining(m *meter, input Value, separator []Value) {
	listing(m, input, nil)
	var text, shells, work int
	for item := range itemsOf(input) {
		work += itemWork + numberWork(digitsOf(item))
		text += len(textOf(item)) + digitsOf(item)
		if object, isObject := item.(map[string]Value); isObject {
			shells += len(object) * memberBytes
		} else {
			shells += 2 * shellBytes(item)
		}
		if len(separator) > 0 {
			text += len(textOf(separator[0])) + 8
		}
	}
	m.spend(work)
	m.keep(text)
	m.build(shells)
}

func adding(m *meter, _ Value, operands []Value) {
	if operands[0] != nil && operands[1] != nil {
		m.keep(len(textOf(operands[0])) + len(textOf(operands[1])))
		m.build(shellBytes(operands[0]) + shellBytes(operands[1]))
	}
}

func multiplying(m *meter, _ Value, operands []Value) {
	for i, operand := range operands {
		if text, isText := operand.(string); isText {
			m.keep(product(len(text), max(0, amount(operands[1-i]))))
		}
	}
	m.build(m.merging(operands[0], operands[1], 0))
}

// merging charges for the work of merging two objects, and returns the bytes that it takes.
func (m *meter) merging(a, b Value, depth int) int {
	left, isObject := a.(map[string]Value)
	right, same := b.(map[string]Value)
	if !isObject || !same || m.err != nil {
		return 0
	}
	if depth > deepest {
		m.fail(errDepth)
	}
	bytes := shellBytes(a) + len(right)*memberBytes
	m.spend(bytes / 4)
	for key, member := range right {
		bytes += m.merging(left[key], member, depth+1)
	}
	return bytes
}

func splitting(m *meter, input Value, separator []Value) {
	if text, isText := input.(string); isText {
		m.spend(len(text))
		m.build((strings.Count(text, textOf(separator[0])) + 1) * (2*itemBytes + boxBytes))
	}
}

func transposing(m *meter, input Value, _ []Value) {
	var longest int
	for row := range itemsOf(input) {
		items, _ := row.([]Value)
		longest = max(longest, len(items))
	}
	m.spend(shellBytes(input))
	m.build(product(longest, shellBytes(input)+2*arrayBytes))
}

// searching is the price of comparing each part of the input with each part of the argument.
func searching(listsAll bool) price {
	return func(m *meter, input Value, arguments []Value) {
		in, sought := m.weigh(input), m.weigh(arguments[0])
		m.spend((product(in.work, sought.values) + product(sought.work, in.values)) / 2)
		if listsAll {
			m.build(2 * itemBytes * (in.values + strings.Count(textOf(input), textOf(arguments[0]))))
		}
	}
}

var indexed = original(".[$b]")

// step charges for one step of a path. A key that is neither a name nor a number takes a slice.
func (m *meter) step(value, key Value) {
	m.spend(itemWork + len(textOf(value)) + scalarWork(key))
	array, isArray := value.([]Value)
	switch key.(type) {
	case []Value:
		searching(true)(m, value, []Value{key})
	case nil, map[string]Value:
		if isArray {
			m.heap.noteSliced(array)
		}
	}
}

// follow charges for a path, and shows visit each value on it with the key that leads on.
func (m *meter) follow(value, path Value, visit func(value, key Value)) {
	keys, _ := path.([]Value)
	if len(keys) > deepest {
		m.fail(errDepth)
	}
	for i, key := range keys {
		m.step(value, key)
		if m.err != nil {
			return
		}
		visit(value, key)
		if i+1 < len(keys) {
			value = child(value, key)
		}
	}
}

func child(value, key Value) Value {
	array, isArray := value.([]Value)
	if at, isIndex := key.(int); isArray && isIndex && 0 <= at && at < len(array) {
		return array[at]
	}
	if object, isObject := value.(map[string]Value); isObject {
		return object[textOf(key)]
	}
	inner := indexed(value, key)
	if _, failed := inner.(error); failed {
		return nil
	}
	return inner
}

func getting(m *meter, input Value, arguments []Value) {
	m.follow(input, arguments[0], func(_, _ Value) { m.build(stepBytes) })
}

// setting is the price of copying all that lies on a path, and of the nulls that pad an array up to an index.
func setting(m *meter, input Value, arguments []Value) {
	var made copies
	if len(arguments) > 2 {
		made = copiesOf(arguments[2])
	}
	var bytes int
	m.follow(input, arguments[0], func(value, key Value) {
		array, _ := value.([]Value)
		_, isSlice := key.(map[string]Value)
		switch {
		case isSlice:
			bytes += shellBytes(value) + shellBytes(arguments[1])
		case amount(key) >= cap(array) && isFinite(key), amount(key) > cap(array):
			bytes += max(2*shellBytes(array), amount(key)*itemBytes)
		case !made.has(value):
			bytes += max(shellBytes(value), objectBytes)
		}
	})
	if len(made) > 0 { // the assignment holds on to its copies
		m.keep(bytes)
	} else {
		m.build(bytes)
	}
}

func deleting(m *meter, input Value, arguments []Value) {
	paths, _ := arguments[0].([]Value)
	if len(paths) == 0 {
		return
	}
	sorting(m, paths, arguments)
	var bytes int
	copied := map[Identity]bool{}
	for i := 0; i < len(paths) && m.err == nil; i++ {
		m.follow(input, paths[i], func(value, _ Value) {
			if !copied[IdentityOf(value)] {
				copied[IdentityOf(value)] = true
				bytes += shellBytes(value)
			}
		})
	}
	m.build(bytes)
}
