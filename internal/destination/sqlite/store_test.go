package sqlite

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"spillway/internal/destination"
	"spillway/internal/destination/destinationtest"
	"spillway/internal/record/fault"
	"spillway/internal/table"
)

const createOrders = "CREATE TABLE ORDERS (ID INTEGER NOT NULL, NOTE TEXT);"

func TestContract(t *testing.T) {
	t.Parallel()
	destinationtest.Run(t, func(t *testing.T) destination.Store {
		return openAt(t, filepath.Join(t.TempDir(), "contract.db"))
	})
}

func snapshot(t *testing.T, dir string) map[string][]byte {
	t.Helper()
	files, err := os.ReadDir(dir)
	must(t, err)
	contents := map[string][]byte{}
	for _, file := range files {
		contents[file.Name()], err = os.ReadFile(filepath.Join(dir, file.Name()))
		must(t, err)
	}
	return contents
}

func wantOperatorFault(t *testing.T, err error, words string) {
	t.Helper()
	if !fault.NeedsOperator(err) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an operator fault that says %q", err, words)
	}
}

func TestAnyPathWorksWithDurableSettings(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "new dir?#", "file:a%41?mode=memory&é.db")
	s := openAt(t, path)
	var settings string
	must(t, s.writer.QueryRowContext(t.Context(), `SELECT journal_mode || synchronous || secure_delete
		FROM pragma_journal_mode, pragma_synchronous, pragma_secure_delete`).Scan(&settings))
	if _, err := os.Stat(path); err != nil || settings != "wal21" {
		t.Errorf("%v, settings %s", err, settings)
	}
}

func TestReadOnlyCreatesAndChangesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	reader, err := OpenReadOnly(filepath.Join(dir, "orders.db"))
	must(t, err)
	defer reader.Close()
	check := func(wantTables ...string) {
		t.Helper()
		before := snapshot(t, dir)
		tables, err := reader.Tables(t.Context())
		must(t, err)
		_, describeErr := reader.Describe(t.Context(), "OTHER")
		_, peekErr := reader.Peek(t.Context(), destination.ChannelName{Table: "OTHER", Channel: "A"})
		_, _, openErr := reader.Open(t.Context(), orders)
		if !slices.Equal(tables, wantTables) || !errors.Is(describeErr, table.ErrMissing) ||
			!errors.Is(peekErr, destination.ErrChannelLost) || !errors.Is(openErr, errReadOnly) {
			t.Errorf("tables %q; %v; %v; %v", tables, describeErr, peekErr, openErr)
		}
		if !maps.EqualFunc(before, snapshot(t, dir), bytes.Equal) {
			t.Error("the directory changed")
		}
	}
	check()
	byHand(t, reader.path, createOrders)
	check("ORDERS")
	if list := refusals(t, reader); len(list) > 0 {
		t.Errorf("refusals %q", list)
	}

	writer, err := Open(reader.path)
	must(t, err)
	load(t, writer, `{"ID":1}`)
	wantRows(t, reader, "SELECT ID FROM ORDERS", "1")
	must(t, writer.Close())
	check("ORDERS")
}

func TestADroppedTableLosesItsChannels(t *testing.T) {
	t.Parallel()
	s := newStoreWith(t, createOrders)
	channel, first := openChannel(t, s)
	must(t, channel.Append(t.Context(), batch(5, `{"ID":1}`, `{}`)))
	wantLost := func() {
		t.Helper()
		_, statusErr := channel.Status(t.Context())
		for _, err := range []error{statusErr, channel.Append(t.Context(), batch(6, `{"ID":2}`))} {
			if !errors.Is(err, destination.ErrChannelLost) {
				t.Errorf("got %v", err)
			}
		}
	}
	byHand(t, s.path, "DROP TABLE ORDERS")
	wantLost()
	byHand(t, s.path, createOrders)
	wantLost()
	if _, status := openChannel(t, s); status.Token != "" || status.Refused != 0 || status.Created == first.Created {
		t.Errorf("the new channel reports %+v", status)
	}
	wantLost()
	wantRows(t, s, "SELECT count(*) FROM _spillway_refusals", "0")
}

func TestAlteringATableKeepsItsChannels(t *testing.T) {
	t.Parallel()
	s := newStoreWith(t, createOrders)
	channel, _ := openChannel(t, s)
	byHand(t, s.path, "ALTER TABLE ORDERS DROP COLUMN ID; ALTER TABLE ORDERS ADD COLUMN QTY INT; DELETE FROM ORDERS; VACUUM")
	must(t, channel.Append(t.Context(), batch(1, `{"ID":1,"NOTE":"a","QTY":2}`)))
	wantRows(t, s, "SELECT * FROM ORDERS", "a|2")
}

func TestTroubleWithTheFileIsAnOperatorFaultAndHeals(t *testing.T) {
	t.Parallel()
	other := newStoreWith(t, createOrders)
	s, err := open(other.path, 10*time.Millisecond)
	must(t, err)
	defer s.Close()
	channel, before := openChannel(t, s)
	rows := batch(1, `{"ID":1}`, `{}`, `{"ID":2,"NOTE":"`+strings.Repeat("x", 100_000)+`"}`)
	for _, c := range []struct {
		on              *Store
		cause, cure, in string
	}{
		{other, "BEGIN IMMEDIATE", "ROLLBACK", "End the transaction"},
		{s, "PRAGMA max_page_count = 1", "PRAGMA max_page_count = 1000", "Free space"},
		{s, "PRAGMA query_only = ON", "PRAGMA query_only = OFF", "read and write"},
	} {
		_, err := c.on.writer.ExecContext(t.Context(), c.cause)
		must(t, err)
		wantOperatorFault(t, channel.Append(t.Context(), rows), c.in)
		if status, err := channel.Status(t.Context()); status != before {
			t.Errorf("after %s: %+v, %v", c.cause, status, err)
		}
		_, err = c.on.writer.ExecContext(t.Context(), c.cure)
		must(t, err)
	}
	must(t, channel.Append(t.Context(), rows))
	wantRows(t, s, "SELECT ID FROM ORDERS", "1", "2")

	must(t, os.Remove(s.path))
	wantOperatorFault(t, channel.Append(t.Context(), rows), "deleted")
}

func TestUnusableFilesAndNamesAreExplained(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	text, newer := filepath.Join(dir, "notes.txt"), filepath.Join(dir, "newer.db")
	must(t, os.WriteFile(text, bytes.Repeat([]byte("notes\n"), 100), 0o600))
	byHand(t, newer, "CREATE TABLE _spillway_version (version); INSERT INTO _spillway_version VALUES (2)")
	before := snapshot(t, dir)
	for _, path := range []string{text, newer, dir, filepath.Join(text, "a.db")} {
		for _, open := range []func(string) (*Store, error){Open, OpenReadOnly} {
			_, err := open(path)
			wantOperatorFault(t, err, path)
		}
	}
	if !maps.EqualFunc(before, snapshot(t, dir), bytes.Equal) {
		t.Error("the files changed")
	}

	s := newStoreWith(t, "CREATE VIEW V AS SELECT 1")
	for _, name := range []string{"V", "_SPILLWAY_CHANNELS", "SQLITE_X"} {
		wantOperatorFault(t, s.Create(t.Context(), name, []table.Column{{Name: "A", Type: table.Type{Kind: table.Float}}}), name)
	}
}

func TestAnOpenQueryHoldsUpNoWriter(t *testing.T) {
	t.Parallel()
	s := newStoreWith(t, createOrders)
	load(t, s, `{"ID":1}`, `{"ID":2}`)
	var seen []string
	for row, err := range s.Query(t.Context(), "SELECT ID FROM ORDERS") {
		must(t, err)
		seen = append(seen, row[0].String)
		load(t, s, `{"ID":3}`)
		_, err = s.Exec(t.Context(), "DELETE FROM ORDERS WHERE ID < 3")
		must(t, err)
	}
	if !slices.Equal(seen, []string{"1", "2"}) {
		t.Errorf("the query saw %v", seen)
	}
	wantRows(t, s, "SELECT ID FROM ORDERS", "3", "3")
}

func TestDeletedBytesLeaveTheDisk(t *testing.T) {
	t.Parallel()
	const private = "a customer's private words"
	s := newStoreWith(t, createOrders)
	load(t, s, `{"ID":1,"NOTE":"`+strings.Repeat(private, 1000)+`"}`)
	_, err := s.Exec(t.Context(), "UPDATE ORDERS SET NOTE = NULL")
	must(t, err)
	for name, data := range snapshot(t, filepath.Dir(s.path)) {
		if bytes.Contains(data, []byte(private)) {
			t.Errorf("%s still holds the text", name)
		}
	}
}

// Each process resumes from the token whenever another has fenced it.
func TestRacingProcessesStoreEachRowOnce(t *testing.T) {
	t.Parallel()
	const variable, rows = "SQLITE_TEST_FILE", 60
	if path := os.Getenv(variable); path != "" {
		s := openAt(t, path)
		must(t, s.Create(t.Context(), "ORDERS", []table.Column{{Name: "ID", Type: table.Type{Kind: table.Number}}}))
		for last := 0; last < rows; {
			channel, status := openChannel(t, s)
			last, _ = strconv.Atoi(status.Token)
			time.Sleep(time.Millisecond) // room for a rival
			if err := channel.Append(t.Context(), batch(last+1, fmt.Sprintf(`{"ID":%d}`, last+1))); !errors.Is(err, destination.ErrFenced) {
				must(t, err)
			}
		}
		return
	}
	path := filepath.Join(t.TempDir(), "shared.db")
	var processes sync.WaitGroup
	for range 3 {
		processes.Go(func() {
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
			cmd.Env = append(os.Environ(), variable+"="+path)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
	processes.Wait()
	wantRows(t, openAt(t, path), "SELECT count(*), count(DISTINCT ID) FROM ORDERS WHERE ID <= 60", "60|60")
}

func TestVersion1BookkeepingStaysTheSame(t *testing.T) {
	t.Parallel()
	script, err := os.ReadFile("testdata/v1.sql")
	must(t, err)
	path := filepath.Join(t.TempDir(), "v1.db")
	byHand(t, path, string(script))
	old := openAt(t, path)
	if _, status := openChannel(t, old); status != (destination.Status{Token: "41", Refused: 1, Created: 1772600767000}) {
		t.Errorf("status %+v", status)
	}
	if got := fmt.Sprintf("%q", refusals(t, old)); got != `[{"A" "{}" "ID" "no value" "40" "41"}]` {
		t.Errorf("refusals %s", got)
	}

	fresh := newStoreWith(t, "")
	schema, err := old.Describe(t.Context(), "ORDERS")
	must(t, err)
	must(t, fresh.Create(t.Context(), "ORDERS", schema.Columns))
	openChannel(t, fresh)
	const declarations = "SELECT replace(sql, iif(name GLOB '*marker*', name, ''), 'MARKER') FROM sqlite_schema ORDER BY name"
	wantRows(t, fresh, declarations, query(t, old, declarations)...)
}

func TestAChannelNoticesARestoreInPlace(t *testing.T) {
	t.Parallel()
	s := newStoreWith(t, "CREATE TABLE "+table.Quote(orders.Table)+" (ID NUMBER)")
	load(t, s, `{"ID":1}`)
	channel, _ := openChannel(t, s)
	byHand(t, s.path, "UPDATE _spillway_channels SET epoch = epoch - 1") // as in a backup from before the opening

	if _, err := channel.Status(t.Context()); !errors.Is(err, destination.ErrChannelLost) {
		t.Errorf("the status: %v", err)
	}
	if _, err := s.Reset(t.Context(), orders, "99"); !errors.Is(err, destination.ErrChannelLost) {
		t.Errorf("a reset: %v", err)
	}
	if _, status := openChannel(t, s); status.Token != "1" {
		t.Errorf("the token is %q", status.Token)
	}
}
