package sqlite

import (
	"context"
	"strings"

	"spillway/internal/destination"
	"spillway/internal/table"
)

// Dialect writes SQLite's side of the shared SQL.
func (s *Store) Dialect() destination.Dialect { return dialect{} }

// Queryable implements destination.SQL. A file needs no warehouse, and has no grants.
func (s *Store) Queryable(context.Context, []string) error { return nil }

type dialect struct{}

func (dialect) Table(name string) string { return table.Quote(name) }

func (dialect) Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func (dialect) Text(expr string, kind table.Kind) string {
	switch kind {
	case table.Binary:
		return "CASE WHEN (" + expr + ") IS NOT NULL THEN hex(" + expr + ") END"
	case table.TimestampNTZ:
		// Cut after the milliseconds, which SQLite would round.
		return "CAST(round(unixepoch(substr(" + expr + ", 1, 23), 'subsec') * 1000) AS INTEGER)"
	default:
		return "CAST(" + expr + " AS TEXT)"
	}
}

func (dialect) Member(expr, key string, kind table.Kind) string {
	member := "json_extract(CAST(" + expr + " AS TEXT), '$." + key + "')"
	if kind == table.Number {
		return "CAST(" + member + " AS NUMERIC)"
	}
	return "CAST(" + member + " AS TEXT)"
}

func (dialect) Now() string { return "(unixepoch('subsec') * 1000)" }

func (dialect) Param(kind table.Kind) string {
	switch kind {
	case table.Number:
		return "CAST(? AS NUMERIC)"
	case table.Binary:
		return "unhex(?)"
	case table.TimestampNTZ:
		// Stored timestamps compare as text, and have no trailing zeros in their fraction.
		return "rtrim(rtrim(strftime('%Y-%m-%dT%H:%M:%f', ? / 1000.0, 'unixepoch'), '0'), '.')"
	default:
		return "?"
	}
}

// Exact avoids a cast to text, which would round a float. The plus
// changes no value, and keeps the driver from parsing a column declared as a time.
func (d dialect) Exact(expr string, t table.Type) string {
	if t.Kind == table.Binary {
		return d.Text(expr, t.Kind)
	}
	return "+" + expr
}

func (dialect) ReadExact(cell string, _ table.Type) string { return cell }
