package run

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"github.com/twmb/franz-go/pkg/kgo"

	"spillway/internal/emulator"
	"spillway/test/rig"
)

const (
	backlogRecords    = 1_000_000
	backlogPartitions = 6
	recordSize        = 500
	memoryBound       = 300e6
)

// BenchmarkBacklog loads a million records with default settings, and fails
// above 300 MB of resident memory. Run it with -benchtime 1x and without -race.
func BenchmarkBacklog(b *testing.B) {
	discarding := rig.Options{Destination: rig.Snowflake, Emulator: emulator.Options{Discard: true, CommitDelay: 200 * time.Millisecond}}
	for _, c := range []struct {
		name    string
		options rig.Options
		codec   kgo.CompressionCodec
		stall   func(*emulator.Emulator) (resume func())
	}{
		{name: "snowflake", options: discarding},
		{name: "snowflake-from-zstd", options: discarding, codec: kgo.ZstdCompression()},
		{name: "snowflake-from-lz4", options: discarding, codec: kgo.Lz4Compression()},
		{name: "sqlite"},
		{name: "commits-stalled", options: discarding, stall: func(e *emulator.Emulator) func() { return e.StallCommits("") }},
		{name: "appends-stalled", options: discarding, stall: func(e *emulator.Emulator) func() {
			return e.Inject(emulator.Fault{Op: emulator.OpAppend, Delay: stallFor})
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			c.options.Partitions = backlogPartitions
			var peak, cpu float64
			for range b.N {
				b.StopTimer()
				p := rig.New(b, c.options)
				p.Config.Kafka.SessionTimeout, p.Config.Destination.CommitTimeout = "", ""
				produceOrders(p, c.codec, backlogRecords)
				rig.Binary(b)
				if c.stall != nil {
					time.AfterFunc(stallFor, c.stall(p.Store.Emulator.Emulator))
				}
				b.StartTimer()
				run := p.Start("run", "--once", "--json")
				peak = max(peak, run.PeakMemory())
				rig.Equal(b, "counts", run.Exits(0).Counts(), rig.Counts{Read: backlogRecords, Loaded: backlogRecords})
				cpu += (run.State().UserTime() + run.State().SystemTime()).Seconds()
			}
			b.ReportMetric(cpu/float64(b.N), "cpu-s/op")
			reportPeak(b, peak)
		})
	}
}

// BenchmarkSwelling has the same bound for messages that decode to a hundred times their size.
func BenchmarkSwelling(b *testing.B) {
	load := func(b *testing.B, p *rig.Pipeline, each rig.Record, want rig.Counts) {
		p.Config.Kafka.SessionTimeout, p.Config.Destination.CommitTimeout = "", ""
		records := slices.Repeat([]rig.Record{each}, want.Read)
		for i := range records {
			records[i].Partition = int32(i % backlogPartitions)
		}
		p.Produce(records...)
		run := p.Start("run", "--once", "--json")
		reportPeak(b, run.PeakMemory())
		rig.Equal(b, "counts", run.Exits(0).Counts(), want)
	}
	options := rig.Options{Destination: rig.Snowflake, Partitions: backlogPartitions, Emulator: emulator.Options{Discard: true, CommitDelay: 5 * time.Second}}
	repeatedByEachRow := []rig.Header{{Key: "trace", Value: []byte(strings.Repeat("x", 800))}}
	array := rig.Record{Value: []byte(strings.Repeat(`{"n":1}`, 500)), Headers: repeatedByEachRow}
	b.Run("rows", func(b *testing.B) { load(b, rig.New(b, options), array, rig.Counts{Read: 3000, Loaded: 3000}) })
	b.Run("replay", func(b *testing.B) {
		p := rig.New(b, rig.Options{Destination: rig.Snowflake, Route: rig.TopicRoute, Emulator: emulator.Options{Discard: true}})
		p.Store.CreateTable(rig.Table, "KAFKAMETADATA VARIANT")
		p.Config.Destination.NewFields = "dead_letter"
		p.Produce(slices.Repeat([]rig.Record{array}, 1000)...)
		rig.Equal(b, "counts", p.RunOnce(), rig.Counts{Read: 1000, DeadLettered: 1000})
		p.Config.Destination.NewFields = ""
		replay := p.StartReplay()
		reportPeak(b, replay.PeakMemory())
		rig.Equal(b, "replayed", rig.JSON[map[string]int](replay.Exits(0))["replayed"], 1000)
	})
	b.Run("letters", func(b *testing.B) {
		var container bytes.Buffer
		writer, err := ocf.NewWriter(&container, avro.MustParse(`{"type":"record","name":"r","fields":[{"name":"n","type":"string"}]}`), ocf.WithCodec(ocf.DeflateCodec(6)))
		rig.Check(b, err)
		rig.Check(b, writer.Encode(map[string]string{"n": strings.Repeat("not a number ", 20_000)}))
		rig.Check(b, writer.Close())
		p := rig.New(b, options)
		p.Config.Format.Type = "avro"
		p.Store.CreateTable(rig.Table, "N NUMBER(38,0), KAFKAMETADATA VARIANT")
		load(b, p, rig.Record{Value: container.Bytes()}, rig.Counts{Read: 3000, DeadLettered: 3000})
	})
}

// BenchmarkRefusals has the same bound when one commit refuses 400 MB of rows.
func BenchmarkRefusals(b *testing.B) {
	const records = 4000
	// Snowflake cuts a result by size, and the emulator by rows.
	p := rig.New(b, rig.Options{Destination: rig.Snowflake, Route: rig.TopicRoute, Emulator: emulator.Options{PartitionRows: 50}})
	p.Config.Destination.Validation, p.Config.Destination.CommitTimeout = "server", ""
	p.Store.CreateTable(rig.Table, "N NUMBER(38,0), TEXT VARCHAR, KAFKAMETADATA VARIANT")
	p.Produce(slices.Repeat(rig.Values(`{"n":"one","text":"`+strings.Repeat("x", 100<<10)+`"}`), records)...)
	time.AfterFunc(stallFor, p.Store.Emulator.StallCommits(rig.Table))
	run := p.Start("run", "--once", "--json")
	reportPeak(b, run.PeakMemory())
	rig.Equal(b, "counts", run.Exits(0).Counts(), rig.Counts{Read: records, DeadLettered: records})
}

func reportPeak(b *testing.B, peak float64) { reportPeakWithin(b, peak, memoryBound) }

func reportPeakWithin(b *testing.B, peak, bound float64) {
	b.ReportMetric(peak/1e6, "peak-MB")
	if peak == 0 || peak > bound {
		b.Errorf("the peak resident memory is %.0f MB, and the bound is %.0f MB", peak/1e6, bound/1e6)
	}
}

// stallFor is long enough for the pipeline to read all that it will.
const stallFor = 10 * time.Second

// produceOrders writes ordinary records, in whole ten thousands.
func produceOrders(p *rig.Pipeline, codec kgo.CompressionCodec, count int) {
	client, random := p.Kafka.NewClient(kgo.ProducerBatchCompression(codec)), rand.New(rand.NewPCG(1, 2))
	words := strings.Fields("parcel leave door neighbour fragile gift wrap call before morning evening office floor second please ring")
	records := make([]rig.Record, 10_000)
	for id := 0; id < count; {
		for i := range records {
			value := fmt.Appendf(make([]byte, 0, recordSize+16),
				`{"id":%d,"customer":"c-%06d","trace":"%016x%016x","qty":%d,"price":%d.%02d,"paid":true,"address":{"city":"Lyon","zip":"%05d"},"tags":["web","eu"],"note":"`,
				id, random.IntN(1e6), random.Uint64(), random.Uint64(), random.IntN(9)+1, random.IntN(500), random.IntN(100), random.IntN(1e5))
			for len(value) < recordSize {
				value = append(append(value, words[random.IntN(len(words))]...), ' ')
			}
			records[i] = rig.Record{Partition: int32(id % backlogPartitions), Key: fmt.Append(nil, id), Value: append(value[:recordSize-2], `"}`...)}
			id++
		}
		p.Kafka.ProduceWith(client, p.Topic, records...)
	}
}
