package jq

import (
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A weight is the size of a value when it is written out, so a part counts as often as it is shared.
type weight struct {
	values int
	text   int // bytes of JSON, at most
	work   int // to look at all of it
}

// weigh charges for looking at all of a value. It stops at a limit, so it ends soon on any value.
func (m *meter) weigh(value Value) weight {
	var w weight
	before := m.work
	m.addWeight(&w, value, 0)
	w.work = m.work - before
	return w
}

func (m *meter) addWeight(w *weight, value Value, depth int) {
	const longestDouble = 24
	if depth > deepest {
		m.fail(errDepth)
	}
	w.values++
	m.spend(itemWork + scalarWork(value))
	switch v := value.(type) {
	case string:
		w.text += quotedBytes(v) + 1
	case []Value:
		w.text += len("[],")
		for i := 0; i < len(v) && m.err == nil; i++ {
			m.addWeight(w, v[i], depth+1)
		}
	case map[string]Value:
		w.text += len("{},")
		m.spend(len(v) * keyWork)
		for key, member := range v {
			if m.err != nil {
				break
			}
			m.addWeight(w, key, depth)
			m.addWeight(w, member, depth+1)
		}
	case Number:
		w.text += len(v) + 1
	default:
		w.text += max(longestDouble, digitsOf(value)) + 1
	}
}

// quotedBytes is the most that a string takes as JSON.
func quotedBytes(text string) int {
	const escape = len(`\u0000`)
	if !utf8.ValidString(text) {
		return escape*len(text) + 2
	}
	size := len(text) + 2
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\' || c == '\n' || c == '\r' || c == '\t':
			size++
		case c < ' ' || c == 0x7f:
			size += escape - 1
		}
	}
	return size
}

// scalarWork is the work of reading a string or a number.
func scalarWork(value Value) int {
	if text, isText := value.(string); isText {
		return len(text)
	}
	return numberWork(digitsOf(value))
}

// numberWork grows with the square of the digits, as parsing and dividing do.
func numberWork(digits int) int {
	if digits <= shortDigits {
		return 0
	}
	return 20*digits + product(digits, digits)/32
}

// digitsOf is about how many digits a number has when it is written without an exponent.
func digitsOf(value Value) int {
	switch v := value.(type) {
	case *big.Int:
		return v.BitLen() / 3
	case Number:
		at := max(strings.IndexByte(string(v), 'e'), strings.IndexByte(string(v), 'E'))
		if at < 0 {
			return len(v)
		}
		exponent, _ := strconv.ParseInt(string(v[at+1:]), 10, 32)
		return len(v) + min(int(max(exponent, -exponent)), mostDigits)
	}
	return 0
}
