package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	partitions  = 16 // so that Snowflake's limit for one channel does not bind
	memoryBound = 300
)

func (b *bench) orders(badPercent int) dataset {
	return dataset{kind: jsonOrders, records: b.records, partitions: partitions, badPercent: badPercent}
}

func (b *bench) plainJob() job { return job{label: "plain, 1% bad", data: b.orders(1)} }

var snowflakeLike = []string{"--discard", "--commit-delay", "5s"}

// usualJob is what users run: default settings, commits of 5 s, TLS, and a compressed topic.
func usualJob(d dataset, to route) job {
	d.lz4 = true
	return job{label: fmt.Sprintf("as deployed, %d%% bad, %s", d.badPercent, to), data: d, route: to, tls: true, emulator: snowflakeLike}
}

// beside measures the jobs in turn with a yardstick, shows them, and returns the yardstick's result first.
func (b *bench) beside(ctx context.Context, yardstick func() (result, error), jobs ...job) ([]result, error) {
	measurements := []func() (result, error){yardstick}
	for _, j := range jobs {
		measurements = append(measurements, b.once(ctx, j))
	}
	results, err := b.inTurn(measurements...)
	for i := 0; err == nil && i < len(jobs); i++ {
		b.show(jobs[i].label, jobs[i].data, results[i+1])
	}
	return results, err
}

func (b *bench) floorOf(ctx context.Context, j job) func() (result, error) {
	return func() (result, error) { return b.floorOnce(ctx, j) }
}

// librarySent is the bytes of a plain record on the wire if klauspost/compress packs the rows at its fastest level.
const librarySent = 127.2

func (b *bench) mainWorkload(ctx context.Context) error {
	usual, plain := usualJob(b.orders(1), tableRoute), b.plainJob()
	results, err := b.inTurn(b.floorOf(ctx, usual), b.once(ctx, usual), b.floorOf(ctx, plain), b.once(ctx, plain))
	if err != nil {
		return err
	}
	b.show(usual.label, usual.data, results[1])
	b.show("its floor", usual.data, results[0])
	b.show(plain.label, plain.data, results[3])
	b.show("its floor", plain.data, results[2])
	b.note("as deployed, CPU against the floor", results[1].cpu/results[0].cpu)
	b.atMost("as deployed, peak MB", results[1].peakMB, memoryBound)
	b.atMost("as deployed, queries that wake a warehouse", float64(results[1].queries), 0)
	b.atMost("plain, CPU against the floor", results[3].cpu/results[2].cpu, 1.2)
	b.atMost("plain, peak MB", results[3].peakMB, memoryBound)
	b.atMost("plain, bytes sent against a general encoder's", float64(results[3].sent)/float64(plain.data.records)/librarySent, 1.1)
	return nil
}

// routes times a backlog from the start of the process to its end.
func (b *bench) routes(ctx context.Context) error {
	for _, target := range []struct {
		percent int
		bound   float64
	}{{1, 0.8}, {10, 0.6}} {
		d := b.orders(target.percent)
		d.records *= 3
		topic, table := usualJob(d, topicRoute), usualJob(d, tableRoute)
		results, err := b.beside(ctx, b.once(ctx, topic), table)
		if err != nil {
			return err
		}
		b.show(topic.label, d, results[0])
		b.atLeast(table.label+", speed against the topic route", results[0].wall/results[1].wall, target.bound)
		b.atMost(table.label+", peak MB", results[1].peakMB, memoryBound)
		b.drop(ctx, b.topics[table.data])
	}
	return nil
}

func (b *bench) againstConnect(ctx context.Context) error {
	w, err := b.startConnect(ctx)
	if w != nil {
		defer func() { _, _ = w.stop() }()
	}
	j := b.plainJob()
	connect := func() (result, error) { return b.connectOnce(ctx, w, j.data) }
	// Its cost halves over the first six passes or so, while the JVM compiles.
	const warmUps = 8
	for pass := 1; err == nil && pass <= warmUps; pass++ {
		var r result
		r, err = connect()
		log.Printf("warming Kafka Connect, pass %d: %.2f CPU-seconds", pass, r.cpu)
	}
	if err != nil {
		return err
	}
	results, err := b.inTurn(connect, b.once(ctx, j), b.floorOf(ctx, j))
	if err != nil {
		return err
	}
	b.show("Kafka Connect", j.data, results[0])
	b.atLeast("records per CPU-second against Kafka Connect", results[0].cpu/results[1].cpu, 1.6)
	b.note("the floor's records per CPU-second against Kafka Connect", results[0].cpu/results[2].cpu)
	return nil
}

func (b *bench) manyBad(ctx context.Context) error {
	for _, target := range []struct {
		percent int
		bound   float64
	}{{10, 2}, {100, 3}} {
		d := b.orders(target.percent)
		var jobs []job
		for _, route := range []route{topicRoute, tableRoute, parkingLot} {
			jobs = append(jobs, job{label: fmt.Sprintf("%d%% bad, %s", target.percent, route), data: d, route: route})
		}
		results, err := b.beside(ctx, b.floorOf(ctx, jobs[0]), jobs...)
		if err != nil {
			return err
		}
		b.atMost(jobs[0].label+", CPU against the floor", results[1].cpu/results[0].cpu, target.bound)
		for i := 1; i < len(jobs); i++ {
			b.note(jobs[i].label+", CPU against the floor", results[i+1].cpu/results[0].cpu)
		}
		b.drop(ctx, b.topics[d])
	}
	return nil
}

// allBadEmbedded uses the broker that the tests embed, which runs in this process.
func (b *bench) allBadEmbedded(ctx context.Context) error {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		return err
	}
	defer cluster.Close()
	brokers, client, admin, topics := b.brokers, b.kafka, b.admin, b.topics
	defer func() { b.brokers, b.kafka, b.admin, b.topics = brokers, client, admin, topics }()
	b.brokers, b.topics = cluster.ListenAddrs()[0], map[dataset]string{}
	if b.kafka, err = b.newProducer(kgo.NoCompression()); err != nil {
		return err
	}
	defer b.kafka.Close()
	b.admin = kadm.NewClient(b.kafka)
	j := job{label: "100% bad, topic route, embedded broker", data: b.orders(100)}
	results, err := b.beside(ctx, b.floorOf(ctx, j), j)
	if err == nil {
		b.atMost(j.label+", CPU against the floor", results[1].cpu/results[0].cpu, 3)
	}
	return err
}

// againstPlain holds each job to so many times the plain pipeline's CPU.
func (b *bench) againstPlain(ctx context.Context, jobs []job, bounds ...float64) error {
	results, err := b.beside(ctx, b.once(ctx, b.plainJob()), jobs...)
	for i := 0; err == nil && i < len(jobs); i++ {
		b.atMost(jobs[i].label+", CPU against plain JSON", results[i+1].cpu/results[0].cpu, bounds[i])
	}
	return err
}

func (b *bench) formats(ctx context.Context) error {
	routes := http.NewServeMux()
	for id, schema := range map[int]map[string]string{
		avroSchemaID:     {"schema": avroSchema},
		protobufSchemaID: {"schema": protobufSchema, "schemaType": "PROTOBUF"},
	} {
		routes.HandleFunc(fmt.Sprint("GET /schemas/ids/", id), func(w http.ResponseWriter, _ *http.Request) { _ = json.MarshalWrite(w, schema) })
	}
	registry := httptest.NewServer(routes)
	defer registry.Close()
	var jobs []job
	for _, kind := range []kind{avroOrders, protobufOrders} {
		d := b.orders(1)
		d.kind = kind
		jobs = append(jobs, job{label: string(kind), data: d, settings: fmt.Sprintf("format: {type: %s, registry: {url: %q}}", kind, registry.URL)})
	}
	return b.againstPlain(ctx, jobs, 3, 3)
}

func (b *bench) transforms(ctx context.Context) error {
	return b.againstPlain(ctx, []job{
		{label: "rename, remove, defaults", data: b.orders(1), settings: "transforms: [rename: {user_id: customer}, remove: [password], defaults: {currency: EUR}]"},
		{label: "one jq step", data: b.orders(1), settings: "transforms: [jq: '.total = .price * .qty']"},
	}, 1.5, 5)
}

// shapes gives each kind of record about as many bytes as the main data set has.
func (b *bench) shapes(ctx context.Context) error {
	var jobs []job
	for _, kind := range []kind{tinyRecords, hugeRecords, wideRecords} {
		d := b.orders(1)
		d.kind = kind
		d.records = b.records * orderSize / len(d.value(b.records))
		jobs = append(jobs, job{label: string(kind), data: d})
	}
	for _, j := range jobs {
		results, err := b.beside(ctx, b.floorOf(ctx, j), j)
		if err != nil {
			return err
		}
		b.note(j.label+", CPU against its own floor", results[1].cpu/results[0].cpu)
		b.drop(ctx, b.topics[j.data])
	}
	return nil
}

func (b *bench) longBacklog() dataset {
	d := b.orders(1)
	d.records *= 5
	return d
}

func (b *bench) scale(ctx context.Context) error {
	many := b.orders(1)
	many.partitions = 512
	stalled := job{
		label: "destination stalled for 10 s", data: b.orders(1),
		before: func(e emulator) error { return e.order(ctx, "stall") },
		during: func(p *pipeline) error {
			time.Sleep(10 * time.Second)
			return p.emulator.order(ctx, "heal")
		},
	}
	// Without a commit, the table route's letters stay in memory.
	stalledTable := stalled
	stalledTable.label, stalledTable.route = "the same, table route", tableRoute
	jobs := []job{{label: "five times the records", data: b.longBacklog()}, {label: "512 partitions", data: many}, stalled, stalledTable}
	results, err := b.beside(ctx, b.once(ctx, b.plainJob()), jobs...)
	if err != nil {
		return err
	}
	for i, j := range jobs {
		b.atMost(j.label+", peak MB", results[i+1].peakMB, memoryBound)
	}
	b.atMost("five times the records, CPU per record against once", results[1].cpu/5/results[0].cpu, 1.15)
	b.drop(ctx, b.topics[many])
	return nil
}

// commitDelay compares the slopes of the settled count, between a fifth and
// four fifths of the backlog: the start and the end each wait out a delay or two.
func (b *bench) commitDelay(ctx context.Context) error {
	d := b.longBacklog()
	delays := []time.Duration{0, 5 * time.Second}
	results, err := b.inTurn(b.steadily(ctx, d, delays[0]), b.steadily(ctx, d, delays[1]))
	if err != nil {
		return err
	}
	for i, r := range results {
		label := fmt.Sprintf("commit delay %s, table route", delays[i])
		b.show(label, d, r)
		b.note(label+", steady records/s", r.steady)
	}
	b.atLeast("steady throughput with a delay of 5 s against none", results[1].steady/results[0].steady, 0.8)
	b.drop(ctx, b.topics[d])
	return nil
}

func (b *bench) steadily(ctx context.Context, d dataset, delay time.Duration) func() (result, error) {
	return func() (result, error) {
		var rate float64
		r, err := b.once(ctx, job{
			label: fmt.Sprint("commit delay ", delay), data: d, route: tableRoute,
			emulator: []string{"--discard", "--commit-delay", delay.String()},
			during: func(p *pipeline) (err error) {
				rate, err = steadyRate(ctx, p, d.records)
				return err
			},
		})()
		r.steady = rate
		log.Printf("commit delay %s: %.0f records/s in the steady state", delay, rate)
		return r, err
	}
}

func steadyRate(ctx context.Context, p *pipeline, records int) (float64, error) {
	var counts [2]float64
	var times [2]time.Time
	for i, share := range []float64{0.2, 0.8} {
		err := p.until("the steady state ended", func() bool {
			counts[i], times[i] = p.settled(ctx), time.Now()
			return counts[i] >= share*float64(records)
		})
		if err != nil {
			return 0, err
		}
	}
	return (counts[1] - counts[0]) / times[1].Sub(times[0]).Seconds(), nil
}
