package parking

import (
	"spillway/internal/record"
)

const (
	flagReconstructed = 1 << iota
	flagUnfit
)

// encodeEntry loses nothing (invariant 6). Each entry repeats its source, so
// that it can be read whatever else in the file is damaged.
func encodeEntry(e *Entry) []byte {
	w := make(record.Encoder, 0, e.Size())
	w.Letter(&e.Letter)
	w.Time(e.ParkedAt)
	w.Int(int64(e.Attempts))
	w.Text(e.RouteError)
	w.Time(e.LookFrom)
	var flags int64
	if e.Reconstructed {
		flags |= flagReconstructed
	}
	if e.Unfit {
		flags |= flagUnfit
	}
	w.Int(flags)
	return w
}

// decodeEntry returns an entry that points into body.
func decodeEntry(body []byte) (e Entry, ok bool) {
	r := record.NewDecoder(body)
	e.Letter = r.Letter()
	e.ParkedAt = r.Time()
	e.Attempts = int(r.Int())
	e.RouteError = r.Text()
	e.LookFrom = r.Time()
	flags := r.Int()
	e.Reconstructed, e.Unfit = flags&flagReconstructed != 0, flags&flagUnfit != 0
	return e, r.Complete()
}
