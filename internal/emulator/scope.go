package emulator

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// A field is a column of a relation or a result.
type field struct {
	name string
	dataType
	// stored is its name in SQLite.
	stored string
}

// A relation is anything that can follow FROM, translated.
type relation struct {
	sql    string
	fields []field
}

// A scope holds the names that an expression can use.
type scope struct {
	outer *scope
	// columns come from FROM, and selected from the select list.
	columns  []visibleColumn
	selected []expression
}

type visibleColumn struct {
	qualifier string
	expression
}

func (t *table) relation() relation {
	r := relation{sql: quoteName(t.Stored)}
	for _, c := range t.Columns {
		r.fields = append(r.fields, field{c.Name, c.Type, c.Stored})
	}
	return r
}

// enter reads a relation's alias, adds its columns to a scope, makes that
// current, and returns the relation as SQLite's FROM clause needs it.
func (s *session) enter(into *scope, r relation, defaultAlias string) string {
	qualifier := cmp.Or(s.alias(), defaultAlias)
	s.aliases++
	alias := fmt.Sprintf("t%d", s.aliases)
	for _, f := range r.fields {
		value := expression{sql: alias + "." + quoteName(f.stored), dataType: f.dataType, name: f.name}
		into.columns = append(into.columns, visibleColumn{qualifier, value})
	}
	s.scope = into
	return r.sql + " AS " + alias
}

// source reads one item of a FROM clause.
func (s *session) source() string {
	if s.take("( VALUES") {
		return s.enter(s.scope, s.values(), "")
	}
	if s.take("(") {
		r := s.subquery()
		return s.enter(s.scope, r, "")
	}
	if r, ok := s.named[s.peek().text]; ok && s.seesName() && s.ahead(1).raw != "." {
		return s.enter(s.scope, r, s.name())
	}
	s.readsData = true
	if s.take("TABLE (") {
		return s.enter(s.scope, s.tagReferences(), "")
	}
	if s.take("ERROR_TABLE (") {
		return s.enter(s.scope, s.errorRows(s.errorTable()), "")
	}
	start := s.at
	if v := s.emulator.store.views[s.tableName()]; v != nil {
		return s.enter(s.scope, s.viewRows(v), v.Name.Table)
	}
	s.at = start
	t := s.table(PrivilegeSelect)
	s.tablesRead = append(s.tablesRead, t)
	r := t.relation()
	if last, hiding := t.lastVisibleRow(); hiding && !s.admin {
		r.sql = fmt.Sprintf("(SELECT * FROM %s WHERE _rowid_ <= %d)", r.sql, last)
	}
	return s.enter(s.scope, r, t.Name.Table)
}

// values reads the rows of a VALUES clause and its closing bracket. The first row gives the types.
func (s *session) values() (r relation) {
	rows := list(&s.cursor, func() string {
		cells := bracketed(&s.cursor, s.expression)
		for i := len(r.fields); i < len(cells); i++ {
			r.fields = append(r.fields, field{fmt.Sprintf("COLUMN%d", i+1), cells[i].dataType, fmt.Sprintf("column%d", i+1)})
		}
		return "(" + join(cells) + ")"
	})
	s.expect(")")
	r.sql = "(VALUES " + strings.Join(rows, ", ") + ")"
	return r
}

func (s *session) errorRows(t *table) relation {
	condition := "owner = " + quoteText(t.Name.id())
	if !s.admin {
		condition += fmt.Sprintf(" AND visible_ms <= %d", time.Now().UnixMilli())
	}
	r := relation{sql: "(SELECT * FROM emulator_error_rows WHERE " + condition + ")", fields: []field{
		{name: "TIMESTAMP", dataType: ltzType},
		{name: "QUERY_ID", dataType: textType},
		{name: "ERROR_CODE", dataType: integerType},
		{name: "ERROR_METADATA", dataType: objectType},
		{name: "ERROR_DATA", dataType: objectType},
	}}
	for i := range r.fields {
		r.fields[i].stored = strings.ToLower(r.fields[i].name)
	}
	return r
}

// resolve finds a column by its exact name, from the innermost scope outwards.
func (sc *scope) resolve(qualifier, name string) expression {
	for ; sc != nil; sc = sc.outer {
		var found []expression
		for _, c := range sc.columns {
			if c.name == name && (qualifier == "" || qualifier == c.qualifier) {
				found = append(found, c.expression)
			}
		}
		if len(found) > 1 {
			panic(compilationError(2028, "42601", "ambiguous column name '%s'", name))
		}
		if len(found) == 1 {
			return found[0]
		}
		if value, ok := sc.selectedAs(name); ok && qualifier == "" {
			return value
		}
	}
	panic(invalidIdentifier(name))
}

func (sc *scope) selectedAs(name string) (expression, bool) {
	for _, value := range sc.selected {
		if value.name == name {
			return value, true
		}
	}
	return expression{}, false
}
