package setup_test

import (
	"strings"
	"testing"

	"spillway/internal/setup"
)

const (
	newRecordState   = "io.debezium.transforms.ExtractNewRecordState"
	newDocumentState = "io.debezium.connector.mongodb.transforms.ExtractNewDocumentState"
)

func unwrapping(t *testing.T, class string, pairs ...string) *setup.Result {
	t.Helper()
	return connector(t, append([]string{"snowflake.enable.schematization", "true", "transforms", "u", "transforms.u.type", class}, pairs...)...)
}

func TestEachSettingOfDebeziumsTransformIsAccountedFor(t *testing.T) {
	for _, c := range []struct{ class, option, value, says string }{
		{newRecordState, "delete.tombstone.handling.mode", "drop", "dropped deletes"},
		{newRecordState, "delete.handling.mode", "rewrite", "u.delete.handling.mode: The column __deleted"},
		{newRecordState, "drop.tombstones", "false", "drop.tombstones"},
		{newRecordState, "add.fields", "op,source.ts_ms:AT,source.lsn,ts_ms", "for __op read _OP; for __AT read _CHANGED_AT; for __source_lsn read _POSITION; __ts_ms has no counterpart"},
		{newRecordState, "add.fields", "${file:/a:b}", "add.fields: it is kept elsewhere"},
		{newRecordState, "add.headers", "op", "add.headers: NOT carried over"},
		{newRecordState, "route.by.field", "kind", "route.by.field: NOT carried over"},
		{newRecordState, "drop.fields.header.name", "gone", "drop.fields.header.name: NOT carried over"},
		{newRecordState, "replace.null.with.default", "true", "keeps the null"},
		{newRecordState, "predicate", "isTable", "predicate: NOT carried over"},
		{newRecordState, "of.tomorrow", "1", "Not carried over: transforms.u.of.tomorrow"},
		{newDocumentState, "array.encoding", "document", "array.encoding: NOT carried over"},
		{newDocumentState, "field.name.adjustment.mode", "avro", "field.name.adjustment.mode"},
	} {
		r := unwrapping(t, c.class, "transforms.u."+c.option, c.value)
		if cfg := load(t, r); cfg.Format.Changes != "debezium" || cfg.Destination.Current != nil || strings.Contains(r.Config, "tombstones") {
			t.Errorf("%s gives\n%s", c.option, r.Config)
		}
		if !hasNote(r, c.says) || !hasNote(r, "destination.current: true") {
			t.Errorf("%s=%s has the notes %q", c.option, c.value, r.Notes)
		}
	}
}

func TestOnlyTransformsThatSawTheRowBecomeSteps(t *testing.T) {
	r := unwrapping(t, newDocumentState, "transforms", "early,u,late,graves", "transforms.u.flatten.struct", "true",
		"transforms.early.type", "ReplaceField$Value", "transforms.early.exclude", "source",
		"transforms.late.type", "ReplaceField$Value", "transforms.late.exclude", "card", "transforms.graves.type", "TombstoneHandler")
	steps := load(t, r).Transforms
	if len(steps) != 2 || steps[0].Separator != "_" || steps[1].Fields[0].Name != "card" || strings.Contains(r.Config, "tombstones") {
		t.Errorf("the configuration is\n%s", r.Config)
	}
	if !hasNote(r, "transforms.early: NOT carried over") {
		t.Errorf("the notes are %q", r.Notes)
	}
}

func TestKeysOfChangeEventsKeepTheirOwnEncoding(t *testing.T) {
	r := unwrapping(t, newRecordState, "value.converter", "AvroConverter", "key.converter", "JsonConverter")
	if f := load(t, r).Format; f.Type != "avro" || f.Key != "json" {
		t.Errorf("values are %s and keys %s", f.Type, f.Key)
	}
}

func TestAFlowThatRunsDebeziumsTransformReadsChanges(t *testing.T) {
	for _, processor := range []string{
		`{"type": "` + newRecordState + `", "properties": {"add.fields": "op"}}`,
		`{"type": "RunTransforms", "properties": {"transforms": "u", "transforms.u.type": "` + newRecordState + `", "transforms.u.add.fields": "op"}}`,
	} {
		r := imported(t, `{"flowContents": {"processors": [{"type": "ConsumeKafka"}, `+processor+`]}}`)
		if load(t, r).Format.Changes != "debezium" || !hasNote(r, "for __op read _OP") {
			t.Errorf("%s gives the notes %q and\n%s", processor, r.Notes, r.Config)
		}
	}
}

func TestDebeziumsOwnConnectorIsSentToInit(t *testing.T) {
	_, err := setup.Import([]byte("connector.class=io.debezium.connector.postgresql.PostgresConnector\n"))
	if err == nil || !strings.Contains(err.Error(), "spillway init --changes") {
		t.Errorf("the error is %v", err)
	}
}

func TestAMapsGroupsAreCarriedOver(t *testing.T) {
	for substitutes, want := range map[string]string{"true": "T_ORDERS", "false": "T_$1"} {
		r := connector(t, "topics.regex", `shop\..*`, "snowflake.topic2table.map", `shop\.(.*):t_$1`, "snowflake.topic2table.map.regex.replacement", substitutes)
		if got := load(t, r).Destination.TableFor("shop.orders"); got != want {
			t.Errorf("with regex.replacement=%s, the table is %s", substitutes, got)
		}
	}
}

func TestInitWritesChangeCaptureAndItsGrants(t *testing.T) {
	for lag, grant := range map[string]string{"": "GRANT CREATE VIEW ON SCHEMA", "5m": "GRANT CREATE DYNAMIC TABLE ON SCHEMA"} {
		r, err := setup.Init(setup.Answers{Changes: true, Lag: lag, TopicPattern: `shop\.(public|sales)\.(.*)`})
		if err != nil {
			t.Fatal(err)
		}
		cfg := load(t, r)
		if d := cfg.Destination; cfg.Format.Changes != "debezium" || d.Current == nil || (d.Current.Lag > 0) != (lag != "") || d.TableFor("shop.sales.orders") != "ORDERS" {
			t.Errorf("the lag %q gives\n%s", lag, r.Config)
		}
		if !strings.Contains(r.SQL, grant) || strings.Contains(r.SQL, "\nGRANT USAGE ON WAREHOUSE") != (lag != "") {
			t.Errorf("the lag %q gives\n%s", lag, r.SQL)
		}
	}
}
