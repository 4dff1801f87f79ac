package judge

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"spillway/internal/changes"
	"spillway/internal/format"
	"spillway/internal/format/json"
	"spillway/internal/record"
	"spillway/internal/table"
)

// A KeyReader turns keys into JSON, and reuses its memory. One goroutine uses it at a time.
type KeyReader struct {
	decoder json.Decoder
	text    []byte
	shape   *table.Shape // of the last key, if it has a schema
}

// Read returns a record's key as one JSON value, valid until the next call. It returns nil if the key is null or
// the flow leaves keys as they are. An error is a *record.Failure if it is the key's fault.
func (k *KeyReader) Read(ctx context.Context, flow *Flow, r *record.Record) ([]byte, error) {
	if flow.Key == nil || r.Key == nil {
		return nil, nil
	}
	key, err := k.decode(ctx, flow.Key, flow.MaxDepth, format.Input{Data: r.Key, IsKey: true, Topic: r.Topic, Headers: r.Headers})
	failure, own := errors.AsType[*record.Failure](err)
	if !own {
		return key, err
	}
	if flow.Key.OrText && len(r.Key) > 0 && r.Key[0] != '{' && record.IsText(r.Key) {
		k.text = json.AppendQuote(k.text[:0], r.Key)
		return k.text, nil
	}
	code := record.InvalidKey
	if failure.Code == record.UnknownSchema { // registering the schema mends it
		code = failure.Code
	}
	return nil, record.Fail(record.StageDecode, code, "", "the record's key does not decode as %s, which is format.key: %s", flow.Key.Name,
		strings.ReplaceAll(failure.Message, "the value ", "the key "))
}

func (k *KeyReader) decode(ctx context.Context, f *Encoding, maxDepth int, in format.Input) ([]byte, error) {
	k.shape = nil
	if len(in.Data) == 0 && len(in.Headers) == 0 {
		return nil, record.Fail(record.StageDecode, record.InvalidKey, "", "it has zero bytes, which is not the same as a null key")
	}
	if f.Format != nil {
		return k.take(f.Format.Decode(ctx, k.text[:0], in))
	}
	if f.Embedded != nil {
		if key, err := k.take(f.Embedded.Decode(ctx, k.text[:0], in)); !isBare(err) {
			return key, err
		}
	}
	if f.Identify != nil {
		if _, err := f.Identify(ctx, in); err != nil {
			return nil, err
		}
	}
	k.decoder.MaxDepth, k.decoder.Dialect = maxDepth, f.Dialect
	key, failure := k.decoder.Value(in.Data)
	if failure != nil {
		return nil, failure
	}
	k.text = json.Compact(append(k.text[:0], key...))
	return k.text, nil
}

func isBare(err error) bool { return errors.Is(err, format.ErrBare) }

func (k *KeyReader) take(key []byte, schema format.Schema, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	k.text, k.shape = key, schema.Shape
	return bytes.TrimSuffix(key, []byte("\n")), nil
}

// appendIdentity writes the key that was read last as a change's row has it. One that is not decoded counts as text.
func (k *KeyReader) appendIdentity(out, raw, decoded []byte) []byte {
	if decoded == nil && raw != nil {
		decoded = json.AppendQuote(nil, record.TextOf(raw))
	}
	return changes.AppendKey(out, decoded, k.shape)
}

// appendOldIdentity is appendIdentity for the key in a header, given the record's own. It appends nothing if the header does not decode.
func (k *KeyReader) appendOldIdentity(ctx context.Context, out []byte, flow *Flow, r *record.Record, header, own []byte, shape *table.Shape) ([]byte, error) {
	encoding := flow.Key
	switch {
	case encoding == nil:
		return k.appendIdentity(out, header, nil), nil
	case bytes.HasPrefix(header, []byte("{")):
		encoding = &flow.Changes.Headers
	}
	key, err := k.decode(ctx, encoding, flow.MaxDepth, format.Input{Data: header, IsKey: true, Topic: r.Topic})
	if _, failed := errors.AsType[*record.Failure](err); failed {
		return out, nil
	}
	if err == nil && k.shape == nil {
		key = changes.SpellLike(key, own, shape)
	}
	return k.appendIdentity(out, nil, key), err
}

func (k *KeyReader) release() {
	k.decoder.Release()
	if cap(k.text) > keptBuffer {
		k.text = nil
	}
}
