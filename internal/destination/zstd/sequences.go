package zstd

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// An alphabet says how literal counts or match lengths are written: as a symbol, which
// gives a number's range, and extra bits, which give its place in that.
type alphabet struct {
	// These are by a small number. Their last place is for the large number at hand.
	row, extra [small + 1]uint16
	scale      [small + 1]uint32 // 2 to the power of the number of extra bits
	large      uint              // the symbol of the first large numbers. Each further one covers twice as many
}

const smallBits, small = 7, 1 << 7

// newAlphabet takes how many numbers have a symbol to themselves, and how many share each of the next symbols.
func newAlphabet(first uint, alone int, sharing ...uint32) alphabet {
	a, number := alphabet{large: first}, 0
	for _, scale := range append(slices.Repeat([]uint32{1}, alone), sharing...) {
		for extra := range scale {
			a.row[number], a.extra[number], a.scale[number] = rowOf(a.large), uint16(extra), scale
			number++
		}
		a.large++
	}
	return a
}

// place says where the arrays have a number.
func (a *alphabet) place(number uint32) uint32 {
	if number < small {
		return number
	}
	top := topBit(uint64(number))
	a.row[small], a.extra[small], a.scale[small] = rowOf(a.large+top-smallBits), uint16(number-1<<top), 1<<top
	return small
}

// topBit is the position of the highest bit that is set. It is also an offset's symbol, whose extra bits are the lower ones.
func topBit(number uint64) uint { return uint(bits.Len64(number|1) - 1) }

// A sequenceCoder has the table that the decoder was last sent.
type sequenceCoder struct {
	literals, lengths alphabet
	table             fseTable
	// stream has room for a block's sequences, each of which takes less than 16 bytes.
	stream [streamSize + 8]byte
}

const streamSize = blockSize / shortest * 16

// reset takes the alphabets from the format (RFC 8878, 3.1.1.3.2.1.1).
func (c *sequenceCoder) reset() {
	c.literals = newAlphabet(firstLiteral, 16, 2, 2, 2, 2, 4, 4, 8, 8, 16, 64)
	c.lengths = newAlphabet(firstLength, 32, 2, 2, 2, 2, 4, 4, 8, 8, 16, 16, 32)
}

// append writes a block's sequences, after new tables if asked for.
func (c *sequenceCoder) append(out []byte, sequences []sequence, newTables bool) []byte {
	const threeNewTables, threeLastTables = 0b10_10_10_00, 0b11_11_11_00
	switch n := len(sequences); {
	case n == 0:
		return append(out, 0)
	case n < 0x80:
		out = append(out, byte(n))
	case n < 0x7F00:
		out = append(out, byte(n>>8)+0x80, byte(n))
	default:
		out = binary.LittleEndian.AppendUint16(append(out, 0xFF), uint16(n-0x7F00))
	}
	if !newTables {
		return append(append(out, threeLastTables), c.write(sequences)...)
	}
	var counts [symbols]int
	for _, q := range sequences {
		counts[c.literals.row[c.literals.place(q.literals)]/states]++
		counts[c.lengths.row[c.lengths.place(q.length)]/states]++
		counts[firstOffset+topBit(uint64(q.offset))]++
	}
	out = c.table.build(append(out, threeNewTables), firstLiteral, counts[firstLiteral:firstLength])
	out = c.table.build(out, firstOffset, counts[firstOffset:])
	out = c.table.build(out, firstLength, counts[firstLength:firstOffset])
	return append(out, c.write(sequences)...)
}

// write begins with the last sequence, as the decoder reads the bits backwards.
//
// A sequence's bits are gathered in one number, highest first, under a leading 1 that shows how many they are.
// An offset comes first, and brings that 1 with it.
func (c *sequenceCoder) write(sequences []sequence) []byte {
	var w cursor
	var literalState, lengthState, offsetState uint16
	for i := len(sequences) - 1; i >= 0; i-- {
		q := &sequences[i]
		l, n, offset := c.literals.place(q.literals), c.lengths.place(q.length), uint64(q.offset)
		extras := (offset*uint64(c.lengths.scale[n])+uint64(c.lengths.extra[n]))*uint64(c.literals.scale[l]) + uint64(c.literals.extra[l])
		// The last sequence leads to no state. A few others have too many bits to be written at once.
		last, apart := i == len(sequences)-1, extras >= 1<<32
		gathered := extras
		if apart {
			gathered = 1
		}
		gathered, literalState = c.table.step(gathered, c.literals.row[l], literalState)
		gathered, lengthState = c.table.step(gathered, c.lengths.row[n], lengthState)
		gathered, offsetState = c.table.step(gathered, rowOf(firstOffset+topBit(offset)), offsetState)
		if !last {
			w = c.put(w, gathered)
		}
		if last || apart {
			w = c.put(w, extras)
		}
	}
	// The decoder begins at a 1, and then reads the first states.
	const marked = 0b11
	w = c.put(w, ((marked*states+uint64(literalState))*states+uint64(offsetState))*states+uint64(lengthState))
	return c.stream[:(w.written+7)/8]
}

// A cursor is passed by value, so that it stays in registers.
type cursor struct {
	written uint   // bits
	last    uint64 // those of them that do not fill a byte
}

// put writes the bits under the leading 1, which are at most 56.
func (c *sequenceCoder) put(w cursor, gathered uint64) cursor {
	count, used := topBit(gathered)&63, w.written%8
	word := w.last | gathered&^(1<<count)<<used
	binary.LittleEndian.PutUint64(c.stream[w.written/8%streamSize:][:8], word)
	return cursor{w.written + count, word >> ((used + count) & 56)}
}
