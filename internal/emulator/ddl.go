package emulator

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const executed = "Statement executed successfully."

// change is an action that runs work in a transaction and answers with a message.
func (s *session) change(message string, work func(*sql.Tx) error) action {
	return func(context.Context) (*resultSet, error) {
		return statusResult(message), s.emulator.store.transact(work)
	}
}

func say(message string) action {
	return func(context.Context) (*resultSet, error) { return statusResult(message), nil }
}

// closingChannels makes an action that drops a table also forget its pipes and channels.
func (s *session) closingChannels(name tableName, drop action) action {
	return func(ctx context.Context) (*resultSet, error) {
		result, err := drop(ctx)
		if e := s.emulator; err == nil {
			e.indexPipes()
			e.locked(func() {
				delete(e.pipes, name)
				maps.DeleteFunc(e.channels, func(key channelKey, _ *channel) bool { return key.Table == name })
			})
		}
		return result, err
	}
}

func (s *session) createTable() action {
	replace := s.take("OR REPLACE")
	iceberg := s.take("ICEBERG")
	s.expect("TABLE")
	ifAbsent := !replace && s.take("IF NOT EXISTS")
	t := &table{Name: s.tableName()}
	columns := bracketed(&s.cursor, s.columnDefinition)
	seen := map[string]bool{}
	for _, c := range columns {
		if seen[c.Name] {
			panic(compilationError(2025, "42S21", "duplicate column name '%s'", c.Name))
		}
		seen[c.Name] = true
	}
	s.properties()(t)
	if iceberg {
		t.IcebergVersion = defaultIcebergVersion
		for s.icebergProperty(t) {
			s.properties()(t)
		}
	}
	if err := t.checkTypes(columns); err != nil {
		panic(err)
	}
	s.require(PrivilegeCreateTable, t.Name)

	store := s.emulator.store
	old := store.tables[t.Name]
	switch {
	case old == nil:
		s.requireFreeName(t.Name)
	case ifAbsent:
		return say(t.Name.Table + " already exists, statement succeeded.")
	case replace:
		s.require(PrivilegeOwnership, t.Name)
	default:
		panic(compilationError(2002, "42710", "Object '%s' already exists.", t.Name))
	}
	return s.closingChannels(t.Name, s.change("Table "+t.Name.Table+" successfully created.", func(tx *sql.Tx) error {
		if old != nil {
			if err := store.dropTable(tx, old); err != nil {
				return err
			}
		}
		return store.createTable(tx, t, columns)
	}))
}

func (s *session) columnDefinition() column {
	c := column{Name: s.name(), Type: s.dataType()}
	if slices.Contains(reservedColumnNames, c.Name) {
		panic(invalidIdentifier(c.Name))
	}
	for {
		switch s.takeAny("NOT NULL", "NULL", "DEFAULT", "COMMENT") {
		case "NOT NULL":
			c.NotNull = true
		case "DEFAULT":
			c.Default, c.DefaultSQL = s.literal()
			if _, refusal := c.Type.coerce(jsontext.Value(c.Default)); refusal != nil {
				panic(compilationError(2262, "42601", "Default value data type does not match data type for column %s", c.Name))
			}
		case "COMMENT":
			c.Comment = s.expectKind(tokenString).text
		case "":
			return c
		}
	}
}

// literal returns a constant as JSON and as written. NULL is empty.
func (s *session) literal() (value, written string) {
	switch word := s.takeAny("NULL", "TRUE", "FALSE"); {
	case word == "NULL":
		return "", ""
	case word != "":
		return strings.ToLower(word), word
	case s.peek().kind == tokenString:
		t := s.next()
		return string(jsonString(t.text)), t.raw
	}
	written = s.takeAny("-") + s.expectKind(tokenNumber).raw
	if !jsontext.Value(written).IsValid() {
		return string(jsonString(written)), written
	}
	return written, written
}

// properties reads a table's settings and returns a function that applies them.
func (s *session) properties() func(*table) {
	set := map[string]bool{}
	var comment *string
	for {
		name := s.takeAny("ERROR_LOGGING", "ENABLE_SCHEMA_EVOLUTION", "CHANGE_TRACKING", "COMMENT")
		if name == "" {
			break
		}
		s.expect("=")
		if name == "COMMENT" {
			comment = new(s.expectKind(tokenString).text)
		} else {
			set[name] = s.expect("TRUE", "FALSE") == "TRUE"
		}
		s.take(",")
	}
	return func(t *table) {
		if on, ok := set["ERROR_LOGGING"]; ok {
			t.ErrorLogging = on
		}
		if on, ok := set["ENABLE_SCHEMA_EVOLUTION"]; ok {
			t.SchemaEvolution = on
		}
		if on, ok := set["CHANGE_TRACKING"]; ok {
			t.ChangeTracking = on
		}
		if comment != nil {
			t.Comment = *comment
		}
	}
}

func (s *session) dropTable() action {
	ifPresent := s.take("IF EXISTS")
	name := s.tableName()
	store := s.emulator.store
	t := store.tables[name]
	switch {
	case t == nil && ifPresent:
		return say("Drop statement executed successfully (" + name.Table + " already dropped).")
	case t == nil:
		panic(noSuchTable(name))
	}
	s.require(PrivilegeOwnership, name)
	return s.closingChannels(name, s.change(name.Table+" successfully dropped.", func(tx *sql.Tx) error {
		return store.dropTable(tx, t)
	}))
}

func (s *session) truncate() action {
	s.take("TABLE")
	if s.take("ERROR_TABLE (") {
		return s.change(executed, s.errorTable().clearErrors)
	}
	t := s.table(PrivilegeInsert)
	return s.change(executed, func(tx *sql.Tx) error {
		t.hidden = nil
		_, err := tx.Exec("DELETE FROM " + quoteName(t.Stored))
		return err
	})
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func (s *session) describeTable() action {
	result := textResult("name", "type", "kind", "null?", "default", "primary key", "unique key", "check", "expression", "comment", "policy name")
	for _, c := range s.describedColumns() {
		var byDefault, comment, policy any
		if c.Policy != "" {
			policy = c.Policy
		}
		if c.Comment != "" {
			comment = c.Comment
		}
		if c.DefaultSQL != "" {
			byDefault = c.DefaultSQL
		}
		result.add(c.Name, c.Type.String(), "COLUMN", choose(c.NotNull, "N", "Y"), byDefault,
			choose(slices.Contains(c.PartOf, "PRIMARY KEY"), "Y", "N"), choose(slices.Contains(c.PartOf, "UNIQUE"), "Y", "N"), nil, nil, comment, policy)
	}
	return result.action
}

// showFilter reads the LIKE and IN SCHEMA of a SHOW.
func (s *session) showFilter() func(tableName) bool {
	pattern := "%"
	if s.take("LIKE") {
		pattern = s.expectKind(tokenString).text
	}
	database, schema := s.database, s.schema
	if s.take("IN SCHEMA") {
		parts := s.qualified(s.database)
		database, schema = parts[0], parts[1]
	}
	like := likePattern(pattern)
	return func(n tableName) bool {
		return cmp.Or(database, n.Database) == n.Database && cmp.Or(schema, n.Schema) == n.Schema && like.MatchString(n.Table)
	}
}

func (s *session) showTables() action {
	shown := s.showFilter()
	result := textResult("created_on", "name", "database_name", "schema_name", "kind", "enable_schema_evolution", "error_logging", "is_iceberg", "rows", "comment", "is_dynamic", "change_tracking")
	quirks := s.emulator.opts.Quirks
	byName := func(a, b *table) int { return cmp.Compare(a.Name.id(), b.Name.id()) }
	for _, t := range slices.SortedFunc(maps.Values(s.emulator.store.tables), byName) {
		n := t.Name
		if shown(n) {
			created, rows := time.UnixMilli(t.CreatedMS), s.rowSpan(t)
			if !quirks.ExactTableRows && !s.admin && time.Since(created) < time.Minute {
				rows = "0"
			}
			createdOn := choose(quirks.TextCreatedOn, created.In(time.FixedZone("", -7*60*60)).Format("2006-01-02 15:04:05.000 -0700"), epochSeconds(created))
			result.add(createdOn, n.Table, n.Database, n.Schema, "TABLE",
				choose(t.SchemaEvolution, "Y", "N"), choose(t.ErrorLogging, "ON", "OFF"), choose(t.IcebergVersion > 0, "Y", "N"), rows, t.Comment, "N", choose(t.ChangeTracking, "ON", "OFF"))
		}
	}
	for _, v := range s.emulator.store.viewsOf(dynamicTable) {
		if n := v.Name; shown(n) {
			result.add(nil, n.Table, n.Database, n.Schema, "TABLE", "N", "OFF", "N", nil, v.Comment, "Y", "ON")
		}
	}
	return result.action
}

// rowSpan is the span of a table's row ids. That is the count unless rows were deleted, and takes no scan.
func (s *session) rowSpan(t *table) (rows string) {
	span := fmt.Sprintf("SELECT coalesce((SELECT max(rowid) FROM %[1]s) - (SELECT min(rowid) FROM %[1]s) + 1, 0)", quoteName(t.Stored))
	if err := s.emulator.store.db.QueryRow(span).Scan(&rows); err != nil {
		panic(compilationError(603, "XX000", "%v", err))
	}
	return rows
}

// likePattern compiles the pattern of a SHOW, which ignores case and escapes with a backslash.
func likePattern(pattern string) *regexp.Regexp {
	var expression strings.Builder
	escaped := false
	for _, r := range pattern {
		switch {
		case escaped || !strings.ContainsRune(`\%_`, r):
			expression.WriteString(regexp.QuoteMeta(string(r)))
		case r == '%':
			expression.WriteString(".*")
		case r == '_':
			expression.WriteString(".")
		}
		escaped = !escaped && r == '\\'
	}
	return regexp.MustCompile("(?is)^" + expression.String() + "$")
}
