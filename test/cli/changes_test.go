package cli

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"spillway/internal/emulator"
	"spillway/test/rig"
)

// event is a change of row id, in bare JSON.
func event(op string, id int, note string) rig.Record {
	return rig.Record{Key: fmt.Appendf(nil, `{"id":%d}`, id),
		Value: fmt.Appendf(nil, `{"before":null,"after":{"id":%d,"note":%s},"source":{"connector":"postgresql","lsn":1},"op":%q}`, id, note, op)}
}

// typed gives an event a schema, in which note has a default.
func typed(r rig.Record) rig.Record {
	const row = `"type":"struct","optional":true,"fields":[{"field":"id","type":"int32"},{"field":"note","type":"string","optional":true,"default":"none"}]`
	r.Value = fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[{"field":"before",%[1]s},{"field":"after",%[1]s},{"field":"op","type":"string"}]},"payload":%s}`, row, r.Value)
	return r
}

func capturing(t *testing.T, o rig.Options) *rig.Pipeline {
	t.Helper()
	p := rig.New(t, o)
	p.Config.Format.Changes, p.Config.Destination.Current = "debezium", &rig.CurrentConfig{}
	return p
}

func TestCheckSaysWhatEventsAreAndWhatTheyLack(t *testing.T) {
	t.Parallel()
	truncation := typed(rig.Record{Value: []byte(`{"before":null,"after":null,"source":{"connector":"postgresql"},"op":"t"}`)})
	flat := rig.Record{Key: []byte(`{"id":1}`), Value: []byte(`{"id":1}`)}
	for name, c := range map[string]struct {
		records        []rig.Record
		are            string
		warnings, says string
	}{
		"sound":       {[]rig.Record{typed(event("r", 1, "null")), typed(event("u", 1, `"a"`)), truncation}, "envelopes from PostgreSQL: 1 snapshot row, 1 update, 1 truncation", "", ""},
		"bare":        {[]rig.Record{event("c", 1, "null")}, "1 insert", "types truncations", "value.converter.schemas.enable=true"},
		"defaults":    {[]rig.Record{typed(event("c", 1, `"none"`)), truncation}, "1 insert", "nulls", "(note) have a default"},
		"keyless":     {[]rig.Record{{Value: typed(event("c", 1, "null")).Value}, truncation}, "1 insert", "records keys", "message.key.columns"},
		"binary keys": {[]rig.Record{{Key: []byte{0, 1}, Value: typed(event("c", 1, "null")).Value}, truncation}, "1 insert", "records keys", "format.key"},
		"placeholder": {[]rig.Record{typed(event("c", 1, "null")), typed(event("u", 1, `"__debezium_unavailable_value"`)), truncation}, "1 update", "unchanged", "(note) leave out"},
		"no deletes":  {[]rig.Record{flat}, "flattened events: 1 update", "types deletes", "delete.tombstone.handling.mode"},
		"tombstones":  {[]rig.Record{flat, {Key: flat.Key}}, "1 tombstone", "types", ""},
		"rewritten":   {[]rig.Record{{Key: flat.Key, Value: []byte(`{"id":1,"__deleted":"false"}`)}}, "flattened", "types", ""},
		"heartbeats":  {[]rig.Record{{Key: []byte(`{"serverName":"shop"}`), Value: []byte(`{"ts_ms":1}`)}}, "heartbeats", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := capturing(t, rig.Options{})
			p.Produce(c.records...)
			r := check(t, p, 0).has("ok", "sample.changes", c.are)
			var warnings []string
			for _, name := range r.checks("warning") {
				if name, sampled := strings.CutPrefix(name, "sample."); sampled {
					warnings = append(warnings, name)
				}
			}
			rig.Equal(t, "the warnings of\n"+r.String(), strings.Join(warnings, " "), c.warnings)
			rig.Contains(t, "the report", r.String(), c.says)
			rig.Equal(t, "that the table is checked", strings.Contains(r.String(), "destination.table"), name != "heartbeats")
		})
	}
}

func TestCheckSuggestsChangesForDebeziumsEvents(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]bool{
		string(event("c", 1, "null").Value): true, string(typed(event("c", 1, "null")).Value): true, `{"id":1,"__op":"c"}`: true, `{"id":1,"op":"c","source":"web"}`: false,
	} {
		p := rig.New(t, rig.Options{})
		p.Send(value)
		r := check(t, p, 0).String()
		rig.Equal(t, "the suggestion for "+value, strings.Contains(r, "format.changes: debezium"), want)
		rig.Lacks(t, "the report", r, "format.type: connect")
	}
}

func TestCheckFollowsTheViewAndItsName(t *testing.T) {
	t.Parallel()
	rig.EachDestination(t, rig.Options{}, func(t *testing.T, p *rig.Pipeline) {
		p.Config.Format.Changes, p.Config.Destination.Current = "debezium", &rig.CurrentConfig{Name: "TAKEN"}
		p.Produce(event("c", 1, `"a"`))
		p.Store.CreateTable("TAKEN", "ID INT")
		check(t, p, 1).has("error", "destination.current", "TAKEN", "did not make")
		p.Config.Destination.Current.Name = ""
		check(t, p, 0).has("ok", "destination.current", "ORDERS_CURRENT is free")
		p.RunOnce()
		check(t, p, 0).has("ok", "destination.current", "in step")
		p.Store.Exec("ALTER TABLE " + p.Store.Name(rig.Table) + " ADD COLUMN EXTRA BOOLEAN")
		check(t, p, 0).has("warning", "destination.current", "replaces it")
	})
}

func TestCheckNamesTheGrantsThatTheCurrentStateLacks(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		lag            string
		privilege      emulator.Privilege
		object, remedy string
	}{
		{"", emulator.PrivilegeCreateView, "", `GRANT CREATE VIEW ON SCHEMA "RAW"."PUBLIC"`},
		{"", emulator.PrivilegeOwnership, "ORDERS_CURRENT", `GRANT OWNERSHIP ON VIEW "RAW"."PUBLIC"."ORDERS_CURRENT"`},
		{"", emulator.PrivilegeSelect, rig.Table, "GRANT SELECT ON TABLE " + orders},
		{"1m", emulator.PrivilegeCreateDynamicTable, "", "GRANT CREATE DYNAMIC TABLE ON SCHEMA"},
		{"1m", emulator.PrivilegeOwnership, "ORDERS_CURRENT", "GRANT OWNERSHIP ON DYNAMIC TABLE"},
	} {
		t.Run(c.lag+" "+string(c.privilege), func(t *testing.T) {
			t.Parallel()
			p := capturing(t, onSnowflake)
			p.Config.Destination.Current.Lag = c.lag
			p.Produce(event("c", 1, `"a"`))
			p.RunOnce()
			check(t, p, 0).has("ok", "destination.current", "in step")
			p.Store.Emulator.Revoke(c.privilege, c.object)
			check(t, p, 1).has("error", "destination.current", c.remedy)
		})
	}
}

func TestADynamicTableOverAnothersTableNeedsChangeTracking(t *testing.T) {
	t.Parallel()
	p := capturing(t, onSnowflake)
	p.Config.Destination.Current.Lag = "1m"
	p.Store.CreateTable(rig.Table, ordersColumns)
	const alter = "ALTER TABLE " + orders + " SET CHANGE_TRACKING = TRUE"
	p.Store.Emulator.Revoke(emulator.PrivilegeOwnership, rig.Table)
	check(t, p, 1).has("error", "destination.current", alter)
	p.Store.Exec(alter)
	rig.Lacks(t, "the report after its remedy", check(t, p, 0).String(), "CHANGE_TRACKING")
}

func TestWhatInitWritesMirrorsADatabase(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{})
	produce := func(name string, records ...rig.Record) {
		p.Kafka.CreateTopic(p.Topic+"."+name, 1, nil)
		p.Kafka.Produce(p.Topic+"."+name, records...)
	}
	produce("public.orders", event("c", 1, `"a"`), event("u", 1, `"b"`))
	produce("public.order-lines", event("c", 7, `"c"`))
	run(t, p.Dir, "init", "--changes", "--name", p.Topic, "--brokers", strings.Join(p.Kafka.Brokers, ","),
		"--topic-pattern", regexp.QuoteMeta(p.Topic)+`\.\w+\.(.*)`, "--sqlite", "rows.db").Exits(0)
	run(t, p.Dir, "run", "--once").Exits(0)
	rig.Equal(t, "the orders", p.Store.View("ORDERS_CURRENT", "ID"), rig.Rows{{"ID": "1", "NOTE": "b"}})
	rig.Equal(t, "their lines", p.Store.View("ORDER_LINES_CURRENT", "ID"), rig.Rows{{"ID": "7", "NOTE": "c"}})

	for _, name := range []string{"audit.orders", "public.orders_current", "public.pipeline_dlq"} {
		produce(name)
	}
	rig.Contains(t, "the findings", run(t, p.Dir, "check").Exits(1).Stdout(), "all go to table ORDERS", "as another table of this pipeline is", "which is the dead letter table")
}

func TestAnImportedUnwrapGoesOnInTheConnectorsTable(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{})
	p.Store.CreateTable(rig.Table, "RECORD_METADATA VARIANT, RECORD_CONTENT VARIANT")
	p.Produce(typed(event("c", 1, `"a"`)), rig.Record{Key: []byte(`{"id":1}`)})
	rig.WriteFile(t, p.Dir, "sink.properties", "name=sink\nconnector.class=SnowflakeSinkConnector\ntopics="+p.Topic+`
value.converter=org.apache.kafka.connect.json.JsonConverter
transforms=unwrap,tidy
transforms.unwrap.type=io.debezium.transforms.ExtractNewRecordState
transforms.tidy.type=org.apache.kafka.connect.transforms.ReplaceField$Value
transforms.tidy.renames=note:remark
`)
	rig.Contains(t, "the notes", run(t, p.Dir, "import", "sink.properties").Exits(0).Stdout(), "RECORD_CONTENT is NULL", "destination.current: true")
	before, _, _ := strings.Cut(readFile(t, p.Dir, "spillway.yaml"), "\ndestination:")
	rig.WriteFile(t, p.Dir, "spillway.yaml", before+"\ndestination: {table: ORDERS, metadata: record_metadata, sqlite: {path: rows.db}}\n")
	rig.Command{Dir: p.Dir, Args: []string{"run", "--once"}, Env: []string{"KAFKA_BROKERS=" + strings.Join(p.Kafka.Brokers, ",")}}.Run(t).Exits(0)
	rig.Equal(t, "the operations", p.Rows().Column("_OP"), []string{"c", "d"})
	rig.Equal(t, "the renamed field", p.Rows()[0]["REMARK"], "a")
}

func TestTheDemoOfChangesEndsInTheSourcesState(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	before, after, _ := strings.Cut(rig.Run(t, "demo", "--changes", "--dir", dir).Exits(0).Stdout(), "2 replayed")
	rig.Contains(t, "the story before the replay", before, "20095", "1 key is stale")
	rig.Contains(t, "the story after it", after, "80331", "No key is stale")
	state := rig.OpenSQLite(t, filepath.Join(dir, "orders.db")).View("CUSTOMERS_CURRENT", "ID")
	rig.Equal(t, "the zips", state.Column("ZIP"), []string{"10117", "80331", "90402"})
	rig.Contains(t, "the unchanged value", state[0]["NOTES"], "green tea")
}

func TestTheConsoleCountsStaleKeys(t *testing.T) {
	t.Parallel()
	p := capturing(t, rig.Options{})
	p.Config.Destination.Columns = rig.Columns{"NOTE": "NUMBER(38,0)"}
	p.Produce(event("c", 1, "1"), event("u", 1, `"many"`))
	p.RunOnce()
	s := siteOf(t, p.Start("console", "--listen", "127.0.0.1:0"))
	s.post("causes", "").is(http.StatusOK, `"stale_keys":1`, "1 key is stale")
}
