package jq

import (
	"reflect"
	"unsafe"

	"github.com/itchyny/gojq"
)

// A heap is all that a run can reach.
type heap struct {
	input       Value
	results     []Value
	interpreter gojq.Iter
	// sliced has the arrays that slices were taken of, by their last place. A slice keeps all of its array alive.
	sliced map[*Value][]Value
}

func lastPlace(array []Value) *Value { return &array[:cap(array)][cap(array)-1] }

func (h *heap) noteSliced(array []Value) {
	if cap(array) == 0 || h.sliced[lastPlace(array)] != nil {
		return
	}
	if h.sliced == nil {
		h.sliced = map[*Value][]Value{}
	}
	h.sliced[lastPlace(array)] = array
}

// census returns the bytes that the run holds apart from its input and from text, and how many values it looked at.
// Without it, a loop that changes an object would be charged for every copy that it has left behind.
func (h *heap) census() (bytes, values int) {
	c := counter{heap: h, seen: map[unsafe.Pointer]struct{}{}}
	c.add(h.input)
	c.finish()
	c.bytes = 0
	c.add(h.results)
	for _, array := range h.sliced {
		c.add(array)
	}
	for _, stack := range stacksOf(h.interpreter) {
		c.addInternal(stack)
	}
	c.finish()
	return c.bytes, c.values
}

// A counter counts each array and object once, however often it is shared.
type counter struct {
	*heap
	seen          map[unsafe.Pointer]struct{}
	unopened      []Value // a list and not recursion, as a value may be of any depth
	bytes, values int
}

func (c *counter) add(value Value) {
	c.values++
	switch v := value.(type) {
	case nil, bool:
	case []Value:
		if cap(v) > 0 && c.isNew(unsafe.Pointer(lastPlace(v))) {
			c.unopened = append(c.unopened, value)
		}
	case map[string]Value:
		if c.isNew(reflect.ValueOf(v).UnsafePointer()) {
			c.unopened = append(c.unopened, value)
		}
	default:
		c.bytes += boxBytes
		if reflect.TypeOf(value).Kind() == reflect.Slice { // what is left of a .[]
			c.addInternal(reflect.ValueOf(value))
		}
	}
}

func (c *counter) isNew(address unsafe.Pointer) bool {
	before := len(c.seen)
	c.seen[address] = struct{}{}
	return len(c.seen) > before
}

func (c *counter) finish() {
	for len(c.unopened) > 0 {
		last := len(c.unopened) - 1
		value := c.unopened[last]
		c.unopened = c.unopened[:last]
		c.bytes += shellBytes(value)
		switch v := value.(type) {
		case []Value:
			if whole := c.sliced[lastPlace(v)]; whole != nil {
				c.bytes += shellBytes(whole) - shellBytes(v)
				v = whole
			}
			for _, item := range v[:cap(v)] {
				c.add(item)
			}
		case map[string]Value:
			for _, member := range v {
				c.add(member)
			}
		}
	}
}

// addInternal counts one of gojq's own lists, and the values in it.
func (c *counter) addInternal(part reflect.Value) {
	switch part.Kind() {
	case reflect.Interface:
		c.add(*(*Value)(part.Addr().UnsafePointer()))
	case reflect.Struct:
		for i := range part.NumField() {
			c.addInternal(part.Field(i))
		}
	case reflect.Slice:
		c.bytes += 2 * part.Cap() * int(part.Type().Elem().Size()) // while it grows there are two
		c.values += part.Len()
		for i := range part.Len() {
			c.addInternal(part.Index(i))
		}
	default:
	}
}

// shellBytes is the size of an array or an object without the values in it.
func shellBytes(value Value) int {
	switch v := value.(type) {
	case []Value:
		return arrayBytes + cap(v)*itemBytes
	case map[string]Value:
		return objectBytes + len(v)*memberBytes
	}
	return 0
}
