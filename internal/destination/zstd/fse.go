package zstd

import "math/bits"

const (
	stateBits = 8
	states    = 1 << stateBits
)

// The symbols of a sequence's three numbers lie one after another in the tables.
const (
	firstLiteral = 0
	firstLength  = firstLiteral + 36
	firstOffset  = firstLength + 53
	symbols      = firstOffset + windowBits + 1
)

// An fseTable codes symbols by Finite State Entropy (RFC 8878, 4.1).
//
// The decoder's state names a symbol, and a few bits lead from there to its next state. The encoder works
// backwards: by a symbol's row plus that next state, the table gives the state before and those bits.
// Its arrays take any 16-bit index, which spares the checks.
type fseTable struct {
	before, bits [1 << 16]uint8
	scale        [1 << 16]uint16 // 2 to the power of the number of bits
}

func rowOf(symbol uint) uint16 { return uint16(symbol * states) }

// step appends to gathered the bits that lead to a state.
func (t *fseTable) step(gathered uint64, row, state uint16) (_ uint64, before uint16) {
	at := row + state
	return gathered*uint64(t.scale[at]) + uint64(t.bits[at]), uint16(t.before[at])
}

// build fills the rows from a first symbol on by their counts, and describes them to the decoder.
// Every symbol gets a state, so that the table can code later blocks too.
func (t *fseTable) build(out []byte, first uint, counts []int) []byte {
	total, commonest := 0, 0
	for symbol, count := range counts {
		total += count
		if count > counts[commonest] {
			commonest = symbol
		}
	}
	shares, left := make([]int, len(counts)), states
	for symbol, count := range counts {
		shares[symbol] = 1 + count*(states-len(counts))/total
		left -= shares[symbol]
	}
	shares[commonest] += left
	out = describe(out, shares)

	// The format says how states are dealt to symbols, and how those of one symbol divide the next states among them.
	var owners [states]uint8
	position := 0
	for symbol, share := range shares {
		for range share {
			owners[position], position = uint8(symbol), (position+states/2+states/8+3)%states
		}
	}
	for state, symbol := range owners {
		rank := shares[symbol]
		shares[symbol]++
		scale := 1 << (stateBits + 1 - bits.Len(uint(rank)))
		for i := range scale {
			at := rowOf(first+uint(symbol)) + uint16(rank*scale-states+i)
			t.before[at], t.bits[at], t.scale[at] = uint8(state), uint8(i), uint16(scale)
		}
	}
	return out
}

// describe writes each share in as few bits as tell apart those that are still possible.
func describe(out []byte, shares []int) []byte {
	pending, count := uint64(stateBits-5), 4
	left := states
	for _, share := range shares {
		width := bits.Len(uint(left + 1))
		short, value := 1<<width-2-left, share+1 // so many values take one bit less
		switch {
		case value < short:
			width--
		case value >= 1<<(width-1):
			value += short
		}
		pending, count, left = pending|uint64(value)<<count, count+width, left-share
		for ; count >= 8; count -= 8 {
			out, pending = append(out, byte(pending)), pending>>8
		}
	}
	if count > 0 {
		out = append(out, byte(pending))
	}
	return out
}
