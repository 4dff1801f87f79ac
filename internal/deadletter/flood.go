package deadletter

import (
	"context"
	"errors"
	"sync"

	"spillway/internal/destination"
	"spillway/internal/record"
)

// A letter must be held until it is durable, in case it has to be sent again or parked. In a flood, and with commits
// of seconds, the memory for that would set the pace of the whole pipeline. So many letters wait compressed.

const (
	floodBytes = 64 << 10 // of a delivery
	notedBytes = 64       // that are kept of each letter beside the packed ones, here and by the caller
	// mostUnpacked bounds the letters that are unpacked at once after a fault, which hits them all (invariant 8).
	mostUnpacked = 32 << 20
)

// Keep returns once every letter is durable, and says where each one is.
// With unsure set, the route may hold some of them already.
func (k *Keeper) Keep(ctx context.Context, d Delivery, unsure bool) (Places, error) {
	size := 0
	for i := range d.Letters {
		size += d.Letters[i].Size()
	}
	if d.Packed == nil || size < floodBytes || !k.Slow() || unsure || d.Vet != nil || k.Outage() != nil {
		return k.keep(ctx, d, unsure)
	}
	packed, offsets := pack(d.Letters, size)
	var weight int64
	defer func() { k.unpacked.Release(weight) }()
	recall := sync.OnceValues(func() ([]record.Letter, error) {
		if err := k.unpacked.Acquire(ctx, int64(min(size, mostUnpacked))); err != nil {
			return nil, err
		}
		weight = int64(min(size, mostUnpacked))
		return unpack(packed, len(offsets))
	})
	var unfit Unfit
	failure := k.once(ctx, func(ctx context.Context) error {
		confirm, err := k.route.Send(ctx, k.forRoute(inTime(d)))
		d.Letters = nil
		d.Packed(len(packed.Body) + notedBytes*len(offsets))
		if err == nil {
			unfit, err = confirm(ctx, recall)
		}
		return err
	})
	if failure == nil && len(unfit) == 0 {
		places := make(Places, len(offsets))
		for _, offset := range offsets {
			places[offset] = InRoute
		}
		return places, nil
	}
	var err error
	if d.Letters, err = recall(); err != nil {
		return nil, err
	}
	if failure != nil {
		return k.keep(ctx, d, true)
	}
	return k.written(inTime(d), unfit, 1)
}

func pack(letters []record.Letter, size int) (packed destination.Batch, offsets []int64) {
	w, offsets := make(record.Encoder, 0, size), make([]int64, len(letters))
	for i := range letters {
		w.Letter(&letters[i])
		offsets[i] = letters[i].Record.Offset
	}
	return destination.NewBatch(w, "", ""), offsets
}

func unpack(packed destination.Batch, count int) ([]record.Letter, error) {
	data, err := packed.Lines()
	if err != nil {
		return nil, err
	}
	r, letters := record.NewDecoder(data), make([]record.Letter, count)
	for i := range letters {
		letters[i] = r.Letter()
	}
	if !r.Complete() {
		return nil, errors.New("the letters that waited in memory cannot be read")
	}
	return letters, nil
}
