package judge

import (
	"context"

	"spillway/internal/changes"
	"spillway/internal/record"
	"spillway/internal/table"
)

// An Inspection is what a record gives without a look at any table.
type Inspection struct {
	Rows                 int
	Document             []byte       // nil if the record does not decode
	Text                 []byte       // the value, without the frame of a JSON format
	Shape                *table.Shape // of the document, if it has a schema
	SchemaID, SchemaName string
	Op                   string // of a change event in its envelope
}

// Examine reads a record for whoever means to mend it.
func (w *Worker) Examine(ctx context.Context, r *record.Record, form Form) (Inspection, error) {
	defer w.release()
	got, err := w.read(ctx, r, Given{Form: form})
	found := Inspection{Text: w.decoder.Dialect.Unframed(r.Value), Shape: got.declared, SchemaID: got.labels.Schema, SchemaName: got.labels.SchemaName}
	if got.rows != nil {
		found.Rows = len(got.rows.Rows)
	}
	if got.decoded != nil && !got.tombstone {
		found.Document = got.decoded.Document()
	}
	if e := w.unwrapper.event; e != nil && e.Kind == changes.Envelope {
		found.Op = e.Op
	}
	return found, err
}

// Inspect returns how many rows a record gives, and its document, as Examine finds them.
func (w *Worker) Inspect(ctx context.Context, r *record.Record, form Form) (rows int, document []byte, err error) {
	found, err := w.Examine(ctx, r, form)
	return found.Rows, found.Document, err
}

// Route reads a record like Inspect, and returns its table and its transformed
// document. Each is empty if the record does not get that far. No limit applies.
func (w *Worker) Route(ctx context.Context, r *record.Record, form Form) (table string, transformed []byte, err error) {
	defer w.release()
	got, err := w.read(ctx, r, Given{Form: form})
	if got.transformed != nil {
		transformed = got.transformed.Document()
	}
	return got.table, transformed, err
}

// Decodes reports whether a record gets past the decoder. One that does not is a letter however its table changes.
func (w *Worker) Decodes(ctx context.Context, r *record.Record) (bool, error) {
	defer w.release()
	got, err := w.read(ctx, r, Given{})
	return got.decoded != nil || got.tombstone, err
}
