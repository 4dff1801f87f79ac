// Package format turns message values that are not JSON into JSON text,
// which then takes the same path as any other message.
package format

import (
	"context"
	"errors"

	"spillway/internal/record"
	"spillway/internal/table"
)

// A Format decodes values. It is safe for concurrent use.
type Format interface {
	// Decode appends the input to text as JSON documents, one a line.
	//
	// A *record.Failure is the value's own fault and makes a dead letter. Any other
	// error, such as a registry's outage, holds the partition (invariant 5). Whatever
	// lengths a value claims, time and memory stay in proportion to Limits.
	Decode(ctx context.Context, text []byte, in Input) ([]byte, Schema, error)
}

// ErrNull is Decode's answer for a value that stands for null, and so is a tombstone.
var ErrNull = errors.New("the value stands for null")

// ErrBare is the answer of a format that looks for a schema in the input, if there is none.
var ErrBare = errors.New("the input has no schema with it")

// An Input is a record's value or its key, with what else of the record may name its schema.
type Input struct {
	Data    []byte
	IsKey   bool
	Topic   string
	Headers []record.Header
}

// A Schema is what is known of the schema that an input was written with. Any part may be empty.
type Schema struct {
	Shape *table.Shape
	ID    string // in the registry: a number or a GUID
	Name  string // the full name of the record or message type
}

// An Identify names the schema of an input that can be read without it. Its errors are never the input's fault.
type Identify func(context.Context, Input) (Schema, error)

// Limits bound what one value may decode to.
type Limits struct {
	Size  int // bytes of JSON
	Depth int // levels of nesting
}
