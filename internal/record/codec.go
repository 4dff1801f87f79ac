package record

import (
	"encoding/binary"
	"time"
)

// An Encoder appends values in the binary form of the parking lot and of a replay's
// temporary file. Parked letters outlive a release, so the form must never change.
//
// Numbers are varints. Bytes and lists follow their length, which is -1 for nil (invariant 6).
type Encoder []byte

// Int appends a number.
func (w *Encoder) Int(n int64) { *w = binary.AppendVarint(*w, n) }

func (w *Encoder) length(n int, null bool) {
	if null {
		n = -1
	}
	w.Int(int64(n))
}

// Ints appends a list of numbers.
func (w *Encoder) Ints(list []int) {
	w.length(len(list), list == nil)
	for _, n := range list {
		w.Int(int64(n))
	}
}

// Bytes appends bytes, and keeps nil apart from empty.
func (w *Encoder) Bytes(b []byte) {
	w.length(len(b), b == nil)
	*w = append(*w, b...)
}

// Text appends a string.
func (w *Encoder) Text(s string) {
	w.length(len(s), false)
	*w = append(*w, s...)
}

// Time appends an instant, without its zone.
func (w *Encoder) Time(t time.Time) {
	w.Int(t.Unix())
	w.Int(int64(t.Nanosecond()))
}

// Record appends a whole record.
func (w *Encoder) Record(r *Record) {
	w.Text(r.Topic)
	w.Int(int64(r.Partition))
	w.Int(r.Offset)
	w.Int(r.Timestamp)
	w.Bytes(r.Key)
	w.Bytes(r.Value)
	w.length(len(r.Headers), r.Headers == nil)
	for _, h := range r.Headers {
		w.Text(h.Key)
		w.Bytes(h.Value)
	}
}

// Letter appends all of a letter but for Reconstructed.
func (w *Encoder) Letter(l *Letter) {
	w.Text(l.Source.Pipeline)
	w.Text(l.Source.Topic)
	w.Int(int64(l.Source.Partition))
	w.Text(l.Source.Hash)
	w.Record(&l.Record)
	w.Text(string(l.Failure.Stage))
	w.Text(string(l.Failure.Code))
	w.Text(l.Failure.Column)
	w.Text(l.Failure.Message)
	w.Time(l.FailedAt)
	w.Bytes(l.Document)
	w.Ints(l.Rows)
}

// A Decoder reads what an Encoder wrote. It gives zero values from its first failure on.
type Decoder struct {
	rest   []byte
	failed bool
}

// NewDecoder reads from data. The bytes that it returns point into data.
func NewDecoder(data []byte) *Decoder { return &Decoder{rest: data} }

// Complete reports whether all the data was read, and without a failure.
func (r *Decoder) Complete() bool { return !r.failed && len(r.rest) == 0 }

func (r *Decoder) fail() { r.rest, r.failed = nil, true }

// Int reads a number.
func (r *Decoder) Int() int64 {
	n, size := binary.Varint(r.rest)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// length is -1 for nil, and never more than the bytes that are left.
func (r *Decoder) length() int {
	n := r.Int()
	if n < -1 || n > int64(len(r.rest)) {
		r.fail()
		return -1
	}
	return int(n)
}

// Ints reads a list of numbers.
func (r *Decoder) Ints() []int { return decodeList(r, func() int { return int(r.Int()) }) }

// Bytes reads bytes, which may be nil.
func (r *Decoder) Bytes() []byte {
	n := r.length()
	if n < 0 {
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Text reads a string.
func (r *Decoder) Text() string { return string(r.Bytes()) }

// Time reads an instant, in UTC.
func (r *Decoder) Time() time.Time { return time.Unix(r.Int(), r.Int()).UTC() }

// Record reads a whole record.
func (r *Decoder) Record() Record {
	return Record{
		Topic: r.Text(), Partition: int32(r.Int()), Offset: r.Int(), Timestamp: r.Int(), Key: r.Bytes(), Value: r.Bytes(),
		Headers: decodeList(r, func() Header { return Header{Key: r.Text(), Value: r.Bytes()} }),
	}
}

// Letter reads what Encoder.Letter wrote.
func (r *Decoder) Letter() Letter {
	return Letter{
		Source:   Source{Pipeline: r.Text(), Topic: r.Text(), Partition: int32(r.Int()), Hash: r.Text()},
		Record:   r.Record(),
		Failure:  Failure{Stage: Stage(r.Text()), Code: Code(r.Text()), Column: r.Text(), Message: r.Text()},
		FailedAt: r.Time(), Document: r.Bytes(), Rows: r.Ints(),
	}
}

func decodeList[T any](r *Decoder, item func() T) []T {
	n := r.length()
	if n < 0 {
		return nil
	}
	list := []T{}
	for len(list) < n && !r.failed {
		list = append(list, item())
	}
	return list
}
