package app

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	connectformat "spillway/internal/format/connect"
	"spillway/internal/format/json"
	"spillway/internal/judge"
	"spillway/internal/record"
	"spillway/internal/table"
)

// A TrialReport is what the samples show when taken together.
type TrialReport struct {
	Messages, Rows, Letters, Skipped int
	// Envelope is the first line that looks like Connect's envelope and is read as plain JSON, or zero.
	Envelope int
	Fields   []*TriedField // those whose kind varies, or that a run may refuse
	Tables   []TriedTable
}

// A TriedField is what the samples have for one column.
type TriedField struct {
	Table, Column string
	Kinds         []Sighting // in the order met, nulls aside
	// AtRisk counts the samples that load together with the others, and that
	// this column refuses if each comes in a batch of its own. FirstAtRisk is the first one's line.
	AtRisk, FirstAtRisk int
	Refusal             *record.Failure // of that one
	// Type is the column's after all samples. New is set if the table lacks the column today, and nobody has declared its type.
	Type table.Type
	New  bool
}

// A Sighting is a kind of value, as in "a string", and the first line that has it.
type Sighting struct {
	Kind string
	Line int
}

// A TriedTable is a table as the samples would leave it.
type TriedTable struct {
	Name    string
	Columns []table.Column
	Today   []table.Column // nil if there is no such table yet
}

// mostFields bounds what a trial remembers, as each sample may bring new keys.
const mostFields = 10_000

type fieldKey struct{ table, column string }

// field returns nil if there is no room for another.
func (t *Trial) field(tableName, column string) *TriedField {
	key := fieldKey{tableName, column}
	if t.fields[key] == nil && len(t.fields) < mostFields {
		t.fields[key] = &TriedField{Table: tableName, Column: column}
	}
	return t.fields[key]
}

// tally counts a sample, and judges it once more as if it had come alone.
func (t *Trial) tally(ctx context.Context, line int, r record.Record, v *judge.Verdict) error {
	t.report.Messages++
	switch v.Outcome {
	case judge.Row:
		t.report.Rows += bytes.Count(v.Rows, []byte("\n"))
		t.filled[v.Table] = true
	case judge.DeadLetter:
		t.report.Letters++
	case judge.Skipped:
		t.report.Skipped++
	}
	if t.report.Envelope == 0 && t.flow.Format == nil && t.flow.Embedded == nil && connectformat.IsEnvelope(r.Value) {
		t.report.Envelope = line
	}
	if v.Outcome != judge.Row && (v.Failure == nil || v.Failure.Stage != record.StageValidate) {
		return nil
	}
	_, document, err := t.alone.Route(ctx, &r, judge.AsProduced)
	if err != nil {
		return err
	}
	t.noteKinds(line, v.Table, document)
	alone, err := t.alone.Judge(ctx, []record.Record{r})
	if err != nil || v.Outcome != judge.Row || alone[0].Outcome != judge.DeadLetter {
		return err
	}
	if f := t.field(v.Table, alone[0].Failure.Column); f != nil {
		f.AtRisk, f.FirstAtRisk, f.Refusal = f.AtRisk+1, cmp.Or(f.FirstAtRisk, line), cmp.Or(f.Refusal, alone[0].Failure)
	}
	return nil
}

func (t *Trial) noteKinds(line int, tableName string, document []byte) {
	m, failure := (&json.Decoder{MaxDepth: len(document)}).Derived(document)
	if failure != nil || t.flow.Catalog.ContentColumn() != "" {
		return
	}
	for _, row := range m.Rows {
		for _, member := range m.Fields(row) {
			f, kind := t.field(tableName, t.flow.ColumnNames.Of(m.Key(member))), member.Kind.String()
			if f != nil && member.Kind != json.Null && !slices.ContainsFunc(f.Kinds, func(s Sighting) bool { return s.Kind == kind }) {
				f.Kinds = append(f.Kinds, Sighting{kind, line})
			}
		}
	}
}

// Report sums up the samples that have been judged.
func (t *Trial) Report(ctx context.Context) (TrialReport, error) {
	report, tables := t.report, map[string]TriedTable{}
	for _, name := range slices.Sorted(maps.Keys(t.filled)) {
		tried, err := t.describe(ctx, name)
		if err != nil {
			return report, err
		}
		report.Tables, tables[name] = append(report.Tables, tried), tried
	}
	for _, f := range t.fields {
		if len(f.Kinds) < 2 && f.AtRisk == 0 {
			continue
		}
		named := func(c table.Column) bool { return strings.EqualFold(c.Name, f.Column) }
		if at := slices.IndexFunc(tables[f.Table].Columns, named); at >= 0 {
			column := tables[f.Table].Columns[at]
			if column.Choice == table.BySchema && f.AtRisk == 0 {
				continue // no order of the samples would give it another type
			}
			f.Type, f.New = column.Type, column.Choice != table.ByUser && !slices.ContainsFunc(tables[f.Table].Today, named)
		}
		report.Fields = append(report.Fields, f)
	}
	slices.SortFunc(report.Fields, func(a, b *TriedField) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Column, b.Column))
	})
	return report, nil
}

func (t *Trial) describe(ctx context.Context, name string) (TriedTable, error) {
	after, err := t.flow.Catalog.Ensure(ctx, name)
	tried := TriedTable{Name: name, Columns: after.Columns}
	if err != nil || t.store == nil {
		return tried, err
	}
	today, err := t.store.Describe(ctx, name)
	if errors.Is(err, table.ErrMissing) {
		return tried, nil
	}
	tried.Today = today.Columns
	if today.Pipe != "" {
		tried.Columns = today.Columns // the pipe fills them, and Spillway adds none
	}
	return tried, err
}
