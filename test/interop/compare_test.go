//go:build interop

package interop

import (
	"database/sql"
	"encoding/hex"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"spillway/internal/emulator"
	"spillway/test/rig"
)

// This file compares a table in PostgreSQL with its copy, and uses none of Spillway's code for it.
// The source's type alone says how a value is read. Both sides are brought to one spelling, and must then be equal.

// A reading says how to spell the values of one of PostgreSQL's types. A nil function changes nothing.
type reading struct {
	// source is SQL for the value, in which $ is the column.
	source string
	// sqlite and snowflake turn what the copy prints into the source's notation.
	sqlite, snowflake func(string) string
	// spell is applied to both sides.
	spell func(string) string
}

func readingOf(postgresType string) reading {
	name, _, _ := strings.Cut(postgresType, "(")
	switch {
	case postgresType == "bytea[]":
		return reading{source: `to_json(ARRAY(SELECT translate(encode(unnest($), 'base64'), E'\n', '')))`, spell: document}
	case strings.HasSuffix(postgresType, "[]"), name == "json", name == "jsonb", name == "hstore":
		return reading{source: "to_json($)", spell: document}
	case postgresType == "timestamp(3) without time zone":
		return moment("9999-12-31 23:59:59.999", "2006-01-02T15:04:05")
	}
	switch name {
	case "smallint", "integer", "bigint", "numeric", "money":
		return reading{source: "$::numeric", spell: number}
	case "real":
		return reading{source: "$", spell: float(32)}
	case "double precision":
		return reading{source: "$", spell: float(64)}
	case "boolean":
		return reading{source: "$::text", sqlite: strings.NewReplacer("1", "true", "0", "false").Replace}
	case "bytea":
		return reading{source: "encode($, 'hex')", sqlite: hexadecimal, snowflake: strings.ToLower}
	case "bit":
		return reading{source: "$::integer", sqlite: func(raw string) string { return lowestByteFirst(hexadecimal(raw)) }, snowflake: lowestByteFirst}
	case "interval":
		return reading{source: "extract(epoch FROM $) * 1000000", spell: number}
	case "date":
		day := moment("9999-12-31", time.DateOnly)
		day.snowflake = daysInSeconds
		return day
	case "timestamp without time zone":
		return moment("9999-12-31 23:59:59.999999", "2006-01-02T15:04:05")
	case "timestamp with time zone":
		return moment("9999-12-31 23:59:59.999999", time.RFC3339)
	case "time without time zone":
		return reading{source: "extract(epoch FROM $)", sqlite: clock(time.TimeOnly), spell: number}
	case "time with time zone":
		return reading{source: "extract(epoch FROM $ AT TIME ZONE 'UTC')", sqlite: clock("15:04:05Z07:00"), snowflake: clock("15:04:05Z07:00"), spell: number}
	}
	return reading{source: "$"}
}

// moment reads a date or a timestamp as seconds since 1970. The infinite ones are the first and the last that Snowflake holds.
func moment(last, sqliteLayout string) reading {
	return reading{
		source: "extract(epoch FROM CASE $ WHEN 'infinity' THEN '" + last + "' WHEN '-infinity' THEN '0001-01-01' ELSE $ END)",
		sqlite: seconds(sqliteLayout),
		snowflake: func(cell string) string {
			instant, _, _ := strings.Cut(cell, " ") // a zone may follow
			return instant
		},
		spell: number,
	}
}

// The functions below mark what they cannot read, so that it equals nothing.
func unreadable(text string) string { return "unreadable: " + text }

func seconds(layout string) func(string) string {
	return func(text string) string {
		at, err := time.Parse(layout, text)
		if err != nil {
			return unreadable(text)
		}
		fraction := big.NewRat(int64(at.Nanosecond()), 1e9)
		return fraction.Add(fraction, big.NewRat(at.Unix(), 1)).String()
	}
}

func clock(layout string) func(string) string {
	return func(text string) string { return seconds(time.DateOnly + " " + layout)("1970-01-01 " + text) }
}

func daysInSeconds(text string) string {
	days, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return unreadable(text)
	}
	return strconv.FormatInt(days*24*60*60, 10)
}

func number(text string) string {
	exact, ok := new(big.Rat).SetString(text)
	if !ok {
		return unreadable(text)
	}
	return exact.RatString()
}

func float(bits int) func(string) string {
	return func(text string) string {
		value, err := strconv.ParseFloat(text, bits)
		if err != nil {
			return unreadable(text)
		}
		return strconv.FormatFloat(value, 'g', -1, bits)
	}
}

func hexadecimal(raw string) string { return hex.EncodeToString([]byte(raw)) }

func lowestByteFirst(text string) string {
	raw, err := hex.DecodeString(text)
	if err != nil {
		return unreadable(text)
	}
	slices.Reverse(raw)
	return new(big.Int).SetBytes(raw).String()
}

// document spells JSON with sorted keys and exact numbers.
func document(text string) string {
	value := jsontext.Value(text)
	if value.Format(jsontext.ReorderRawObjects(true)) != nil {
		return unreadable(text)
	}
	var tokens []string
	decoder := jsontext.NewDecoder(strings.NewReader(string(value)))
	for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
		switch token.Kind() {
		case '0':
			tokens = append(tokens, number(token.String()))
		case '"':
			tokens = append(tokens, strconv.Quote(token.String()))
		default:
			tokens = append(tokens, token.String())
		}
	}
	return strings.Join(tokens, " ")
}

// spelled has a table's rows by their column ID, which is unique in every table here.
type spelled map[string][]string

func (rows spelled) add(names []string, cells []*string, spell func(column int, cell string) string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = "NULL"
		if cell != nil {
			row[i] = strconv.Quote(spell(i, *cell))
		}
	}
	id := row[slices.Index(names, "ID")]
	for rows[id] != nil {
		id += " again"
	}
	rows[id] = row
}

func apply(change func(string) string, text string) string {
	if change == nil {
		return text
	}
	return change(text)
}

// compare lists how a view differs from those rows of the source's table that meet the condition.
func compare(t *testing.T, db *postgres, table, condition string, store *rig.Store, view string) (differences []string) {
	t.Helper()
	var names, values []string
	var readings []reading
	for line := range strings.SplitSeq(db.run(`SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
		WHERE attrelid = '`+table+`'::regclass AND attnum > 0 ORDER BY attnum`), "\n") {
		name, postgresType, _ := strings.Cut(line, "|")
		r := readingOf(postgresType)
		names, readings = append(names, strings.ToUpper(name)), append(readings, r)
		// Unlike a cast, concat keeps the padding of a char.
		values = append(values, strings.ReplaceAll("CASE WHEN $ IS NOT NULL THEN concat("+r.source+") END", "$", name))
	}
	var source [][]*string
	rig.Check(t, json.Unmarshal([]byte(db.run(fmt.Sprintf(`SELECT json_agg(ARRAY[%s]) FROM %s WHERE %s`, strings.Join(values, ", "), table, condition))), &source))
	want, got := spelled{}, spelled{}
	for _, cells := range source {
		want.add(names, cells, func(i int, cell string) string {
			text := apply(readings[i].spell, cell)
			rig.Lacks(t, "the source's "+names[i], text, unreadable(""))
			return text
		})
	}

	columns, copied := selectAll(t, store, view)
	if !slices.Equal(slices.Sorted(slices.Values(columns)), slices.Sorted(slices.Values(names))) {
		return []string{fmt.Sprintf("%s has the columns %q, and its source %q", view, columns, names)}
	}
	for _, row := range copied {
		// Columns are matched by name, since a retype may move one to the end.
		cells := make([]*string, len(names))
		for i, name := range names {
			cells[i] = row[slices.Index(columns, name)]
		}
		got.add(names, cells, func(i int, cell string) string {
			if store.Emulator != nil {
				return apply(readings[i].spell, apply(readings[i].snowflake, cell))
			}
			return apply(readings[i].spell, apply(readings[i].sqlite, cell))
		})
	}

	for _, id := range slices.Sorted(maps.Keys(got)) {
		if want[id] == nil {
			differences = append(differences, fmt.Sprintf("%s: row %s is not in the source", table, id))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(want)) {
		if got[id] == nil {
			differences = append(differences, fmt.Sprintf("%s: row %s is missing", table, id))
		}
		for i, cell := range got[id] {
			if cell != want[id][i] {
				differences = append(differences, fmt.Sprintf("%s: row %s has %s = %.90s, and the source %.90s", table, id, names[i], cell, want[id][i]))
			}
		}
	}
	return differences
}

// selectAll reads a view as its user would. A nil cell is NULL.
func selectAll(t *testing.T, store *rig.Store, view string) (columns []string, all [][]*string) {
	t.Helper()
	query := "SELECT * FROM " + store.Name(view)
	if store.Emulator != nil {
		result, err := store.Emulator.Query(query)
		rig.Check(t, err)
		for _, row := range result.Rows {
			cells := make([]*string, len(row))
			for i := range row {
				if row[i] != emulator.Null {
					cells[i] = &row[i]
				}
			}
			all = append(all, cells)
		}
		return result.Columns, all
	}

	file, err := sql.Open("sqlite", store.Path)
	rig.Check(t, err)
	defer file.Close()
	rows, err := file.QueryContext(t.Context(), query)
	rig.Check(t, err)
	defer rows.Close()
	columns, err = rows.Columns()
	rig.Check(t, err)
	for rows.Next() {
		cells, targets := make([]*string, len(columns)), make([]any, len(columns))
		for i := range cells {
			targets[i] = &cells[i]
		}
		rig.Check(t, rows.Scan(targets...))
		all = append(all, cells)
	}
	rig.Check(t, rows.Err())
	return columns, all
}
