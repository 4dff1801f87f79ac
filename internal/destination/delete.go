package destination

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"spillway/internal/record"
	"spillway/internal/record/fault"
	"spillway/internal/table"
)

// DeleteLease is how long a DELETE of DeleteRows stays in force after its proof. A process that freezes
// or is cut off just then can send it much later. Whoever takes over waits this long, and then its own rows are safe.
const DeleteLease = 5 * time.Second

var errLeaseOver = errors.New("the DELETE came too late to take effect, or the rows were gone already")

// DeleteRows deletes the rows that a table has of some records of one partition, which are in order.
// A row at the same offset with another timestamp is of another log, and stays. If only one of the two
// has a timestamp, nothing is deleted: the row may not be ours, yet a repair would take it for the record's.
// Prove is called just before each DELETE, and fails if the rows are no longer the caller's.
// The rows whose index in their record is among spared stay too.
func DeleteRows(ctx context.Context, store Store, name string, records []*record.Record, prove func(context.Context) error, spared ...int32) error {
	if len(records) == 0 {
		return nil
	}
	first, times := records[0], make(map[int64]int64, len(records))
	for _, r := range records {
		times[r.Offset] = r.Timestamp
	}
	var own []Loaded
	shared := map[int64]bool{} // offsets at which another log has rows
	query := RowQuery{Table: name, Topic: first.Topic, Partitions: []int32{first.Partition}, From: first.Offset, To: records[len(records)-1].Offset + 1}
	query.ByIndex = len(spared) > 0
	stays := table.IndexSet(spared)
	for row, err := range LoadedRows(ctx, store, query) {
		if err != nil {
			return err
		}
		timestamp, asked := times[row.Offset]
		switch {
		case !asked || !record.SameTime(row.Timestamp, timestamp):
			shared[row.Offset] = true
		case stays[int(row.Index)]:
		case record.Wrapped(row.Timestamp) != record.Wrapped(timestamp):
			return fault.WithRemedy(fmt.Errorf("offset %d has a row that may be another program's or an earlier topic's, and no timestamp tells", row.Offset),
				"Mend those rows by hand.")
		case row.Rows > row.Distinct:
			return fault.WithRemedy(fmt.Errorf("offset %d was loaded more than once, and nothing tells its earlier rows from the new ones", row.Offset),
				"Mend those rows by hand.")
		case len(own) == 0 || own[len(own)-1].Offset != row.Offset:
			own = append(own, row)
		}
	}
	if len(own) == 0 {
		return nil
	}
	schema, err := store.Columns(ctx, name)
	if err != nil {
		return err
	}
	d := store.Dialect()
	columns := metadataColumnsOf(d, schema)
	if len(columns) == 0 {
		return table.ErrColumnsChanged
	}
	remove := func(offsets []int64, condition string) error {
		now, err := store.Now(ctx)
		if err == nil {
			err = prove(ctx)
		}
		if err != nil {
			return err
		}
		if len(spared) > 0 {
			condition += fmt.Sprintf(" AND COALESCE(%s, -1) NOT IN (%s)", columns.member(table.IndexField, table.Number), numberList(spared))
		}
		deleted, err := store.Exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE %s = ? AND %s = %s AND %s IN (%s)%s AND %s < %d",
			d.Table(name), columns.member("topic", table.Varchar), columns.member("partition", table.Number), d.Param(table.Number),
			columns.member("offset", table.Number), numberList(offsets), condition, d.Now(), now.Add(DeleteLease).UnixMilli()),
			first.Topic, strconv.Itoa(int(first.Partition)))
		if err == nil && deleted == 0 {
			return errLeaseOver
		}
		return err
	}
	var offsets []int64
	for _, row := range own {
		if !shared[row.Offset] {
			offsets = append(offsets, row.Offset)
		} else if err := remove([]int64{row.Offset}, fmt.Sprintf(" AND %s = %d", columns.timestamp(), row.Timestamp)); err != nil {
			return err
		}
	}
	for some := range slices.Chunk(offsets, 10000) {
		if err := remove(some, ""); err != nil {
			return err
		}
	}
	return nil
}
