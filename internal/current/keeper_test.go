package current_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"spillway/internal/current"
	"spillway/internal/current/currenttest"
	"spillway/internal/destination"
	"spillway/internal/emulator"
	"spillway/internal/record/fault"
	"spillway/internal/table"
)

var asView, asDynamic = current.Settings{}, current.Settings{Lag: 5 * time.Minute}

func (p *place) addColumn(name string) {
	must(p.t, p.AddColumns(p.t.Context(), changesTable, []table.Column{{Name: name, Type: table.Type{Kind: table.Variant}}}))
}

func (p *place) expectState(s current.Settings, want current.State) {
	p.t.Helper()
	if f, err := s.Look(p.t.Context(), p.Store, changesTable); f.State != want || err != nil {
		p.t.Fatalf("the state is %d, %v, want %d", f.State, err, want)
	}
}

func (p *place) object(s current.Settings) string {
	return string(s.Kind()) + " " + p.Dialect().Table(viewName)
}

func (p *place) expectReaders(s current.Settings, want string) {
	p.t.Helper()
	var readers []string
	for _, grant := range p.emulator.MustQuery("SHOW GRANTS ON " + p.object(s)) {
		if grant[0] == "SELECT" {
			readers = append(readers, grant[4]+"="+grant[5])
		}
	}
	if got := strings.Join(readers, " "); got != want {
		p.t.Errorf("the readers are %q, want %q", got, want)
	}
}

func expectRemedy(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !fault.NeedsOperator(err) || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want a remedy and %q", err, part)
		}
	}
}

func TestALongNameIsCutAndStaysDistinct(t *testing.T) {
	long := strings.Repeat("é", table.MaxName-1)
	a, b := asView.NameFor(long+"A"), asView.NameFor(long+"B")
	if a == b || utf8.RuneCountInString(a) != table.MaxName || !strings.HasSuffix(a, "_CURRENT") {
		t.Errorf("got %q and %q", a, b)
	}
}

func TestOnlyATableOfChangesGetsAView(t *testing.T) {
	t.Parallel()
	eachStore(t, func(t *testing.T, p *place) {
		must(t, p.Create(t.Context(), "BEATS", p.columns[:2]))
		for _, name := range []string{"BEATS", "ABSENT"} {
			if f, err := asView.Look(t.Context(), p.Store, name); f.State != current.NotDue || err != nil {
				t.Errorf("%s: got state %d, %v", name, f.State, err)
			}
		}
		p.expectState(asView, current.Missing)
		expectRemedy(t, p.settle(current.Settings{Key: []string{"_KEY"}}), "no column of the source")
	})
}

func TestWhatSpillwayDidNotMakeIsNeverReplaced(t *testing.T) {
	t.Parallel()
	eachStore(t, func(t *testing.T, p *place) {
		p.exec("CREATE VIEW " + p.Dialect().Table("MINE") + " AS SELECT 1 AS A")
		must(t, p.Create(t.Context(), "OTHER", p.columns))
		for _, name := range []string{"MINE", "OTHER"} {
			expectRemedy(t, p.settle(current.Settings{Name: name}), "did not make", "destination.current.name")
		}
		must(t, p.settle(asView))
		_, err := current.Settings{Name: viewName}.Look(t.Context(), p.Store, "OTHER")
		expectRemedy(t, err, "of another table")
	})
}

func TestNoRowsGoToTheNameOfACurrentState(t *testing.T) {
	t.Parallel()
	eachStore(t, func(t *testing.T, p *place) {
		for _, s := range []current.Settings{asView, asDynamic} {
			must(t, p.settle(s))
			_, err := table.NewCatalog(p.Store, table.CatalogOptions{}).Ensure(t.Context(), viewName)
			expectRemedy(t, err, "name")
		}
	})
}

// A slowStore lets another process act just before it first makes a view.
type slowStore struct {
	destination.Store
	meanwhile func()
}

func (s slowStore) PutView(ctx context.Context, v destination.View, old destination.Object) error {
	s.meanwhile()
	return s.Store.PutView(ctx, v, old)
}

func TestASlowProcessLeavesNoOlderViewBehind(t *testing.T) {
	t.Parallel()
	eachStore(t, func(t *testing.T, p *place) {
		for _, round := range []string{"FIRST", "SECOND"} { // it finds no view, and then an outdated one
			p.addColumn(round + "_A")
			slow := *p
			slow.Store = slowStore{p.Store, sync.OnceFunc(func() {
				p.addColumn(round + "_B")
				must(t, p.settle(asView))
			})}
			must(t, slow.settle(asView))
			p.expectState(asView, current.InStep)
		}
	})
}

func TestGrantsOutliveNewColumnsAndChangesOfKind(t *testing.T) {
	t.Parallel()
	const readers = `ANALYST=false b"i=true`
	p, h := onSnowflake(t, ""), currenttest.Chain(1)
	p.insert(h.Rows)
	woken := p.emulator.Counters().WarehouseQueries
	must(t, p.settle(asView))
	p.emulator.MustExec("GRANT SELECT ON " + p.object(asView) + " TO ROLE ANALYST")
	p.emulator.MustExec("GRANT SELECT ON " + p.object(asView) + ` TO ROLE "b""i" WITH GRANT OPTION`)
	p.addColumn("NEW")
	must(t, p.settle(asView))
	if p.emulator.Counters().WarehouseQueries != woken {
		t.Error("keeping a view woke a warehouse")
	}
	for i, s := range []current.Settings{asDynamic, asDynamic, {Lag: time.Hour}, asView} {
		p.addColumn(fmt.Sprint("NEW", i))
		p.expectState(s, current.Outdated)
		if i == 0 { // another process changes the kind meanwhile
			slow := *p
			slow.Store = slowStore{p.Store, sync.OnceFunc(func() { must(t, p.settle(s)) })}
			must(t, slow.settle(s))
		}
		must(t, p.settle(s))
		p.expectReaders(s, readers)
		p.expectView(h.Want)
		if kept := slices.Concat(p.emulator.MustQuery("SHOW VIEWS"), p.emulator.MustQuery("SHOW DYNAMIC TABLES")); len(kept) != 1 {
			t.Errorf("there are %d views and dynamic tables", len(kept))
		}
		sent := len(p.emulator.Statements())
		must(t, p.settle(s))
		if again := p.emulator.Statements()[sent:]; strings.Contains(fmt.Sprint(again), "CREATE") {
			t.Errorf("it was in step, and Spillway sent %q", again)
		}
	}
}

func TestAChangeOfKindThatWasCutShortIsFinished(t *testing.T) {
	t.Parallel()
	p := onSnowflake(t, "")
	must(t, p.settle(asDynamic))
	p.emulator.MustExec("GRANT SELECT ON " + p.object(asDynamic) + " TO ROLE ANALYST")
	p.emulator.MustExec("ALTER " + p.object(asDynamic) + " RENAME TO " + p.Dialect().Table(viewName+"__SPILLWAY_NEXT"))
	must(t, p.settle(asDynamic))
	p.expectReaders(asDynamic, "ANALYST=false")
}

func TestEachObstacleHasItsRemedy(t *testing.T) {
	t.Parallel()
	p := onSnowflake(t, "")
	without := func(privilege emulator.Privilege, s current.Settings, remedy string) {
		t.Helper()
		p.emulator.Revoke(privilege, "")
		expectRemedy(t, p.settle(s), remedy)
		p.emulator.Grant(privilege, "")
	}
	without(emulator.PrivilegeCreateView, asView, `GRANT CREATE VIEW ON SCHEMA "RAW"."PUBLIC" TO ROLE "LOADER";`)
	without(emulator.PrivilegeSelect, asView, "GRANT SELECT ON TABLE")
	without(emulator.PrivilegeCreateDynamicTable, asDynamic, "GRANT CREATE DYNAMIC TABLE ON SCHEMA")
	without(emulator.PrivilegeOwnership, asDynamic, "SET CHANGE_TRACKING = TRUE;")
	p.emulator.SetWarehouseAvailable(false)
	expectRemedy(t, p.settle(asDynamic), "GRANT USAGE ON WAREHOUSE")
	p.emulator.SetWarehouseAvailable(true)

	must(t, p.settle(asDynamic))
	p.emulator.MustExec("ALTER " + p.object(asDynamic) + " SUSPEND")
	expectRemedy(t, p.settle(asDynamic), "RESUME;")
	must(t, p.settle(asView))
	p.addColumn("NEW")
	without(emulator.PrivilegeOwnership, asView, "COPY CURRENT GRANTS;")
	p.emulator.MustExec("ALTER " + p.object(asView) + " SET SECURE")
	expectRemedy(t, p.settle(asView), "SECURE VIEW")
	p.emulator.MustExec("ALTER " + p.object(asView) + " UNSET SECURE")
	p.emulator.MustExec("ALTER " + p.object(asView) + " ADD ROW ACCESS POLICY P ON (REGION)")
	expectRemedy(t, p.settle(asDynamic), "ROW ACCESS POLICY")
}

func TestAnIcebergTableHasACurrentState(t *testing.T) {
	t.Parallel()
	p := onSnowflake(t, "")
	lake := p.Dialect().Table("LAKE")
	p.emulator.MustExec("CREATE ICEBERG TABLE " + lake + " (KAFKAMETADATA OBJECT(topic STRING, partition INT, offset BIGINT, timestamp BIGINT))")
	must(t, p.AddColumns(t.Context(), "LAKE", p.columns[1:]))
	keep := func(s current.Settings) error {
		k := current.NewKeeper(p.Store, s, slog.New(slog.DiscardHandler))
		k.Notice("LAKE", nil)
		return k.Settle(t.Context())
	}
	for offset, value := range []string{"old", "new"} {
		p.emulator.MustExec(fmt.Sprintf(`INSERT INTO %s (KAFKAMETADATA, _OP, _KEY, REGION) VALUES (PARSE_JSON('{"topic":"t","partition":0,"offset":%d,"timestamp":1}'), 'u', '[1]', '%s')`,
			lake, offset, value))
	}
	for _, s := range []current.Settings{asDynamic, asView} {
		must(t, keep(s))
		p.expect("SELECT * FROM "+p.Dialect().Table("LAKE_CURRENT"), []string{"'new' NULL NULL NULL NULL"})
	}
	p.emulator.MustExec("ALTER ICEBERG TABLE " + lake + " ADD COLUMN TAGS ARRAY(STRING)")
	expectRemedy(t, keep(asDynamic), "structured types", "destination.current.lag")
	must(t, keep(asView))
}
