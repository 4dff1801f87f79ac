package emulator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// subquery reads a query and its closing bracket.
func (s *session) subquery() relation {
	r := s.query()
	s.expect(")")
	r.sql = "(" + r.sql + ")"
	return r
}

func (s *session) seesQuery() bool { return s.sees("SELECT") || s.sees("WITH") }

// query translates a whole SELECT. Its columns are called c1, c2 and so on in SQLite.
func (s *session) query() relation {
	defer s.nest()()
	outer, named := s.scope, s.named
	defer func() { s.scope, s.named = outer, named }()
	var with string
	if s.take("WITH") {
		with = s.with()
	}
	r := s.selectCore(outer)
	if s.combine(&r, outer) {
		s.scope = &scope{outer: outer}
		for _, f := range r.fields {
			s.scope.selected = append(s.scope.selected, expression{sql: f.stored, dataType: f.dataType, name: f.name})
		}
		r.sql = "SELECT * FROM (" + r.sql + ")"
	}
	if s.take("ORDER BY") {
		r.sql += s.ordering(s.selectedOrExpression)
	}
	if s.take("LIMIT") {
		r.sql += " LIMIT " + s.expression().as(integerType).sql
		if s.take("OFFSET") {
			r.sql += " OFFSET " + s.expression().as(integerType).sql
		}
	}
	r.sql = with + r.sql
	return r
}

// with translates a WITH clause.
func (s *session) with() string {
	recursive := s.take("RECURSIVE")
	named := map[string]relation{}
	maps.Copy(named, s.named)
	s.named = named
	return "WITH " + strings.Join(list(&s.cursor, func() string {
		name := s.name()
		var columns []string
		if s.sees("(") {
			columns = bracketed(&s.cursor, s.name)
		}
		s.expect("AS (")
		s.aliases++
		stored := fmt.Sprintf("w%d", s.aliases)
		if !recursive || columns == nil {
			r := s.subquery()
			named[name] = relation{stored, renamed(r.fields, columns)}
			return stored + " AS " + r.sql
		}
		// The first SELECT gives the types by which the second reads the query itself.
		outer := s.scope
		r := s.selectCore(outer)
		named[name] = relation{stored, renamed(r.fields, columns)}
		s.combine(&r, outer)
		s.expect(")")
		s.scope = outer
		return stored + " AS (" + r.sql + ")"
	}), ", ") + " "
}

// renamed applies a list of column names, if there is one.
func renamed(fields []field, names []string) []field {
	if names != nil && len(names) != len(fields) {
		panic(compilationError(2026, "42601", "Invalid column definition list"))
	}
	fields = slices.Clone(fields)
	for i, name := range names {
		fields[i].name = name
	}
	return fields
}

// combine adds the queries that follow set operators, and reports whether there were any.
func (s *session) combine(r *relation, outer *scope) (combined bool) {
	for {
		operator := s.takeAny("UNION ALL", "UNION", "EXCEPT", "INTERSECT")
		if operator == "" {
			return combined
		}
		r.sql += " " + operator + " " + s.selectCore(outer).sql
		combined = true
	}
}

func (s *session) selectCore(outer *scope) relation {
	s.expect("SELECT")
	head := "SELECT " + s.takeAny("DISTINCT", "ALL")
	s.scope = &scope{outer: outer}

	// FROM is read first, as it defines the names that the select list uses.
	var from string
	listAt, fromAt, restAt := s.at, s.findFrom(), 0
	if fromAt > 0 {
		s.at = fromAt + 1
		from = s.from()
		restAt, s.at = s.at, listAt
	}
	for more := true; more; more = s.take(",") {
		s.scope.selected = append(s.scope.selected, s.selectItem()...)
	}
	if fromAt > 0 {
		s.expect("FROM")
		s.at = restAt
	}

	var r relation
	var cells []string
	for i, value := range s.scope.selected {
		stored := fmt.Sprintf("c%d", i+1)
		r.fields = append(r.fields, field{value.name, value.dataType, stored})
		cells = append(cells, value.sql+" AS "+stored)
	}
	r.sql = head + " " + strings.Join(cells, ", ") + from + s.condition("WHERE")
	if s.take("GROUP BY") {
		r.sql += " GROUP BY " + join(list(&s.cursor, s.groupKey))
	}
	r.sql += s.condition("HAVING")
	return r
}

// findFrom returns the index of the FROM that ends the select list, or 0.
func (s *session) findFrom() int {
	probe := s.cursor
	for depth := 0; depth >= 0 && probe.peek().kind != tokenEnd; probe.at++ {
		switch {
		case probe.sees("("):
			depth++
		case probe.sees(")"):
			depth--
		case depth > 0:
		case probe.sees("DISTINCT FROM"), probe.sees(":"), probe.sees("."):
			probe.at++
		case probe.sees("SELECT"):
			return 0
		case probe.sees("FROM"):
			return probe.at
		}
	}
	return 0
}

func (s *session) from() string {
	clause := " FROM " + s.source()
	for {
		joiner := s.takeAny(",", "JOIN", "INNER JOIN", "CROSS JOIN", "LEFT JOIN", "LEFT OUTER JOIN",
			"RIGHT JOIN", "RIGHT OUTER JOIN", "FULL JOIN", "FULL OUTER JOIN")
		if joiner == "" {
			return clause
		}
		clause += " " + joiner + " " + s.source() + s.condition("ON")
	}
}

// condition translates an optional clause such as WHERE.
func (s *session) condition(keyword string) string {
	if !s.take(keyword) {
		return ""
	}
	return " " + keyword + " " + s.expression().as(booleanType).sql
}

func (s *session) selectItem() []expression {
	if s.take("*") {
		return s.star("")
	}
	if s.ahead(1).raw == "." && s.ahead(2).raw == "*" {
		qualifier := s.name()
		s.expect(". *")
		return s.star(qualifier)
	}
	start := s.at
	value := s.expression()
	var written strings.Builder
	for _, t := range s.tokens[start:s.at] {
		written.WriteString(strings.ToUpper(t.raw))
	}
	value.name = cmp.Or(s.alias(), value.name, written.String())
	return []expression{value}
}

func (s *session) star(qualifier string) []expression {
	var values []expression
	for _, c := range s.scope.columns {
		if qualifier == "" || c.qualifier == qualifier {
			values = append(values, c.expression)
		}
	}
	if len(values) == 0 {
		panic(invalidIdentifier(qualifier + ".*"))
	}
	return values
}

// groupKey reads an expression, or a position in the select list.
func (s *session) groupKey() expression {
	start := s.at
	value := s.expression()
	if position, err := strconv.Atoi(s.tokens[start].raw); err == nil && s.at == start+1 {
		if position < 1 || position > len(s.scope.selected) {
			panic(compilationError(1024, "42601", "[%d] is not a position in the select list", position))
		}
		value = s.scope.selected[position-1]
	}
	// SQLite would take a constant for a position again.
	value.sql = "coalesce(" + value.sql + ", NULL)"
	return value
}

// selectedOrExpression reads a sort key, in which a selected name hides a column's.
func (s *session) selectedOrExpression() expression {
	after := s.ahead(1)
	if after.kind == tokenEnd || slices.Contains([]string{",", ")", ";", "ASC", "DESC", "NULLS", "LIMIT"}, after.text) {
		if _, ok := s.scope.selectedAs(s.peek().text); ok && s.seesName() {
			value, _ := s.scope.selectedAs(s.name())
			value.sql = "coalesce(" + value.sql + ", NULL)"
			return value
		}
	}
	return s.groupKey()
}

// ordering translates the keys of an ORDER BY. In Snowflake NULL sorts highest.
func (s *session) ordering(key func() expression) string {
	return " ORDER BY " + strings.Join(list(&s.cursor, func() string {
		value := key().sortable()
		direction := s.takeAny("ASC", "DESC")
		nulls := cmp.Or(s.takeAny("NULLS FIRST", "NULLS LAST"), choose(direction == "DESC", "NULLS FIRST", "NULLS LAST"))
		return value + " " + direction + " " + nulls
	}), ", ")
}
