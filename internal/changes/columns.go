// Package changes turns a database's change events into rows.
//
// Each event becomes a row of the source's columns, and of the columns below, which say what
// happened. Rows are only ever appended. Package current derives the table's present state from them.
package changes

import "spillway/internal/table"

// The columns that a table of changes has beside the source's own.
const (
	// Op is one of the operations below.
	Op = "_OP"
	// Key tells the source's rows apart: the values of the record's key, in the order of their names, as a JSON array. A truncation has none.
	Key = "_KEY"
	// OldKey is set, in the same form, in the row that follows a change of the primary key.
	OldKey = "_OLD_KEY"
	// Unchanged lists the columns whose values the event left out, each as table.Quote writes its name, with commas between.
	// Those columns are NULL in this row. It is NULL if there are none.
	Unchanged = "_UNCHANGED"
	// ChangedAt is when the source made the change, if the event says.
	ChangedAt = "_CHANGED_AT"
	// Position is the place in the source's log, as text that sorts in the log's order, if the event says.
	Position = "_POSITION"
	// Log is the partition's hash. Offsets compare only within one, as a topic that is made again begins anew.
	Log = "_LOG"
)

// The values of Op, which are Debezium's. A tombstone is a Delete.
const (
	Create   = "c"
	Snapshot = "r"
	Update   = "u"
	Delete   = "d"
	Truncate = "t"
)

var text = table.Type{Kind: table.Varchar}

// Columns are those above, with their types. A table gets them all with its first change.
var Columns = []table.Column{
	{Name: Op, Type: text},
	{Name: Key, Type: text},
	{Name: OldKey, Type: text},
	{Name: Unchanged, Type: text},
	{Name: ChangedAt, Type: table.Type{Kind: table.TimestampTZ, Scale: 9}},
	{Name: Position, Type: text},
	{Name: Log, Type: text},
}
