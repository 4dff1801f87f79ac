package letters

import (
	"fmt"
	"testing"

	"spillway/internal/emulator"
	"spillway/test/rig"
)

type staleness struct {
	Keys    *int   `json:"stale_keys"`
	AtLeast int    `json:"stale_keys_at_least"`
	Unknown string `json:"stale_keys_unknown"`
}

func staleKeys(p *rig.Pipeline, flags ...string) staleness {
	return rig.JSON[staleness](dlq(p, append([]string{"summary", "--json"}, flags...)...))
}

const badQuantity = `"many"`

func update(id int, quantity string) rig.Record {
	return rig.Record{Key: fmt.Appendf(nil, `{"id":%d}`, id), Value: fmt.Appendf(nil, `{"after":{"id":%d,"qty":%s},"source":{},"op":"u"}`, id, quantity)}
}

func captureChanges(p *rig.Pipeline) {
	p.Config.Format.Changes, p.Config.Destination.Current = "debezium", &rig.CurrentConfig{}
	p.Config.Destination.Columns = rig.Columns{"ID": "NUMBER(38,0)", "QTY": "NUMBER(38,0)"}
}

func TestAKeyIsStaleWhileItsNewestChangeIsAnOpenLetter(t *testing.T) {
	t.Parallel()
	rig.EachPairing(t, rig.Options{}, func(t *testing.T, p *rig.Pipeline) {
		captureChanges(p)
		p.Produce(
			update(1, "1"), update(1, badQuantity), update(1, badQuantity), // stale, once
			update(2, badQuantity), update(2, "2"), // overtaken
			update(3, badQuantity), rig.Record{Key: update(3, "").Key}, // deleted since
			update(4, badQuantity), // never loaded
			update(5, "5"), rig.Record{Key: update(5, "").Key, Value: []byte("oops")},
			rig.Record{Key: update(6, "").Key, Value: []byte(`{"source":{},"op":"u"}`)})
		p.RunOnce()
		rig.Equal(t, "at first", staleKeys(p), staleness{Keys: new(4)})
		rig.Equal(t, "of one cause", staleKeys(p, "--column", "QTY"), staleness{Keys: new(2)})
		rig.Contains(t, "the text", dlq(p, "summary").Stdout(), "4 keys are stale")
		dlq(p, "replay", "--column", "QTY", "--fix", ".after.qty = 0", "--yes")
		rig.Equal(t, "after a replay", staleKeys(p, "--state", "all"), staleness{Keys: new(2)})
		dlq(p, "discard", "--reason", "beyond repair", "--yes")
		rig.Equal(t, "at last", staleKeys(p), staleness{Keys: new(0)})
	})
}

func TestAParkedLetterMakesItsKeyStale(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Route: rig.OtherCluster})
	captureChanges(p)
	p.RouteKafka.Down()
	p.Produce(update(1, "1"), update(1, badQuantity))
	rig.Equal(t, "parked letters", p.RunOnce().Parked, 1)
	p.RouteKafka.Up()
	rig.Equal(t, "the count", staleKeys(p), staleness{Keys: new(1)})
}

func TestALetterInAnEarlierRouteKeepsItsKeyStale(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{})
	captureChanges(p)
	p.Produce(update(1, badQuantity))
	p.RunOnce()
	p.Config.DeadLetters.Table = &rig.TableRouteConfig{Name: "NEWER_DLQ"}
	p.Produce(update(2, "2"))
	p.RunOnce()
	rig.Contains(t, "the text", dlq(p, "summary").Stdout(), "1 key is stale")
}

func TestWithTheRouteDownStaleKeysAreNotKnown(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Destination: rig.Snowflake})
	captureChanges(p)
	p.Store.Emulator.Revoke(emulator.PrivilegeCreateTable, rig.LetterTable)
	p.Produce(update(1, badQuantity))
	rig.Equal(t, "parked letters", p.RunOnce().Parked, 1)
	p.Config.Destination.Snowflake.Warehouse = ""
	p.Store.CreateTable(rig.LetterTable, "ID VARCHAR")
	rig.Contains(t, "the summary", p.Run("dlq", "summary", "--json").Exits(1).Stdout(), `"total":1`, `"stale_keys":null`)
}

func TestWhatIsNotKnownOfStaleKeysIsNeverZero(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Destination: rig.Snowflake, Route: rig.TopicRoute})
	captureChanges(p)
	p.Produce(update(1, "1"), update(1, badQuantity), rig.Record{Key: []byte{0xff}, Value: update(2, "2").Value})
	p.RunOnce()
	rig.Equal(t, "with a broken key", staleKeys(p), staleness{AtLeast: 1, Unknown: "1 letter is without a key that decodes."})
	rig.Contains(t, "the text", dlq(p, "summary").Stdout(), "At least 1 key is stale")

	p.Config.Destination.Current.Key = []string{"ID"}
	rig.Equal(t, "by the key's own column", staleKeys(p, "--column", "QTY"), staleness{Keys: new(1)})
	p.Config.Destination.Current.Key = []string{"QTY"}
	rig.Equal(t, "by another", staleKeys(p, "--column", "QTY"), staleness{Unknown: "1 letter is keyed by other fields than destination.current.key."})

	p.Config.Destination.Current.Key = nil
	settings := p.Config.Destination.Snowflake
	warehouse := settings.Warehouse
	settings.Warehouse = ""
	rig.Contains(t, "without a warehouse", dlq(p, "summary", "--column", "QTY").Stdout(), "How many keys are stale is not known", "warehouse")
	settings.Warehouse = warehouse
	p.Store.Emulator.Revoke(emulator.PrivilegeSelect, rig.Table)
	rig.Contains(t, "without a grant", dlq(p, "summary", "--json", "--column", "QTY").Stdout(), `"stale_keys":null`, "GRANT SELECT")
}

func TestOnlyChangeEventsHaveStaleKeys(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{})
	deadLetter(p, "oops")
	rig.Lacks(t, "the summary", dlq(p, "summary", "--json").Stdout(), "stale")
}
