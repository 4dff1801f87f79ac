package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"spillway/internal/record"
)

// A codec is one way in which producers compress.
type codec struct {
	id       kgo.CompressionCodecType
	compress func([]byte) []byte
}

func clientCodec(id kgo.CompressionCodecType, c kgo.CompressionCodec) codec {
	return codec{id, func(plain []byte) []byte {
		compressor, _ := kgo.DefaultCompressor(c)
		compressed, _ := compressor.Compress(new(bytes.Buffer), plain)
		return compressed
	}}
}

var codecs = map[string]codec{
	"none":          {kgo.CodecNone, bytes.Clone},
	"gzip":          clientCodec(kgo.CodecGzip, kgo.GzipCompression()),
	"snappy":        clientCodec(kgo.CodecSnappy, kgo.SnappyCompression()),
	"framed snappy": {kgo.CodecSnappy, func(plain []byte) []byte { return xerial.Encode(nil, plain) }},
	"lz4":           clientCodec(kgo.CodecLz4, kgo.Lz4Compression()),
	"zstd":          clientCodec(kgo.CodecZstd, kgo.ZstdCompression()),
	"streamed zstd": {kgo.CodecZstd, func(plain []byte) []byte {
		var out bytes.Buffer
		w, _ := zstd.NewWriter(&out, zstd.WithWindowSize(2<<20), zstd.WithEncoderConcurrency(1))
		_ = w.Flush() // so that the frame does not give its size
		_, _ = w.Write(plain)
		_ = w.Close()
		return out.Bytes()
	}},
}

func (c codec) batchOf(b kmsg.RecordBatch, records ...kmsg.Record) []byte {
	var plain, one []byte
	for i, r := range records {
		r.OffsetDelta = max(r.OffsetDelta, int32(i))
		one = r.AppendTo(one[:0])[1:]
		plain = append(binary.AppendVarint(plain, int64(len(one))), one...)
		b.LastOffsetDelta = max(b.LastOffsetDelta, r.OffsetDelta)
	}
	b.Magic, b.NumRecords, b.Records = 2, b.NumRecords+int32(len(records)), c.compress(plain)
	b.Attributes |= int16(c.id)
	return sealed(b.AppendTo(nil))
}

func sealed(batch []byte) []byte {
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch)-countedFrom))
	binary.BigEndian.PutUint32(batch[magicAt+1:], crc32.Checksum(batch[checkedFrom:], castagnoli))
	return batch
}

var batchOf = codecs["none"].batchOf

func oldMessage(offset, timestamp int64) []byte {
	raw := (&kmsg.MessageV1{Offset: offset, Magic: 1, Timestamp: timestamp, Value: []byte("old")}).AppendTo(nil)
	binary.BigEndian.PutUint32(raw[lengthAt:], uint32(len(raw)-countedFrom))
	binary.BigEndian.PutUint32(raw[countedFrom:], crc32.ChecksumIEEE(raw[magicAt:]))
	return raw
}

func unpack(from int64, fetched *kmsg.FetchResponseTopicPartition) (all []record.Record, next int64, err error) {
	u := newUnpacker(record.Partition{}, from, fetched)
	defer u.close()
	for err == nil && u.more() {
		var records []record.Record
		records, _, err = u.piece(10_000, math.MaxInt64)
		all = append(all, records...)
	}
	return all, u.next, err
}

func unpackAll(t *testing.T, from int64, batches []byte) []record.Record {
	t.Helper()
	records, _, err := unpack(from, &kmsg.FetchResponseTopicPartition{RecordBatches: batches})
	if err != nil {
		t.Fatal(err)
	}
	return records
}

// wantAsTheClient compares with the Kafka client's reading of the same answer.
func wantAsTheClient(t *testing.T, from int64, fetched *kmsg.FetchResponseTopicPartition, count int) {
	t.Helper()
	read, wantNext := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted()}, fetched, oldDecompressor, nil)
	var want []record.Record
	for _, r := range read.Records {
		var headers []record.Header
		for _, h := range r.Headers {
			headers = append(headers, record.Header(h))
		}
		want = append(want, record.Record{Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value, Headers: headers})
	}
	got, next, err := unpack(from, fetched)
	if err != nil || next != wantNext || len(got) != count || !reflect.DeepEqual(got, want) {
		t.Errorf("from %d: %d records up to %d, %v; want %d, like the client's %d up to %d", from, len(got), next, err, count, len(want), wantNext)
	}
}

func TestEveryCodecIsUnpackedAsTheClientWould(t *testing.T) {
	t.Parallel()
	odd := []kmsg.Record{
		{}, {Key: []byte{}, Value: []byte{}, TimestampDelta64: -5},
		{Headers: []kmsg.Header{{Key: "a"}, {Key: "a", Value: []byte{}}, {Key: "", Value: []byte("x")}}},
		{Headers: []kmsg.Header{{Key: "a", Value: []byte("1")}, {Key: "b\xff"}}, OffsetDelta: 6},
	}
	var long []kmsg.Record // some lie across two runs, and one is larger than a run
	for i := range 300 {
		long = append(long, kmsg.Record{Value: bytes.Repeat([]byte{byte(i)}, 4000+i)})
	}
	long[150].Value = bytes.Repeat([]byte("large"), runBytes/2)
	for name, c := range codecs {
		t.Run(name, func(t *testing.T) {
			cutShort := c.batchOf(kmsg.RecordBatch{FirstOffset: 400}, odd...)
			fetched := &kmsg.FetchResponseTopicPartition{RecordBatches: slices.Concat(
				oldMessage(0, 7),
				c.batchOf(kmsg.RecordBatch{FirstOffset: 1, FirstTimestamp: 1000, LastOffsetDelta: 8}, odd...),
				c.batchOf(kmsg.RecordBatch{FirstOffset: 10, Attributes: brokerTimeBit, MaxTimestamp: 99}, long...),
				batchOf(kmsg.RecordBatch{FirstOffset: 310, LastOffsetDelta: 4}), // emptied by compaction
				cutShort[:len(cutShort)-1],
			)}
			for from, count := range map[int64]int{0: 305, 3: 302, 200: 110, 312: 0} {
				wantAsTheClient(t, from, fetched, count)
			}
		})
	}
}

func TestOnlyAbortedTransactionsAreLeftOut(t *testing.T) {
	t.Parallel()
	const abort, commit, data = 0, 1, 2
	fetched := &kmsg.FetchResponseTopicPartition{AbortedTransactions: []kmsg.FetchResponseTopicPartitionAbortedTransaction{
		{ProducerID: 1, FirstOffset: 7}, {ProducerID: 1, FirstOffset: 0},
	}}
	for offset, b := range []struct{ producer, kind byte }{
		{1, data}, {2, data}, {1, data}, {1, abort}, {1, data}, {2, commit}, {1, commit}, {1, data}, {2, data}, {1, abort}, {1, data},
	} {
		batch := kmsg.RecordBatch{FirstOffset: int64(offset), ProducerID: int64(b.producer), Attributes: transactionalBit}
		if b.kind != data {
			batch.Attributes |= controlBit
		}
		fetched.RecordBatches = append(fetched.RecordBatches, batchOf(batch, kmsg.Record{Key: []byte{0, 0, 0, b.kind}})...)
	}
	wantAsTheClient(t, 0, fetched, 4)
}

func TestADamagedBatchIsNeverPassed(t *testing.T) {
	t.Parallel()
	good, second := batchOf(kmsg.RecordBatch{}, kmsg.Record{}), kmsg.RecordBatch{FirstOffset: 1, LastOffsetDelta: 5}
	flipped := batchOf(second, kmsg.Record{Value: []byte("value")})
	flipped[len(flipped)-2]++
	huge := codec{kgo.CodecGzip, func([]byte) []byte {
		return codecs["gzip"].compress(append(binary.AppendVarint(nil, math.MaxInt32), make([]byte, runBytes)...))
	}}
	damaged := map[string][]byte{"checksum": flipped, "1 GiB": huge.batchOf(second, kmsg.Record{})}
	for name, c := range codecs {
		claimsOne := second
		claimsOne.NumRecords = 1
		damaged[name+" without its record"] = c.batchOf(claimsOne)
		whole := c.batchOf(second, kmsg.Record{Value: bytes.Repeat([]byte("value"), 20)})
		damaged[name+" cut in half"] = sealed(whole[:(len(whole)+len(good))/2-4])
	}
	for name, batch := range damaged {
		records, next, err := unpack(0, &kmsg.FetchResponseTopicPartition{RecordBatches: slices.Concat(good, batch, good)})
		if len(records) != 1 || next != 1 || err == nil || !strings.Contains(err.Error(), "the batch at offset 1") {
			t.Errorf("%s: %d records up to %d, %v", name, len(records), next, err)
		}
	}
}

// It counts the process's allocations, so it does not run in parallel.
func TestAPieceOfAHugeBatchTakesLittleMemory(t *testing.T) {
	for shape, records := range map[string][]kmsg.Record{
		"alike": slices.Repeat([]kmsg.Record{{Value: make([]byte, 10_000)}}, 3000),
		"tiny":  make([]kmsg.Record, 200_000),
	} {
		for _, name := range []string{"gzip", "framed snappy", "lz4", "streamed zstd"} {
			u := newUnpacker(record.Partition{}, 0, &kmsg.FetchResponseTopicPartition{RecordBatches: codecs[name].batchOf(kmsg.RecordBatch{}, records...)})
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			piece, size, err := u.piece(pieceSize, math.MaxInt64)
			runtime.ReadMemStats(&after)
			u.close()
			if took := after.TotalAlloc - before.TotalAlloc; err != nil || size < pieceSize || size-piece[0].Size() >= pieceSize || took > 15<<20 {
				t.Errorf("%s records in %s: a piece of %d bytes took %d, %v", shape, name, size, took, err)
			}
		}
	}
}

func FuzzUnpack(f *testing.F) {
	for _, c := range codecs {
		f.Add(c.batchOf(kmsg.RecordBatch{}, kmsg.Record{Value: []byte("v"), Headers: []kmsg.Header{{Key: "k"}}}, kmsg.Record{}))
	}
	f.Fuzz(func(t *testing.T, batch []byte) {
		if len(batch) < checkedFrom {
			return
		}
		records, _, _ := unpack(0, &kmsg.FetchResponseTopicPartition{RecordBatches: sealed(bytes.Clone(batch))})
		for i := 1; i < len(records); i++ {
			if records[i].Offset <= records[i-1].Offset {
				t.Errorf("offset %d follows %d", records[i].Offset, records[i-1].Offset)
			}
		}
	})
}

func TestAnInflaterThatWasLeftInMidBatchServesTheNext(t *testing.T) {
	t.Parallel()
	one := append(binary.AppendVarint(nil, 10_000), make([]byte, 10_000)...)
	in := inflaters.New().(*inflater)
	for name, c := range codecs {
		if c.id == kgo.CodecNone {
			continue
		}
		compressed := c.compress(bytes.Repeat(one, 300))
		for range 2 {
			if err := in.open(c.id, compressed); err != nil {
				t.Fatal(name, err)
			}
			if run, err := in.run(); err != nil || !bytes.Equal(run, bytes.Repeat(one, runBytes/len(one))) {
				t.Errorf("%s: a run of %d bytes, %v", name, len(run), err)
			}
		}
	}
}
