// Package zstd compresses rows into Zstandard frames (RFC 8878), for about three quarters of the CPU of a general encoder at its fastest.
//
// It gains by what it may assume: all of the input is at hand, rows resemble their neighbours, and they
// do so from the first to the last. So it copies no history, looks 64 KiB back, and builds its code tables
// once for several blocks. match.go finds the repeats, and sequences.go and fse.go code them.
package zstd

import (
	"encoding/binary"
	"runtime"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/huff0"
	library "github.com/klauspost/compress/zstd"
)

const (
	windowBits = 16        // how far back a repeat may lie
	blockSize  = 128 << 10 // the format's most
	// tablesServe is how many blocks are coded with the tables that were built for the first of them.
	tablesServe = 16
)

// Two kinds of text are left to a general encoder, which packs them tighter and takes little time over them.
const (
	// smallest is the size from which a text repays the code tables that each frame builds and carries.
	smallest = 64 << 10
	// mostShrinking is the ratio past which so few bits are left that our coarse tables would show.
	mostShrinking = 16
)

var general = sync.OnceValue(func() *library.Encoder {
	e, err := library.NewWriter(nil, library.WithEncoderLevel(library.SpeedFastest), library.WithWindowSize(1<<windowBits),
		library.WithLowerEncoderMem(true), library.WithEncoderConcurrency(min(runtime.GOMAXPROCS(0), 8)))
	if err != nil {
		panic(err) // the options are constant
	}
	return e
})

// An Encoder reuses its memory from one frame to the next. One goroutine uses it at a time.
type Encoder struct {
	matcher
	coder   sequenceCoder
	huffman huff0.Scratch
	// served counts the blocks that the decoder's tables have coded. At zero, the next block brings new ones.
	served int
}

// Append adds to out a frame that holds text, which must be shorter than 4 GiB.
func (e *Encoder) Append(out, text []byte) []byte {
	if len(text) < smallest {
		return general().EncodeAll(text, out)
	}
	frame := e.begin(out, text)
	if (len(frame)-len(out))*mostShrinking < min(len(text), blockSize) {
		return general().EncodeAll(text, out)
	}
	return e.finish(frame, text)
}

// begin appends the frame's header and its first block.
func (e *Encoder) begin(out, text []byte) []byte {
	const (
		magic              = 0xFD2FB528
		hasSizeAndChecksum = 2<<6 | 1<<2
		windowOf128KiB     = (17 - 10) << 3 // no block may be larger than the window
	)
	out = append(binary.LittleEndian.AppendUint32(out, magic), hasSizeAndChecksum, windowOf128KiB)
	out = binary.LittleEndian.AppendUint32(out, uint32(len(text)))
	e.reset()
	e.coder.reset()
	e.served = 0
	return e.appendBlock(out, text, 0, min(blockSize, len(text)))
}

func (e *Encoder) finish(out, text []byte) []byte {
	for from := blockSize; from < len(text); from += blockSize {
		out = e.appendBlock(out, text, from, min(from+blockSize, len(text)))
	}
	// With the checksum, a fault here would be refused, and could not change a row.
	return binary.LittleEndian.AppendUint32(out, uint32(xxhash.Sum64(text)))
}

func (e *Encoder) appendBlock(out, text []byte, from, to int) []byte {
	const headerSize, raw, compressed = 3, 0 << 1, 2 << 1
	literals, sequences := e.match(text, from, to)
	start, kind := len(out), compressed
	out = e.appendLiterals(append(out, 0, 0, 0), literals)
	out = e.coder.append(out, sequences, e.served == 0)
	e.served = (e.served + 1) % tablesServe
	if len(out)-start-headerSize >= to-from {
		out, kind, e.served = append(out[:start+headerSize], text[from:to]...), raw, 0
	}
	if len(sequences) == 0 {
		e.served = 0 // it carried no tables for them
	}
	header := (len(out)-start-headerSize)<<3 | kind
	if to == len(text) {
		header |= 1
	}
	out[start], out[start+1], out[start+2] = byte(header), byte(header>>8), byte(header>>16)
	return out
}

func (e *Encoder) appendLiterals(out, literals []byte) []byte {
	const raw, withTable, withLastTable, longestSizes, worthCoding = 0, 2, 3, 3 << 2, 64
	if e.served == 0 {
		e.huffman.Reuse = huff0.ReusePolicyNone
	}
	if len(literals) >= worthCoding {
		// Its errors all mean that the literals do not get shorter.
		if coded, reused, err := huff0.Compress4X(literals, &e.huffman); err == nil {
			e.huffman.Reuse = huff0.ReusePolicyPrefer
			header := uint64(len(coded))<<22 | uint64(len(literals))<<4 | longestSizes | withTable
			if reused {
				header |= withLastTable
			}
			return append(binary.LittleEndian.AppendUint64(out, header)[:len(out)+5], coded...)
		}
	}
	header := uint32(len(literals))<<4 | longestSizes | raw
	return append(binary.LittleEndian.AppendUint32(out, header)[:len(out)+3], literals...)
}
