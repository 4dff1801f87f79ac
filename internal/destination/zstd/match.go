package zstd

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// A sequence is some literals, which stand for themselves, and then a copy of earlier text.
type sequence struct {
	literals uint32
	length   uint32 // of the copy, less 3
	offset   uint32 // how far back the copy begins, plus 3. It is 1 for "as far as the one before"
}

// A repeat is text[from:to], which also stands so far back.
type repeat struct{ from, to, back uint32 }

const (
	hashBits = 14
	shortest = 4 // repeat
	// margin is more than the matcher reads past a position. It begins no repeat in so much of a block's end.
	margin = 40

	sixBytes, eightBytes = 1<<48 - 1, 1<<64 - 1
)

// A matcher finds repeats.
type matcher struct {
	// seen has, by the hash of a few bytes, the low bits of the position where they last stood.
	// That is only a guess, which is checked against the text.
	seen [1 << hashBits]uint16
	// Stride is how far apart the positions are that it tries, and mask says how many bytes must agree there.
	// Few and long repeats are the quickest to code. Where little repeats, as in prose, it takes more and shorter ones.
	stride uint
	mask   uint64

	repeats   [blockSize / shortest]repeat
	sequences [blockSize / shortest]sequence
	literals  [blockSize + margin]byte
}

func (m *matcher) reset() {
	clear(m.seen[:])
	m.stride, m.mask = 1, eightBytes
}

// match splits a block, text[from:to], into sequences and their literals.
func (m *matcher) match(text []byte, from, to int) (literals []byte, sequences []sequence) {
	start := unsafe.Pointer(unsafe.SliceData(text))
	repeats := m.find(start, uint(max(from, 1)), uint(max(to-margin, 0)))
	kept, rest := m.gather(start, uint(from), repeats)
	kept += uint(copy(m.literals[kept:], text[rest:to]))
	switch size := uint(to - from); {
	case from == 0 && kept > size/4 && m.mask == eightBytes:
		m.reset()
		m.mask = sixBytes
		return m.match(text, from, to)
	case kept > size/5 || m.mask == sixBytes:
		m.stride = 1
	default:
		m.stride = 3
	}
	return m.literals[:kept], m.sequences[:len(repeats)]
}

// load reads 8 bytes without a check of the bounds, which margin and the tests take the place of.
func load(text unsafe.Pointer, at uint) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(text, at))[:])
}

// agreeing counts the bits that 8 bytes have in common with those so far back, up to the first that differs.
func agreeing(text unsafe.Pointer, at, back uint) uint {
	return uint(bits.TrailingZeros64(load(text, at) ^ load(text, at-back)))
}

// find lists the repeats that begin in [at, limit). It does no more, so that all it needs stays in registers.
func (m *matcher) find(text unsafe.Pointer, at, limit uint) []repeat {
	count, back, lastEnd := uint(0), uint(1), at
	for at < limit {
		word := load(text, at) & m.mask
		slot := &m.seen[word*0x9E3779B185EBCA87>>(64-hashBits)]
		guess := uint(uint16(at) - *slot)
		*slot = uint16(at)
		var end uint
		switch {
		case uint32(load(text, at+2)) == uint32(load(text, at+2-back)):
			// Past a digit or two that differ, a row goes on like the one that it last matched.
			at += 2
			end = at + 4
		case word == load(text, at-guess)&m.mask && guess != 0:
			back, end = guess, at+6
		default:
			at += m.stride + (at-lastEnd)>>5 // faster through noise
			continue
		}
		// Most repeats end within 16 more bytes. Those are measured without a branch, which would be mispredicted.
		first := agreeing(text, end, back)
		length := first + agreeing(text, end+8, back)&-(first/64)
		end += length / 8
		for more := length / 2; more == 64 && end < limit; end += more / 8 {
			more = agreeing(text, end, back)
		}
		r := &m.repeats[count%uint(len(m.repeats))]
		r.from, r.to, r.back = uint32(at), uint32(end), uint32(back)
		at, lastEnd, count = end, end, count+1
	}
	return m.repeats[:count]
}

// gather makes sequences of the repeats from a position on. It returns how many literals they have, and where they end.
func (m *matcher) gather(text unsafe.Pointer, at uint, repeats []repeat) (kept, end uint) {
	lastBack := uint32(0)
	for i := range repeats {
		r := &repeats[i]
		from, back := uint(r.from), uint(r.back)
		run := from - at
		if from >= back+8 { // the repeat may have begun before it was found
			run -= uint(bits.LeadingZeros64(load(text, from-8)^load(text, from-8-back)|1)) / 8
			run &^= uint(int(run) >> (bits.UintSize - 1)) // at least 0, without a branch
		}
		to := unsafe.Add(unsafe.Pointer(&m.literals), kept)
		*(*[16]byte)(to) = *(*[16]byte)(unsafe.Add(text, at))
		*(*[16]byte)(unsafe.Add(to, 16)) = *(*[16]byte)(unsafe.Add(text, at+16))
		for done := uint(32); done < run; done += 16 {
			*(*[16]byte)(unsafe.Add(to, done)) = *(*[16]byte)(unsafe.Add(text, at+done))
		}
		if run == 0 { // the format then gives the offset 1 another meaning
			lastBack = 0
		}
		offset := r.back + 3
		if r.back == lastBack {
			offset = 1
		}
		q := &m.sequences[i]
		q.literals, q.length, q.offset = uint32(run), r.to-uint32(at+run)-3, offset
		kept, at, lastBack = kept+run, uint(r.to), r.back
	}
	return kept, at
}
