package logical

import (
	"bytes"
	"math"
	"strconv"
	"time"

	"spillway/internal/table"
)

const (
	nanoDigits    = 9
	secondsPerDay = 24 * 60 * 60
)

var perSecond = [...]int64{table.Seconds: 1, table.Millis: 1e3, table.Micros: 1e6, table.Nanos: 1e9}

// AppendCount writes a date or time that came as a number. One that no column holds, such as
// the year 10000 or the hour 25, is written as it is, for the column to refuse.
func (t *Type) AppendCount(text []byte, count int64) []byte {
	unit := t.Column.Unit
	switch {
	case t.meaning == timeOfDay:
		return appendTimeOfDay(text, count, unit)
	case t.infinite && infinity(count, unit) != 0:
		return t.appendInfinity(text, infinity(count, unit))
	case t.meaning == date:
		return appendDate(text, count)
	}
	text = appendInstant(append(text, '"'), time.Unix(split(count, unit)))
	if t.meaning == localTimestamp {
		text = text[:len(text)-len("Z")]
	}
	return append(text, '"')
}

// infinity returns 1 or -1 for the numbers that Debezium writes for infinity and -infinity, and otherwise 0.
func infinity(count int64, unit table.Unit) int {
	const future, past = 9223372036825200000, -9223372036832400000
	const futureDay, pastDay = -2147472692, -2147472691 // what is left of them in 32 bits
	const laterFutureDay = 2146033979                   // as Debezium 3.7 writes it
	coarse, fine := unit == table.Millis || unit == table.Micros, unit == table.Micros || unit == table.Nanos
	switch {
	case coarse && count == future, unit == table.Millis && count == future/1000,
		fine && count == math.MaxInt64, unit == table.Days && (count == futureDay || count == laterFutureDay):
		return 1
	case coarse && count == past, unit == table.Millis && count == past/1000,
		fine && count == math.MinInt64, unit == table.Days && count == pastDay:
		return -1
	}
	return 0
}

// appendInfinity writes the last or the first moment that Snowflake holds, as finely as the type counts.
func (t *Type) appendInfinity(text []byte, sign int) []byte {
	switch {
	case t.meaning == date && sign < 0:
		return append(text, `"0001-01-01"`...)
	case t.meaning == date:
		return append(text, `"9999-12-31"`...)
	case sign < 0:
		return append(text, `"0001-01-01T00:00:00Z"`...)
	case t.Column.Unit == table.Millis:
		return append(text, `"9999-12-31T23:59:59.999Z"`...)
	}
	return append(text, `"9999-12-31T23:59:59.999999Z"`...)
}

func appendDate(text []byte, days int64) []byte {
	// So many days that their seconds would overflow stay a count, which no DATE takes.
	if days < math.MinInt32 || days > math.MaxInt32 {
		return append(strconv.AppendInt(append(text, '"'), days, 10), ` days"`...)
	}
	text = appendInstant(append(text, '"'), time.Unix(days*secondsPerDay, 0))
	return append(text[:len(text)-len("T00:00:00Z")], '"')
}

func appendTimeOfDay(text []byte, count int64, unit table.Unit) []byte {
	text = append(text, '"')
	seconds, nanos := split(count, unit)
	if count < 0 {
		text, seconds, nanos = append(text, '-'), -seconds, -nanos
	}
	text = appendPadded(text, seconds/3600, 2)
	return append(time.Unix(seconds, nanos).UTC().AppendFormat(text, ":04:05.999999999"), '"')
}

// appendInstant uses the one layout that package time writes quickly. Callers trim what they do not need.
func appendInstant(text []byte, t time.Time) []byte {
	return t.UTC().AppendFormat(text, time.RFC3339Nano)
}

func split(count int64, unit table.Unit) (seconds, nanos int64) {
	units := perSecond[unit]
	return count / units, count % units * (1e9 / units)
}

func appendPadded(text []byte, n int64, width int) []byte {
	var buffer [20]byte
	digits := strconv.AppendInt(buffer[:0], n, 10)
	if n < 0 {
		text, digits = append(text, '-'), digits[1:]
	}
	for range width - len(digits) {
		text = append(text, '0')
	}
	return append(text, digits...)
}

// appendISO writes a JSON string of ISO 8601. Debezium ends even a date or a time of day with a Z.
func (t *Type) appendISO(text, value []byte) []byte {
	switch {
	case t.meaning != timeOfDay && bytes.EqualFold(value, []byte(`"infinity"`)):
		return t.appendInfinity(text, 1)
	case t.meaning != timeOfDay && bytes.EqualFold(value, []byte(`"-infinity"`)):
		return t.appendInfinity(text, -1)
	case t.meaning != timestamp && bytes.HasSuffix(value, []byte(`Z"`)):
		return append(append(text, value[:len(value)-len(`Z"`)]...), '"')
	}
	return append(text, value...)
}
