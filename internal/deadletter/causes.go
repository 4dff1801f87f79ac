package deadletter

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"

	"spillway/internal/packed"
	"spillway/internal/record"
)

// Causes counts letters by cause. A column can be any key of any record, so each letter may
// have a cause of its own. Past the first few thousand, causes are therefore sorted into
// piles in a temporary file, and counted a pile at a time. The zero value is empty.
type Causes struct {
	first map[Cause]*int
	piles []pile
	log   packed.Log
}

// A pile has a cause once for each of its letters.
type pile struct {
	stored []packed.Ref
	newest record.Encoder
}

// A CauseCount says how many letters have a cause.
type CauseCount struct {
	Cause
	Letters int
}

const (
	firstCauses = 10_000
	pileCount   = 256
	pilePiece   = 8 << 10
)

var pileSeed = maphash.MakeSeed()

// Add counts a letter.
func (c *Causes) Add(cause Cause) {
	if c.first == nil {
		c.first = map[Cause]*int{}
	}
	if count := c.first[cause]; count != nil {
		*count++
		return
	}
	if len(c.first) < firstCauses {
		// Its text may share memory with the whole letter.
		c.first[Cause{record.Code(strings.Clone(string(cause.Code))), strings.Clone(cause.Column)}] = new(1)
		return
	}
	if c.piles == nil {
		c.piles = make([]pile, pileCount)
	}
	p := &c.piles[maphash.Comparable(pileSeed, cause)%pileCount]
	p.newest.Text(string(cause.Code))
	p.newest.Text(cause.Column)
	if len(p.newest) >= pilePiece {
		p.stored, p.newest = append(p.stored, c.log.Add(p.newest)), p.newest[:0]
	}
}

// Commonest lists at most so many causes, by their number of letters and then by name. It also counts all the causes.
func (c *Causes) Commonest(most int) (top []CauseCount, causes int) {
	for found := range c.all {
		causes++
		if len(top) < most || found.compare(top[most-1]) < 0 {
			at, _ := slices.BinarySearchFunc(top, found, CauseCount.compare)
			top = slices.Insert(top, at, found)[:min(len(top)+1, most)]
		}
	}
	return top, causes
}

func (a CauseCount) compare(b CauseCount) int {
	return cmp.Or(b.Letters-a.Letters, cmp.Compare(a.Code, b.Code), cmp.Compare(a.Column, b.Column))
}

func (c *Causes) all(yield func(CauseCount) bool) {
	for cause, count := range c.first {
		if !yield(CauseCount{cause, *count}) {
			return
		}
	}
	counts := map[Cause]int{}
	count := func(piece []byte) {
		for r := record.NewDecoder(piece); !r.Complete(); {
			counts[Cause{record.Code(r.Text()), r.Text()}]++
		}
	}
	for _, p := range c.piles {
		clear(counts)
		count(p.newest)
		for _, ref := range p.stored {
			count(c.log.Get(ref))
		}
		for cause, letters := range counts {
			if !yield(CauseCount{cause, letters}) {
				return
			}
		}
	}
}
