package table

import (
	"spillway/internal/format/json"
	"spillway/internal/record"
)

// ExtraFields is the column for the keys that find no room in a table at its limit of
// columns. It does not count against that limit, so that a table that is full can still gain it.
const ExtraFields = "EXTRA_FIELDS"

// room is how many more columns the table may be given.
func (e *Encoder) room() int {
	room := e.rules.MaxColumns - len(e.filled) - len(e.lacking)
	if e.layout.extra >= 0 {
		room++
	}
	return max(room, 0)
}

// extraColumn returns the column ExtraFields as it is or would be, and whether it can take an object.
// Not every Iceberg table can have a VARIANT, and one record must not hold the partition by asking for one.
func (l *Layout) extraColumn() (c Column, usable bool) {
	c, declared := l.declared[ExtraFields]
	switch {
	case l.extra >= 0:
		c = l.schema.Columns[l.extra]
	case !declared:
		return Column{Name: ExtraFields, Type: Type{Kind: Variant}}, !l.schema.Iceberg
	}
	return c, c.Type.Kind == Variant || c.Type.Kind == Object || c.Type.Kind == Varchar
}

// setAside keeps a member for the column ExtraFields.
func (e *Encoder) setAside(k *key, f json.Field) *record.Failure {
	if _, usable := e.layout.extraColumn(); !usable {
		return e.tooManyColumns(k.newName, f.Key)
	}
	separator := byte(',')
	if len(e.extra) == 0 {
		separator = '{'
	}
	e.extra = append(append(e.extra, separator), e.message.Text[f.Key:f.End]...)
	return nil
}

// appendExtra appends the member that holds what was set aside of a row.
func (e *Encoder) appendExtra(out []byte, row json.Row) ([]byte, *record.Failure) {
	c, _ := e.layout.extraColumn()
	switch index := e.layout.extra; {
	case index < 0:
		e.wantsExtra = true
	case e.filled[index] == e.row:
		f := e.filler(e.message.Fields(row), index)
		return out, e.fail(f.Key, record.ColumnCollision, c.Name,
			"the key %s belongs to column %s, which also takes the keys past the limit of %d columns; rename or remove it", e.show(f), c.Name, e.rules.MaxColumns)
	default:
		e.filled[index] = e.row
	}
	e.extra = append(e.extra, '}')
	instead, bad := e.checker.check(&c, &hints{longNumbers: e.message.LongNumbers}, json.Object, e.extra)
	if bad != nil {
		return out, e.fail(row.Start, bad.code, c.Name, "the keys past the limit of %d columns make an object that column %s, of type %s, cannot take: %s",
			e.rules.MaxColumns, c.Name, c.Type, bad.why)
	}
	return append(append(append(appendText(out, c.Name), ':'), orElse(instead, e.extra)...), ','), nil
}

func (e *Encoder) tooManyColumns(name string, at int32) *record.Failure {
	return e.fail(at, record.TooManyColumns, name,
		"a column for this key would take table %s past the limit of %d columns; raise limits.columns, or give the table a VARIANT or VARCHAR column %s for such keys",
		e.layout.table, e.rules.MaxColumns, ExtraFields)
}
