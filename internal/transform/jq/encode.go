package jq

import (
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
	longer, err := appendValue(text, value, len(text)+limit, 0)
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
		return appendObject(text, v, end, depth)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, fmt.Errorf("it gave %v, which is no JSON number", v)
		}
	}
	encoded, err := gojq.Marshal(value)
	return append(text, encoded...), err
}

func appendObject(text []byte, object map[string]Value, end, depth int) (_ []byte, err error) {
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
	for i := 0; err == nil && i < len(members); i++ {
		if !fits(members[i].key, end-len(text)) {
			return nil, errTooLarge
		}
		text, err = appendValue(append(json.AppendQuote(separate(text, i), members[i].key), ':'), members[i].value, end, depth+1)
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
