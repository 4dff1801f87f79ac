package jq

import (
	"encoding/json"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/itchyny/gojq"
)

// A Number is a JSON number as it was written. gojq accepts only this type for one.
type Number = json.Number

// FromValid builds the tree of JSON text that is known to be valid. Of a key
// that a nested object repeats, the last value stays.
func FromValid(text []byte) Value { return FromValidObject(text, 0) }

// FromValidObject is FromValid for an object with a known number of members.
func FromValidObject(text []byte, members int) Value {
	// Keys, strings and numbers are cut from one copy of the text.
	p := parser{text: string(text)}
	return p.value(members + 1) // a program often adds one
}

// treeBytes is about what the tree of a document takes beside its text.
func treeBytes[Text string | []byte](text Text) (bytes int) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{':
			bytes += objectBytes
		case c == '[':
			bytes += arrayBytes + itemBytes + boxBytes
		case c == ',':
			bytes += itemBytes + boxBytes
		case c == ':':
			bytes += memberBytes - itemBytes
		}
	}
	return bytes
}

type parser struct {
	text   string
	at     int
	buffer []byte
}

// next skips space, commas and colons, and returns the byte that follows.
func (p *parser) next() byte {
	for c := p.text[p.at]; c <= ' ' || c == ',' || c == ':'; c = p.text[p.at] {
		p.at++
	}
	return p.text[p.at]
}

func (p *parser) value(members int) Value {
	switch p.next() {
	case '{':
		object := make(map[string]Value, members)
		for p.at++; p.next() != '}'; {
			key := p.quoted()
			object[key] = p.value(0)
		}
		p.at++
		return object
	case '[':
		array := []Value{}
		for p.at++; p.next() != ']'; {
			array = append(array, p.value(0))
		}
		p.at++
		return array
	case '"':
		return p.quoted()
	}
	start := p.at
	for p.at < len(p.text) && p.text[p.at] > ' ' && p.text[p.at] != ',' && p.text[p.at]|0x20 != '}' { // or ']'
		p.at++
	}
	word := p.text[start:p.at]
	switch word {
	case "null":
		return nil
	case "true", "false":
		return word == "true"
	}
	return Number(word)
}

func (p *parser) quoted() string {
	start := p.at
	if text, _, _ := strings.Cut(p.text[start+1:], `"`); strings.IndexByte(text, '\\') < 0 {
		p.at += len(text) + 2
		return text
	}
	for p.at++; p.text[p.at] != '"'; p.at++ {
		if p.text[p.at] == '\\' {
			p.at++
		}
	}
	p.at++
	p.buffer, _ = jsontext.AppendUnquote(p.buffer[:0], p.text[start:p.at]) // half a surrogate pair becomes U+FFFD
	return string(p.buffer)
}

// TypeOf names a value's type, with its article.
func TypeOf(value Value) string {
	switch name := gojq.TypeOf(value); name {
	case "null":
		return name
	case "array", "object":
		return "an " + name
	default:
		return "a " + name
	}
}
