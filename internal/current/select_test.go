package current_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"spillway/internal/current"
	"spillway/internal/current/currenttest"
	"spillway/internal/table"
)

func (p *place) load(o currenttest.Options, firstSeed, seeds uint64) (want []string) {
	var rows []currenttest.Row
	for seed := range seeds {
		h := currenttest.New(firstSeed+seed, o)
		rows, want = append(rows, h.Rows...), append(want, h.Want...)
	}
	p.insert(rows)
	return want
}

func (p *place) selectFor(s current.Settings) string {
	query, err := s.Select(p.Dialect(), changesTable, table.Schema{Columns: p.columns})
	must(p.t, err)
	return query
}

// A row's first cell names its seed, as in t17-0.
func TestTheCurrentStateEqualsTheSource(t *testing.T) {
	for i, o := range []currenttest.Options{{}, {Style: table.RecordMetadata}, {ByColumns: true}} {
		t.Run(fmt.Sprintf("%+v", o), func(t *testing.T) {
			t.Parallel()
			var view current.Settings
			if o.ByColumns {
				view.Key = currenttest.Key
			}
			dynamic := current.Settings{Key: view.Key, Lag: time.Minute}

			p := onSQLite(t, o.Style)
			want := p.load(o, uint64(i)*1000, 150)
			must(t, p.settle(view))
			p.expectView(want)
			p.expect(p.selectFor(dynamic), want)

			p = onSnowflake(t, o.Style)
			want = p.load(o, uint64(i)*1000, 8)
			for _, s := range []current.Settings{view, dynamic} {
				must(t, p.settle(s))
				p.expectView(want)
			}
		})
	}
}

func TestAValueFollowsAChainOfKeyChanges(t *testing.T) {
	t.Parallel()
	dynamic := current.Settings{Lag: time.Minute}
	p, h := onSnowflake(t, ""), currenttest.Chain(current.MaxKeyChanges)
	p.insert(h.Rows)
	p.expect(p.selectFor(dynamic), h.Want)

	p, h = onSnowflake(t, ""), currenttest.Chain(100)
	p.insert(h.Rows)
	p.expect(p.selectFor(current.Settings{}), h.Want)
	if _, err := p.emulator.Query(p.selectFor(dynamic)); err == nil || !strings.Contains(err.Error(), "changed its key too often") {
		t.Errorf("past its limit, a dynamic table's query gives %v", err)
	}
}

func TestAWideTableHasACurrentState(t *testing.T) {
	t.Parallel()
	p, h := onSQLite(t, ""), currenttest.Chain(2)
	p.insert(h.Rows)
	var more []table.Column
	for i := range 500 {
		more = append(more, table.Column{Name: fmt.Sprint("W", i), Type: table.Type{Kind: table.Varchar}})
	}
	must(t, p.AddColumns(t.Context(), changesTable, more))
	must(t, p.settle(current.Settings{}))
	p.expectView(h.Want)
}

func TestStaleKeysAreThoseWithNoLaterChange(t *testing.T) {
	t.Parallel()
	row := func(op, key string, partition, offset, timestamp int) currenttest.Row {
		return currenttest.Row{
			"_OP": op, "_KEY": key, "_LOG": fmt.Sprint("h", partition),
			table.MetadataColumn: fmt.Sprintf(`{"topic":"t","partition":%d,"offset":%d,"timestamp":%d}`, partition, offset, timestamp),
		}
	}
	change := func(key string, partition int32, offset, timestamp int64) current.Change {
		return current.Change{Key: key, Topic: "t", Partition: partition, Offset: offset, Timestamp: timestamp, Hash: fmt.Sprint("h", partition)}
	}
	var many []current.Change
	for i := range int64(2100) {
		many = append(many, change(fmt.Sprint("new", i), 0, 100+i, 900))
	}
	cases := map[string]struct {
		missing []current.Change
		want    int
	}{
		"none":                            {nil, 0},
		"a later offset, whatever clocks": {[]current.Change{change("[1]", 0, 9, 999)}, 0},
		"a later delete":                  {[]current.Change{change("[2]", 0, 9, 200)}, 0},
		"loaded after all":                {[]current.Change{change("[1]", 0, 10, 500)}, 0},
		"the newest, twice":               {[]current.Change{change("[1]", 0, 12, 400), change("[1]", 0, 13, 400)}, 1},
		"earlier in another partition":    {[]current.Change{change("[1]", 1, 99, 499)}, 0},
		"later in another partition":      {[]current.Change{change("[1]", 1, 0, 501)}, 1},
		"before the truncation":           {[]current.Change{change("[3]", 0, 4, 900), change("[4]", 1, 50, 99)}, 0},
		"more than one statement takes":   {many, len(many)},
	}
	eachStore(t, func(t *testing.T, p *place) {
		p.insert([]currenttest.Row{row("t", "", 0, 5, 100), row("u", "[1]", 0, 10, 500), row("d", "[2]", 0, 11, 500)})
		for name, c := range cases {
			if got, err := current.StaleKeys(t.Context(), p, changesTable, c.missing); got != c.want || err != nil {
				t.Errorf("%s: got %d, %v, want %d", name, got, err, c.want)
			}
		}
	})
}

func TestAValueThatWasLeftOutKeepsItsType(t *testing.T) {
	t.Parallel()
	values := [][2]string{
		{"NUMBER(38,0)", "'99999999999999999999999999999999999999'"}, {"NUMBER(38,9)", "'-0.000000001'"}, {"FLOAT", "0.1"}, {"VARCHAR(3)", "'007'"},
		{"BOOLEAN", "FALSE"}, {"BINARY", "'00FF'"}, {"DATE", "'0001-01-01'"}, {"TIME(9)", "'23:59:59.999999999'"},
		{"TIMESTAMP_NTZ(9)", "'9999-12-31T23:59:59.999999999'"}, {"TIMESTAMP_TZ(9)", "'2026-01-02T03:04:05.000000006+05:30'"}, {"VARIANT", "'12.50'"},
	}
	eachStore(t, func(t *testing.T, p *place) {
		var names, literals []string
		for _, v := range values {
			typ, err := table.ParseType(v[0])
			must(t, err)
			must(t, p.AddColumns(t.Context(), changesTable, []table.Column{{Name: v[0], Type: typ}}))
			names, literals = append(names, table.Quote(v[0])), append(literals, v[1])
		}
		const place = `{"topic":"t","partition":0,"timestamp":1,"offset":%d}`
		p.insert([]currenttest.Row{
			{"_OP": "c", "_KEY": "[1]", table.MetadataColumn: fmt.Sprintf(place, 0)},
			{"_OP": "u", "_KEY": "[1]", table.MetadataColumn: fmt.Sprintf(place, 1), "_UNCHANGED": strings.Join(names, ",")},
			{"_OP": "c", "_KEY": "[2]", table.MetadataColumn: fmt.Sprintf(place, 2)},
		})
		for i, name := range names {
			p.exec("UPDATE " + p.Dialect().Table(changesTable) + " SET " + name + " = " + literals[i] + " WHERE _OP = 'c'")
		}
		must(t, p.settle(current.Settings{}))
		read := func(from string) (rows []string) {
			for row, err := range p.Query(t.Context(), "SELECT "+strings.Join(names, ", ")+" FROM "+from) {
				must(t, err)
				rows = append(rows, fmt.Sprint(row))
			}
			return rows
		}
		view, err := p.Columns(t.Context(), viewName)
		for _, c := range view.Columns[min(len(view.Columns), len(currenttest.Source)):] {
			if declared, _ := table.ParseType(c.Name); !c.Type.SameAs(declared) {
				t.Errorf("the view has %s as %s", c.Name, c.Type)
			}
		}
		if p.emulator != nil { // SQLite describes only tables
			must(t, err)
		}
		got, want := read(p.Dialect().Table(viewName)), read(p.Dialect().Table(changesTable)+" WHERE _OP = 'c'")
		if len(got) != 2 || !slices.Equal(got, want) {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	})
}
