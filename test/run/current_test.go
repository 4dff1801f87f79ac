package run

import (
	"fmt"
	"strings"
	"testing"

	"spillway/internal/emulator"
	"spillway/test/rig"
)

// bareChange is an event without a schema. A delete's row has only its key.
func bareChange(op string, id int, fields string) rig.Record {
	before, after := "null", fmt.Sprintf(`{"id":%d%s}`, id, fields)
	if op == "d" {
		before, after = after, before
	}
	return rig.Record{
		Key:   fmt.Appendf(nil, `{"id":%d}`, id),
		Value: fmt.Appendf(nil, `{"before":%s,"after":%s,"source":{"connector":"postgresql"},"op":%q,"ts_ms":1}`, before, after, op),
	}
}

func keepCurrent(p *rig.Pipeline) {
	p.Config.Format.Changes, p.Config.Destination.Current = "debezium", &rig.CurrentConfig{}
}

func currentRows(p *rig.Pipeline, view string) string {
	return strings.ReplaceAll(fmt.Sprint(p.Store.View(view, "ID")), "map", "")
}

func TestALetterThatIsReplayedLateUndoesNothing(t *testing.T) {
	t.Parallel()
	rig.EachDestination(t, rig.Options{}, func(t *testing.T, p *rig.Pipeline) {
		keepCurrent(p)
		p.Config.Destination.Columns = rig.Columns{"ZIP": "NUMBER(38,0)"}
		p.Produce(
			bareChange("c", 1, `,"zip":1`), bareChange("u", 1, `,"zip":"late"`), bareChange("u", 1, `,"zip":11`),
			bareChange("c", 2, `,"zip":"late"`), bareChange("d", 2, ""),
			bareChange("c", 3, `,"zip":3`), bareChange("u", 3, `,"zip":"newest"`),
			bareChange("c", 4, `,"zip":"late","bio":"long"`), bareChange("u", 4, `,"zip":44,"bio":"__debezium_unavailable_value"`),
		)
		rig.Equal(t, "the run", p.RunOnce(), rig.Counts{Read: 9, Loaded: 5, DeadLettered: 4})
		rig.Equal(t, "with the letters open", currentRows(p, "ORDERS_CURRENT"), "[[ID:1 ZIP:11] [ID:3 ZIP:3] [ID:4 ZIP:44]]")

		p.Config.Destination.Columns = nil
		p.Run("retype", "zip", "VARCHAR", "--yes").Exits(0)
		p.StartReplay().Exits(0)
		rig.Equal(t, "after the replay", currentRows(p, "ORDERS_CURRENT"), "[[ID:1 ZIP:11] [ID:3 ZIP:newest] [BIO:long ID:4 ZIP:44]]")
	})
}

func TestTheCurrentStateFollowsNewAndWiderColumns(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		on        rig.Options
		lag, kind string
	}{{rig.Options{}, "1m", "VIEW"}, {onSnowflake, "", "VIEW"}, {onSnowflake, "1m", "DYNAMIC TABLE"}} {
		t.Run(string(c.on.Destination)+" "+c.kind, func(t *testing.T) {
			t.Parallel()
			p := rig.New(t, c.on)
			keepCurrent(p)
			p.Config.Destination.Current.Lag = c.lag
			object := c.kind + " " + p.Store.Name("ORDERS_CURRENT")
			run, made := p.Serve(), 0
			load := func(r rig.Record, want string) {
				t.Helper()
				p.Produce(r)
				p.AwaitSettled()
				made++
				rig.EventuallyEqual(t, "views made", func() int { return len(run.LogLines("made the current state")) }, made)
				rig.EventuallyEqual(t, "the current state", func() string { return currentRows(p, "ORDERS_CURRENT") }, want)
			}
			load(bareChange("c", 1, `,"price":10`), "[[ID:1 PRICE:10]]")
			if p.Store.Emulator != nil {
				p.Store.Exec("GRANT SELECT ON " + object + " TO ROLE ANALYST")
			}
			load(bareChange("c", 2, `,"price":2,"city":"Oslo"`), "[[ID:1 PRICE:10] [CITY:Oslo ID:2 PRICE:2]]")
			load(bareChange("u", 2, `,"price":2.5,"city":"Oslo"`), "[[ID:1 PRICE:10] [CITY:Oslo ID:2 PRICE:2.5]]")
			run.Stop()
			if p.Store.Emulator != nil {
				rig.Contains(t, "the grants", fmt.Sprint(p.Store.Emulator.MustQuery("SHOW GRANTS ON "+object)), "ANALYST")
			}
		})
	}
}

func TestALargeValueFollowsItsRowToAnotherKey(t *testing.T) {
	t.Parallel()
	const leftOut = `,"bio":"__debezium_unavailable_value"`
	moved := bareChange("c", 2, leftOut)
	moved.Headers = []rig.Header{{Key: "__debezium.oldkey", Value: []byte(`{"id":1}`)}}
	keyless := func(before, after string) rig.Record {
		return rig.Record{Value: fmt.Appendf(nil, `{"before":%s,"after":%s,"source":{"connector":"postgresql"},"op":"u","ts_ms":1}`, before, after)}
	}
	for name, c := range map[string]struct {
		key     []string
		records []rig.Record
	}{
		"by the record's key": {nil, []rig.Record{bareChange("c", 1, `,"bio":"long"`), bareChange("d", 1, ""), moved, bareChange("c", 1, `,"bio":"new"`)}},
		"by columns": {[]string{"id"}, []rig.Record{
			keyless("null", `{"id":1,"bio":"long"}`), keyless(`{"id":1}`, `{"id":2`+leftOut+`}`), keyless("null", `{"id":1,"bio":"new"}`),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := rig.New(t, rig.Options{})
			keepCurrent(p)
			p.Config.Destination.Current.Key = c.key
			p.Produce(c.records...)
			p.RunOnce()
			rig.Equal(t, "the current state", currentRows(p, "ORDERS_CURRENT"), "[[BIO:new ID:1] [BIO:long ID:2]]")
		})
	}
}

func TestAViewThatCannotBeMadeStopsNoRows(t *testing.T) {
	t.Parallel()
	p := rig.New(t, onSnowflake)
	keepCurrent(p)
	p.Store.Emulator.Revoke(emulator.PrivilegeCreateView, "")
	p.Produce(bareChange("c", 1, ""))
	rig.Contains(t, "the failure", p.Run("run", "--once").Exits(1).Stderr(), "are loaded, but", "GRANT CREATE VIEW ON SCHEMA")
	rig.Equal(t, "rows", len(p.Rows()), 1)

	run := p.Serve()
	run.AwaitMetric("spillway_current_states_failing", 1)
	p.Store.Emulator.Grant(emulator.PrivilegeCreateView, "")
	run.AwaitMetric("spillway_current_states_failing", 0)
	rig.Equal(t, "the current state", currentRows(p, "ORDERS_CURRENT"), "[[ID:1]]")
}

func TestAPatternMirrorsAWholeDatabase(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{})
	keepCurrent(p)
	prefix := p.Config.Kafka.Topics[0] + "_db_"
	p.Config.Kafka.Topics, p.Config.Kafka.TopicPattern, p.Config.Destination.Table = nil, prefix+".*", ""
	for topic, records := range map[string][]rig.Record{
		"people": {bareChange("r", 1, `,"name":"Ann"`), bareChange("u", 1, `,"name":"Anne"`)},
		"items":  {bareChange("c", 1, `,"stock":4`), bareChange("c", 2, `,"stock":5`), bareChange("d", 1, "")},
	} {
		p.Kafka.CreateTopic(prefix+topic, 1, nil)
		p.Kafka.Produce(prefix+topic, records...)
	}
	p.RunOnce()
	var states []string
	for _, name := range p.Store.Tables() {
		if strings.Contains(name, "_DB_") {
			states = append(states, currentRows(p, name+"_CURRENT"))
		}
	}
	rig.Equal(t, "the current states", states, []string{"[[ID:2 STOCK:5]]", "[[ID:1 NAME:Anne]]"})
}
