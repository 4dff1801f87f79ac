package destination

import (
	"context"
	"time"
)

// Views keeps the objects whose rows are those of a query.
type Views interface {
	// FindObject says what has a name. It wakes no warehouse.
	FindObject(ctx context.Context, name string) (Object, error)
	// ViewStatement is the statement that makes a view where there is none.
	ViewStatement(v View) string
	// PutView makes a view in the place of what FindObject gave, and keeps its grants.
	// Another process may do the same meanwhile, so callers look again, whatever the result.
	PutView(ctx context.Context, v View, old Object) error
}

// A View is a query under a name.
type View struct {
	Name    string
	Table   string // the one that Query reads
	Query   string
	Comment string // plain words, never user input
	// Lag makes it a dynamic table. Only Snowflake has those.
	Lag time.Duration
	// FullRefresh is set if a dynamic table cannot be refreshed from the new rows alone.
	FullRefresh bool
}

// Kind is what the view is in the store.
func (v View) Kind() ObjectKind {
	if v.Lag > 0 {
		return DynamicTable
	}
	return PlainView
}

// An ObjectKind is written as SQL writes it.
type ObjectKind string

// The kinds that share one set of names.
const (
	NoObject     ObjectKind = ""
	PlainTable   ObjectKind = "TABLE"
	PlainView    ObjectKind = "VIEW"
	DynamicTable ObjectKind = "DYNAMIC TABLE"
)

// An Object is what a store has under a name.
type Object struct {
	Kind      ObjectKind
	Comment   string
	Suspended bool // it is a dynamic table that is no longer refreshed
}
