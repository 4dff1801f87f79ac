package jq

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/itchyny/gojq"
)

// gojq has no way to watch the functions that a program calls. This file is all that knows its private
// parts, and TestGojqIsLaidOutAsAssumed fails if another version moves them.

// An instruction is laid out as gojq's.
type instruction struct {
	operand any
	op      int
}

const (
	opTry     = 10
	opJump    = 15
	opIndex   = 17
	opCall    = 19
	opEach    = 25
	opPathEnd = 29
)

// A native is a function that is written in Go, gojq's or ours. It returns a value or an error.
type native = func(input Value, arguments []Value) Value

func instructionsOf(code *gojq.Code) *[]*instruction {
	return (*[]*instruction)(reflect.ValueOf(code).Elem().FieldByName("codes").Addr().UnsafePointer())
}

// attach makes a compiled program pay the meter before each instruction whose cost depends on its values.
func (m *meter) attach(code *gojq.Code) {
	program := instructionsOf(code)
	own := *program
	pay := func(p price, arguments ...Value) instruction {
		return instruction{op: opCall, operand: [3]any{func(input Value, _ []Value) Value {
			p(m, input, arguments)
			return input
		}, 0, ""}}
	}
	// replace puts two instructions for one. They go at the program's end, so that no other changes its place.
	replace := func(at int, first, second instruction) {
		*own[at] = instruction{len(*program), opJump}
		*program = append(*program, &first, &second, &instruction{at + 1, opJump})
	}
	catches := slices.ContainsFunc(own, func(i *instruction) bool { return i.op == opTry })
	for at, i := range own {
		call, isNative := i.operand.([3]any) // the function, its number of arguments, and its name
		_, isKey := i.operand.(string)
		switch {
		case i.op == opCall && isNative:
			call[0] = m.charging(call[2].(string), call[0].(native))
			i.operand = call
		case i.op == opEach:
			replace(at, pay(listing), *i)
		case i.op == opIndex && !isKey:
			replace(at, pay(getting, []Value{i.operand}), *i)
		case i.op == opIndex && catches:
			replace(at, pay(naming), *i)
		case i.op == opPathEnd:
			replace(at, *i, pay(listing))
		}
	}
	*program = append(*program, own[len(own)-1]) // gojq takes the last instruction for the final return
}

// stacksOf returns the lists in which a running program keeps its values and its calls.
func stacksOf(interpreter gojq.Iter) []reflect.Value {
	env := reflect.ValueOf(interpreter).Elem()
	data := func(stack string) reflect.Value { return env.FieldByName(stack).Elem().FieldByName("data") }
	return []reflect.Value{data("stack"), data("paths"), data("scopes"), env.FieldByName("values"), env.FieldByName("forks")}
}

// copies are the arrays and objects that one assignment has made so far. It changes those in place.
type copies map[unsafe.Pointer]struct{}

func copiesOf(allocator Value) copies {
	return reflect.ValueOf(allocator).Convert(reflect.TypeFor[copies]()).Interface().(copies)
}

func (c copies) has(container Value) bool {
	if len(c) == 0 || shellBytes(container) == 0 {
		return false
	}
	_, found := c[reflect.ValueOf(container).UnsafePointer()]
	return found
}
