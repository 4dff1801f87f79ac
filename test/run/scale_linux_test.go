package run

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"spillway/internal/emulator"
	"spillway/test/rig"
)

// scalePipeline has default settings, and commits that take a second.
func scalePipeline(b *testing.B, partitions int32) *rig.Pipeline {
	b.Helper()
	p := rig.New(b, rig.Options{
		Destination: rig.Snowflake, Partitions: partitions, TopicSettings: map[string]string{"max.message.bytes": "67108864"},
		Emulator: emulator.Options{Discard: true, CommitDelay: time.Second},
	})
	p.Config.Kafka.SessionTimeout, p.Config.Destination.CommitTimeout = "", ""
	return p
}

// produceAlike gives each partition so many copies of a value, in batches of up to batchBytes before compression.
func produceAlike(p *rig.Pipeline, codec kgo.CompressionCodec, batchBytes, partitions int32, each int, value string) {
	linger := min(time.Duration(each)*20*time.Microsecond, 3*time.Second) // long enough to fill them
	client := p.Kafka.NewClient(kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(batchBytes), kgo.BrokerMaxWriteBytes(1<<30),
		kgo.MaxBufferedRecords(each), kgo.ProducerLinger(linger))
	defer client.Close()
	one := rig.Record{Value: []byte(value)}
	for one.Partition = range partitions {
		p.Kafka.ProduceWith(client, p.Topic, slices.Repeat([]rig.Record{one}, each)...)
	}
}

// loadAll runs a single pass, which must load so many records.
func loadAll(b *testing.B, p *rig.Pipeline, records int) (peak, cpu float64) {
	b.Helper()
	run := p.Start("run", "--once", "--json")
	peak = run.PeakMemory()
	rig.Equal(b, "counts", run.Exits(0).Counts(), rig.Counts{Read: records, Loaded: records})
	cpu = (run.State().UserTime() + run.State().SystemTime()).Seconds()
	b.ReportMetric(cpu, "cpu-s/op")
	return peak, cpu
}

// BenchmarkInflating fails above 300 MB of resident memory, however far the topic's batches inflate.
func BenchmarkInflating(b *testing.B) {
	trace := `{"note":"` + strings.Repeat("at com.example.Orders.place(Orders.java:42) ", 230) + `"}`
	for _, c := range []struct {
		name                   string
		codec                  kgo.CompressionCodec
		batchBytes, partitions int32
		each                   int
		value                  string
	}{
		{"gzip", kgo.GzipCompression(), 16 << 20, 6, 10_000, trace},
		{"snappy", kgo.SnappyCompression(), 16 << 20, 6, 10_000, trace},
		{"lz4", kgo.Lz4Compression(), 16 << 20, 6, 10_000, trace},
		{"zstd", kgo.ZstdCompression(), 1 << 20, 6, 27_000, trace},
		{"many-partitions", kgo.ZstdCompression(), 4 << 20, 200, 400, trace},
		{"one-batch", kgo.ZstdCompression(), 512 << 20, 1, 50_000, trace},
		{"tiny-records", kgo.ZstdCompression(), 64 << 20, 1, 2_000_000, `{"id":1}`},
	} {
		b.Run(c.name, func(b *testing.B) {
			// Ordinary traffic comes first, so that the ratio jumps.
			const ordinary = 30_000
			p := scalePipeline(b, max(c.partitions, backlogPartitions))
			produceOrders(p, c.codec, ordinary)
			produceAlike(p, c.codec, c.batchBytes, c.partitions, c.each, c.value)
			peak, _ := loadAll(b, p, ordinary+int(c.partitions)*c.each)
			reportPeak(b, peak)
		})
	}
}

// BenchmarkLargeMessages fails above 500 MB with messages of 32 MiB.
func BenchmarkLargeMessages(b *testing.B) {
	const each, bound = 4, 500e6
	part := `{"text":"` + strings.Repeat("x", 1<<20-12) + `"}`
	for name, codec := range map[string]kgo.CompressionCodec{"plain": kgo.NoCompression(), "zstd": kgo.ZstdCompression()} {
		b.Run(name, func(b *testing.B) {
			p := scalePipeline(b, backlogPartitions)
			produceAlike(p, codec, 64<<20, backlogPartitions, each, strings.Repeat(part, 32))
			peak, _ := loadAll(b, p, backlogPartitions*each)
			reportPeakWithin(b, peak, bound)
		})
	}
}

// BenchmarkSlowColumn fails above 300 MB while every lane waits, with large arrays in hand, for one new column.
func BenchmarkSlowColumn(b *testing.B) {
	const partitions, each = 32, 4
	p := scalePipeline(b, partitions)
	p.Store.CreateTable(rig.Table, "KAFKAMETADATA VARIANT")
	p.Store.Emulator.Inject(emulator.Fault{Op: emulator.OpSQL, Match: "ADD COLUMN", Delay: stallFor, Times: 1})
	produceAlike(p, kgo.NoCompression(), 1<<20, partitions, each, "["+strings.Repeat(`{"n":1234567890},`, 53_000)+`{"n":1}]`)
	peak, _ := loadAll(b, p, partitions*each)
	reportPeak(b, peak)
}

// BenchmarkPartitions fails if ten times the partitions take more than twelve times the CPU, for the same records.
func BenchmarkPartitions(b *testing.B) {
	const records = 20_000
	cpu := map[int32]float64{}
	for _, partitions := range []int32{200, 2000} {
		b.Run(fmt.Sprint(partitions), func(b *testing.B) {
			p := scalePipeline(b, partitions)
			spread := slices.Repeat(rig.Values(`{"id":1,"note":"leave it at the door"}`), records)
			for i := range spread {
				spread[i].Partition = int32(i) % partitions
			}
			p.Produce(spread...)
			var peak float64
			peak, cpu[partitions] = loadAll(b, p, records)
			reportPeak(b, peak)
		})
	}
	if cpu[200] > 0 && cpu[2000] > 12*cpu[200] {
		b.Errorf("ten times the partitions take %.1f times the CPU", cpu[2000]/cpu[200])
	}
}
