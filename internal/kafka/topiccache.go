package kafka

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

// A topicCache lets all the lanes of a topic share one description of it, for metadataAge.
// A description lists every partition, so one for each lane would cost their number squared.
type topicCache struct {
	asking singleflight.Group

	mu    sync.Mutex
	known map[string]describedTopic
}

type describedTopic struct {
	Topic
	at time.Time
}

func (c *topicCache) get(ctx context.Context, name string, describe func(context.Context) (Topic, error)) (Topic, error) {
	c.mu.Lock()
	known := c.known[name]
	c.mu.Unlock()
	if time.Since(known.at) < metadataAge {
		return known.Topic, nil
	}
	answer := c.asking.DoChan(name, func() (any, error) {
		topic, err := describe(context.WithoutCancel(ctx)) // others may be waiting for it
		if err == nil {
			c.keep(name, topic)
		}
		return topic, err
	})
	select {
	case result := <-answer:
		return result.Val.(Topic), result.Err
	case <-ctx.Done():
		return Topic{}, ctx.Err()
	}
}

func (c *topicCache) keep(name string, topic Topic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known == nil {
		c.known = map[string]describedTopic{}
	}
	c.known[name] = describedTopic{topic, time.Now()}
}
