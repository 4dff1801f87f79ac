package kafka_test

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"spillway/internal/kafka"
	"spillway/internal/kafka/kafkatest"
	"spillway/internal/pipeline"
)

func (l *log) fetcher() *kafka.Fetcher {
	f, err := l.NewFetcher(pipeline.NewBudget(1<<20), 1<<20)
	must(l.t, err)
	l.t.Cleanup(f.Close)
	return f
}

// A follower notes what its feed delivers.
type follower struct {
	pipeline.Feed
	t *testing.T

	mu      sync.Mutex
	offsets []int64
	next    int64
	errs    []error
	pauseAt int64 // unless 0, the feed is paused once it has come so far
}

func (l *log) follow(f *kafka.Fetcher, from int64) *follower {
	w := &follower{t: l.t}
	w.Feed = f.Follow(l.partition, l.id, from, func(d pipeline.Delivery) {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, r := range d.Records {
			w.offsets = append(w.offsets, r.Offset)
		}
		if w.pauseAt > 0 && d.Next >= w.pauseAt {
			w.pauseAt = 0
			w.Pause()
		}
		if w.next = max(w.next, d.Next); d.Err != nil {
			w.errs = append(w.errs, d.Err)
		}
	})
	return w
}

func (w *follower) await(next int64) (offsets []int64, errs []error) {
	w.t.Helper()
	eventually(w.t, "the feed gets there or fails", func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		offsets, errs = slices.Clone(w.offsets), slices.Clone(w.errs)
		return w.next >= next || len(errs) > 0
	})
	return offsets, errs
}

func (w *follower) want(next int64, want ...int64) {
	w.t.Helper()
	if got, errs := w.await(next); errs != nil || !slices.Equal(got, want) {
		w.t.Errorf("the feed gave %v, %v; want %v", got, errs, want)
	}
}

func TestFollowStartsExactlyWhereAsked(t *testing.T) {
	t.Parallel()
	l := newLog(t, kafkatest.Start(t))
	l.send(l.Client(), 6)
	f := l.fetcher()
	first := l.follow(f, 3)
	first.want(6, 3, 4, 5)
	first.Close()
	l.follow(f, 0).want(6, 0, 1, 2, 3, 4, 5)
	l.follow(f, 5).want(6, 5)
	last := l.follow(f, 6)
	l.send(l.Client(), 1)
	last.want(7, 6)
}

func TestFollowPassesMarkersAndAbortedRecords(t *testing.T) {
	t.Parallel()
	l := newLog(t, kafkatest.Start(t))
	committed, end := l.transactions()
	l.follow(l.fetcher(), 0).want(end, committed...)
}

func TestAnOffsetOutOfRangeEndsTheFeedAndIsNotReset(t *testing.T) {
	t.Parallel()
	l := newLog(t, kafkatest.Start(t))
	l.send(l.Client(), 6)
	l.trim(4)
	f, other := l.fetcher(), newLog(t, l.Broker)
	other.send(l.Client(), 1)
	for _, from := range []int64{2, 50} {
		w := l.follow(f, from)
		w.await(99)
		other.follow(f, 0).want(1, 0) // so the fetcher has polled again
		if got, errs := w.await(99); got != nil || len(errs) != 1 || !errors.Is(errs[0], pipeline.ErrOutOfRange) {
			t.Errorf("from %d the feed gave %v, %v", from, got, errs)
		}
	}
	l.follow(f, 4).want(6, 4, 5)
}

func TestAPauseHoldsOnlyItsPartitionAndLosesNothing(t *testing.T) {
	t.Parallel()
	l := newLog(t, kafkatest.Start(t))
	f, other, client := l.fetcher(), newLog(t, l.Broker), l.Client()
	l.send(client, 1)
	paused, flowing := l.follow(f, 0), other.follow(f, 0)
	paused.want(1, 0)
	paused.Pause()
	other.send(client, 1)
	flowing.want(1, 0) // so no poll from before the pause is left
	l.send(client, 2)
	other.send(client, 1)
	flowing.want(2, 0, 1)
	paused.want(1, 0)
	paused.Resume()
	paused.want(3, 0, 1, 2)
}

func TestAPauseEndsWithItsFeed(t *testing.T) {
	t.Parallel()
	l := newLog(t, kafkatest.Start(t))
	l.send(l.Client(), 2)
	f := l.fetcher()
	for _, started := range []bool{false, true} {
		old := l.follow(f, 0)
		if started {
			old.want(2, 0, 1)
		}
		old.Pause()
		old.Close()
		next := l.follow(f, 1)
		old.Pause()
		old.Close()
		next.want(2, 1)
		next.Close()
	}
}

func TestARecreatedTopicEndsItsFeedAndCanBeFollowedAfresh(t *testing.T) {
	t.Parallel()
	l := newLog(t, kafkatest.Start(t))
	l.send(l.Client(), 2)
	f := l.fetcher()
	old, before := l.follow(f, 0), l.extent()
	old.want(2, 0, 1)

	l.Delete(l.partition.Topic)
	l.id = l.Create(l.partition.Topic, 1).ID
	l.send(l.Client(), 4)
	if got, errs := old.await(3); len(got) != 2 || errs == nil {
		t.Errorf("the old feed gave %v, %v", got, errs)
	}
	old.Close()
	l.follow(f, 0).want(4, 0, 1, 2, 3)
	if l.extent().Source("p", l.partition) == before.Source("p", l.partition) {
		t.Error("the new topic has the identity of the old one")
	}
}

func TestAPauseStopsAHugeBatchPartWayAndTheRestFollows(t *testing.T) {
	t.Parallel()
	const count = 2000
	l := newLog(t, kafkatest.StartFake(t), "max.message.bytes=100000000")
	client, records := l.Client(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(50<<20), kgo.ManualFlushing()), make([]int64, count)
	for i := range records {
		records[i] = int64(i)
		client.Produce(t.Context(), &kgo.Record{Topic: l.partition.Topic, Value: make([]byte, 10_000)}, nil)
	}
	f, other := l.fetcher(), newLog(t, l.Broker)
	w := l.follow(f, 0)
	w.mu.Lock()
	w.pauseAt = 1
	w.mu.Unlock()
	must(t, client.Flush(t.Context()))
	w.await(1)
	other.send(l.Client(), 1)
	other.follow(f, 0).want(1, 0) // so the rest of the answer was dropped
	if got, _ := w.await(1); len(got) > 100 {
		t.Errorf("a paused feed got %d records of 10 KB, with buffers of 1 MiB", len(got))
	}
	w.Resume()
	w.want(count, records...)
}

func TestAFeedFollowsItsLeaderAndOutlivesItsSession(t *testing.T) {
	t.Parallel()
	l := newLog(t, kafkatest.StartFake(t))
	for node := range int32(2) {
		_, _, err := l.Fake.AddNode(node+1, 0)
		must(t, err)
	}
	w, client := l.follow(l.fetcher(), 0), l.Client()
	var want []int64
	for leader := range int32(4) {
		must(t, l.Fake.MoveTopicPartition(l.partition.Topic, 0, leader%3))
		l.send(client, 1)
		want = append(want, int64(leader))
		w.want(int64(len(want)), want...)
	}
	lost := make(chan struct{})
	l.Fake.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.ErrorCode = kerr.FetchSessionIDNotFound.Code
		close(lost)
		return response, nil, true
	})
	<-lost
	l.send(client, 1)
	w.want(5, 0, 1, 2, 3, 4)
}
