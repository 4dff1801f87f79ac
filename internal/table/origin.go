package table

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/go-json-experiment/json/jsontext"

	"spillway/internal/format/json"
	"spillway/internal/record"
)

// OriginOf reads back from a row, as it was sent, the address of its record and
// its index among that record's rows, which is -1 for an only row.
func OriginOf(row []byte) (address record.Address, index int, ok bool) {
	decoder := json.Decoder{MaxDepth: math.MaxInt}
	m, failure := decoder.Derived(row)
	if failure != nil || len(m.Rows) != 1 {
		return address, -1, false
	}
	fields := m.Fields(m.Rows[0])
	for _, style := range MetadataStyles {
		at := slices.IndexFunc(fields, func(f json.Field) bool { return m.Key(f) == style.Key() })
		if at < 0 {
			continue
		}
		var origin struct {
			Topic     string `json:"topic"`
			Partition int32  `json:"partition"`
			Offset    *int64 `json:"offset"`
			Index     *int   `json:"index"`
		}
		if jsonv2.Unmarshal(m.Text[fields[at].Value:fields[at].End], &origin, anyHeaders) != nil || origin.Offset == nil {
			continue
		}
		index = -1
		if origin.Index != nil {
			index = *origin.Index
		}
		return record.Address{Topic: origin.Topic, Partition: origin.Partition, Offset: *origin.Offset}, index, true
	}
	return address, -1, false
}

// Two header names can be written alike, as one that is not UTF-8 is written in base64.
var anyHeaders = jsontext.AllowDuplicateNames(true)

// AppendWithIndex appends a row that an Encoder made, with another index in its metadata.
func AppendWithIndex(rows, row []byte, index int) []byte {
	// The metadata ends the row, and the index, if there is one, ends the metadata.
	const member = `,"index":`
	row = bytes.TrimSuffix(row, []byte("}}\n"))
	// A structured column has null for an only row's index.
	if before, found := bytes.CutSuffix(bytes.TrimRight(bytes.TrimSuffix(row, []byte("null")), "0123456789"), []byte(member)); found {
		row = before
	}
	return append(strconv.AppendInt(append(append(rows, row...), member...), int64(index), 10), "}}\n"...)
}

// OnlyRow is the index of the row of a record that has no other.
const OnlyRow = -1

// IndexSet makes a set of rows' indexes, of which a record may have too many to search for each row.
func IndexSet[I int | int32](indexes []I) map[int]bool {
	set := make(map[int]bool, len(indexes))
	for _, index := range indexes {
		set[int(index)] = true
	}
	return set
}

// RowsWithout returns those of a record's rows whose indexes are not among present.
func RowsWithout(rows []byte, present []int32) (lines []byte) {
	if len(present) == 0 {
		return rows
	}
	has := IndexSet(present)
	for row := range bytes.Lines(rows) {
		if _, index, _ := OriginOf(row); !has[index] {
			lines = append(lines, row...)
		}
	}
	return lines
}
