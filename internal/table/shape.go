package table

// A Shape gives the types that a message's schema declares for its fields, by
// key. New columns take them in place of inferred ones. It is never changed
// once made, so it can be shared and compared by identity.
type Shape struct {
	Fields map[string]FieldShape
}

// A FieldShape is one field's type, and for an object, the shape of its own fields.
type FieldShape struct {
	Type   Type
	Nested *Shape
	// Items is what each item of an array is, or each value of a map.
	Items *FieldShape
	// Unit is set for a date or time that was a number until it was decoded. A NUMBER column gets that number.
	Unit Unit
	// AnyScale is set for decimals that each have their own scale, so Type is only the first choice.
	AnyScale bool
	// NullIsValue is set for a field that holds any JSON. Elsewhere a schema's null means that there is no value.
	NullIsValue bool
	// Numeral is set for a decimal that is written as a string, as no NUMBER holds all of its type.
	Numeral bool
	// Assumed is set if only a null was seen, and Type stands for any.
	Assumed bool
	// Text and Bytes say what a string stands for in a union. With both, nothing tells them apart.
	Text, Bytes bool
}

// Union returns the shape of a field that may have any of several.
func Union(branches ...FieldShape) FieldShape {
	union := FieldShape{Type: Type{Kind: Variant}}
	for _, b := range branches {
		union.Text = union.Text || b.hasText() || b.Type.isTemporal()
		union.Bytes = union.Bytes || b.hasBytes()
	}
	return union
}

func (f *FieldShape) hasText() bool  { return f.Text || f.Type.Kind == Varchar }
func (f *FieldShape) hasBytes() bool { return f.Bytes || f.Type.Kind == Binary }

// Member returns the shape of what an object or a map has under a key, or else the zero value.
func (f *FieldShape) Member(key string) FieldShape {
	switch {
	case f.Nested != nil:
		return f.Nested.Fields[key]
	case f.Items != nil:
		return *f.Items
	}
	return FieldShape{}
}

// Takes reports whether a column of the type would take a JSON value.
func (t Type) Takes(value []byte) bool {
	var strict checker
	_, bad := strict.check(&Column{Type: t}, &hints{}, kindOf(value), value)
	return bad == nil
}

// A Unit is what a number counts, since 1970 or since midnight.
type Unit uint8

// The units. The zero value means none.
const (
	Days Unit = iota + 1
	Seconds
	Millis
	Micros
	Nanos
)
