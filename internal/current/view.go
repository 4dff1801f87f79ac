package current

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"spillway/internal/destination"
	"spillway/internal/record/fault"
	"spillway/internal/table"
)

// Settings are those of destination.current. The zero value gives a view beside each table.
type Settings struct {
	Name string
	Key  []string
	Lag  time.Duration // zero for SQLite, which has only views
}

// NameFor names the current state of a table. A long name is cut, and a hash keeps it apart from others.
func (s Settings) NameFor(changesTable string) string {
	const suffix, hashLength = "_CURRENT", len("_01234567")
	letters := []rune(changesTable)
	switch {
	case s.Name != "":
		return s.Name
	case len(letters)+len(suffix) <= table.MaxName:
		return changesTable + suffix
	}
	return fmt.Sprintf("%s_%08X%s", string(letters[:table.MaxName-len(suffix)-hashLength]), crc32.ChecksumIEEE([]byte(changesTable)), suffix)
}

// Kind is what the current state is in the store.
func (s Settings) Kind() destination.ObjectKind { return destination.View{Lag: s.Lag}.Kind() }

// SchemaPrivilege is what the role needs on the schema. It also needs SELECT on the table, and for
// a dynamic table USAGE on the warehouse and either OWNERSHIP of the table or its change tracking on.
func (s Settings) SchemaPrivilege() string { return "CREATE " + string(s.Kind()) }

// A view's comment says that Spillway made it, for which table, and from which definition.
const commentStart = "Kept by Spillway, which replaces it when columns change. Table "

func commentFor(changesTable string) string { return commentStart + digest(changesTable) }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// View is what the store should have for a table with these columns. Store.ViewStatement writes it as SQL.
func (s Settings) View(store destination.Store, changesTable string, schema table.Schema) (destination.View, error) {
	query, err := s.Select(store.Dialect(), changesTable, schema)
	if err != nil {
		return destination.View{}, err
	}
	columns := SourceColumns(schema)
	v := destination.View{Name: s.NameFor(changesTable), Table: changesTable, Query: query, Lag: s.Lag}
	v.FullRefresh = slices.ContainsFunc(columns, func(c table.Column) bool { return c.Type.Declared == "GEOGRAPHY" || c.Type.Declared == "GEOMETRY" })
	// A view keeps the types that it was made with, so they are part of its definition.
	definition := []string{store.ViewStatement(v)}
	for _, c := range columns {
		definition = append(definition, c.Type.String())
	}
	v.Comment = commentFor(changesTable) + ", definition " + digest(strings.Join(definition, "\n"))
	return v, nil
}

// A State says how the store's object relates to the table.
type State int

// The states.
const (
	NotDue   State = iota // the table is missing, has had no change event, or is in the middle of a retype
	Missing               // a run makes it
	Outdated              // a run replaces it
	InStep
)

// A Finding is the result of a Look. Want and Found are empty if it is NotDue.
type Finding struct {
	State State
	Want  destination.View
	Found destination.Object
}

// Look compares a table's current state with what it should be. It changes nothing and wakes no warehouse.
// What a run could not mend, such as a name that is taken, is an error with its remedy.
func (s Settings) Look(ctx context.Context, store destination.Store, changesTable string) (f Finding, err error) {
	schema, err := store.Columns(ctx, changesTable)
	if err == nil && !schema.Retyping() {
		f.Want, err = s.View(store, changesTable, schema)
	}
	switch {
	case errors.Is(err, table.ErrMissing), errors.Is(err, ErrNoChanges), schema.Retyping():
		return Finding{}, nil
	case err != nil:
		return f, err
	}
	f.Found, err = s.Occupant(ctx, store, changesTable)
	name := store.Dialect().Table(f.Want.Name)
	switch {
	case err != nil:
		return f, err
	case f.Found.Kind == destination.NoObject:
		f.State = Missing
	case f.Found.Comment != f.Want.Comment:
		f.State = Outdated
	case f.Found.Suspended:
		return f, fault.WithRemedy(fmt.Errorf("dynamic table %s is suspended, so it falls behind", name),
			"See its refresh history for the cause, and run: ALTER DYNAMIC TABLE "+name+" RESUME;")
	default:
		f.State = InStep
	}
	return f, nil
}

// Occupant says what has the name of a table's current state, which need not be due yet. It is an error if Spillway may not replace that.
func (s Settings) Occupant(ctx context.Context, store destination.Store, changesTable string) (destination.Object, error) {
	found, err := store.FindObject(ctx, s.NameFor(changesTable))
	name, kind := store.Dialect().Table(s.NameFor(changesTable)), strings.ToLower(string(found.Kind))
	const remedy = "Rename or drop it, or set destination.current.name."
	switch {
	case err != nil, found.Kind == destination.NoObject:
	case found.Kind == destination.PlainTable, !strings.HasPrefix(found.Comment, commentStart):
		err = fault.WithRemedy(fmt.Errorf("%s is a %s that Spillway did not make as a current state, or whose comment was changed", name, kind), remedy)
	case !strings.HasPrefix(found.Comment, commentFor(changesTable)):
		err = fault.WithRemedy(fmt.Errorf("%s is the current state of another table", name), remedy)
	}
	return found, err
}
