package config

import (
	"strings"
	"testing"
)

func TestWhatCannotBeRightForChangeEventsIsRefused(t *testing.T) {
	with := func(setting string) string {
		return strings.Replace(minimal, "destination: {", "destination: {"+setting+", ", 1) + "format: {changes: debezium}"
	}
	expectOneFault(t, []mistake{
		{minimal + "format: {changes: debezium, type: text}", "4: format.type: ", "no event can be read"},
		{minimal + "format: {changes: debezium, type: avro, schema_file: a.avsc}", "4: format.changes: ", "Add format.key"},
		{minimal + "format: {unavailable_value: x}", "4: format.unavailable_value: ", "needs changes"},
		{with("table_from: .kind"), "3: destination.table_from: ", "format.changes on line 4"},
		{with("content_column: DOC"), "3: destination.content_column: ", "a column of its own"},
		{with("columns: {_op: VARCHAR}"), "3: destination.columns.", "Spillway makes and fills"},
		{with("metadata_fields: [headers], current: {}"), "3: destination.metadata_fields: ", "destination.current.key"},
	})
}

func TestChangeEventsBringTheirOwnDefaults(t *testing.T) {
	for format, want := range map[string]string{
		"": "json row",
		", type: avro, registry: {url: 'http://r'}": "avro row",
		", key: text, tombstones: skip":             "text skip",
	} {
		c, err := parse(minimal + "format: {changes: debezium" + format + "}")
		if err != nil {
			t.Fatal(err)
		}
		if got := c.Format.Key + " " + c.Format.Tombstones; got != want {
			t.Errorf("with %q, keys and tombstones are %s, want %s", format, got, want)
		}
	}
}
