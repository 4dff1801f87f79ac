package run

import (
	"fmt"
	"testing"
	"time"

	"spillway/test/rig"
)

func TestOddChangeEventsGiveTheSourcesRows(t *testing.T) {
	t.Parallel()
	at := time.Now().Truncate(time.Second)
	rec := func(part int32, ms int, key, value string) rig.Record {
		r := rig.Record{Partition: part, Time: at.Add(time.Duration(ms) * time.Millisecond)}
		if key != "" {
			r.Key = []byte(key)
		}
		if value != "" {
			r.Value = []byte(value)
		}
		return r
	}
	ev := func(op, before, after string, lsn int) string {
		return fmt.Sprintf(`{"before":%s,"after":%s,"source":{"connector":"postgresql","lsn":%d},"op":%q}`, before, after, lsn, op)
	}
	const k1, k2, a1, a2, n = `{"id":1}`, `{"id":2}`, `{"id":1,"e":"a"}`, `{"id":2,"e":"b"}`, "null"
	type R = []rig.Record
	for _, c := range []struct {
		name string
		key  []string
		in   R
		want string
	}{
		{"flattened tombstone", []string{"e"}, R{rec(0, 0, k1, a1), rec(0, 1, k1, "")}, "[]"},
		{"default identity filler", []string{"e"}, R{rec(0, 0, k1, ev("c", n, a1, 1)), rec(0, 1, k1, ev("d", `{"id":1,"e":""}`, n, 2)), rec(0, 1, k1, "")}, "[]"},
		{"default identity null", []string{"id", "e"}, R{rec(0, 0, k1, ev("c", n, a1, 1)), rec(0, 1, k1, ev("d", `{"id":1,"e":null}`, n, 2)), rec(0, 1, k1, "")}, "[]"},
		{"a key that several rows share", []string{"id"}, R{
			rec(0, 0, `{"e":"a"}`, ev("c", n, a1, 1)), rec(0, 1, `{"e":"a"}`, ev("c", n, `{"id":2,"e":"a"}`, 2)), rec(0, 2, `{"e":"a"}`, ev("d", a1, n, 3)), rec(0, 2, `{"e":"a"}`, ""),
		}, "[[E:a ID:2]]"},
		{"pk change same ms", []string{"e"}, R{rec(1, 0, k1, ev("c", n, a1, 1)), rec(1, 5, k1, ev("d", a1, n, 2)), rec(0, 5, k2, ev("c", n, `{"id":2,"e":"a"}`, 2))}, "[[E:a ID:2]]"},
		{"moved same ms", nil, R{rec(1, 0, k1, ev("c", n, a1, 1)), rec(0, 0, k1, ev("u", n, `{"id":1,"e":"z"}`, 2))}, "[[E:z ID:1]]"},
		{"truncate constant lsn", nil, R{rec(1, 0, k1, ev("c", n, a1, 7)), rec(0, 5000, "", ev("t", n, n, 7))}, "[]"},
		{"string keys", nil, R{rec(0, 0, k2, ev("c", n, a2, 1)), rec(0, 0, "cust-1", ev("c", n, a1, 1))}, "[[E:a ID:1] [E:b ID:2]]"},
		{"string keys with current.key", []string{"id"}, R{rec(0, 0, k2, ev("c", n, a2, 1)), rec(0, 0, "Struct{id=1}", ev("c", n, a1, 1))}, "[[E:a ID:1] [E:b ID:2]]"},
		{"op only delete", nil, R{rec(0, 0, k1, ev("c", n, a1, 1)), rec(0, 1, k1, `{"op":"d","ts_ms":1}`)}, "[]"},
		{"extra member", nil, R{rec(0, 0, k1, ev("c", n, a1, 1)), rec(0, 1, k1, `{"op":"d","before":{"id":1},"after":null,"source":{"table":"t"},"tenant":"x"}`)}, "[]"},
		{"payload only", nil, R{rec(0, 0, k1, ev("c", n, a1, 1)), rec(0, 1, k1, `{"payload":`+ev("d", k1, n, 2)+`}`)}, "[]"},
		{"empty schema", nil, R{rec(0, 0, k1, ev("c", n, a1, 1)), rec(0, 1, k1, `{"schema":{},"payload":`+ev("d", k1, n, 2)+`}`)}, "[]"},
		{"null schema", nil, R{rec(0, 0, k1, ev("c", n, a1, 1)), rec(0, 1, k1, `{"schema":null,"payload":`+ev("d", k1, n, 2)+`}`)}, "[]"},
		{"null wrapped key", []string{"id"}, R{rec(0, 0, `{"schema":null,"payload":null}`, ev("c", n, a1, 1))}, "[[E:a ID:1]]"},
		{"key order", nil, R{rec(0, 0, `{"id":1,"e":"a"}`, ev("c", n, a1, 1)), rec(0, 1, `{"e":"a","id":1}`, ev("d", a1, n, 2))}, "[]"},
		{"flattened op and source", nil, R{rec(0, 0, k1, `{"id":1,"source":{},"ddl":"x","position":3}`)}, "[[DDL:x ID:1 POSITION:3 SOURCE:{}]]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := rig.New(t, rig.Options{Partitions: 2})
			keepCurrent(p)
			p.Config.Destination.Current.Key = c.key
			p.Produce(c.in...)
			rig.Equal(t, "counts", p.RunOnce(), rig.Counts{Read: len(c.in), Loaded: len(c.in)})
			rig.Equal(t, "the current state", currentRows(p, "ORDERS_CURRENT"), c.want)
		})
	}
}

func TestAFixThatLeavesOnlyTheRowOfADeleteStillDeletes(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{})
	keepCurrent(p)
	p.Produce(customerEvent(4, "c", "null", `{"id":4}`), customerEvent(4, "d", `{"id":4,"born":3000000}`, "null"))
	rig.Equal(t, "counts", p.RunOnce(), rig.Counts{Read: 2, Loaded: 1, DeadLettered: 1})
	p.Run("dlq", "replay", "--yes", "--fix", ".before | .born = null").Exits(0)
	rig.Equal(t, "changes", p.Rows().Column("_OP"), []string{"c", "d"})
	rig.Equal(t, "the current state", currentRows(p, "ORDERS_CURRENT"), "[]")
}
