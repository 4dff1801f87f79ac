package destination

import (
	"bytes"
	"fmt"
	"runtime"
	"sync"
	"time"

	library "github.com/klauspost/compress/zstd"

	"spillway/internal/destination/zstd"
)

// MaxRequest is Snowflake's limit on the compressed body of one append.
const MaxRequest = 4 << 20

// BatchLimit is the most uncompressed bytes to put in a batch of several
// records: so much fits a request however badly it compresses.
const BatchLimit = MaxRequest - 64<<10

// A Batch is the rows of one append. It waits compressed.
type Batch struct {
	Body       []byte // one zstd frame of JSON objects, each ended by a line feed
	Size       int    // of the lines before compression
	FirstToken string
	LastToken  string // becomes the channel's token when the batch commits
	// Since is a past time on the store's clock, or zero. A RefusalQuery since then finds the batch's refusals.
	Since time.Time
}

var decoder = sync.OnceValue(func() *library.Decoder {
	d, err := library.NewReader(nil)
	if err != nil {
		panic(err) // there are no options
	}
	return d
})

// A compressor is the memory for compressing one batch.
type compressor struct {
	encoder zstd.Encoder
	frame   []byte
}

// compressors bounds that memory, however many callers there are (invariant 8). Each is made at its first use.
var compressors = func() chan *compressor {
	idle := make(chan *compressor, min(runtime.GOMAXPROCS(0), 8))
	for range cap(idle) {
		idle <- nil
	}
	return idle
}()

// NewBatch compresses lines, which it does not keep.
func NewBatch(lines []byte, firstToken, lastToken string) Batch {
	return Batch{Body: compress(lines), Size: len(lines), FirstToken: firstToken, LastToken: lastToken}
}

func compress(lines []byte) []byte {
	c := <-compressors
	if c == nil {
		c = new(compressor)
	}
	defer func() { compressors <- c }()
	frame := c.encoder.Append(c.frame[:0], lines)
	if cap(frame) > 2*MaxRequest {
		return frame
	}
	c.frame = frame
	return bytes.Clone(frame)
}

// Fits reports whether lines can go to Snowflake in one request.
func Fits(lines []byte) bool {
	const framing = 1 << 10 // zstd never grows 4 MiB by more
	return len(lines) <= MaxRequest-framing || len(NewBatch(lines, "", "").Body) <= MaxRequest
}

// Lines returns the batch's rows as they were before compression.
func (b Batch) Lines() ([]byte, error) {
	lines, err := decoder().DecodeAll(b.Body, make([]byte, 0, b.Size))
	if err != nil {
		return nil, fmt.Errorf("decompress the batch: %w", err)
	}
	return lines, nil
}
