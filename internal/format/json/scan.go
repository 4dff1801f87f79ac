package json

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"spillway/internal/record"
)

// Each scanning function takes the position where its piece of JSON starts and
// returns the one just past it, or failed after noting the fault.
const failed = -1

// at returns the byte at i, or past the end a NUL, which JSON allows nowhere.
func at(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

// space skips white space.
func (d *Decoder) space(text []byte, i int) int {
	for ; uint(i) < uint(len(text)) && text[i] <= ' '; i++ {
		if c := text[i]; c == '\n' || c == '\r' {
			d.message.Multiline = true
		} else if c != ' ' && c != '\t' {
			break
		}
	}
	return i
}

// key reads a key and its colon. It also returns where the value starts.
func (d *Decoder) key(text []byte, i int) (end, value int) {
	if at(text, i) != '"' {
		return failed, d.expected(i, wantKey)
	}
	end = d.quoted(text, i)
	if end == failed {
		return failed, failed
	}
	i = d.space(text, end)
	if at(text, i) != ':' {
		return failed, d.expected(i, "a colon")
	}
	return end, d.space(text, i+1)
}

// value reads any value that stands inside depth containers.
func (d *Decoder) value(text []byte, i, depth int) (int, Kind) {
	switch c := at(text, i); {
	case c == '"':
		return d.quoted(text, i), String
	case isDigit(c) || c == '-':
		return d.number(text, i)
	case c == '{':
		return d.container(text, i, depth), Object
	case c == '[':
		return d.container(text, i, depth), Array
	case hasWord(text, i, "true"):
		return i + len("true"), Boolean
	case hasWord(text, i, "false"):
		return i + len("false"), Boolean
	case hasWord(text, i, "null"):
		return i + len("null"), Null
	}
	return d.expected(i, wantValue), Null
}

func hasWord(text []byte, i int, word string) bool {
	return len(text)-i >= len(word) && string(text[i:i+len(word)]) == word
}

// container reads an object or an array with all that is in it. It keeps its
// own stack, so that no depth can overflow the goroutine's.
func (d *Decoder) container(text []byte, i, depth int) int {
	d.stack = d.stack[:0]
	for { // i is at a value
		if c := at(text, i); c == '{' || c == '[' {
			if depth+len(d.stack) >= d.maxDepth {
				return d.tooDeep(i)
			}
			closer := c + ('}' - '{') // and from [ to ]
			i = d.space(text, i+1)
			if at(text, i) != closer {
				d.stack = append(d.stack, closer)
				i = d.member(text, i, closer)
				if i == failed {
					return failed
				}
				continue
			}
			i++
		} else {
			i, _ = d.value(text, i, depth)
			if i == failed {
				return failed
			}
		}
		i = d.advance(text, i)
		if i == failed || len(d.stack) == 0 {
			return i
		}
	}
}

// advance goes from the end of a value to the start of the next, past the ends
// of containers. It stops after the outermost one.
func (d *Decoder) advance(text []byte, i int) int {
	for len(d.stack) > 0 {
		closer := d.stack[len(d.stack)-1]
		i = d.space(text, i)
		switch at(text, i) {
		case ',':
			return d.member(text, d.space(text, i+1), closer)
		case closer:
			d.stack = d.stack[:len(d.stack)-1]
			i++
		default:
			return d.expected(i, "a comma or "+string(closer))
		}
	}
	return i
}

// member returns where the value of a container's member starts.
func (d *Decoder) member(text []byte, i int, closer byte) int {
	if closer == '}' {
		_, i = d.key(text, i)
	}
	return i
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// So many digits always survive a double, and a fixed-point number.
const (
	doubleDigits = 15
	fixedDigits  = 38
)

func (d *Decoder) number(text []byte, start int) (int, Kind) {
	i, kind := start, Integer
	if text[i] == '-' {
		i++
	}
	end := digits(text, i)
	if end > i+1 && text[i] == '0' {
		return d.fail(start, record.InvalidJSON, "a number cannot have a leading zero; write a code as a string"), kind
	}
	if end > i && at(text, end) == '.' {
		i, kind = end+1, Fraction
		end = digits(text, i)
	}
	if end > i && at(text, end)|0x20 == 'e' {
		mantissa := end - start
		i, kind = end+1, Exponent
		if c := at(text, i); c == '+' || c == '-' {
			i++
		}
		end = digits(text, i)
		if mantissa > doubleDigits || end-i > len("99") {
			d.message.LongNumbers = true
		}
	}
	if end-start > fixedDigits {
		d.message.LongNumbers = true
	}
	if end == i {
		return d.expected(i, "a digit"), kind
	}
	return end, kind
}

func digits(text []byte, i int) int {
	// Eight at a time, as the processor cannot guess where a number ends. Only a digit stays below 0x80 here.
	for ; i+8 <= len(text); i += 8 {
		w := binary.LittleEndian.Uint64(text[i:i+8]) ^ ones*'0'
		if others := ((w + ones*(0x80-10)) | w) & highs; others != 0 {
			return i + bits.TrailingZeros64(others)>>3
		}
	}
	for uint(i) < uint(len(text)) && isDigit(text[i]) {
		i++
	}
	return i
}

// These have the lowest and the highest bit of each of eight bytes.
const ones, highs = 0x0101010101010101, 0x8080808080808080

// plain skips, eight at a time, the bytes that a string simply holds. It stops at
// a quote, a backslash, a control character or part of a longer character, or
// within the text's last seven bytes.
func plain(text []byte, i int) int {
	for ; i+8 <= len(text); i += 8 {
		w := binary.LittleEndian.Uint64(text[i : i+8])
		// Flipping bit 1 puts the quote just above the control characters, and the
		// space above it. A borrow only reaches later bytes, so the first hit is exact.
		if hits := (((w ^ ones*2) - ones*'!') | ((w ^ ones*'\\') - ones) | w) & highs; hits != 0 {
			return i + bits.TrailingZeros64(hits)>>3
		}
	}
	return i
}

// IsPlain reports whether text is ASCII that needs no escape in a string.
func IsPlain(text []byte) bool {
	return !slices.ContainsFunc(text[plain(text, 0):], func(c byte) bool { return c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\' })
}

// quoted reads a string.
func (d *Decoder) quoted(text []byte, start int) int {
	i := plain(text, start+1)
	if at(text, i) == '"' {
		return i + 1
	}
	return d.restOfString(text, i, start)
}

// restOfString reads on from i in the string that opened at start.
func (d *Decoder) restOfString(text []byte, i, start int) int {
	for {
		switch c := at(text, i); {
		case c == '"':
			return i + 1
		case c >= ' ' && c < utf8.RuneSelf && c != '\\':
			i++
		default:
			i = d.character(text, i, start)
			if i == failed {
				return failed
			}
			i = plain(text, i)
		}
	}
}

// character reads an escape or a run of like characters in the string that opened at start.
func (d *Decoder) character(text []byte, i, start int) int {
	switch c := at(text, i); {
	case c >= utf8.RuneSelf:
		end := i + 1
		for at(text, end) >= utf8.RuneSelf {
			end++
		}
		if !utf8.Valid(text[i:end]) {
			return d.fail(i, record.InvalidUTF8, "") // explain finds the very byte
		}
		return end
	case i >= len(text) || c == '\\' && i+1 == len(text):
		return d.fail(start, record.InvalidJSON, "the string is never closed")
	case c == '\\':
		return d.escape(text, i)
	case c == '\n' || c == '\r':
		return d.fail(i, record.InvalidJSON, `a line ends inside a string: close the string, or write the break as \n`)
	case c < ' ':
		return d.fail(i, record.InvalidJSON, `a control character in a string must be escaped, like \t or \u0000`)
	}
	return i + 1
}

func (d *Decoder) escape(text []byte, i int) int {
	if unescaped[text[i+1]] != 0 {
		return i + 2
	}
	r := unicodeEscape(text, i)
	switch {
	case r < 0:
		return d.fail(i, record.InvalidJSON, `JSON has no such escape; a backslash itself is written \\`)
	case !utf16.IsSurrogate(r):
		return i + escapeSize
	case utf16.DecodeRune(r, unicodeEscape(text, i+escapeSize)) == unicode.ReplacementChar:
		return d.fail(i, record.InvalidUTF8, "the escape is half of a surrogate pair, as when text is cut inside an emoji; format.lenient makes it U+FFFD")
	}
	return i + 2*escapeSize
}
