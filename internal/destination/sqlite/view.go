package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"regexp"

	"spillway/internal/destination"
	"spillway/internal/record/fault"
	"spillway/internal/table"
)

var viewComment = regexp.MustCompile(`^CREATE VIEW "(?:[^"]|"")*" /\* (.*?) \*/`)

// FindObject implements destination.Views.
func (s *Store) FindObject(ctx context.Context, name string) (destination.Object, error) {
	found, err := findObject(ctx, s.lookups, name)
	return found, s.explain("look for view "+table.Quote(name)+" in", err)
}

func findObject(ctx context.Context, q querier, name string) (destination.Object, error) {
	var kind, definition string
	err := q.QueryRowContext(ctx, "SELECT type, sql FROM sqlite_schema WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE", name).Scan(&kind, &definition)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return destination.Object{}, nil
	case err != nil:
		return destination.Object{}, err
	case kind == "table":
		return destination.Object{Kind: destination.PlainTable}, nil
	}
	view := destination.Object{Kind: destination.PlainView}
	if m := viewComment.FindStringSubmatch(definition); m != nil {
		view.Comment = m[1]
	}
	return view, nil
}

// ViewStatement puts the comment after the name, where SQLite keeps it.
func (s *Store) ViewStatement(v destination.View) string {
	return "CREATE VIEW " + table.Quote(v.Name) + " /* " + v.Comment + " */ AS\n" + v.Query
}

// PutView replaces the view in one transaction, so readers always find one.
func (s *Store) PutView(ctx context.Context, v destination.View, old destination.Object) error {
	const remedy = "Set destination.current.name to another name."
	return s.explain("make view "+table.Quote(v.Name)+" in", s.write(ctx, func(tx *sql.Tx) error {
		if isReserved(v.Name) {
			return fault.WithRemedy(errors.New("names that start with sqlite_ or _spillway_ are reserved"), remedy)
		}
		now, err := findObject(ctx, tx, v.Name)
		if err != nil || now != old {
			return err // another process was first
		}
		return ifRejected(execAll(ctx, tx, []string{"DROP VIEW IF EXISTS " + table.Quote(v.Name), s.ViewStatement(v)}), remedy)
	}))
}
