package connect

import (
	"bytes"
	"context"
	"errors"

	"spillway/internal/format"
)

// An Optional is a format for JSON that may have an envelope or not.
type Optional struct{ wrapped *Format }

// NewOptional is like New.
func NewOptional(limits format.Limits) Optional { return Optional{New(limits)} }

// Decode implements format.Format. An input without an envelope gives format.ErrBare.
func (o Optional) Decode(ctx context.Context, text []byte, in format.Input) ([]byte, format.Schema, error) {
	start := in.Data
	for len(start) > 0 && (start[0] <= ' ' || start[0] == '{' || start[0] > 0x7f) { // with a byte order mark
		start = start[1:]
	}
	if !bytes.HasPrefix(start, []byte(`"schema"`)) && !bytes.HasPrefix(start, []byte(`"payload"`)) {
		return text, format.Schema{}, format.ErrBare
	}
	decoded, schema, err := o.wrapped.Decode(ctx, text, in)
	if err != nil && !errors.Is(err, format.ErrNull) && ctx.Err() == nil && !IsEnvelope(in.Data) {
		return text, format.Schema{}, format.ErrBare // a row whose first column has such a name
	}
	return decoded, schema, err
}
