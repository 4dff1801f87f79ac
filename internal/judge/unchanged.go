package judge

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"spillway/internal/changes"
	"spillway/internal/format/json"
	"spillway/internal/record"
	"spillway/internal/table"
	"spillway/internal/transform"
)

const sendAllValues = "have the source send whole rows, as with REPLICA IDENTITY FULL or Debezium's ReselectColumnsPostProcessor"

var null = []byte("null")

// runSteps takes the event's row through the steps. Values that it left out become null, and are noted as unchanged.
func (w *Worker) runSteps(ctx context.Context, r *record.Record, got *reading) (*json.Message, *table.Shape, error) {
	u := &w.unwrapper
	e, row := u.event, u.event.Row
	u.found = u.found[:0]
	if !e.Documents {
		u.found = w.flow.Changes.Placeholder.AppendFound(u.found, row)
	}
	if len(u.found) > 0 {
		if w.flow.Transforms != nil && e.Op != changes.Delete {
			return w.traceUnchanged(ctx, r, got)
		}
		for i := 0; e.Op != changes.Delete && i < len(u.found); i++ {
			u.unchanged = append(u.unchanged, row.Key(u.found[i]))
		}
		row = replaced(&u.output, row, u.found, json.Null, func(int) []byte { return null })
	}
	return w.apply(ctx, row, r, got, transform.Options{Shape: e.Shape})
}

// replaced copies a row with other values in some of its fields, which are in the row's order.
func replaced(b *json.Builder, row *json.Message, some []json.Field, kind json.Kind, value func(int) []byte) *json.Message {
	b.Reset()
	next := 0
	for _, f := range row.Fields(row.Rows[0]) {
		if next < len(some) && f == some[next] {
			b.Replace(row, f, kind, value(next))
			next++
		} else {
			b.Copy(row, f)
		}
	}
	return b.EndRow()
}

// The stand-ins for values that were left out. The two strings differ in length, and at both ends.
func firstStandIn(i int) []byte  { return fmt.Appendf(nil, `"a%d stands in"`, i) }
func secondStandIn(i int) []byte { return fmt.Appendf(nil, `"Z, the other stand-in for %d!"`, i) }

// unreadable is a stand-in on which any function of text fails.
func unreadable(int) []byte { return []byte("true") }

// valuesOf is nil unless the steps gave one row.
func valuesOf(rows *json.Message) map[string]string {
	if rows == nil || len(rows.Rows) != 1 {
		return nil
	}
	values := map[string]string{}
	for _, f := range rows.Fields(rows.Rows[0]) {
		values[rows.Key(f)] = string(rows.Value(f))
	}
	return values
}

// trials are what the steps make of a row with different stand-ins, by key.
type trials struct {
	first, second map[string]string
	blind         map[string]string // with the unreadable one
	alone         map[string]string // with the first, and none of the row's other fields
}

// traceUnchanged finds which fields come of the values that were left out, by running the steps with stand-ins.
// Such a field is as it was before, unless it also depends on other values. Then it cannot be known, and the event is a letter.
func (w *Worker) traceUnchanged(ctx context.Context, r *record.Record, got *reading) (*json.Message, *table.Shape, error) {
	u := &w.unwrapper
	source := u.event.Row
	try := func(row *json.Message, omit ...transform.Kind) map[string]string {
		rows, _, _ := w.apply(ctx, row, r, got, transform.Options{Omit: omit})
		return valuesOf(rows)
	}
	var t trials
	t.second = try(replaced(&u.input, source, u.found, json.String, secondStandIn))
	t.blind = try(replaced(&u.input, source, u.found, json.Boolean, unreadable))
	standIns := replaced(&u.input, source, u.found, json.String, firstStandIn)
	u.pair.Reset()
	t.alone = try(copyRow(&u.pair, standIns, slices.DeleteFunc(slices.Clone(standIns.Fields(standIns.Rows[0])), func(f json.Field) bool {
		return !isStandIn(standIns.Value(f))
	})), transform.Filter)
	rows, shape, err := w.apply(ctx, standIns, r, got, transform.Options{Shape: u.event.Shape})
	t.first = valuesOf(rows)

	named := w.namesUnchanged(transform.JQ)
	switch {
	case ctx.Err() != nil || err != nil && !named:
		return nil, nil, cmp.Or(ctx.Err(), err)
	case w.decidesByUnchanged():
	case rows == nil && t.second == nil && t.blind == nil && !named:
		return nil, nil, nil
	case t.areConclusive(valuesOf(source), named && w.flow.Transforms.Compares()):
		differing := slices.DeleteFunc(slices.Clone(rows.Fields(rows.Rows[0])), func(f json.Field) bool { return t.first[rows.Key(f)] == t.second[rows.Key(f)] })
		for _, f := range differing {
			u.unchanged = append(u.unchanged, rows.Key(f))
		}
		return replaced(&u.output, rows, differing, json.Null, func(int) []byte { return null }), shape, nil
	}
	name := source.Key(u.found[0])
	return nil, nil, record.Fail(record.StageTransform, record.TransformFailed, w.flow.ColumnNames.Of(name),
		"the event leaves out the unchanged value of %s, which the steps need; %s", json.Show(name), sendAllValues)
}

// areConclusive reports whether each field comes of the stand-ins alone, or not of them at all. A test of the value may well give the
// same for both strings. The unreadable stand-in shows that, unless the test compares, which any value can.
func (t *trials) areConclusive(source map[string]string, compares bool) bool {
	if t.first == nil || t.second == nil || len(t.first) != len(t.second) {
		return false
	}
	values := map[string]bool{}
	for _, value := range source {
		values[value] = len(value) > len("false") // a shorter one may be there by chance
	}
	derived := false
	for key, value := range t.first {
		other, inBoth := t.second[key]
		switch {
		case !inBoth:
			return false
		case value != other && !isStandIn([]byte(value)):
			derived = true
			if t.alone[key] != value {
				return false
			}
		case value != other, source[key] == value, values[value]: // handed on
		case compares || t.blind[key] != value:
			return false
		}
	}
	return derived || t.blind != nil
}

// decidesByUnchanged reports whether a value that was left out may decide if there is a row, or which fields it has.
func (w *Worker) decidesByUnchanged() bool {
	steps := w.flow.Transforms
	return w.namesUnchanged(transform.Filter) || w.namesUnchanged(transform.JQ) && steps.Mentions(transform.JQ, "select") ||
		steps.Has(transform.Flatten) && w.unchangedMayNest()
}

func isStandIn(value []byte) bool {
	return bytes.HasPrefix(value, []byte(`"a`)) && string(bytes.TrimLeft(value[len(`"a`):], "0123456789")) == ` stands in"`
}

func (w *Worker) namesUnchanged(kind transform.Kind) bool {
	u := &w.unwrapper
	return slices.ContainsFunc(u.found, func(f json.Field) bool { return w.flow.Transforms.Mentions(kind, u.event.Row.Key(f)) })
}

// unchangedMayNest reports whether a value that was left out may be an object.
func (w *Worker) unchangedMayNest() bool {
	e := w.unwrapper.event
	return slices.ContainsFunc(w.unwrapper.found, func(f json.Field) bool {
		return f.Kind == json.Object || f.Kind == json.String && e.Shape != nil && e.Shape.Fields[e.Row.Key(f)].Type.Kind == table.Variant
	})
}
