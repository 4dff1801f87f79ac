package pipeline

import (
	"errors"
	"fmt"

	"spillway/internal/checkpoint"
	"spillway/internal/record"
)

// A Fetcher streams partitions.
type Fetcher interface {
	// Follow delivers a partition's records from an offset on. Deliver must not block.
	Follow(p record.Partition, topicID string, from int64, deliver func(Delivery)) Feed
}

// A Feed is a partition that is being followed.
type Feed interface {
	// Pause is called when the lane holds more than its share of memory. A little more may still be delivered.
	Pause()
	Resume()
	// Close ends the feed, and may be called again. A delivery under way may still arrive.
	Close()
}

// A Delivery is the next stretch of a partition, or the error that ends its feed.
type Delivery struct {
	Records []record.Record
	Next    int64 // the offset after these records and any markers among them
	Epoch   int32 // the leader epoch at Next-1, or a later one
	Stable  int64
	Err     error
}

// A Truncation reports that the log lost records that had been delivered.
type Truncation struct {
	At int64 // the first offset lost
}

func (t *Truncation) Error() string { return fmt.Sprintf("the log was truncated at offset %d", t.At) }

// ErrOutOfRange reports an offset that the log does not hold.
var ErrOutOfRange = errors.New("the offset is outside the log")

// A Group is a membership of a consumer group.
type Group interface {
	checkpoint.Positions
	// Join starts to report assignments to the member.
	Join(member Member) error
	Leave()
}

// A Member hears what its group decides. Calls do not overlap.
type Member struct {
	Assigned func([]record.Partition)
	Revoked  func([]record.Partition) // the partitions are still ours until it returns
	Lost     func([]record.Partition) // they may have another owner already
	Failed   func(error)              // the group refuses us; joining is retried
}
