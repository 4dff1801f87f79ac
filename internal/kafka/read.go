package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"spillway/internal/pipeline"
	"spillway/internal/record"
	"spillway/internal/record/fault"
)

// largestRead is how many bytes one fetch of a Read asks for at most. The first asks for
// few, since many callers want one record, and every lane may be one of them at once.
const largestRead = 1 << 20

// Read implements checkpoint.Log. It issues the fetches itself, because a
// consumer cannot tell when a range that ends in a hole has been read.
func (c *Cluster) Read(ctx context.Context, p record.Partition, from, to int64, visit func([]record.Record) bool) error {
	for size := int32(smallestFetch); from < to; size = min(4*size, largestRead) {
		at := fetchPosition{offset: from, leaderEpoch: -1, bytes: size}
		if to-from == 1 {
			at.bytes = 1
		}
		var u *unpacker
		err := retrying(ctx, func(ctx context.Context) (err error) {
			u, err = c.fetch(ctx, p, at)
			return err
		})
		if errors.Is(err, kerr.OffsetOutOfRange) {
			err = fmt.Errorf("offset %d: %w", from, pipeline.ErrOutOfRange)
		}
		more := false
		if err == nil {
			more, err = visitPieces(u, to, 3*int(size), visit)
		}
		if err == nil && u.next == from {
			err = kerr.OffsetNotAvailable
		}
		if err != nil || !more {
			return c.explainRead(p, err)
		}
		from = u.next
	}
	return nil
}

func (c *Cluster) explainRead(p record.Partition, err error) error {
	return c.explain(fmt.Sprintf("read %s from", p), topicGrant(p.Topic, "Read"), err)
}

// visitPieces shows visit the records below offset to, and reports whether it wants more.
func visitPieces(u *unpacker, to int64, pieceSize int, visit func([]record.Record) bool) (more bool, err error) {
	defer u.close()
	for err == nil && u.more() && u.next < to {
		var records []record.Record
		records, _, err = u.piece(pieceSize, to)
		if len(records) > 0 && !visit(records) {
			return false, nil
		}
	}
	return true, err
}

func (c *Cluster) fetch(ctx context.Context, p record.Partition, at fetchPosition) (*unpacker, error) {
	topic, err := c.Topic(ctx, p.Topic)
	if err != nil {
		return nil, err
	}
	leader, err := topic.leader(p.Index)
	if err != nil {
		return nil, err
	}
	request := newFetchRequest()
	request.MaxWaitMillis = 100
	addPartition(request, p, topic.ID, at)
	response, err := sendFetch(ctx, c.client.Broker(int(leader)), request, topic.ID != noTopicID)
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, kerr.UnknownTopicOrPartition
	}
	answer := &response.Topics[0].Partitions[0]
	u := newUnpacker(p, at.offset, answer)
	switch {
	case answer.ErrorCode != 0:
		return nil, kerr.ErrorForCode(answer.ErrorCode)
	case u.more():
		return u, nil
	case len(answer.RecordBatches) == 0 && answer.LastStableOffset > at.offset && response.ThrottleMillis == 0 && c.MayBeCompacted(ctx, p.Topic):
		u.next = answer.LastStableOffset // compaction left nothing up to the end
		return u, nil
	}
	return nil, kerr.OffsetNotAvailable
}

// MayBeCompacted tells a hole from records that are slow to come, as from tiered
// storage: a broker answers both with nothing.
func (c *Cluster) MayBeCompacted(ctx context.Context, topic string) bool {
	settings, err := c.TopicConfig(ctx, topic)
	return fault.NeedsOperator(err) || compacted(settings)
}

func compacted(settings map[string]string) bool {
	return strings.Contains(settings["cleanup.policy"], "compact")
}
