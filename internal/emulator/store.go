package emulator

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // The driver.

	"github.com/go-json-experiment/json"
)

// formatVersion is the layout of the emulator's own tables, kept as the file's user_version.
const formatVersion = 1

// The emulator's own tables have no dot in their names, so they cannot clash with a user's.
const bookkeeping = `
CREATE TABLE IF NOT EXISTS emulator_tables (name TEXT PRIMARY KEY, state TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS emulator_views (name TEXT PRIMARY KEY, state TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS emulator_channels (
	owner TEXT, name TEXT, state TEXT NOT NULL, PRIMARY KEY (owner, name));
CREATE TABLE IF NOT EXISTS emulator_error_rows (
	owner TEXT, visible_ms INTEGER,
	timestamp TEXT, query_id TEXT, error_code INTEGER, error_metadata TEXT, error_data TEXT);
CREATE INDEX IF NOT EXISTS emulator_error_rows_by_owner ON emulator_error_rows (owner);
`

// A store is the SQLite file and the tables it holds. It is guarded by Emulator.storeMu.
type store struct {
	db      *sql.DB
	tables  map[tableName]*table
	views   map[tableName]*view
	tempDir string
}

func openStore(path string) (*store, error) {
	s := &store{}
	var err error
	if path == "" {
		s.tempDir, err = os.MkdirTemp("", "snowflake-emulator-")
		if err != nil {
			return nil, err
		}
		path = filepath.Join(s.tempDir, "snowflake.db")
	}
	settings := url.Values{
		"_txlock": {"immediate"},
		"_pragma": {"busy_timeout(10000)", "journal_mode(WAL)", "synchronous(OFF)", "case_sensitive_like(ON)"},
	}
	s.db, err = sql.Open("sqlite", "file:"+url.PathEscape(path)+"?"+settings.Encode())
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.tempDir))
	}
	s.db.SetMaxOpenConns(1)
	if err := s.prepare(); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *store) prepare() error {
	var version int
	if err := s.db.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version != 0 && version != formatVersion {
		return fmt.Errorf("it has format %d and this emulator reads format %d; use another file", version, formatVersion)
	}
	if _, err := s.db.Exec(fmt.Sprintf("%sPRAGMA user_version = %d", bookkeeping, formatVersion)); err != nil {
		return err
	}
	return s.loadTables()
}

func (s *store) close() error { return errors.Join(s.db.Close(), os.RemoveAll(s.tempDir)) }

func (s *store) loadTables() error {
	tables, err := loadAll[*table](s.db, "emulator_tables")
	if err != nil {
		return err
	}
	s.tables = map[tableName]*table{}
	for _, t := range tables {
		s.tables[t.Name] = t
	}
	views, err := loadAll[*view](s.db, "emulator_views")
	s.views = map[tableName]*view{}
	for _, v := range views {
		s.views[v.Name] = v
	}
	return err
}

func loadAll[T any](db *sql.DB, from string) ([]T, error) {
	var list []byte
	if err := db.QueryRow("SELECT json_group_array(json(state)) FROM " + from).Scan(&list); err != nil {
		return nil, err
	}
	var all []T
	err := json.Unmarshal(list, &all, lenient)
	return all, err
}

// transact runs work in a transaction. A failure also undoes its changes to s.tables.
func (s *store) transact(work func(*sql.Tx) error) error {
	tx, err := s.db.Begin()
	if err != nil {
		return err
	}
	err = work(tx)
	if err == nil {
		err = tx.Commit()
	}
	if err != nil {
		_ = tx.Rollback() // It fails only if the transaction has already ended.
		return errors.Join(err, s.loadTables())
	}
	return nil
}

func (s *store) saveChannels(states ...channelState) error {
	return s.transact(func(tx *sql.Tx) error {
		for _, state := range states {
			if err := saveChannel(tx, state); err != nil {
				return err
			}
		}
		return nil
	})
}

func saveChannel(tx *sql.Tx, c channelState) error {
	state, err := json.Marshal(c, lenient)
	if err == nil {
		_, err = tx.Exec("REPLACE INTO emulator_channels VALUES (?, ?, ?)", c.Key.Table.id(), c.Key.storedName(), string(state))
	}
	return err
}

func deleteChannel(tx *sql.Tx, key channelKey) error {
	_, err := tx.Exec("DELETE FROM emulator_channels WHERE owner = ? AND name = ?", key.Table.id(), key.storedName())
	return err
}

// quoteName quotes with backticks, as SQLite may take an unknown name in double quotes for a string.
func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func quoteText(text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, "\x00") {
		return "(" + strings.ReplaceAll(quoted, "\x00", "' || char(0) || '") + ")"
	}
	return quoted
}
