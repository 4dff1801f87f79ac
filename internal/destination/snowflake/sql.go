package snowflake

import (
	"context"
	"fmt"
	"iter"
	"strconv"

	"spillway/internal/destination"
	"spillway/internal/table"
)

// Query runs a statement on the warehouse and streams its result.
func (s *Store) Query(ctx context.Context, text string, args ...string) iter.Seq2[destination.Row, error] {
	return s.query(ctx, s.onWarehouse(text, args, "SELECT"))
}

func (s *Store) query(ctx context.Context, st statement) iter.Seq2[destination.Row, error] {
	return func(yield func(destination.Row, error) bool) {
		r, err := s.execute(ctx, st)
		if err != nil {
			yield(nil, fmt.Errorf("query Snowflake: %w", err))
			return
		}
		s.rows(ctx, r)(yield)
	}
}

// Exec runs an UPDATE or a DELETE and returns the number of rows changed.
func (s *Store) Exec(ctx context.Context, text string, args ...string) (int64, error) {
	r, err := s.execute(ctx, s.onWarehouse(text, args, "SELECT, UPDATE, DELETE"))
	if err != nil {
		return 0, fmt.Errorf("change rows in Snowflake: %w", err)
	}
	// A statement that is no UPDATE or DELETE answers with a sentence.
	changed, _ := strconv.ParseInt(r.firstCell(), 10, 64)
	return changed, nil
}

func (s *Store) onWarehouse(text string, args []string, privileges string) statement {
	remedy := askAdministrator(s.grant(privileges + " ON TABLE " + s.firstTable(text)))
	return statement{text: text, args: args, onWarehouse: true, remedy: remedy}
}

// Dialect writes Snowflake's expressions.
func (s *Store) Dialect() destination.Dialect { return dialect{s.names} }

type dialect struct{ names names }

func (d dialect) Table(name string) string { return d.names.qualified(name) }

func (dialect) Literal(text string) string { return literal(text) }

func (dialect) Text(expr string, kind table.Kind) string {
	switch kind {
	case table.Varchar:
		return expr
	case table.Binary:
		return "HEX_ENCODE(" + expr + ")"
	case table.Variant, table.Array, table.Object:
		return "TO_JSON(" + expr + ")"
	case table.TimestampNTZ, table.TimestampLTZ, table.TimestampTZ:
		return "DATE_PART(EPOCH_MILLISECOND, " + expr + ")"
	default:
		return "TO_VARCHAR(" + expr + ")"
	}
}

func (dialect) Member(expr, key string, kind table.Kind) string {
	if kind == table.Number {
		return expr + ":" + table.Quote(key) + "::NUMBER"
	}
	return expr + ":" + table.Quote(key) + "::STRING"
}

func (dialect) Now() string { return "DATE_PART(EPOCH_MILLISECOND, CURRENT_TIMESTAMP())" }

func (dialect) Param(kind table.Kind) string {
	switch kind {
	case table.Number:
		return "?::NUMBER"
	case table.Binary:
		return "TO_BINARY(?, 'HEX')"
	case table.TimestampNTZ:
		return "TO_TIMESTAMP_NTZ(?::NUMBER, 3)"
	default:
		return "?"
	}
}
