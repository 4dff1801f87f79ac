package current

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"spillway/internal/changes"
	"spillway/internal/destination"
	"spillway/internal/table"
)

// A Change is a change event that may be missing from its table, as that of a dead letter is.
type Change struct {
	Key       string // as the column changes.Key would have it
	Topic     string
	Partition int32
	Offset    int64
	Timestamp int64  // Kafka's, in milliseconds
	Hash      string // of its record.Source
}

// changesAtOnce keeps a statement within both stores' limits on arguments.
const changesAtOnce = 2000

// StaleKeys counts the keys of these changes for which the table has no change that is as late or later,
// and no later truncation. In Snowflake it needs a warehouse.
func StaleKeys(ctx context.Context, store destination.Store, changesTable string, missing []Change) (stale int, err error) {
	byKey := map[string][]Change{}
	for _, c := range missing {
		byKey[c.Key] = append(byKey[c.Key], c)
	}
	schema, err := store.Columns(ctx, changesTable)
	switch {
	case errors.Is(err, table.ErrMissing), err == nil && !hasChanges(schema):
		return len(byKey), nil
	case err != nil:
		return 0, err
	}
	var some []Change
	for i, key := range slices.Sorted(maps.Keys(byKey)) {
		some = append(some, decisive(byKey[key])...)
		if len(some) < changesAtOnce && i < len(byKey)-1 {
			continue
		}
		count, err := countStale(ctx, store, changesTable, schema, some)
		if err != nil {
			return 0, fmt.Errorf("count the stale keys of table %s: %w", changesTable, err)
		}
		stale, some = stale+count, nil
	}
	return stale, nil
}

// decisive keeps, of one key's changes, those that can bear on which is newest: in each log the last, and the one with the latest timestamp.
func decisive(all []Change) (kept []Change) {
	last, latest := map[Change]Change{}, map[Change]Change{}
	for _, c := range all {
		log := Change{Topic: c.Topic, Partition: c.Partition, Hash: c.Hash}
		_, seen := last[log]
		if !seen || c.Offset > last[log].Offset {
			last[log] = c
		}
		if !seen || c.Timestamp > latest[log].Timestamp {
			latest[log] = c
		}
	}
	for log := range last {
		kept = append(kept, slices.Compact([]Change{last[log], latest[log]})...)
	}
	return kept
}

// countStale puts the changes among the table's own, and counts those that come out newest.
// Their index is below any row's, so a change that the table has after all does not count.
func countStale(ctx context.Context, store destination.Store, changesTable string, schema table.Schema, missing []Change) (int, error) {
	place, err := placeColumns(store.Dialect(), schema)
	if err != nil {
		return 0, err
	}
	var rows, args []string
	for _, c := range missing {
		rows, args = append(rows, fmt.Sprintf("(?, %d, ?, %d, %d, ?)", c.Partition, c.Offset, c.Timestamp)), append(args, c.Topic, c.Hash, c.Key)
	}
	var q query
	q.step(`@MISSING AS (
  SELECT COLUMN1 AS TOPIC, COLUMN2 AS PART, COLUMN3 AS LOG_ID, COLUMN4 AS OFFS, COLUMN5 AS TS, COLUMN6 AS ROW_KEY FROM (VALUES %s) v)`, strings.Join(rows, ", "))
	q.step(`@CHANGES AS (
  SELECT %s, %s AS ROW_KEY FROM %s WHERE %s = {truncate} OR %s IN (SELECT ROW_KEY FROM @MISSING)
  UNION ALL
  SELECT TOPIC, PART, LOG_ID, OFFS, -2, TS, NULL, 'missing', ROW_KEY FROM @MISSING)`,
		place, table.Quote(changes.Key), store.Dialect().Table(changesTable), table.Quote(changes.Op), table.Quote(changes.Key))
	q.order("ROW_KEY")
	q.newest("AGED")
	for row, err := range store.Query(ctx, q.end("SELECT COUNT(*) FROM @NEWEST WHERE OP = 'missing'"), args...) {
		if err != nil {
			return 0, err
		}
		return int(row.Int(0)), nil
	}
	return 0, errors.New("the count has no result")
}
