package main

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"
)

// A tap stands between Spillway and the emulator, and notes what passes.
type tap struct {
	mu      sync.Mutex
	appends map[int][]tokenSeen // by partition
	queries int                 // statements that woke a warehouse
}

type tokenSeen struct {
	at   time.Time
	last int
}

var channelPartition = regexp.MustCompile(`_(\d+)_[0-9A-F]{8}/rows$`)

func (t *tap) note(r *http.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if match := channelPartition.FindStringSubmatch(r.URL.Path); match != nil {
		partition, _ := strconv.Atoi(match[1])
		last, _ := strconv.Atoi(r.URL.Query().Get("endOffsetToken"))
		t.appends[partition] = append(t.appends[partition], tokenSeen{time.Now(), last})
	}
}

// tapped is live, with a tap.
func (b *bench) tapped(ctx context.Context, j job, work func(*pipeline) error) (*tap, error) {
	e, err := b.startEmulator(ctx, false, "--discard", "--commit-delay", "1s")
	if err != nil {
		return nil, err
	}
	defer func() { _, _ = e.stop() }()
	target, err := url.Parse(e.url)
	if err != nil {
		return nil, err
	}
	t, proxy := &tap{appends: map[int][]tokenSeen{}}, httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.note(r)
		proxy.ServeHTTP(w, r)
	}))
	defer server.Close()
	err = b.live(ctx, j, emulator{e.process, server.URL}, work)
	seen, counting := e.report(ctx)
	t.queries = seen.Counters.WarehouseQueries
	return t, errors.Join(err, counting)
}

// live runs work beside a pipeline that has joined its group and sits on an empty topic.
func (b *bench) live(ctx context.Context, j job, e emulator, work func(*pipeline) error) error {
	j.during = work
	p, err := b.startPipeline(ctx, j, e)
	if err != nil {
		return err
	}
	defer b.drop(ctx, p.topic)
	err = p.until("every partition had a position", func() bool {
		offsets, _ := b.admin.FetchOffsets(ctx, "spillway-"+p.name)
		return len(offsets[p.topic]) == int(j.data.partitions)
	})
	if err == nil {
		err = work(p)
	}
	_, stopping := p.stop()
	return errors.Join(err, stopping)
}

const perSecond, seconds = 1000, 20

// trickle produces records at a steady rate, and returns when they are settled, with the time at which each was produced.
func (b *bench) trickle(ctx context.Context, p *pipeline, d dataset) ([]time.Time, error) {
	produced, started := make([]time.Time, perSecond*seconds), time.Now()
	for id := range produced {
		time.Sleep(time.Until(started.Add(time.Duration(id) * time.Second / perSecond)))
		produced[id] = time.Now()
		b.producer(d).Produce(ctx, d.record(p.topic, id), nil)
	}
	return produced, p.until("all was settled", func() bool { return p.settled(ctx) == float64(len(produced)) })
}

// waitsOf lists, in order, the seconds from the producing of each good record until a token was seen to pass it.
func waitsOf(d dataset, produced []time.Time, tokens map[int][]tokenSeen) ([]float64, error) {
	var all []float64
	for id, at := range produced {
		if d.isBad(id) {
			continue
		}
		seen := tokens[id%partitions]
		i := slices.IndexFunc(seen, func(t tokenSeen) bool { return t.last >= id/partitions })
		if i < 0 {
			return nil, errors.New("no token passed a good record")
		}
		all = append(all, seen[i].at.Sub(at).Seconds())
	}
	slices.Sort(all)
	return all, nil
}

func (b *bench) latency(ctx context.Context) error {
	d := dataset{kind: jsonOrders, partitions: partitions, badPercent: 1}
	var produced []time.Time
	t, err := b.tapped(ctx, job{label: "latency", data: d, route: topicRoute}, func(p *pipeline) (err error) {
		produced, err = b.trickle(ctx, p, d)
		return err
	})
	if err != nil {
		return err
	}
	waits, err := waitsOf(d, produced, t.appends)
	if err != nil {
		return err
	}
	b.note("1,000 records/s, median seconds from produce to append", waits[len(waits)/2])
	b.atMost("1,000 records/s, p99 seconds from produce to append", waits[len(waits)*99/100], 1.5)
	b.atMost("1,000 records/s, most appends to a channel in any second", float64(t.busiestSecond()), 10)
	return nil
}

func (t *tap) busiestSecond() (most int) {
	for _, appends := range t.appends {
		first := 0
		for i, a := range appends {
			for a.at.Sub(appends[first].at) >= time.Second {
				first++
			}
			most = max(most, i-first+1)
		}
	}
	return most
}

// idle watches for longer than the minute after which idle lanes commit.
func (b *bench) idle(ctx context.Context) error {
	const watched = 65 * time.Second
	var share float64
	t, err := b.tapped(ctx, job{label: "idle", data: dataset{kind: jsonOrders, partitions: 512}, route: tableRoute}, func(p *pipeline) error {
		before := p.cpuSoFar()
		time.Sleep(watched)
		share = (p.cpuSoFar() - before) / watched.Seconds()
		return nil
	})
	if err != nil {
		return err
	}
	b.atMost("idle with 512 partitions, percent of a core", 100*share, 2)
	b.atMost("idle, queries that wake a warehouse", float64(t.queries), 0)
	return nil
}
