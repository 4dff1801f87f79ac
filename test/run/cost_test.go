package run

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"spillway/test/rig"
)

const refusedWaiting = "spillway_refused_rows_waiting"

// gathering returns a pipeline with the default interval, whose first refusal, at offset 0, has had its query.
func gathering(t *testing.T, o rig.Options, configure func(*rig.Pipeline)) (*rig.Pipeline, *rig.Process) {
	t.Helper()
	o.Destination = rig.Snowflake
	p := rig.New(t, o)
	leaveChecksToServer(p)
	p.Config.Destination.RefusalInterval = ""
	if configure != nil {
		configure(p)
	}
	run := p.Serve()
	run.AwaitReady()
	p.Send(refused)
	p.AwaitSettled()
	return p, run
}

func warehouseQueries(p *rig.Pipeline) int { return p.Store.Emulator.Counters().WarehouseQueries }

func awaitGathered(t *testing.T, p *rig.Pipeline, through int) {
	t.Helper()
	rig.Eventually(t, "the checkpoint to say how far rows have come", func() bool {
		return strings.Contains(checkpoint(p).Metadata, fmt.Sprintf(`"gathering":{"through":%d,`, through))
	})
}

func TestATrickleOfRefusalsWakesNoWarehouseWhileRowsFlow(t *testing.T) {
	t.Parallel()
	const partitions, rounds = 6, 3
	p, run := gathering(t, rig.Options{Partitions: partitions}, nil)
	rig.Equal(t, "queries for the first refusal", warehouseQueries(p), 1)
	for round := range rounds {
		for partition := range int32(partitions) {
			p.Produce(rig.Record{Partition: partition, Value: []byte(refused)}, rig.Record{Partition: partition, Value: []byte(`{"id":1}`)})
		}
		run.AwaitMetric(refusedWaiting, float64((round+1)*partitions))
		run.AwaitMetric(loadedTotal, float64((round+1)*partitions))
	}
	awaitGathered(t, p, 1+2*rounds)

	rig.Equal(t, "rows", len(p.Rows()), rounds*partitions)
	rig.Equal(t, "queries while they are gathered", warehouseQueries(p), 1)
	rig.Equal(t, "the metric for them", run.Metric("spillway_warehouse_statements_total"), 1)
	rig.Equal(t, "the group's offset", p.Committed(0), 1)
	rig.Equal(t, "the lag", run.Metric(`spillway_lag_records{topic="`+p.Topic+`"}`), 0)
	ready, _ := run.Get("/readyz")
	rig.Equal(t, "readiness", ready, http.StatusOK)
	rig.Contains(t, "the status", p.Run("status").Exits(0).Stdout(), "loaded to 7; 3 refused rows to be looked up at")

	rig.Equal(t, "counts", run.Stop().Counts(), rig.Counts{Read: 1 + 2*rounds*partitions, Loaded: rounds * partitions, DeadLettered: 1 + rounds*partitions})
	if queries := warehouseQueries(p) - 1; queries >= partitions {
		t.Errorf("%d partitions shared none of the %d queries at the stop", partitions, queries)
	}
	rig.Equal(t, "letters", len(p.Letters()), 1+rounds*partitions)
	rig.Equal(t, "the group's lag", p.Kafka.Lag(p.Group(), p.Topic), 0)
}

func TestGatheredRefusalsGetTheirLettersAtTheInterval(t *testing.T) {
	t.Parallel()
	p, run := gathering(t, onSnowflakeAndTopic, func(p *rig.Pipeline) { p.Config.Destination.RefusalInterval = "3s" })
	p.Send(refused, `{"id":0}`)
	p.AwaitSettled()
	rig.Equal(t, "letters", p.Letters().Offsets(), []int64{0, 1})
	run.AwaitMetric(refusedWaiting, 0)
	rig.Equal(t, "loaded", run.Metric(loadedTotal), 1)
}

func TestGatheredRefusalsGetTheirLettersAfterAKill(t *testing.T) {
	t.Parallel()
	p, run := gathering(t, rig.Options{}, nil)
	p.Send(refused, `{"id":0}`, `oops`)
	awaitGathered(t, p, 4)
	p.Send(`{"id":1}`, refused)
	awaitGathered(t, p, 6)
	p.Crash(run)

	rig.Equal(t, "counts", p.RunOnce(), rig.Counts{Read: 5, Loaded: 2, DeadLettered: 3})
	expectIDs(t, p, ids(0, 2))
	rig.Equal(t, "letters", p.Letters().Offsets(), []int64{0, 1, 3, 5})
}

func TestAFloodOfRefusalsIsNotGatheredAndTakesTheOtherPartitionsAlong(t *testing.T) {
	t.Parallel()
	p, run := gathering(t, rig.Options{Route: rig.TopicRoute, Partitions: 2}, nil)
	p.Produce(rig.Record{Partition: 1, Value: []byte(refused)})
	run.AwaitMetric(refusedWaiting, 1)
	p.Send(slices.Repeat([]string{refused}, 1000)...)
	p.AwaitSettled()
	rig.Equal(t, "letters", len(p.Letters()), 1002)
}

func TestRefusalsAreNotGatheredWhereKafkaMightDropTheirRecords(t *testing.T) {
	t.Parallel()
	for name, value := range map[string]string{"cleanup.policy": "compact", "retention.ms": "600000", "retention.bytes": "1000000000"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, _ := gathering(t, onSnowflakeAndTopic, nil)
			p.Kafka.SetTopic(p.Topic, name, value)
			p.Produce(rig.Record{Key: []byte("a"), Value: []byte(refused)})
			p.AwaitSettled()
			rig.Equal(t, "letters", p.Letters().Offsets(), []int64{0, 1})
		})
	}
}

func TestGatheringDoesNotDelayTheBreaker(t *testing.T) {
	t.Parallel()
	p, _ := gathering(t, onSnowflakeAndTopic, func(p *rig.Pipeline) {
		p.Config.DeadLetters.Breaker = &rig.BreakerConfig{Window: 100, MaxFailures: new(3)}
	})
	p.Send(refused, `{"id":0}`, refused)
	awaitGathered(t, p, 4)
	p.Send(refused)
	awaitHold(t, p, "breaker")
	rig.Equal(t, "letters", p.Letters().Offsets(), []int64{0, 1, 3, 4})
}

func TestAChangeOfColumnsSparesTheRowsThatOnlyAwaitedTheQuery(t *testing.T) {
	t.Parallel()
	p, run := gathering(t, onSnowflakeAndTopic, func(p *rig.Pipeline) { p.Config.Destination.Columns["NOTE"] = "VARCHAR" })
	p.Send(refused, `{"id":0,"note":"before"}`)
	awaitGathered(t, p, 3)
	resume := p.Store.Emulator.StallCommits(rig.Table)
	p.Send(`{"id":1,"note":"on its way"}`)
	p.AwaitUncommittedRows()
	p.Store.Exec("ALTER TABLE " + p.Store.Name(rig.Table) + " RENAME COLUMN NOTE TO OLD")
	resume()
	p.AwaitSettled()

	rig.Equal(t, "loaded", run.Metric(loadedTotal), 2)
	expectIDs(t, p, ids(0, 2))
	rows := p.Rows()
	rig.Equal(t, "the notes", []string{rows[0]["OLD"], rows[1]["NOTE"]}, []string{"before", "on its way"})
	rig.Equal(t, "letters", p.Letters().Offsets(), []int64{0, 1})
}

func TestEveryCommandTagsEveryStatement(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Destination: rig.Snowflake, Route: rig.OtherAccount})
	leaveChecksToServer(p)
	p.Send(`{"id":0,"n":1}`, refused, `oops`)
	for _, command := range [][]string{
		{"check"}, {"run", "--once"}, {"try", rig.WriteFile(t, p.Dir, "sample.json", `{"id":1}`)}, {"audit", "--values"}, {"dlq", "summary"},
		{"dlq", "replay", "--yes", "--code", rejected, "--fix", ".id = 7"}, {"dlq", "purge", "--yes", "--code", "invalid_json"},
		{"retype", "N", "VARCHAR", "--yes"}, {"offsets", "reset", "--to", "latest", "--yes"},
	} {
		p.Run(command...).Exits(0)
	}
	for _, store := range []*rig.Store{p.Store, p.RouteStore} {
		rig.Equal(t, "tags", slices.Collect(maps.Keys(store.Emulator.Counters().QueryTags)), []string{"spillway:" + p.Config.Name})
	}
}

func TestTheMetricsCountTheBytesSent(t *testing.T) {
	t.Parallel()
	p := rig.New(t, onSnowflakeAndTopic)
	value := `{"note":"` + strings.Repeat("a", 10_000) + `"}`
	p.Send(value)
	run := p.Serve()
	p.AwaitSettled()

	metadata := `,"kafkaMetadata":` + p.Rows()[0]["KAFKAMETADATA"] + "\n"
	rig.Equal(t, "uncompressed", run.Metric("spillway_sent_uncompressed_bytes_total"), float64(len(value+metadata)))
	if wire := run.Metric("spillway_sent_compressed_bytes_total"); wire == 0 || wire > 500 {
		t.Errorf("one repeated letter took %v bytes on the wire", wire)
	}
}

func TestRowsAgreeWithTheAuditUnderAnyMetadataFields(t *testing.T) {
	t.Parallel()
	p := rig.New(t, onSnowflakeAndTopic)
	p.Config.Format.Key = "json"
	send := func(key, value string) {
		p.Produce(rig.Record{Key: []byte(key), Value: []byte(value), Headers: []rig.Header{{Key: "trace", Value: []byte("t1")}}})
	}
	send(`"k"`, `{"id":0}`)
	p.RunOnce()
	p.Config.Destination.MetadataFields = jsontext.Value(`[]`)
	send(`"k"`, `{"id":1}`)
	send(`"k"`, `{"id":"two"}`)
	p.RunOnce()
	letter := p.Letters()[0]
	rig.Equal(t, "the letter's key and header", string(letter.Key)+letter.Header("trace"), `"k"t1`)
	p.StartReplay("--fix", ".id = 2").Exits(0)
	for _, fields := range []string{`["key","headers"]`, `[]`} {
		p.Config.Destination.MetadataFields = jsontext.Value(fields)
		p.Run("audit", "--values").Exits(0)
	}

	// A key is decoded, and so can fail, only if something reads it.
	send(`not JSON`, `{"id":3}`)
	rig.Equal(t, "counts", p.RunOnce(), rig.Counts{Read: 1, Loaded: 1})
	p.Config.Transforms = []rig.Step{{JQ: `.key = $key`}}
	send(`not JSON`, `{"id":4}`)
	rig.Equal(t, "counts with $key", p.RunOnce(), rig.Counts{Read: 1, DeadLettered: 1})

	expectIDs(t, p, ids(0, 4))
	rig.Contains(t, "the first row's metadata", p.Rows()[0]["KAFKAMETADATA"], `"key":"k"`, `"trace"`)
	rig.Lacks(t, "the others'", strings.Join(p.Rows()[1:].Column("KAFKAMETADATA"), ""), `"key"`, `"headers"`)
}
