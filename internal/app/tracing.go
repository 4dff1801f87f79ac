package app

import (
	"bytes"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"spillway/internal/deadletter/remedy"
	"spillway/internal/judge"
	"spillway/internal/record"
	"spillway/internal/table"
	"spillway/internal/transform"
	"spillway/internal/transform/jq"
)

// A specimen is the example of a group of letters. A remedy must name the table that
// it was routed to, and a fix the field as it is before the transformations.
type specimen struct {
	worker *judge.Worker
	record record.Record
	form   judge.Form
}

// A summary keeps only the topic, the value and short headers of its examples.
var usesMoreOfTheRecord = regexp.MustCompile(`\$(partition|offset|timestamp|key|headers)\b`).MatchString

// trace fills in where a column comes from, and its values. Without them the remedy is only vaguer.
func (s specimen) trace(ctx context.Context, column string, steps []transform.Step, target *remedy.Target) {
	_, transformed, _ := s.worker.Route(ctx, &s.record, s.form)
	if transformed == nil {
		return
	}
	target.Values = nil
	for _, row := range rowsOf(transformed) {
		for key, value := range row {
			if table.MayFill(key, column) {
				text, _ := jq.AppendWithin(nil, value, 2*len(transformed))
				target.Key, target.Values = key, append(target.Values, text)
			}
		}
	}
	_, document, _ := s.worker.Inspect(ctx, &s.record, s.form)
	// Even without steps, a change event's row is only a part of it.
	if bytes.Equal(document, transformed) && !slices.ContainsFunc(steps, func(step transform.Step) bool { return step.Kind != transform.Round }) {
		return
	}
	path := s.sourceOf(ctx, column, firstRow(document), steps)
	target.Derived = path == nil
	if !target.Derived {
		target.Parents, target.Key = path[:len(path)-1], path[len(path)-1]
	}
}

// sourceOf finds the field that becomes a column, by marking each likely one in turn.
func (s specimen) sourceOf(ctx context.Context, column string, row map[string]jq.Value, steps []transform.Step) []string {
	const mark, mostTries = "\x00mark", 500
	paths := appendPaths(nil, nil, row)
	paths = append(paths[:min(len(paths), mostTries)], []string{strings.ToLower(column)})
	for _, step := range steps {
		for _, field := range step.Fields {
			paths = append(paths, strings.Split(field.Name, "."))
		}
	}
	for _, path := range paths {
		s.record.Value, _ = jq.AppendWithin(nil, with(row, path, mark), 1<<20)
		if _, transformed, _ := s.worker.Route(ctx, &s.record, judge.AsJSON); fieldOf(firstRow(transformed), column) == mark {
			return path
		}
	}
	return nil
}

func rowsOf(document []byte) (rows []map[string]jq.Value) {
	if len(document) == 0 {
		return nil
	}
	value := jq.FromValid(document)
	items, several := value.([]jq.Value)
	if !several {
		items = []jq.Value{value}
	}
	for _, item := range items {
		row, _ := item.(map[string]jq.Value)
		rows = append(rows, row)
	}
	return rows
}

func firstRow(document []byte) map[string]jq.Value { return append(rowsOf(document), nil)[0] }

func fieldOf(row map[string]jq.Value, column string) jq.Value {
	for key, value := range row {
		if table.MayFill(key, column) {
			return value
		}
	}
	return nil
}

func appendPaths(paths [][]string, parents []string, object map[string]jq.Value) [][]string {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		path := append(slices.Clip(parents), key)
		inner, _ := object[key].(map[string]jq.Value)
		paths = appendPaths(append(paths, path), path, inner)
	}
	return paths
}

// with returns a copy of an object that has the value at the path.
func with(object map[string]jq.Value, path []string, value jq.Value) map[string]jq.Value {
	changed := map[string]jq.Value{}
	maps.Copy(changed, object)
	changed[path[0]] = value
	if len(path) > 1 {
		inner, _ := object[path[0]].(map[string]jq.Value)
		changed[path[0]] = with(inner, path[1:], value)
	}
	return changed
}
