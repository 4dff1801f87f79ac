// Package current derives a source table's present rows from the table of its changes, as one SELECT,
// and keeps that SELECT in the destination as a view or a dynamic table.
package current

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"spillway/internal/changes"
	"spillway/internal/destination"
	"spillway/internal/record/fault"
	"spillway/internal/table"
)

// MaxKeyChanges is through how many changes of a row's key a dynamic table carries a value that events left out.
// Snowflake refreshes one from the new rows alone only if its query has no recursion, so each takes a join.
const MaxKeyChanges = 16

// ErrNoChanges reports a table that has had no change event yet, and so has no current state.
var ErrNoChanges = errors.New("the table has had no change event yet")

// SourceColumns are those of a table of changes that its current state has.
func SourceColumns(schema table.Schema) []table.Column {
	return slices.DeleteFunc(slices.Clone(schema.Columns), func(c table.Column) bool {
		return destination.IsMetadata(schema, c.Name) || slices.ContainsFunc(changes.Columns, func(own table.Column) bool { return own.Name == c.Name })
	})
}

func hasChanges(schema table.Schema) bool {
	return !slices.ContainsFunc(changes.Columns, func(own table.Column) bool {
		_, found := schema.Column(own.Name)
		return !found
	})
}

// A selection writes the SELECT. Its steps call the source's columns C1, C2 and so on, so that none can be taken for one of ours.
type selection struct {
	query
	dialect destination.Dialect
	columns []table.Column
}

// Select writes the query for the current state of a table of changes.
func (s Settings) Select(d destination.Dialect, name string, schema table.Schema) (string, error) {
	q := selection{dialect: d, columns: SourceColumns(schema)}
	if !hasChanges(schema) || len(q.columns) == 0 {
		return "", ErrNoChanges
	}
	place, err := placeColumns(d, schema)
	if err != nil {
		return "", err
	}
	key, err := q.key(s.Key)
	if err != nil {
		return "", err
	}
	wanted := table.Quote(changes.Op) + " IS NOT NULL"
	if len(s.Key) == 0 {
		wanted += fill(" AND (%s IS NOT NULL OR %s = {truncate})", table.Quote(changes.Key), table.Quote(changes.Op))
	}
	first := "CHANGES"
	if len(s.Key) > 0 {
		first = "STORED"
	}
	q.step(`@%s AS (
  SELECT %s,
    %s AS ROW_KEY, %s AS OLD_KEY, ',' || NULLIF(%s, '') || ',' AS LEFT_OUT,
    %s
  FROM %s WHERE %s)`, first, place, table.Quote(changes.Key), table.Quote(changes.OldKey), table.Quote(changes.Unchanged),
		q.each(func(alias string, c table.Column) string { return table.Quote(c.Name) + " AS " + alias }), d.Table(name), wanted)
	if len(s.Key) > 0 {
		q.completeDeletes(s.Key, key)
	}
	q.order(key)
	q.stays(key, len(s.Key) > 0)
	q.newest("STAYS")
	q.step(`@INCOMPLETE AS (SELECT STAY FROM @NEWEST WHERE OP <> {delete} AND LEFT_OUT IS NOT NULL)`)
	q.links()
	if s.Lag > 0 {
		q.trailByJoins()
	} else {
		q.trailByRecursion()
	}
	return q.result(), nil
}

func alias(column int) string { return "C" + strconv.Itoa(column+1) }

// each lists an expression for each of the source's columns.
func (q *selection) each(write func(alias string, c table.Column) string) string {
	items := make([]string, len(q.columns))
	for i, c := range q.columns {
		items[i] = write(alias(i), c)
	}
	return strings.Join(items, ",\n    ")
}

func (q *selection) key(names []string) (string, error) {
	if len(names) == 0 {
		return "ROW_KEY", nil
	}
	aliases := make([]string, len(names))
	for i, name := range names {
		at := slices.IndexFunc(q.columns, func(c table.Column) bool { return c.Name == name })
		if at < 0 {
			return "", fault.WithRemedy(fmt.Errorf("destination.current.key names %s, which is no column of the source", table.Quote(name)),
				"Name the columns as the table has them, or remove the key.")
		}
		aliases[i] = alias(at)
	}
	return strings.Join(aliases, ", "), nil
}

// completeDeletes makes CHANGES of STORED. A delete that has only the record's key, as a tombstone has, gets the key
// columns of the change before it with that key. If that was a delete too, it says nothing new.
func (q *selection) completeDeletes(names []string, key string) {
	bare := "OP = {delete} AND ROW_KEY IS NOT NULL AND " + strings.ReplaceAll(key, ", ", " IS NULL AND ") + " IS NULL"
	q.step(`@CLOCKED AS (
  SELECT c.*, MAX(TS) OVER (PARTITION BY ROW_KEY, TOPIC, PART, LOG_ID ORDER BY OFFS, IDX ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS KEY_MS FROM @STORED c)`)
	q.step(`@CHANGES AS (
  SELECT TOPIC, PART, LOG_ID, OFFS, IDX, TS, POS, OP, ROW_KEY, OLD_KEY, LEFT_OUT,
    %s
  FROM @CLOCKED)`, q.each(func(alias string, c table.Column) string {
		if !slices.Contains(names, c.Name) {
			return alias
		}
		return fill("CASE WHEN "+bare+` THEN FIRST_VALUE(CASE WHEN OP <> {delete} THEN %s END)
      OVER (PARTITION BY ROW_KEY, TOPIC ORDER BY KEY_MS, PART, OFFS, IDX ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) ELSE %s END AS %s`, alias, alias, alias)
	}))
}

// stays cuts each key's changes where a row came to it from another key. STAY names each part.
// The CAME_FROM of the change that began it equals the WENT_FROM of the other key's delete.
func (q *selection) stays(key string, byColumns bool) {
	if byColumns {
		// Here one record may hold both the delete, with index 0, and the new row, with index 1.
		q.step(`@NAMED AS (
  SELECT c.*, MIN(TOPIC || '/' || PART || '/' || LOG_ID || '/' || OFFS || '/' || IDX) OVER (PARTITION BY %s) AS KEY_ID FROM @AGED c)`, key)
		q.step(`@MOVES AS (
  SELECT c.*, CASE WHEN IDX = 0 THEN KEY_ID ELSE ROW_KEY END AS WENT_FROM,
    COALESCE(MAX(CASE WHEN IDX = 0 THEN KEY_ID END) OVER (PARTITION BY TOPIC, PART, LOG_ID, OFFS), OLD_KEY) AS CAME_FROM FROM @NAMED c)`)
	} else {
		q.step(`@MOVES AS (SELECT c.*, ROW_KEY AS KEY_ID, ROW_KEY AS WENT_FROM, OLD_KEY AS CAME_FROM FROM @AGED c)`)
	}
	q.step(`@STAYS AS (
  SELECT c.*, KEY_ID || '/' || COALESCE(MIN(CASE WHEN OP <> {delete} AND CAME_FROM IS NOT NULL THEN AGE END)
    OVER (PARTITION BY %s ORDER BY AGE DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW), 0) AS STAY
  FROM @MOVES c)`, key)
}

// links leads from a stay to the delete that ended the row's stay under its old key. That key may have been used again,
// so the delete is the first with the same position in the source's log, or else the nearest in time.
func (q *selection) links() {
	q.step(`@LINKS AS (
  SELECT STAY, EARLIER, EARLIER_AGE FROM (
    SELECT c.STAY, d.STAY AS EARLIER, d.AGE AS EARLIER_AGE, ROW_NUMBER() OVER (PARTITION BY c.STAY
      ORDER BY CASE WHEN c.POS = d.POS THEN -1 ELSE ABS(c.TS - d.TS) END,
        CASE WHEN c.POS = d.POS OR (c.PART = d.PART AND c.OFFS = d.OFFS) THEN 0 ELSE 1 END, d.AGE DESC, d.STAY) AS CHOICE
    FROM @STAYS c JOIN @STAYS d ON d.WENT_FROM = c.CAME_FROM AND d.TOPIC = c.TOPIC
    WHERE c.OP <> {delete} AND c.CAME_FROM IS NOT NULL AND d.OP = {delete} AND (c.POS = d.POS OR ABS(c.TS - d.TS) <= {near})) l
  WHERE CHOICE = 1)`)
}

// trailByRecursion adds TRAIL. For each newest change that lacks a value (HEAD), it has the stays to look in, from which
// AGE on, and how many key changes back they are. No trail is longer than there are links, unless it goes in a circle.
func (q *selection) trailByRecursion() {
	q.recursive = true
	q.step(`@COUNTED AS (SELECT l.*, COUNT(*) OVER () AS TOTAL FROM @LINKS l)`)
	q.step(`@TRAIL (HEAD, STAY, FROM_AGE, HOPS) AS (
  SELECT STAY, STAY, CAST(1 AS BIGINT), CAST(0 AS BIGINT) FROM @INCOMPLETE
  UNION ALL
  SELECT t.HEAD, l.EARLIER, l.EARLIER_AGE, t.HOPS + 1 FROM @TRAIL t JOIN @COUNTED l ON l.STAY = t.STAY WHERE t.HOPS < l.TOTAL)`)
}

// trailByJoins adds the same TRAIL, up to MaxKeyChanges. A row that goes further back fails the refresh,
// by a cast of the message to a number, since a value of it might be lost.
func (q *selection) trailByJoins() {
	var joins, stay, age strings.Builder
	hops := "SELECT 0 AS HOPS"
	for hop := 1; hop <= MaxKeyChanges+1; hop++ {
		fmt.Fprintf(&joins, fill("\n    LEFT JOIN @LINKS l%d ON l%[1]d.STAY = l%d.EARLIER"), hop, hop-1)
		fmt.Fprintf(&stay, " WHEN %d THEN l%[1]d.EARLIER", hop)
		fmt.Fprintf(&age, " WHEN %d THEN l%[1]d.EARLIER_AGE", hop)
		hops += " UNION ALL SELECT " + strconv.Itoa(hop)
	}
	q.step(`@REACH AS (
  SELECT l0.EARLIER AS HEAD, CASE h.HOPS%s ELSE l0.EARLIER END AS STAY,
    CASE h.HOPS%s ELSE 1 END AS FROM_AGE, h.HOPS
  FROM (SELECT STAY AS EARLIER FROM @INCOMPLETE) l0%s
    CROSS JOIN (%s) h)`, stay.String(), age.String(), joins.String(), hops)
	q.step(`@TRAIL AS (
  SELECT HEAD, STAY, FROM_AGE, HOPS FROM @REACH WHERE STAY IS NOT NULL AND CAST(CASE WHEN HOPS > %s AND STAY IS NOT NULL
    THEN 'A row has changed its key too often for a dynamic table: update its large values, or remove destination.current.lag' ELSE '1' END AS INTEGER) = 1)`,
		strconv.Itoa(MaxKeyChanges))
}

// result takes complete changes as they are. Only the others pay for the windows, in which each column
// first keeps just the value of the nearest change that has one, and that value then goes to the newest change.
func (q *selection) result() string {
	q.step(`@PAST AS (
  SELECT s.*, t.HEAD, t.HOPS * 1000000000000 + s.AGE AS DISTANCE
  FROM @TRAIL t JOIN @STAYS s ON s.STAY = t.STAY WHERE s.AGE >= t.FROM_AGE AND s.OP <> {delete})`)
	q.step(`@PICKED AS (
  SELECT HEAD, DISTANCE,
    %s
  FROM @PAST)`, q.each(func(alias string, c table.Column) string {
		return fill("CASE WHEN DISTANCE = MIN(CASE WHEN REPLACE(LEFT_OUT, %s, '') <> LEFT_OUT THEN NULL ELSE DISTANCE END) OVER (PARTITION BY HEAD) THEN %s END AS %s",
			q.dialect.Literal(","+table.Quote(c.Name)+","), alias, alias)
	}))
	q.step(`@FILLED AS (
  SELECT DISTANCE,
    %s
  FROM @PICKED)`, q.each(onlyValue))
	return q.end(`SELECT %s
FROM @NEWEST WHERE OP <> {delete} AND LEFT_OUT IS NULL
UNION ALL
SELECT %s
FROM @FILLED WHERE DISTANCE = 1`,
		q.each(func(alias string, c table.Column) string { return alias + " AS " + table.Quote(c.Name) }),
		q.each(func(alias string, _ table.Column) string { return alias }))
}

// onlyValue finds a column's one value in a trail. Columns of the plainly ordered types share a window, and so a sort.
func onlyValue(alias string, c table.Column) string {
	ordered := []table.Kind{table.Number, table.Float, table.Varchar, table.Boolean, table.Date, table.Time, table.TimestampNTZ}
	if slices.Contains(ordered, c.Type.Kind) {
		return fmt.Sprintf("MAX(%s) OVER (PARTITION BY HEAD) AS %[1]s", alias)
	}
	return fmt.Sprintf("FIRST_VALUE(%s) OVER (PARTITION BY HEAD ORDER BY CASE WHEN %[1]s IS NULL THEN 1 ELSE 0 END, DISTANCE) AS %[1]s", alias)
}
