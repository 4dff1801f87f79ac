package jq

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/itchyny/gojq"

	"spillway/internal/format/json"
)

var errTooLarge = errors.New("its result is too large, or nested too deeply; make it give less, or see limits.message_size and limits.depth")

// AppendWithin appends a value as compact JSON with sorted keys. It refuses one
// of more than about limit bytes, which a program can make in no time by sharing
// its parts, and a number that JSON cannot hold.
func AppendWithin(text []byte, value Value, limit int) ([]byte, error) {
	return AppendJoined(text, value, nil, limit)
}

// A Member of an object is a key that needs no escapes, without its quotes, and a value that StaysAsWritten.
type Member struct {
	Key, Value []byte
}

// StaysAsWritten reports whether AppendWithin is sure to write a valid value's tree as this same text.
func StaysAsWritten(value []byte) bool {
	if value[0] == '[' {
		return !bytes.ContainsAny(value, "{\\ \t\r\n")
	}
	return value[0] != '{' && bytes.IndexByte(value, '\\') < 0
}

// AppendJoined is AppendWithin for an object that has further members, which are sorted by key.
func AppendJoined(text []byte, value Value, further []Member, limit int) (longer []byte, err error) {
	if object, isObject := value.(map[string]Value); isObject {
		longer, err = appendObject(text, object, further, len(text)+limit, 0)
	} else {
		longer, err = appendValue(text, value, len(text)+limit, 0)
	}
	if err == nil && len(longer) > len(text)+limit {
		err = errTooLarge
	}
	if err != nil {
		return text, err
	}
	return longer, nil
}

func appendValue(text []byte, value Value, end, depth int) (_ []byte, err error) {
	if len(text) > end || depth > deepest {
		return nil, errTooLarge
	}
	switch v := value.(type) {
	case string:
		if !fits(v, end-len(text)) {
			return nil, errTooLarge
		}
		return json.AppendQuote(text, v), nil
	case Number:
		return append(text, v...), nil
	case bool:
		return strconv.AppendBool(text, v), nil
	case int:
		return strconv.AppendInt(text, int64(v), 10), nil
	case []Value:
		text = append(text, '[')
		for i := 0; err == nil && i < len(v); i++ {
			text, err = appendValue(separate(text, i), v[i], end, depth+1)
		}
		return append(text, ']'), err
	case map[string]Value:
		return appendObject(text, v, nil, end, depth)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, fmt.Errorf("it gave %v, which is no JSON number", v)
		}
	}
	encoded, err := gojq.Marshal(value)
	return append(text, encoded...), err
}

func appendObject(text []byte, object map[string]Value, further []Member, end, depth int) (_ []byte, err error) {
	type member struct {
		key   string
		value Value
	}
	var few [24]member
	members := few[:0]
	for key, value := range object {
		members = append(members, member{key, value})
	}
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.key, b.key) })
	text = append(text, '{')
	for i := 0; err == nil && len(members)+len(further) > 0; i++ {
		text = separate(text, i)
		if len(members) == 0 || len(further) > 0 && string(further[0].Key) < members[0].key {
			text = append(append(append(append(text, '"'), further[0].Key...), `":`...), further[0].Value...)
			further = further[1:]
			continue
		}
		if !fits(members[0].key, end-len(text)) {
			return nil, errTooLarge
		}
		text, err = appendValue(append(json.AppendQuote(text, members[0].key), ':'), members[0].value, end, depth+1)
		members = members[1:]
	}
	return append(text, '}'), err
}

// fits refuses a string whose escapes would take it far past the room that is left.
func fits(text string, room int) bool {
	return len(text) <= room/6 || len(text) <= room && quotedBytes(strings.ToValidUTF8(text, "\ufffd")) <= room+room/4
}

func separate(text []byte, index int) []byte {
	if index > 0 {
		return append(text, ',')
	}
	return text
}
