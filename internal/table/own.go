package table

import (
	"slices"

	"spillway/internal/record"
)

// OwnColumns are those that Spillway fills in a table of a database's changes. No key may fill them,
// and the rules for new fields do not apply to them. They never change once in use.
type OwnColumns struct {
	Columns []Column
	// List names the one among them that lists other columns.
	List string
}

// An Addition is what one row has in the OwnColumns.
type Addition struct {
	Members []byte   // as JSON, each followed by a comma. They are not checked.
	Listed  []string // the keys whose columns go in the list
}

// Has reports whether a column of this name is among them.
func (o *OwnColumns) Has(name string) bool { return o != nil && find(o.Columns, fold(name)) >= 0 }

func (o *OwnColumns) lackedBy(layout *Layout) []Column {
	if o == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(o.Columns), func(c Column) bool { return len(layout.byName[c.Name]) > 0 })
}

// appendAddition writes the own members of the row with an index. The last addition serves all later rows.
func (e *Encoder) appendAddition(out []byte, index int) ([]byte, *record.Failure) {
	a := &e.Additions[min(index, len(e.Additions)-1)]
	out = append(out, a.Members...)
	if len(a.Listed) == 0 {
		return out, nil
	}
	var list []byte
	for _, key := range a.Listed {
		columns := e.layout.matchNamed(key, e.rules.ColumnNames)
		for _, column := range columns {
			list = append(append(list, Quote(e.layout.schema.Columns[column].Name)...), ',')
		}
		if len(columns) > 0 {
			continue
		}
		name := e.layout.newName(key, e.rules.ColumnNames)
		if e.layout.extra >= 0 && e.room() == 0 { // its last value may lie among the extra fields, where no list can point
			return out, record.Fail(record.StageValidate, record.TooManyColumns, name,
				"the event leaves out an unchanged value, which needs a column of its own, and table %s is at the limit of %d; raise limits.columns", e.layout.table, e.rules.MaxColumns)
		}
		list = append(append(list, Quote(name)...), ',')
	}
	out = append(appendQuoted(out, e.rules.Own.List), ':')
	return append(appendQuoted(out, list[:len(list)-1]), ','), nil
}

// nullMakesColumn reports whether a null is enough for a new column. In a table
// of changes it is if a schema gives its type, so that the table has all of the source's.
func (e *Encoder) nullMakesColumn(k *key) bool {
	return e.rules.Own != nil && k.hints.field.Type != Type{} && !k.hints.field.Assumed && e.rules.NewFields != RefuseNewFields &&
		len(e.newNames) < e.room() && nameFault(k.newName) == "" && !slices.Contains(e.layout.schema.Barred, k.newName)
}
