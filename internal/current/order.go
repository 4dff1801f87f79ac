package current

import (
	"errors"
	"strconv"
	"strings"

	"spillway/internal/changes"
	"spillway/internal/destination"
	"spillway/internal/table"
)

// This file owns the order of changes. Its queries, and those of select.go, call a change's columns:
//
//	TOPIC, PART, LOG_ID, OFFS, IDX   its place in Kafka, and its index among the rows of its record
//	TS, POS, OP                      its Kafka timestamp, its place in the source's log, its operation
//	AT_MS                            its timestamp, raised to that of any earlier change of its key in its partition
//	AT_POS, ENDS_DELETED             its position, raised likewise, and whether that key's last change there is a delete
//	AGE                              1 for a key's newest change, 2 for the one before, and so on
//
// Offsets therefore decide within a partition, and clocks only where a key has moved to another. Within
// one millisecond the source's position does, and failing that a row outranks a delete, as when its primary key has changed.

// near is how far apart, in milliseconds, Kafka's timestamps may be for the source's positions to overrule them.
// Further apart, the source may have begun to count anew.
const near = 60_000

const lastPlaceFirst = "PART DESC, OFFS DESC, IDX DESC, TOPIC DESC, LOG_ID DESC"

// A query is a SELECT with the named steps that lead to it.
type query struct {
	steps     []string
	recursive bool
}

// words fills in what all steps share. A name after @ is a step's, and gets a prefix that no table of SQLite's has.
var words = strings.NewReplacer("@", "_SPILLWAY_", "{near}", strconv.Itoa(near), "{last place first}", lastPlaceFirst,
	"{delete}", "'"+changes.Delete+"'", "{truncate}", "'"+changes.Truncate+"'")

// fill puts each argument in the place of a %s. Arguments may hold users' names, so nothing is replaced in them.
func fill(template string, args ...string) string {
	var text strings.Builder
	for i, part := range strings.Split(words.Replace(template), "%s") {
		if i > 0 {
			text.WriteString(args[i-1])
		}
		text.WriteString(part)
	}
	return text.String()
}

func (q *query) step(template string, args ...string) {
	q.steps = append(q.steps, fill(template, args...))
}

func (q *query) end(template string, args ...string) string {
	with := "WITH "
	if q.recursive {
		with = "WITH RECURSIVE "
	}
	return with + strings.Join(q.steps, ",\n") + "\n" + fill(template, args...)
}

// placeColumns is the part of a select list that reads from the table what the order rests on.
func placeColumns(d destination.Dialect, schema table.Schema) (string, error) {
	o, found := destination.OriginOf(d, schema)
	if !found {
		return "", errors.New("the table has no column for Kafka's metadata, which gives the order of its changes")
	}
	return fill("%s AS TOPIC, %s AS PART,\n    COALESCE(%s, '') AS LOG_ID, %s AS OFFS, %s AS IDX,\n    %s AS TS, %s AS POS, %s AS OP",
		o.Topic, o.Partition, table.Quote(changes.Log), o.Offset, o.Index, o.Timestamp, table.Quote(changes.Position), table.Quote(changes.Op)), nil
}

// order reads the step CHANGES, whose rows the given columns tell apart. It adds AGED, which has all but the truncations.
func (q *query) order(key string) {
	inLog := key + ", TOPIC, PART, LOG_ID"
	q.step(`@TIMED AS (
  SELECT c.*, MAX(TS) OVER (PARTITION BY %s ORDER BY OFFS, IDX ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS AT_MS,
    MAX(COALESCE(POS, '')) OVER (PARTITION BY %s ORDER BY OFFS, IDX ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS AT_POS,
    FIRST_VALUE(CASE WHEN OP = {delete} THEN 1 ELSE 0 END) OVER (PARTITION BY %s ORDER BY OFFS DESC, IDX DESC) AS ENDS_DELETED
  FROM @CHANGES c WHERE OP <> {truncate})`, inLog, inLog, inLog)
	q.step(`@AGED AS (
  SELECT c.*, ROW_NUMBER() OVER (PARTITION BY %s ORDER BY AT_MS DESC, AT_POS DESC, ENDS_DELETED, {last place first}) AS AGE FROM @TIMED c)`, key)
}

// newest adds NEWEST. Of a step that has the rows of AGED, it has each key's newest change, unless the topic's last truncation came later.
func (q *query) newest(from string) {
	q.step(`@TRUNCATIONS AS (
  SELECT TOPIC, PART, LOG_ID, OFFS, IDX, TS, POS, MAX(TS) OVER (PARTITION BY TOPIC) AS LAST_MS,
    MAX(TS) OVER (PARTITION BY TOPIC, PART, LOG_ID ORDER BY OFFS ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS AT_MS
  FROM @CHANGES WHERE OP = {truncate})`)
	q.step(`@LAST_TRUNCATION AS (
  SELECT * FROM (
    SELECT t.*, ROW_NUMBER() OVER (PARTITION BY TOPIC
      ORDER BY CASE WHEN LAST_MS - AT_MS <= {near} THEN COALESCE(POS, '') ELSE '' END DESC, AT_MS DESC, {last place first}) AS AGE
    FROM @TRUNCATIONS t) t
  WHERE AGE = 1)`)
	q.step(`@NEWEST AS (
  SELECT c.* FROM @%s c LEFT JOIN @LAST_TRUNCATION t ON t.TOPIC = c.TOPIC
  WHERE c.AGE = 1 AND CASE
    WHEN t.TOPIC IS NULL THEN TRUE
    WHEN c.PART = t.PART AND c.LOG_ID = t.LOG_ID THEN c.OFFS > t.OFFS
    WHEN c.POS <> t.POS AND ABS(c.TS - t.TS) <= {near} THEN c.POS > t.POS
    ELSE c.TS >= t.TS END)`, from)
}
