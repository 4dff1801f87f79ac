package emulator

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

type tableName struct{ Database, Schema, Table string }

func (n tableName) String() string { return n.Database + "." + n.Schema + "." + n.Table }

// id is unambiguous even when a part holds a dot.
func (n tableName) id() string { return fmt.Sprintf("%q.%q.%q", n.Database, n.Schema, n.Table) }

type table struct {
	Name tableName
	// Stored is the name in SQLite. It has a suffix if another differs from it only by case.
	Stored          string
	Columns         []column
	CreatedMS       int64
	ErrorLogging    bool
	SchemaEvolution bool
	ChangeTracking  bool     `json:",omitzero"`
	Comment         string   `json:",omitzero"`
	Tags            []string `json:",omitempty"`
	// IcebergVersion is zero for an ordinary table.
	IcebergVersion int             `json:",omitzero"`
	Pipes          map[string]pipe `json:",omitempty"`

	hidden []hiddenRows
}

type column struct {
	Name, Stored string
	Type         dataType
	NotNull      bool
	// Default is a JSON value, or empty. DefaultSQL is how it was written.
	Default, DefaultSQL string
	Comment             string   `json:",omitempty"`
	Policy              string   `json:",omitempty"` // a masking policy
	Tags                []string `json:",omitempty"`
	PartOf              []string `json:",omitempty"` // the table's clauses that name it, such as PRIMARY KEY
	// Named is the sequencer at which ALTER TABLE gave it its name. Channels that were opened before do not know it.
	Named int64 `json:",omitzero"`
}

// hiddenRows are those after a row id, which queries do not see for a while.
type hiddenRows struct {
	after int64
	until time.Time
}

func (t *table) hideRowsAfter(rowID int64, lag time.Duration) {
	t.lastVisibleRow()
	t.hidden = append(t.hidden, hiddenRows{rowID, time.Now().Add(lag)})
}

// lastVisibleRow returns the highest row id that a query may see, if any rows are hidden.
func (t *table) lastVisibleRow() (rowID int64, hiding bool) {
	t.hidden = slices.DeleteFunc(t.hidden, func(h hiddenRows) bool { return time.Now().After(h.until) })
	if len(t.hidden) == 0 {
		return 0, false
	}
	return t.hidden[0].after, true
}

func (t *table) column(name string) *column {
	for i := range t.Columns {
		if t.Columns[i].Name == name {
			return &t.Columns[i]
		}
	}
	return nil
}

// freeName returns name, with a suffix if SQLite, which ignores case, would take it for one in use.
func freeName(name string, used []string) string {
	free := name
	for n := 2; slices.ContainsFunc(used, func(u string) bool { return strings.EqualFold(u, free) }); n++ {
		free = fmt.Sprintf("%s~%d", name, n)
	}
	return free
}

func (t *table) freeColumnName(name string) string {
	used := []string{"_rowid_", "rowid", "oid"}
	for _, c := range t.Columns {
		used = append(used, c.Stored)
	}
	return freeName(name, used)
}

// declare adds a column to the table's description and returns its SQLite declaration.
func (t *table) declare(c column) string {
	c.Stored = t.freeColumnName(c.Name)
	t.Columns = append(t.Columns, c)
	return quoteName(c.Stored) + " " + c.Type.storage()
}

func (t *table) addColumn(tx *sql.Tx, c column) error {
	_, err := tx.Exec("ALTER TABLE " + quoteName(t.Stored) + " ADD COLUMN " + t.declare(c))
	return err
}

func (t *table) save(tx *sql.Tx) error {
	state, err := json.Marshal(t, lenient)
	if err == nil {
		_, err = tx.Exec("REPLACE INTO emulator_tables VALUES (?, ?)", t.Name.id(), string(state))
	}
	return err
}

func (t *table) clearErrors(tx *sql.Tx) error {
	_, err := tx.Exec("DELETE FROM emulator_error_rows WHERE owner = ?", t.Name.id())
	return err
}

func (s *store) createTable(tx *sql.Tx, t *table, columns []column) error {
	var used, declarations []string
	for _, other := range s.tables {
		used = append(used, other.Stored)
	}
	t.Stored, t.CreatedMS = freeName(t.Name.String(), used), time.Now().UnixMilli()
	for _, c := range columns {
		declarations = append(declarations, t.declare(c))
	}
	if _, err := tx.Exec("CREATE TABLE " + quoteName(t.Stored) + " (" + strings.Join(declarations, ", ") + ")"); err != nil {
		return err
	}
	s.tables[t.Name] = t
	return t.save(tx)
}

// dropTable removes a table with its channels and its error table.
func (s *store) dropTable(tx *sql.Tx, t *table) error {
	delete(s.tables, t.Name)
	_, err := tx.Exec(fmt.Sprintf(`DROP TABLE %s;
		DELETE FROM emulator_tables WHERE name = %[2]s;
		DELETE FROM emulator_channels WHERE owner = %[2]s;
		DELETE FROM emulator_error_rows WHERE owner = %[2]s`, quoteName(t.Stored), quoteText(t.Name.id())))
	return err
}
