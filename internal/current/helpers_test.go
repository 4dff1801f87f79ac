package current_test

import (
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"spillway/internal/current"
	"spillway/internal/current/currenttest"
	"spillway/internal/destination"
	"spillway/internal/destination/snowflake"
	"spillway/internal/destination/sqlite"
	"spillway/internal/emulator"
	"spillway/internal/emulator/emulatortest"
	"spillway/internal/table"
)

const changesTable = `people's "%s" @`

var viewName = current.Settings{}.NameFor(changesTable)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A place is a store with a table of changes.
type place struct {
	destination.Store
	t        *testing.T
	emulator *emulatortest.Server // nil for SQLite
	columns  []table.Column
}

func onSQLite(t *testing.T, style table.MetadataStyle) *place {
	store, err := sqlite.Open(filepath.Join(t.TempDir(), "rows.db"))
	must(t, err)
	return (&place{Store: store, t: t}).create(style)
}

func onSnowflake(t *testing.T, style table.MetadataStyle) *place {
	server := emulatortest.Start(t, emulator.Options{})
	store, err := snowflake.New(snowflake.Options{URL: server.URL, Token: server.Token, Database: "RAW", Schema: "PUBLIC", Warehouse: "XS", Role: "LOADER"})
	must(t, err)
	return (&place{Store: store, t: t, emulator: server}).create(style)
}

func eachStore(t *testing.T, test func(*testing.T, *place)) {
	t.Run("sqlite", func(t *testing.T) { test(t, onSQLite(t, "")) })
	t.Run("snowflake", func(t *testing.T) { test(t, onSnowflake(t, "")) })
}

func (p *place) create(style table.MetadataStyle) *place {
	p.t.Cleanup(func() { must(p.t, p.Close()) })
	p.columns = currenttest.Columns(style)
	must(p.t, p.Create(p.t.Context(), changesTable, p.columns))
	return p
}

func (p *place) exec(statement string) {
	p.t.Helper()
	_, err := p.Exec(p.t.Context(), statement)
	must(p.t, err)
}

func (p *place) insert(rows []currenttest.Row) {
	p.t.Helper()
	var names []string
	for _, c := range p.columns {
		names = append(names, table.Quote(c.Name))
	}
	for some := range slices.Chunk(rows, 400) {
		var tuples []string
		for _, row := range some {
			cells := slices.Repeat([]string{"NULL"}, len(p.columns))
			for i, c := range p.columns {
				if value, present := row[c.Name]; present {
					cells[i] = p.Dialect().Literal(value)
				}
			}
			if p.emulator != nil {
				cells[0] = "PARSE_JSON(" + cells[0] + ")"
			}
			tuples = append(tuples, "("+strings.Join(cells, ", ")+")")
		}
		p.exec("INSERT INTO " + p.Dialect().Table(changesTable) + " (" + strings.Join(names, ", ") + ") VALUES " + strings.Join(tuples, ", "))
	}
}

func (p *place) settle(s current.Settings) error {
	k := current.NewKeeper(p.Store, s, slog.New(slog.DiscardHandler))
	k.Notice(changesTable, nil)
	return k.Settle(p.t.Context())
}

// lines runs a query for the source's columns.
func (p *place) lines(query string) (lines []string, err error) {
	for cells, err := range p.Query(p.t.Context(), query) {
		if err != nil {
			return nil, err
		}
		row := currenttest.Row{}
		for i, name := range currenttest.Source {
			if cells[i].Valid {
				row[name] = cells[i].String
			}
		}
		lines = append(lines, currenttest.Line(row))
	}
	slices.Sort(lines)
	return lines, nil
}

func (p *place) expect(query string, want []string) {
	p.t.Helper()
	got, err := p.lines(query)
	must(p.t, err)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		without := func(a, b []string) string {
			return strings.Join(slices.DeleteFunc(slices.Clone(a), func(line string) bool { return slices.Contains(b, line) }), "\n")
		}
		p.t.Errorf("got %d rows, want %d.\nOnly in the current state:\n%s\nOnly in the source:\n%s", len(got), len(want), without(got, want), without(want, got))
	}
}

func (p *place) expectView(want []string) {
	p.t.Helper()
	p.expect("SELECT * FROM "+p.Dialect().Table(viewName), want)
}
