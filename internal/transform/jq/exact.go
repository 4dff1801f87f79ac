package jq

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/itchyny/gojq"
)

// gojq hands a number on as it was written, but makes a double of any with a point or an exponent
// to add or compare it. This file swaps those parts of a program for ones that lose no digit.

// An operation is an operator's function. It may charge the meter as it goes.
type operation func(m *meter, a, b Value) Value

var operators = map[gojq.Operator]operation{
	gojq.OpAdd: add, gojq.OpSub: subtract, gojq.OpMul: times.apply, gojq.OpDiv: over.apply, gojq.OpMod: modulo.apply,
	gojq.OpEq: comparison(func(order int) bool { return order == 0 }),
	gojq.OpNe: comparison(func(order int) bool { return order != 0 }),
	gojq.OpLt: comparison(func(order int) bool { return order < 0 }),
	gojq.OpLe: comparison(func(order int) bool { return order <= 0 }),
	gojq.OpGt: comparison(func(order int) bool { return order > 0 }),
	gojq.OpGe: comparison(func(order int) bool { return order >= 0 }),
}

var updates = map[gojq.Operator]gojq.Operator{
	gojq.OpUpdateAdd: gojq.OpAdd, gojq.OpUpdateSub: gojq.OpSub, gojq.OpUpdateMul: gojq.OpMul,
	gojq.OpUpdateDiv: gojq.OpDiv, gojq.OpUpdateMod: gojq.OpMod,
}

// builtins replace those of gojq that add, round or compare numbers. In each, _own is the one that it replaces.
var builtins = map[string]string{
	"tonumber":  `def _own: tonumber; def tonumber: _number(_own);`,
	"abs":       `def abs: if . < 0 then -. end;`,
	"fabs":      `def _own: fabs; def fabs: if _is_long then length else _own end;`,
	"add":       `def _own: add; def add: _sum // _own; def add(f): [f] | add;`,
	"IN":        `def IN(s): any(s == .; .); def IN(source; s): any(source == s; .);`,
	"sort":      `def sort: _sort_by(_ranks);`,
	"unique":    `def unique: _unique_by(_ranks);`,
	"min":       `def min: _min_by(_ranks);`,
	"max":       `def max: _max_by(_ranks);`,
	"bsearch":   `def _own(x): bsearch(x); def bsearch($x): . + [$x] | _ranks | .[-1] as $rank | .[:-1] | _own($rank);`,
	"sort_by":   byRank,
	"group_by":  byRank,
	"unique_by": byRank,
	"min_by":    byRank,
	"max_by":    byRank,
	"contains":  search,
	"inside":    search,
	"indices":   search,
	"index":     search,
	"rindex":    search,
}

// Definitions for several builtins, with NAME for each one's name.
const (
	byRank   = `def NAME(f): _NAME(map([f]) | _ranks);`
	search   = `def _own(x): NAME(x); def NAME($x): if type == "string" then _own($x) else walk(_stand_in) | _own($x | walk(_stand_in)) end;`
	rounding = `def _own: NAME; def NAME: _whole_NAME // _own;`
)

// keepDigits rewrites a program to call the functions below.
func keepDigits(program *gojq.Query) {
	var called []string
	visit(reflect.ValueOf(program), func(node any) {
		if f, is := node.(*gojq.Func); is && !slices.Contains(called, f.Name) {
			called = append(called, f.Name)
		}
	})
	var definitions strings.Builder
	for _, name := range called {
		definition := builtins[name]
		if roundings[name] != nil {
			definition = rounding
		}
		definitions.WriteString(strings.ReplaceAll(definition, "NAME", name))
	}
	program.FuncDefs = append(mustParse(definitions.String()+".").FuncDefs, program.FuncDefs...)
	visit(reflect.ValueOf(program), func(node any) {
		switch n := node.(type) {
		case *gojq.Query:
			replaceOperator(n)
		case *gojq.ObjectKeyVal:
			if n.KeyQuery != nil { // the meter must see a computed key, which may be of any length
				n.KeyQuery = &gojq.Query{Left: n.KeyQuery, Op: gojq.OpPipe, Right: call("_key")}
			}
		case *gojq.Term:
			replaceLiteral(n)
		}
	})
}

// visit shows see every node of a syntax tree, each after its children.
func visit(node reflect.Value, see func(node any)) {
	switch {
	case node.Kind() == reflect.Slice:
		for i := range node.Len() {
			visit(node.Index(i), see)
		}
	case node.Kind() == reflect.Pointer && !node.IsNil():
		for i := range node.Elem().NumField() {
			visit(node.Elem().Field(i), see)
		}
		see(node.Interface())
	}
}

func call(name string, arguments ...*gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name, Args: arguments}}}
}

func nameOf(op gojq.Operator) string { return "_operator" + strconv.Itoa(int(op)) }

func replaceOperator(q *gojq.Query) {
	var replacement *gojq.Query
	switch op, isUpdate := updates[q.Op]; {
	case operators[q.Op] != nil:
		replacement = call(nameOf(q.Op), q.Left, q.Right)
	case isUpdate:
		// a += b is b as $operand | a |= . + $operand. No program can spell this variable's name.
		const operand = "$%operand"
		update := &gojq.Query{Left: q.Left, Op: gojq.OpModify, Right: call(nameOf(op), mustParse("."), call(operand))}
		replacement = &gojq.Query{Left: q.Right, Op: gojq.OpPipe, Patterns: []*gojq.Pattern{{Name: operand}}, Right: update}
	default:
		return
	}
	q.Term, q.Left, q.Op, q.Patterns, q.Right = replacement.Term, replacement.Left, replacement.Op, replacement.Patterns, replacement.Right
}

func replaceLiteral(t *gojq.Term) {
	if t.Type == gojq.TermTypeNumber && !isInteger(Number(t.Number)) && isLong(Number(t.Number)) {
		t.Type, t.Query = gojq.TermTypeQuery, mustParse(strconv.Quote(t.Number)+" | _number(0)")
	}
}

// number returns the number in a text if it is long, or else what gojq has made of the text.
func number(value, gojqs Value) Value {
	text, isText := value.(string)
	if !isText || isInteger(Number(text)) || !isLong(Number(text)) {
		return gojqs
	}
	if jsontext.Value(text).IsValid() {
		return Number(text)
	}
	r, err := rational(Number(text))
	if err != nil {
		return err
	}
	return decimal(r)
}

func functions(m *meter) []gojq.CompilerOption {
	unary := func(name string, f func(Value) Value) gojq.CompilerOption {
		return gojq.WithFunction(name, 0, 0, func(input Value, _ []Value) Value { return f(input) })
	}
	options := []gojq.CompilerOption{
		unary("_sum", func(value Value) Value { return sum(m, value) }),
		unary("_ranks", func(value Value) Value { return ranks(m, value) }),
		unary("_stand_in", standIn),
		unary("_key", func(value Value) Value { return value }),
		unary("_is_long", func(value Value) Value { return isLong(value) }),
		gojq.WithFunction("_number", 1, 1, func(input Value, arguments []Value) Value { return number(input, arguments[0]) }),
	}
	for name, away := range roundings {
		options = append(options, unary("_whole_"+name, func(value Value) Value { return whole(value, away) }))
	}
	for op, apply := range operators {
		options = append(options, gojq.WithFunction(nameOf(op), 2, 2, func(_ Value, operands []Value) Value { return apply(m, operands[0], operands[1]) }))
	}
	return options
}
