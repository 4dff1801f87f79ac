package emulator

import (
	"fmt"
	"slices"
	"strings"
)

// checkDynamic applies the rules of Snowflake's pages on CREATE DYNAMIC TABLE and its supported queries.
func (s *session) checkDynamic(v *view, result relation, query cursor) {
	s.require(PrivilegeCreateDynamicTable, v.Name)
	var count int
	var unit string
	_, _ = fmt.Sscan(v.TargetLag, &count, &unit) // What cannot be read counts as zero.
	seconds := count * map[string]int{"second": 1, "minute": 60, "hour": 3600, "day": 86400}[strings.TrimSuffix(unit, "s")]
	switch {
	case seconds < 60, v.Warehouse == "":
		panic(compilationError(2735, "42601", "A dynamic table needs a WAREHOUSE, and a TARGET_LAG of at least 60 seconds."))
	case !s.warehousesExist():
		panic(compilationError(2003, "02000", "Warehouse '%s' does not exist or not authorized.", v.Warehouse))
	case slices.ContainsFunc(result.fields, func(f field) bool { return f.Of != nil }):
		panic(compilationError(2040, "42601", "Dynamic tables do not support structured data types."))
	case v.RefreshMode != "INCREMENTAL":
		return
	}
	if construct := notIncremental(query); construct != "" {
		panic(compilationError(91912, "42601", "Incremental refresh does not support %s.", construct))
	}
	// Snowflake turns change tracking on by itself, if the role owns the table.
	for _, t := range s.tablesRead {
		if !t.ChangeTracking {
			s.require(PrivilegeOwnership, t.Name)
		}
	}
}

// notIncremental names the first construct of a query that only a full refresh supports.
func notIncremental(c cursor) string {
	for c.peek().kind != tokenEnd {
		construct := c.takeAny("WITH RECURSIVE", "EXCEPT", "INTERSECT", "LIMIT", "ANY_VALUE")
		switch {
		case construct != "":
			return construct
		case c.takeAny("FROM ( SELECT", "JOIN ( SELECT", "AS ( SELECT") != "":
		case c.sees("( SELECT"):
			return "subqueries outside of FROM"
		case c.takeAny("LEFT", "RIGHT", "FULL") != "" && comparesUnequal(c):
			return "outer joins with other predicates than equality"
		default:
			c.next()
		}
	}
	return ""
}

// comparesUnequal looks at the next ON condition, up to the clause or join that follows it.
func comparesUnequal(c cursor) bool {
	for c.peek().kind != tokenEnd && !c.take("ON") {
		c.next()
	}
	for c.peek().kind != tokenEnd && c.takeAny("WHERE", "JOIN", "GROUP", "UNION", "SELECT") == "" {
		if c.takeAny("<", ">", "<=", ">=", "<>", "!=", "OR", "BETWEEN", "LIKE") != "" {
			return true
		}
		c.next()
	}
	return false
}
