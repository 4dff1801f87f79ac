package emulator

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// A session runs one statement. It checks names, types and privileges while it
// parses, and hands SQLite a translation. Its caller holds storeMu.
type session struct {
	cursor
	text                        string // the statement
	emulator                    *Emulator
	admin                       bool
	role                        string
	database, schema, warehouse string
	bindings                    []binding

	scope *scope
	// named holds the queries of enclosing WITH clauses.
	named map[string]relation
	// aliases counts the SQLite aliases given out.
	aliases int
	// depth is how deeply the parser has recursed.
	depth      int
	readsData  bool
	tablesRead []*table
}

type binding struct {
	Type  string  `json:"type"`
	Value *string `json:"value"`
}

// An action is a parsed statement.
type action func(context.Context) (*resultSet, error)

func (s *session) run(ctx context.Context, statement string) (*resultSet, error) {
	act, err := s.parse(statement)
	if err == nil && s.readsData {
		err = s.wakeWarehouse()
	}
	if err != nil {
		return nil, err
	}
	return act(ctx)
}

func (s *session) parse(statement string) (act action, err error) {
	defer func() {
		if failure := recover(); failure != nil {
			refusal, ok := failure.(*sqlError)
			if !ok {
				panic(failure)
			}
			err = refusal
		}
	}()
	s.text = statement
	s.tokens, err = tokenize(statement)
	if err != nil {
		return nil, err
	}
	act = s.statement()
	s.expectEnd()
	return act, nil
}

func (s *session) statement() action {
	if act := s.viewStatement(); act != nil {
		return act
	}
	switch {
	case s.take("CREATE PIPE"):
		return s.createPipe()
	case s.take("CREATE"):
		return s.createTable()
	case s.take("ALTER TABLE"):
		return s.alterTable(false)
	case s.take("ALTER ICEBERG TABLE"):
		return s.alterTable(true)
	case s.take("DROP TABLE"):
		return s.dropTable()
	case s.take("TRUNCATE"):
		return s.truncate()
	case s.takeAny("DESCRIBE TABLE", "DESC TABLE") != "":
		return s.describeTable()
	case s.takeAny("DESCRIBE PIPE", "DESC PIPE") != "":
		return s.describePipe()
	case s.take("SHOW TABLES"):
		return s.showTables()
	case s.take("SHOW CHANNELS IN"):
		return s.showChannels()
	case s.take("SHOW PIPES IN SCHEMA"):
		return s.showPipes()
	case s.take("SELECT GET_DDL ("):
		return s.getDDL()
	case s.take("SHOW GRANTS TO ROLE"):
		return s.showGrants()
	case s.take("SHOW WAREHOUSES LIKE"):
		return s.showWarehouses()
	case s.take("SELECT CURRENT_ROLE ( )"):
		return s.currentRole()
	case s.take("SELECT CURRENT_WAREHOUSE ( )"):
		return s.currentWarehouse()
	case s.take("INSERT INTO"):
		return s.insert()
	case s.take("UPDATE"):
		return s.update()
	case s.take("DELETE FROM"):
		return s.delete()
	}
	counted := s.countedTable()
	query := s.query()
	if counted != nil && (!s.emulator.opts.Quirks.CountNeedsWarehouse || s.rowSpan(counted) == "0") {
		s.readsData = false
	}
	return func(ctx context.Context) (*resultSet, error) { return s.emulator.store.fetch(ctx, query) }
}

// countedTable returns the table if the whole statement is a count of its rows, which metadata can answer.
func (s *session) countedTable() *table {
	start := s.at
	defer func() { s.at = start }()
	if !s.take("SELECT COUNT ( * ) FROM") || !s.seesName() || s.sees("ERROR_TABLE") {
		return nil
	}
	name := s.tableName()
	if s.peek().kind != tokenEnd {
		return nil
	}
	return s.emulator.store.tables[name]
}

// nest bounds the parser's recursion until the returned function is called.
func (s *session) nest() (leave func()) {
	const maxDepth = 200
	s.depth++
	if s.depth > maxDepth {
		panic(compilationError(1003, "42000", "the statement is nested too deeply."))
	}
	return func() { s.depth-- }
}

func (s *session) wakeWarehouse() error {
	if s.admin {
		return nil
	}
	e := s.emulator
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.trouble.noWarehouse || s.warehouse == "" && !e.opts.DefaultWarehouse {
		return &sqlError{code: 606, state: "57P03", message: "No active warehouse selected in the current session.  " +
			"Select an active warehouse with the 'use warehouse' command."}
	}
	e.counters.WarehouseQueries++
	return nil
}

func (s *session) require(p Privilege, name tableName) {
	allowed := true
	s.emulator.locked(func() { allowed = s.admin || s.emulator.trouble.allows(p, name) })
	if allowed {
		return
	}
	target := "table '" + name.Table + "'"
	if strings.HasPrefix(string(p), "create_") {
		target = "schema '" + name.Schema + "'"
	}
	panic(&sqlError{code: 3001, state: "42501", message: "SQL access control error:\nInsufficient privileges to operate on " + target})
}

// qualified reads a dotted name and completes it from the front with defaults.
func (s *session) qualified(defaults ...string) []string {
	parts := []string{s.name()}
	for len(parts) <= len(defaults) && s.take(".") {
		parts = append(parts, s.name())
	}
	parts = append(defaults[:len(defaults)+1-len(parts)], parts...)
	if parts[0] == "" || parts[1] == "" {
		panic(&sqlError{code: 90105, state: "22000", message: "This session does not have a current database " +
			"and schema. Use a qualified name."})
	}
	return parts
}

func (s *session) tableName() tableName {
	parts := s.qualified(s.database, s.schema)
	return tableName{parts[0], parts[1], parts[2]}
}

// table reads the name of a table that exists and on which the user has the privileges.
func (s *session) table(needed ...Privilege) *table {
	name := s.tableName()
	t := s.emulator.store.tables[name]
	if t == nil {
		panic(noSuchTable(name))
	}
	for _, p := range needed {
		s.require(p, name)
	}
	return t
}

// errorTable reads the rest of ERROR_TABLE(t) and returns t.
func (s *session) errorTable() *table {
	t := s.table(PrivilegeSelect, PrivilegeErrorTable)
	s.expect(")")
	if !t.ErrorLogging && !s.emulator.opts.Quirks.EmptyErrorTable {
		panic(compilationError(2003, "42S02", "Error table of '%s' does not exist: error logging is not enabled.", t.Name))
	}
	return t
}

var raisedInFunction = regexp.MustCompile(`(?s)(\d{6}) \((\w{5})\): (.*?)(?: \(\d+\))?$`)

// asSQLError recovers the error that one of our functions raised inside SQLite,
// and words SQLite's own objections as Snowflake's.
func asSQLError(err error) *sqlError {
	if known, ok := errors.AsType[*sqlError](err); ok {
		return known
	}
	if parts := raisedInFunction.FindStringSubmatch(err.Error()); parts != nil {
		code, _ := strconv.Atoi(parts[1])
		return &sqlError{code: code, state: parts[2], message: parts[3]}
	}
	return &sqlError{code: 603, state: "XX000", message: "SQL execution error: " + strings.TrimPrefix(err.Error(), "SQL logic error: ")}
}
