package ledger

import (
	"encoding/binary"
	"iter"

	"spillway/internal/packed"
	"spillway/internal/record"
)

// A Run is consecutive members of a list that share a series.
type Run struct {
	record.Series
	Offsets []int64 `json:"offsets"`
}

// IDs is an ordered list of letters, as an entry stores it. For millions, use a List.
type IDs []Run

// Add appends a letter.
func (ids *IDs) Add(id record.LetterID) {
	if n := len(*ids); n == 0 || (*ids)[n-1].Series != id.Series {
		*ids = append(*ids, Run{Series: id.Series})
	}
	last := &(*ids)[len(*ids)-1]
	last.Offsets = append(last.Offsets, id.Offset)
}

// All visits the letters with their places in the list.
func (ids IDs) All() iter.Seq2[int, record.LetterID] {
	return func(yield func(int, record.LetterID) bool) {
		index := 0
		for _, run := range ids {
			for _, offset := range run.Offsets {
				if !yield(index, record.LetterID{Series: run.Series, Offset: offset}) {
					return
				}
				index++
			}
		}
	}
}

// split cuts a list so that each piece fits a Kafka message of the default
// size, and with a row for each letter, one request to Snowflake.
func split(letters iter.Seq2[int, record.LetterID]) iter.Seq[IDs] {
	const limit = 512 << 10
	return func(yield func(IDs) bool) {
		var piece IDs
		size := 0
		for _, id := range letters {
			if size >= limit {
				if !yield(piece) {
					return
				}
				piece, size = nil, 0
			}
			piece.Add(id)
			size += len(id.Topic) + 100
		}
		if piece != nil {
			yield(piece)
		}
	}
}

// A List is an ordered list of letters, at about three bytes each, however their series alternate.
// The zero value is empty. Of a list and its copy, only one may be added to.
type List struct {
	// data has two numbers for each letter: its series, and how far it lies past the last of that series.
	data    []byte
	count   int
	series  []record.Series
	last    []int64 // by series
	numbers map[record.Series]int
}

// Add appends a letter.
func (l *List) Add(id record.LetterID) {
	number, known := l.numbers[id.Series]
	if !known {
		if l.numbers == nil {
			l.numbers = map[record.Series]int{}
		}
		number = len(l.series)
		l.numbers[id.Series], l.series, l.last = number, append(l.series, id.Series), append(l.last, 0)
	}
	l.data = binary.AppendVarint(binary.AppendUvarint(l.data, uint64(number)), id.Offset-l.last[number])
	l.last[number] = id.Offset
	l.count++
}

// Len counts the letters.
func (l *List) Len() int { return l.count }

// Series lists those that the letters are of.
func (l *List) Series() []record.Series { return l.series }

// All visits the letters with their places in the list.
func (l *List) All() iter.Seq2[int, record.LetterID] {
	return func(yield func(int, record.LetterID) bool) {
		data, offsets := l.data, make([]int64, len(l.series))
		for index := range l.count {
			number, numberSize := binary.Uvarint(data)
			step, stepSize := binary.Varint(data[numberSize:])
			data = data[numberSize+stepSize:]
			offsets[number] += step
			if !yield(index, record.LetterID{Series: l.series[number], Offset: offsets[number]}) {
				return
			}
		}
	}
}

// Set returns the letters as a set.
func (l *List) Set() Set {
	set := Set{}
	for _, id := range l.All() {
		set.Add(id)
	}
	return set
}

// An Index has a number for each of some letters, at about five bytes each.
type Index map[record.Series]*packed.Map

// Put gives a letter its number, and reports whether it had none.
func (x Index) Put(id record.LetterID, number int64) bool {
	offsets := x[id.Series]
	if offsets == nil {
		offsets = &packed.Map{}
		x[id.Series] = offsets
	}
	return offsets.Set(id.Offset, number)
}

// Get returns a letter's number, or zero if it has none.
func (x Index) Get(id record.LetterID) (number int64, found bool) { return x[id.Series].Get(id.Offset) }

// A Set is a set of letters.
type Set Index

// Add reports whether the letter is new to the set.
func (s Set) Add(id record.LetterID) bool { return Index(s).Put(id, 0) }

// Has reports whether the letter is in the set.
func (s Set) Has(id record.LetterID) bool {
	_, found := Index(s).Get(id)
	return found
}

// OfRecord stands for a record in an Index or a Set, whichever letters it has.
func OfRecord(at record.Address) record.LetterID {
	return record.LetterID{Series: record.Series{Topic: at.Topic, Partition: at.Partition}, Offset: at.Offset}
}
