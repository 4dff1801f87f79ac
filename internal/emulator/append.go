package emulator

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	appendsPerSecond = 10
	// rememberedAppends is how far back a resent append is recognised.
	rememberedAppends = 1024
	maxInflatedBytes  = 512 << 20
)

// A batch is an acknowledged append. It waits as it was sent, compressed.
type batch struct {
	body                 []byte
	encoding             string
	startToken, endToken *string
	fingerprint          uint64
	due                  time.Time
}

var (
	fingerprintSeed = maphash.MakeSeed()
	zstdDecoder     = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxInflatedBytes))
	})
)

func (b *batch) rows() ([]byte, error) {
	switch b.encoding {
	case "":
		return b.body, nil
	case "zstd":
		decoder, err := zstdDecoder()
		if err != nil {
			return nil, err
		}
		return decoder.DecodeAll(b.body, nil)
	case "gzip":
		reader, err := gzip.NewReader(bytes.NewReader(b.body))
		if err != nil {
			return nil, err
		}
		rows, err := io.ReadAll(io.LimitReader(reader, maxInflatedBytes+1))
		if len(rows) > maxInflatedBytes {
			return nil, errors.New("too large once decompressed")
		}
		return rows, err
	}
	return nil, fmt.Errorf("unknown Content-Encoding %q", b.encoding)
}

func (e *Emulator) appendRows(r *request) *reply {
	key, refusal := e.admit(r)
	if refusal != nil {
		return refusal
	}
	var limit int
	e.locked(func() { limit = e.trouble.requestLimit })
	if len(r.body) > limit {
		return e.failure(r, http.StatusRequestEntityTooLarge, CodeTooLarge, "The request body is too large.")
	}
	sequencer, row, ok := r.continuation()
	if !ok {
		return e.malformed(r, "The continuationToken is missing or was not issued here.")
	}
	b, err := e.readBatch(r)
	if err != nil {
		return e.malformed(r, "The rows cannot be read: %v.", err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	ch := e.channels[key]
	switch {
	case !e.hasPipe(key):
		return e.noPipe(r)
	case ch == nil:
		return e.failure(r, http.StatusBadRequest, CodeNoChannel, "")
	case sequencer != ch.Sequencer:
		return e.stale(r, CodeStaleToken, "The channel was opened again.")
	case ch.Code != CodeSuccess:
		return e.failure(r, http.StatusConflict, ch.Code, "The channel is invalid and must be reopened.")
	case row > ch.NextRow:
		e.violate("channel %s: the continuation token was never issued", key.Name)
		return e.failure(r, http.StatusConflict, CodeRowSequenceGap, "The row sequencer skips ahead.")
	case row < ch.NextRow:
		return e.replayed(r, ch, row, b)
	}
	e.enqueue(ch, b)
	e.counters.AppendedBytes += int64(len(r.body))
	return acknowledge(sequencer, row)
}

func (r *request) continuation() (sequencer, row int64, ok bool) {
	first, second, _ := strings.Cut(r.URL.Query().Get("continuationToken"), "_")
	sequencer, err1 := strconv.ParseInt(first, 10, 64)
	row, err2 := strconv.ParseInt(second, 10, 64)
	return sequencer, row, err1 == nil && err2 == nil && row >= 0
}

func (e *Emulator) readBatch(r *request) (*batch, error) {
	query := r.URL.Query()
	optional := func(name string) *string {
		if !query.Has(name) {
			return nil
		}
		return new(query.Get(name))
	}
	b := &batch{
		body:       r.body,
		encoding:   r.Header.Get("Content-Encoding"),
		startToken: optional("startOffsetToken"),
		endToken:   cmp.Or(optional("endOffsetToken"), optional("offsetToken")),
	}
	b.fingerprint = maphash.Bytes(fingerprintSeed, b.body)
	if b.endToken != nil {
		b.fingerprint ^= maphash.String(fingerprintSeed, *b.endToken)
	}
	if e.opts.Discard {
		b.body = nil
		return b, nil
	}
	rows, err := b.rows()
	if err == nil && !bytes.HasSuffix(rows, []byte("\n")) {
		err = errors.New("the body is empty or its last line does not end")
	}
	return b, err
}

// enqueue accepts the channel's next batch. The caller holds mu.
func (e *Emulator) enqueue(ch *channel, b *batch) {
	now := time.Now()
	b.due = now.Add(e.opts.CommitDelay)
	ch.pending = append(ch.pending, b)
	ch.accepted[ch.NextRow] = b.fingerprint
	delete(ch.accepted, ch.NextRow-rememberedAppends)
	ch.NextRow++
	e.wakeCommitter()
	if !e.opts.CheckRate {
		return
	}
	if len(ch.arrivals) == appendsPerSecond {
		if now.Sub(ch.arrivals[0]) < time.Second {
			e.violate("channel %s: more than %d appends in a second", ch.Key.Name, appendsPerSecond)
		}
		ch.arrivals = ch.arrivals[1:]
	}
	ch.arrivals = append(ch.arrivals, now)
}

// replayed answers an append whose token is used up. Nothing is stored. The caller holds mu.
func (e *Emulator) replayed(r *request, ch *channel, row int64, b *batch) *reply {
	if first, known := ch.accepted[row]; known && first != b.fingerprint {
		e.violate("channel %s: a used continuation token came with other rows, which were dropped", ch.Key.Name)
	}
	if e.opts.Quirks.RefuseReplay {
		return e.stale(r, CodeInvalidRowSequencer, "The continuation token was already used.")
	}
	return acknowledge(ch.Sequencer, row)
}

func acknowledge(sequencer, row int64) *reply {
	next := channelState{Sequencer: sequencer, NextRow: row + 1}.continuationToken()
	return jsonReply(http.StatusOK, object{"next_continuation_token": next, "status_code": 0, "message": nil})
}

func (e *Emulator) stale(r *request, code, message string) *reply {
	if e.opts.Quirks.StaleIsConflict {
		return e.failure(r, http.StatusConflict, code, message)
	}
	return e.failure(r, http.StatusBadRequest, code, message)
}

// A flight is an append that has not been answered yet.
type flight struct{ overtaken bool }

// watchAppend looks out for a second append by the same writer, until done is
// called. It is no violation if the writer had given up on the first.
func (e *Emulator) watchAppend(r *request) (done func()) {
	sequencer, _, _ := r.continuation()
	e.mu.Lock()
	defer e.mu.Unlock()
	key, _ := e.target(r)
	ch := e.channels[key]
	if ch == nil || ch.Sequencer != sequencer {
		return func() {}
	}
	if ch.inFlight != nil {
		ch.inFlight.overtaken = true
	}
	mine := &flight{}
	ch.inFlight = mine
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if !mine.overtaken {
			ch.inFlight = nil
		} else if r.Context().Err() == nil {
			e.violate("channel %s: two appends were in flight at once", key.Name)
		}
	}
}
