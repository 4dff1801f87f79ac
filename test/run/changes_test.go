package run

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"spillway/test/rig"
)

// customerEvent is an envelope with its schema, as JsonConverter writes it.
func customerEvent(id int, op, before, after string) rig.Record {
	const row = `"type":"struct","fields":[{"field":"id","type":"int32"},{"field":"born","type":"int32","name":"io.debezium.time.Date"},{"field":"body","type":"string"},` +
		`{"field":"balance","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}]`
	return rig.Record{
		Key: fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"}]},"payload":{"id":%d}}`, id),
		Value: fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[{"field":"before",%s},{"field":"after",%[1]s}]},`+
			`"payload":{"before":%s,"after":%s,"source":{"connector":"postgresql","ts_ms":1700000000001,"lsn":7},"op":%q}}`, row, before, after, op),
	}
}

func TestTheDebeziumPageLoadsChangeEvents(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true})
	const topic = "shop.public.customers"
	p.Kafka.CreateTopic(topic, 1, nil)
	p.Kafka.Produce(topic,
		customerEvent(1, "r", "null", `{"id":1,"born":19753,"body":"long","balance":"B88="}`),
		customerEvent(1, "u", "null", `{"id":1,"born":-1,"body":"__debezium_unavailable_value","balance":null}`),
		customerEvent(2, "d", `{"id":2}`, "null"), rig.Record{Key: []byte(`{"id": 2}`)},
		rig.Record{Value: []byte(`{"ts_ms":1}`)}, rig.Record{Value: []byte(`{"id":3}`)})
	page, err := os.ReadFile("../../docs/debezium.md")
	rig.Check(t, err)
	_, config, _ := strings.Cut(string(page), "```yaml\n")
	config, _, _ = strings.Cut(config, "```")
	rig.WriteFile(t, p.Dir, "spillway.yaml", config)

	run := rig.Command{Args: []string{"run", "--once", "--json"}, Dir: p.Dir, Env: []string{"KAFKA_BROKERS=" + strings.Join(p.Kafka.Brokers, ",")}}
	rig.Equal(t, "counts", run.Run(t).Exits(0).Counts(), rig.Counts{Read: 6, Loaded: 4, DeadLettered: 1, Skipped: 1})
	rows := rig.OpenSQLite(t, filepath.Join(p.Dir, "shop.db")).Rows("CUSTOMERS")
	for column, want := range map[string][]string{
		"_OP": {"r", "u", "d", "d"}, "_KEY": {"[1]", "[1]", "[2]", "[2]"}, "_UNCHANGED": {rig.Null, `"BODY"`, rig.Null, rig.Null},
		"BORN": {"2024-01-31", "1969-12-31", rig.Null, rig.Null}, "BODY": {"long", rig.Null, rig.Null, rig.Null}, "BALANCE": {"19.99", rig.Null, rig.Null, rig.Null},
	} {
		rig.Equal(t, column, rows.Column(column), want)
	}
}

func TestChangeEventsAreReplayedAuditedAndRepaired(t *testing.T) {
	t.Parallel()
	rig.EachDestination(t, rig.Options{}, func(t *testing.T, p *rig.Pipeline) {
		p.Config.Format.Changes = "debezium"
		p.Config.Destination.Columns = rig.Columns{"BODY": "VARCHAR(4)"}
		p.Config.Transforms = []rig.Step{{Rename: map[string]string{"balance": "owed"}}}
		moved := customerEvent(2, "c", "null", `{"id":2,"born":3000000,"body":"__debezium_unavailable_value","balance":"B88="}`)
		moved.Headers = []rig.Header{{Key: "__debezium.oldkey", Value: []byte(`{"id":1}`)}}
		p.Produce(customerEvent(1, "c", "null", `{"id":1,"body":"text"}`), moved,
			customerEvent(3, "c", "null", `{"id":3,"body":"longer"}`), rig.Record{Key: []byte(`{"id":1}`)}, customerEvent(4, "t", "null", "null"))
		rig.Equal(t, "counts", p.RunOnce(), rig.Counts{Read: 5, Loaded: 3, DeadLettered: 2})

		p.Run("retype", "BODY", "VARCHAR", "--yes").Exits(0)
		p.Run("dlq", "replay", "--yes", "--code", "too_long").Exits(0)
		p.Run("dlq", "replay", "--yes", "--fix", ".after.born = null").Exits(0)
		_, log, _ := strings.Cut(strings.TrimPrefix(p.Letters()[0].ID, p.Topic+":0:"), ":")
		expectRows := func() {
			t.Helper()
			var got []string
			for _, row := range p.Rows() {
				got = append(got, strings.Join([]string{row["_OP"], row["_KEY"], row["_OLD_KEY"], row["_UNCHANGED"], row["OWED"], row["BODY"]}, "|"))
				rig.Equal(t, "the log", row["_LOG"], log)
			}
			slices.Sort(got)
			rig.Equal(t, "the rows", got, []string{"c|[1]||||text", `c|[2]|[1]|"BODY"|19.99|`, "c|[3]||||longer", "d|[1]||||", "t|||||"})
			p.Run("audit", "--values").Exits(0)
		}
		expectRows()

		p.Store.Exec("DELETE FROM " + p.Store.Name(p.Config.Destination.Table) + ` WHERE "_KEY" IS NOT NULL`)
		p.Run("audit").Exits(1)
		p.Run("audit", "--repair", "--yes").Exits(0)
		expectRows()
	})
}

func TestTheRemedyForAChangeEventNamesTheFieldInItsEnvelope(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{})
	p.Config.Format.Changes = "debezium"
	p.Config.Destination.Columns = rig.Columns{"BODY": "NUMBER"}
	p.Produce(customerEvent(1, "c", "null", `{"id":1,"body":"3 pcs"}`))
	p.RunOnce()
	rig.Contains(t, "the summary", p.Run("dlq", "summary").Stdout(), ".after.body")
}

func TestAvroAndProtobufEventsGiveTheSameRows(t *testing.T) {
	t.Parallel()
	const protobuf = `syntax = "proto3"; import "google/type/date.proto";
		message Envelope { Value before = 1; Value after = 2; Source source = 3; string op = 4;
			message Value { int32 id = 1; google.type.Date born = 2; optional bytes photo = 3; }
			message Source { int64 ts_ms = 1; string file = 2; int64 pos = 3; int32 row = 4; } }`
	field := func(tag byte, body string) string { return string([]byte{tag, byte(len(body))}) + body }
	const left = "__debezium_unavailable_value"
	for name, c := range map[string]struct {
		kind                           sr.SchemaType
		keySchema, schema, key, update string
	}{
		"avro": {
			sr.TypeAvro, avroRecord("Key", "id", `"int"`),
			avroRecord("Envelope", "before", `["null",`+avroRecord("Value", "id", `"int"`, "born", debeziumTime("int", "Date"), "photo", `["null","bytes"]`)+`]`,
				"after", `["null","Value"]`, "source", avroRecord("Source", "ts_ms", `"long"`, "file", `"string"`, "pos", `"long"`, "row", `"int"`), "op", `"string"`),
			byID(1, zigzag(7)), byID(2, zigzag(0), zigzag(1), zigzag(7), zigzag(1), zigzag(1), withLength(left), zigzag(1), withLength("bin.03"), zigzag(4), zigzag(0), withLength("u")),
		},
		"protobuf": {
			sr.TypeProtobuf, `syntax = "proto3"; message Key { int32 id = 1; }`, protobuf, byID(1, "\x00\x08\x07"),
			byID(2, "\x00", field(0x12, "\x08\x07"+field(0x12, "\x08\xb2\x0f\x10\x01\x18\x02")+field(0x1a, left)), field(0x1a, "\x08\x01"+field(0x12, "bin.03")+"\x18\x04"), field(0x22, "u")),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, registry := rig.New(t, rig.Options{}), srfake.New()
			t.Cleanup(registry.Close)
			registry.SeedSchema(p.Topic+"-key", 1, 1, sr.Schema{Schema: c.keySchema, Type: c.kind})
			registry.SeedSchema(p.Topic+"-value", 1, 2, sr.Schema{Schema: c.schema, Type: c.kind})
			p.Config.Format = rig.FormatConfig{Type: name, Changes: "debezium", Registry: &rig.RegistryConfig{URL: registry.URL()}}
			history := rig.Record{Value: []byte(`{"source":{},"position":{},"ddl":"DROP TABLE t"}`)}
			p.Produce(rig.Record{Key: []byte(c.key), Value: []byte(c.update)}, rig.Record{Key: []byte(c.key)}, history)
			rig.Equal(t, "counts", p.RunOnce(), rig.Counts{Read: 3, Loaded: 2, Skipped: 1})
			for column, want := range map[string][]string{
				"_OP": {"u", "d"}, "_KEY": {"[7]", "[7]"}, "BORN": {"1970-01-02", rig.Null}, "PHOTO": {rig.Null, rig.Null}, "_UNCHANGED": {`"PHOTO"`, rig.Null},
				"_POSITION": {fmt.Sprintf("%020d-%020d-%020d", 3, 4, 0), rig.Null},
			} {
				rig.Equal(t, column, p.Rows().Column(column), want)
			}
		})
	}
}
