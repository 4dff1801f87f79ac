package emulator

import (
	"cmp"
	"database/sql"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

const (
	plainView    = "VIEW"
	dynamicTable = "DYNAMIC TABLE"
)

// A view is a view or a dynamic table. Both are computed when they are read, so a dynamic table never lags.
type view struct {
	Name    tableName
	Kind    string
	Text    string // the whole statement
	Query   string
	Columns int
	Comment string
	Readers map[string]bool // the roles that were granted SELECT, and whether they may pass it on
	Secure  bool
	Policy  bool // it has a row access policy

	TargetLag, Warehouse, RefreshMode string
	Suspended                         bool
}

func (s *store) saveView(tx *sql.Tx, v *view) error {
	s.views[v.Name] = v
	state, err := json.Marshal(v, lenient)
	if err == nil {
		_, err = tx.Exec("REPLACE INTO emulator_views VALUES (?, ?)", v.Name.id(), string(state))
	}
	return err
}

func (s *store) dropView(tx *sql.Tx, name tableName) error {
	delete(s.views, name)
	_, err := tx.Exec("DELETE FROM emulator_views WHERE name = ?", name.id())
	return err
}

// viewStatement returns nil if the statement is not about a view or a dynamic table.
func (s *session) viewStatement() action {
	for _, kind := range []string{plainView, dynamicTable} {
		switch {
		case s.take("CREATE " + kind):
			return s.createView(kind, false)
		case s.take("CREATE OR REPLACE " + kind):
			return s.createView(kind, true)
		case s.take("ALTER " + kind):
			return s.alterView(kind)
		case s.take("DROP " + kind):
			return s.dropView(kind)
		case s.take("SHOW " + kind + "S"):
			return s.showViews(kind)
		case s.take("GRANT SELECT ON " + kind):
			return s.grantView(kind)
		case s.take("SHOW GRANTS ON " + kind):
			return s.showViewGrants(kind)
		case s.sees("SELECT GET_DDL (") && s.ahead(3).text == strings.ReplaceAll(kind, " ", "_"):
			s.at += 4
			return s.viewDDL(kind)
		}
	}
	return nil
}

func alreadyExists(name tableName, kind string) *sqlError {
	return compilationError(2002, "42710", "Object '%s' already exists as %s.", name, kind)
}

func (s *session) requireFreeName(name tableName) {
	if s.emulator.store.tables[name] != nil {
		panic(alreadyExists(name, "TABLE"))
	}
	if v := s.emulator.store.views[name]; v != nil {
		panic(alreadyExists(name, v.Kind))
	}
}

func (s *session) createView(kind string, replace bool) action {
	v := &view{Name: s.tableName(), Kind: kind, Text: s.text}
	copyGrants := s.viewOptions(v)
	s.expect("AS")
	start := s.at
	v.Query = s.text[s.peek().position:]
	result := s.query()
	v.Columns = len(result.fields)
	for i, f := range result.fields {
		if slices.ContainsFunc(result.fields[:i], func(earlier field) bool { return earlier.name == f.name }) {
			panic(compilationError(2025, "42S21", "duplicate column name '%s'", f.name))
		}
	}
	s.readsData = kind == dynamicTable // for its first refresh
	if kind == dynamicTable {
		s.checkDynamic(v, result, cursor{s.tokens, start})
	} else {
		s.require(PrivilegeCreateView, v.Name)
	}
	if old := s.emulator.store.views[v.Name]; old != nil && replace && old.Kind == kind {
		s.require(PrivilegeOwnership, v.Name)
		if copyGrants {
			v.Readers = old.Readers
		}
	} else {
		s.requireFreeName(v.Name)
	}
	return s.change(v.Name.Table+" successfully created.", func(tx *sql.Tx) error { return s.emulator.store.saveView(tx, v) })
}

func (s *session) viewOptions(v *view) (copyGrants bool) {
	options := []string{"COPY GRANTS", "COMMENT ="}
	if v.Kind == dynamicTable {
		options = append(options, "TARGET_LAG =", "WAREHOUSE =", "REFRESH_MODE =")
	}
	for {
		switch s.takeAny(options...) {
		case "COPY GRANTS":
			copyGrants = true
		case "COMMENT =":
			v.Comment = s.expectKind(tokenString).text
		case "TARGET_LAG =":
			v.TargetLag = s.expectKind(tokenString).text
		case "WAREHOUSE =":
			v.Warehouse = s.name()
		case "REFRESH_MODE =":
			v.RefreshMode = s.expect("AUTO", "FULL", "INCREMENTAL")
		default:
			return copyGrants
		}
	}
}

// viewRows translates a view's query against the tables as they are now.
func (s *session) viewRows(v *view) relation {
	defer s.nest()()
	s.require(PrivilegeSelect, v.Name)
	inner := session{emulator: s.emulator, admin: s.admin, database: v.Name.Database, schema: v.Name.Schema, depth: s.depth, aliases: s.aliases}
	inner.tokens, _ = tokenize(v.Query) // It was read when the view was made.
	r := inner.query()
	if len(r.fields) != v.Columns {
		panic(compilationError(2057, "42601", "View definition for '%s' declared %d column(s), but view query produces %d column(s).", v.Name, v.Columns, len(r.fields)))
	}
	s.aliases, r.sql = inner.aliases, "("+r.sql+")"
	return r
}

// describedColumns reads the name in a DESCRIBE TABLE, which takes a view too.
func (s *session) describedColumns() (columns []column) {
	start := s.at
	v := s.emulator.store.views[s.tableName()]
	if v == nil {
		s.at = start
		return s.table().Columns
	}
	for _, f := range s.viewRows(v).fields {
		columns = append(columns, column{Name: f.name, Type: f.dataType})
	}
	return columns
}

// view reads the name of a view or a dynamic table that exists.
func (s *session) view(kind string, needed ...Privilege) *view {
	name := s.tableName()
	v := s.emulator.store.views[name]
	if v == nil || v.Kind != kind {
		panic(compilationError(2003, "42S02", "%s '%s' does not exist or not authorized.", choose(kind == plainView, "View", "Dynamic table"), name))
	}
	for _, p := range needed {
		s.require(p, name)
	}
	return v
}

func (s *session) dropView(kind string) action {
	if s.take("IF EXISTS") {
		start := s.at
		if s.emulator.store.views[s.tableName()] == nil {
			return say(executed)
		}
		s.at = start
	}
	v := s.view(kind, PrivilegeOwnership)
	return s.change(executed, func(tx *sql.Tx) error { return s.emulator.store.dropView(tx, v.Name) })
}

func (s *session) alterView(kind string) action {
	old := s.view(kind, PrivilegeOwnership)
	v := *old
	switch {
	case s.take("RENAME TO"):
		v.Name = s.tableName()
		s.requireFreeName(v.Name)
	case s.take("ADD ROW ACCESS POLICY"):
		s.name()
		s.expect("ON")
		v.Policy = len(bracketed(&s.cursor, s.name)) > 0
	case kind == plainView:
		v.Secure = s.expect("SET SECURE", "UNSET SECURE") == "SET SECURE"
	default:
		v.Suspended = s.expect("SUSPEND", "RESUME") == "SUSPEND"
	}
	return s.change(executed, func(tx *sql.Tx) error {
		if err := s.emulator.store.dropView(tx, old.Name); err != nil {
			return err
		}
		return s.emulator.store.saveView(tx, &v)
	})
}

func (s *session) grantView(kind string) action {
	v := *s.view(kind, PrivilegeOwnership)
	s.expect("TO ROLE")
	readers := map[string]bool{}
	maps.Copy(readers, v.Readers)
	role := s.name()
	readers[role], v.Readers = s.take("WITH GRANT OPTION"), readers
	return s.change(executed, func(tx *sql.Tx) error { return s.emulator.store.saveView(tx, &v) })
}

func (s *session) showViewGrants(kind string) action {
	v, on := s.view(kind), strings.ReplaceAll(kind, " ", "_")
	result := textResult("privilege", "granted_on", "name", "granted_to", "grantee_name", "grant_option")
	result.add("OWNERSHIP", on, v.Name.String(), "ROLE", cmp.Or(s.role, "PUBLIC"), "true")
	for _, role := range slices.Sorted(maps.Keys(v.Readers)) {
		result.add("SELECT", on, v.Name.String(), "ROLE", role, choose(v.Readers[role], "true", "false"))
	}
	return result.action
}

func (s *session) showViews(kind string) action {
	shown := s.showFilter()
	result := textResult("name", "database_name", "schema_name", "comment", "text", "is_secure")
	if kind == dynamicTable {
		result = textResult("name", "database_name", "schema_name", "comment", "text", "target_lag", "refresh_mode", "warehouse", "scheduling_state")
	}
	for _, v := range s.emulator.store.viewsOf(kind) {
		switch n := v.Name; {
		case !shown(n):
		case kind == plainView:
			result.add(n.Table, n.Database, n.Schema, v.Comment, v.Text, choose(v.Secure, "true", "false"))
		default:
			result.add(n.Table, n.Database, n.Schema, v.Comment, v.Text, v.TargetLag, v.RefreshMode, v.Warehouse, choose(v.Suspended, "SUSPENDED", "RUNNING"))
		}
	}
	return result.action
}

func (s *store) viewsOf(kind string) []*view {
	all := slices.SortedFunc(maps.Values(s.views), func(a, b *view) int { return cmp.Compare(a.Name.id(), b.Name.id()) })
	return slices.DeleteFunc(all, func(v *view) bool { return v.Kind != kind })
}

func (s *session) viewDDL(kind string) action {
	s.expect(",")
	inner := session{emulator: s.emulator, database: s.database, schema: s.schema}
	inner.tokens, _ = tokenize(s.expectKind(tokenString).text) // What is no name is refused as missing.
	v := inner.view(kind)
	s.expect(")")
	result := textResult("GET_DDL")
	result.add("create or replace " + choose(v.Secure, "secure ", "") + strings.ToLower(kind) + " " + ddlName(v.Name.Table) +
		choose(v.Policy, " WITH ROW ACCESS POLICY #UNKNOWN_POLICY", "") + " COMMENT=" + ddlText(v.Comment) + " as " + v.Query + ";")
	return result.action
}
