package kafka

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"sync"
	"time"

	"spillway/internal/deadletter"
	"spillway/internal/deadletter/ledger"
	"spillway/internal/record"
	"spillway/internal/record/fault"
)

// QueueOptions describe a queue.
type QueueOptions struct {
	Topic string
	// Pipeline is set for a pipeline's route. Other pipelines' letters are then left out, and the topic need not exist yet.
	Pipeline string
	Headers  deadletter.HeaderSet
	// These apply to a topic that Prepare creates.
	Retention      time.Duration             // zero is for ever
	MaxMessageSize func(context.Context) int // zero is the brokers' default
}

// ErrCompacted refuses a topic that would delete letters with the same key.
var ErrCompacted = errors.New("it is compacted, so Kafka would delete letters that share a key")

// A Queue keeps dead letters in a topic, as their original key and value.
type Queue struct {
	cluster *Cluster
	options QueueOptions

	mu       sync.Mutex
	producer *producer // nil until Prepare succeeds, and after a failure
}

// Queue returns the queue in a topic of this cluster.
func (c *Cluster) Queue(o QueueOptions) *Queue { return &Queue{cluster: c, options: o} }

func (q *Queue) String() string {
	return fmt.Sprintf("topic %s in Kafka at %s", q.options.Topic, q.cluster)
}

// Traits implements deadletter.Queue.
func (q *Queue) Traits() deadletter.Traits {
	return deadletter.Traits{Name: ledger.QueueName{Topic: q.options.Topic}, Ordered: true}
}

// Ledger implements deadletter.Queue.
func (q *Queue) Ledger() ledger.Store { return q.cluster.Ledger(q.options.Topic) }

// Close ends the queue's producer.
func (q *Queue) Close() { q.discard(q.current()) }

func (q *Queue) current() *producer {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.producer
}

// discard drops a producer with all that it has buffered, so that nothing of a
// failed attempt is sent after the next one has looked for it.
func (q *Queue) discard(p *producer) {
	q.mu.Lock()
	if q.producer == p {
		q.producer = nil
	}
	q.mu.Unlock()
	if p != nil {
		p.close()
	}
}

// Prepare implements deadletter.Queue.
func (q *Queue) Prepare(ctx context.Context) error {
	_, err := q.prepare(ctx)
	return err
}

func (q *Queue) prepare(ctx context.Context) (*producer, error) {
	name := q.options.Topic
	topic, err := q.cluster.ensureTopic(ctx, name, -1, q.newTopicSettings)
	if err != nil {
		return nil, err
	}
	// Without the right to read the settings, Kafka's defaults are the best guess.
	settings, err := q.cluster.TopicConfig(ctx, name)
	if err != nil && !denied(err) {
		return nil, err
	}
	if compacted(settings) {
		return nil, fault.WithRemedy(fmt.Errorf("%s cannot be the dead letter route: %w", q, ErrCompacted),
			"Set its cleanup.policy to delete, or name another topic in dead_letters.topic.name.")
	}
	shape := topicShape{id: topic.ID, partitions: len(topic.Leaders), limit: defaultMessageLimit, ownClock: settings["message.timestamp.type"] == "CreateTime"}
	if limit, err := strconv.Atoi(settings["max.message.bytes"]); err == nil {
		shape.limit = limit
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	if old := q.producer; old != nil {
		if old.topicShape == shape {
			return old, nil
		}
		defer old.close()
	}
	q.producer, err = q.cluster.newProducer(name, shape)
	return q.producer, err
}

func (q *Queue) newTopicSettings(ctx context.Context) map[string]string {
	settings := map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
	if q.options.Retention > 0 {
		settings["retention.ms"] = strconv.FormatInt(q.options.Retention.Milliseconds(), 10)
	}
	if size := q.options.MaxMessageSize(ctx); size > 0 {
		settings["max.message.bytes"] = strconv.Itoa(size)
	}
	return settings
}

func (q *Queue) ready(ctx context.Context) (*producer, error) {
	if p := q.current(); p != nil {
		return p, nil
	}
	return q.prepare(ctx)
}

// Write implements deadletter.Queue.
func (q *Queue) Write(ctx context.Context, d deadletter.Delivery) (deadletter.Unfit, error) {
	p, err := q.ready(ctx)
	if err != nil {
		return nil, err
	}
	unfit, err := q.write(ctx, p, d.Letters)
	if err != nil || len(unfit) == 0 {
		return unfit, err
	}
	// The topic's limit may have been raised since the producer was built.
	if fresh, err := q.prepare(ctx); err == nil && fresh.limit > p.limit {
		return q.write(ctx, fresh, slices.DeleteFunc(slices.Clone(d.Letters), func(l record.Letter) bool { return unfit[l.Record.Offset] == nil }))
	}
	return unfit, nil
}

func (q *Queue) write(ctx context.Context, p *producer, letters []record.Letter) (deadletter.Unfit, error) {
	source := letters[0].Source
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(source.Topic))
	partition := int32((uint64(hash.Sum32()) + uint64(source.Partition)) % uint64(p.partitions))

	unfit, err := p.write(ctx, partition, letters, &q.options.Headers)
	if err != nil {
		q.discard(p)
	}
	return unfit, q.cluster.explain("write to topic "+q.options.Topic+" in", topicGrant(q.options.Topic, "Write"), err)
}

// Send implements deadletter.Queue. Brokers confirm a letter as they take it.
func (q *Queue) Send(ctx context.Context, d deadletter.Delivery) (deadletter.Confirm, error) {
	unfit, err := q.Write(ctx, d)
	return func(context.Context, func() ([]record.Letter, error)) (deadletter.Unfit, error) { return unfit, nil }, err
}
