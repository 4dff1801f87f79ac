package jq

import (
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// A pattern is a regular expression, which a record may supply.
type pattern struct {
	compiled *regexp.Regexp // nil if it is invalid
	size     int            // about its number of instructions
}

// patterns are those that a compiled program has met. gojq keeps each for as long as the program.
type patterns struct {
	known map[string]pattern
	paid  map[string]bool // in this run
	bytes int
}

// pattern charges for compiling an expression once in each run, whether or not an earlier run has compiled it.
func (m *meter) pattern(text string) pattern {
	const parsingBytes, instructionBytes = 2048, 512 // for each byte of \pL, and for each instruction
	cache := &m.patterns
	p, known := cache.known[text]
	if cache.paid[text] {
		return p
	}
	m.build(len(text) * parsingBytes)
	if m.err != nil {
		return p
	}
	if !known {
		tree, err := syntax.Parse(text, syntax.Perl)
		if err == nil {
			p.size = sizeOf(tree)
		}
	}
	bytes := (len(text) + p.size) * instructionBytes
	m.keep(bytes)
	if m.err != nil {
		return p
	}
	if !known {
		p.compiled, _ = regexp.Compile(text) // gojq says what is wrong with it
		cache.known[text] = p
		cache.bytes += bytes
	}
	cache.paid[text] = true
	return p
}

func sizeOf(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, part := range tree.Sub {
		size += sizeOf(part)
	}
	return size * max(1, tree.Min, tree.Max)
}

// matching is the price of a search that builds so many bytes for each match, and for each group in it.
func matching(matchBytes int) price {
	return func(m *meter, input Value, arguments []Value) {
		const short = 128
		text, flags, modes := textOf(input), textOf(arguments[1]), "(?"
		if strings.Contains(flags, "i") {
			modes += "i"
		}
		if strings.Contains(flags, "m") {
			modes += "s"
		}
		p := m.pattern(modes + ")" + textOf(arguments[0]))
		if m.err != nil || p.compiled == nil {
			return
		}
		groups := p.compiled.NumSubexp()
		byteWork := 20 + p.size*(4+groups/8)
		m.spend(product(len(text), byteWork))
		matches := 1
		switch {
		case !strings.Contains(flags, "g"):
		case len(text) <= short:
			matches += len(text)
		default:
			matches = m.countMatches(p.compiled, text, byteWork)
		}
		m.build(product(matches*matchBytes+p.size*itemBytes, groups+1))
	}
}

// countMatches tries a search, and charges for what it reads: that may be the rest of the text for every match.
func (m *meter) countMatches(compiled *regexp.Regexp, text string, byteWork int) (matches int) {
	reader := meteredReader{meter: m, byteWork: byteWork}
	for text != "" && m.err == nil {
		reader.rest = text
		found := compiled.FindReaderIndex(&reader)
		if found == nil {
			break
		}
		matches++
		text = text[max(found[1], 1):]
	}
	return matches + 1
}

type meteredReader struct {
	meter    *meter
	rest     string
	byteWork int
}

func (r *meteredReader) ReadRune() (rune, int, error) {
	r.meter.spend(r.byteWork)
	if r.rest == "" || r.meter.err != nil {
		return 0, 0, io.EOF
	}
	c, size := utf8.DecodeRuneInString(r.rest)
	r.rest = r.rest[size:]
	return c, size, nil
}
