package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// runBytes is how much of a batch is inflated at a time, unless one record is larger.
	runBytes = 256 << 10
	// usualBatch is the most that a producer with default settings puts in a batch.
	usualBatch = 1<<20 + 64<<10
	// largestRecord is also the most that the client reads in one answer.
	largestRecord = 1 << 30
)

// An inflater streams a compressed batch as runs of whole records, so that its
// memory does not depend on the size of the batch.
type inflater struct {
	stream io.Reader
	buffer []byte
	unread []byte // in buffer
	block  []byte // for a codec that inflates whole blocks

	compressed bytes.Reader
	gzip       gzip.Reader
	lz4        *lz4.Reader
	zstd       *zstd.Decoder
	snappy     snappyReader
}

var inflaters = sync.Pool{New: func() any { return &inflater{buffer: make([]byte, runBytes), lz4: lz4.NewReader(nil)} }}

func (in *inflater) open(codec kgo.CompressionCodecType, compressed []byte) error {
	in.compressed.Reset(compressed)
	in.unread = nil
	switch codec {
	case kgo.CodecGzip:
		in.stream = &in.gzip
		return in.gzip.Reset(&in.compressed)
	case kgo.CodecSnappy:
		in.stream = &in.snappy
		in.snappy.reset(compressed)
		return nil
	case kgo.CodecLz4:
		in.stream = in.lz4
		in.lz4.Reset(&in.compressed)
		return nil
	case kgo.CodecZstd:
		return in.openZstd(compressed)
	default:
		return fmt.Errorf("unknown compression codec %d", codec)
	}
}

// openZstd inflates a batch of the usual size at once. A stream needs a window, which may be far larger than the batch.
func (in *inflater) openZstd(compressed []byte) (err error) {
	if in.zstd == nil {
		in.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return err
		}
		in.block = make([]byte, 0, usualBatch)
	}
	// DecodeAll would wait for ever on a stream that was not read to its end.
	if err := in.zstd.Reset(nil); err != nil {
		return err
	}
	whole, err := in.zstd.DecodeAll(compressed, in.block)
	if err != nil {
		in.stream = in.zstd
		return in.zstd.Reset(&in.compressed)
	}
	in.compressed.Reset(whole)
	in.stream = &in.compressed
	return nil
}

// release lets go of the fetch's buffer, and hands the inflater on.
func (in *inflater) release() {
	in.compressed.Reset(nil)
	in.snappy.reset(nil)
	inflaters.Put(in)
}

// run returns the next records, at least one, in memory that is the caller's to keep.
func (in *inflater) run() ([]byte, error) {
	filled := copy(in.buffer, in.unread)
	var err error
	for n := 0; filled < len(in.buffer) && err == nil; filled += n {
		n, err = in.stream.Read(in.buffer[filled:])
	}
	if err != nil {
		in.stream = endedStream{err}
	}
	data, whole := in.buffer[:filled], 0
	size := recordSize(data)
	for size > 0 && size <= int64(filled-whole) {
		whole += int(size)
		size = recordSize(data[whole:])
	}
	switch {
	case whole > 0:
		in.unread = data[whole:]
		return bytes.Clone(data[:whole]), nil
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case err != nil || size == 0:
		return nil, errMalformed
	case size > largestRecord:
		return nil, errTooLarge
	}
	large := make([]byte, size)
	in.unread = nil
	_, err = io.ReadFull(in.stream, large[copy(large, data):])
	return large, err
}

// An endedStream repeats how a stream ended, which not every codec does.
type endedStream struct{ err error }

func (s endedStream) Read([]byte) (int, error) { return 0, s.err }

// recordSize is that of the record which data begins with, or 0 if data does not say.
func recordSize(data []byte) int64 {
	length, n := binary.Varint(data)
	if n <= 0 || length < 0 {
		return 0
	}
	return int64(n) + min(length, largestRecord)
}

// A snappyReader reads the blocks that Java's producer frames, or the one bare block of other producers.
type snappyReader struct {
	compressed    []byte
	framed        bool
	block, unread []byte
}

func (r *snappyReader) reset(compressed []byte) {
	const magic, headerSize = "\x82SNAPPY\x00", 16
	r.compressed, r.unread = compressed, nil
	r.framed = len(compressed) >= headerSize && bytes.HasPrefix(compressed, []byte(magic))
	if r.framed {
		r.compressed = compressed[headerSize:]
	}
	if cap(r.block) > usualBatch {
		r.block = nil
	}
}

func (r *snappyReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if err := r.nextBlock(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *snappyReader) nextBlock() error {
	block := r.compressed
	if len(block) == 0 {
		return io.EOF
	}
	r.compressed = nil
	if r.framed {
		if len(block) < 4 || int64(binary.BigEndian.Uint32(block)) > int64(len(block)-4) {
			return errMalformed
		}
		end := 4 + int(binary.BigEndian.Uint32(block))
		block, r.compressed = block[4:end], block[end:]
	}
	size, err := s2.DecodedLen(block)
	if err != nil {
		return err
	}
	if size > largestRecord {
		return errTooLarge
	}
	r.block, err = s2.Decode(r.block[:cap(r.block)], block)
	r.unread = r.block
	return err
}
