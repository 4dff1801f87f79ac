package changes

import (
	"bytes"
	"strconv"
	"time"
)

// A source has, as JSON, what an event's source block says of the time and the place of a change.
type source struct {
	connector               []byte
	millis, micros, nanos   []byte
	lsn                     []byte // PostgreSQL
	file, pos, row          []byte // MySQL and MariaDB
	commitLSN, changeLSN, n []byte // SQL Server; n is event_serial_no
	commitSCN, scn          []byte // Oracle
	ord                     []byte // MongoDB
}

func (s *source) note(name, value []byte) {
	switch string(name) {
	case "connector":
		s.connector = value
	case "ts_ms":
		s.millis = value
	case "ts_us":
		s.micros = value
	case "ts_ns":
		s.nanos = value
	case "lsn":
		s.lsn = value
	case "file":
		s.file = value
	case "pos":
		s.pos = value
	case "row":
		s.row = value
	case "commit_lsn":
		s.commitLSN = value
	case "change_lsn":
		s.changeLSN = value
	case "event_serial_no":
		s.n = value
	case "commit_scn":
		s.commitSCN = value
	case "scn":
		s.scn = value
	case "ord":
		s.ord = value
	}
}

// counter returns the digits of a number or a string. It returns nil for anything else, and for zero, which is Protobuf's null.
func counter(value []byte) []byte {
	if len(value) > 1 && value[0] == '"' {
		value = value[1 : len(value)-1]
	}
	for len(value) > 0 && value[0] == '0' {
		value = value[1:]
	}
	for _, c := range value {
		if c-'0' > 9 {
			return nil
		}
	}
	if len(value) == 0 || len(value) > len(zeros) {
		return nil
	}
	return value
}

// zeros are as many as the digits of 64 bits.
const zeros = "00000000000000000000"

func appendCounters(out []byte, counters ...[]byte) []byte {
	for _, digits := range counters {
		out = append(append(append(out, zeros[len(digits):]...), digits...), '-')
	}
	return out[:len(out)-1]
}

// appendPosition appends nothing if the event does not say, as in an incremental snapshot.
func (s *source) appendPosition(out []byte) []byte {
	if lsn := counter(s.lsn); lsn != nil {
		return appendCounters(out, lsn)
	}
	switch {
	case counter(s.pos) != nil && len(s.file) > len(`""`) && s.file[0] == '"':
		number := counter(s.file[bytes.LastIndexByte(s.file, '.')+1 : len(s.file)-1])
		return appendCounters(out, number, counter(s.pos), counter(s.row))
	case isLSN(s.commitLSN):
		out = append(append(out, s.commitLSN[1:len(s.commitLSN)-1]...), '-')
		if !isLSN(s.changeLSN) { // in a snapshot
			return out[:len(out)-1]
		}
		return appendCounters(append(append(out, s.changeLSN[1:len(s.changeLSN)-1]...), '-'), counter(s.n))
	case counter(s.commitSCN) != nil:
		return appendCounters(out, counter(s.commitSCN), counter(s.scn))
	case counter(s.scn) != nil:
		return appendCounters(out, counter(s.scn), counter(s.scn))
	case counter(s.ord) != nil && counter(s.millis) != nil:
		return appendCounters(out, counter(s.millis), counter(s.ord))
	}
	return out
}

// isLSN recognises SQL Server's, whose hexadecimal parts have fixed widths, and so sort as they are.
func isLSN(value []byte) bool {
	return len(value) == len(`"00000027:00000758:0005"`) && value[0] == '"'
}

// changedAt is the zero time if the event does not say.
func (s *source) changedAt() time.Time {
	const lastSecond = 253402300799
	for _, unit := range [...]struct {
		value     []byte
		perSecond int64
	}{{s.nanos, 1e9}, {s.micros, 1e6}, {s.millis, 1e3}} {
		if len(unit.value) == 0 || unit.value[0]-'1' > 8 {
			continue
		}
		count, err := strconv.ParseInt(string(unit.value), 10, 64)
		if err == nil && count/unit.perSecond <= lastSecond {
			return time.Unix(count/unit.perSecond, count%unit.perSecond*(1e9/unit.perSecond)).UTC()
		}
	}
	return time.Time{}
}

// A Stamp is what a row says of its change, beside what the event does.
type Stamp struct {
	Op          string
	Key, OldKey []byte // as AppendKey writes them; either may be empty
	Log         string
}

// AppendMembers writes a row's members for Columns, each followed by a comma, but for Unchanged.
func (e *Event) AppendMembers(out []byte, s Stamp) []byte {
	out = append(append(append(out, `"`+Op+`":"`...), s.Op...), `",`...)
	if len(s.Key) > 0 {
		out = append(appendQuoted(append(out, `"`+Key+`":`...), s.Key), ',')
	}
	if len(s.OldKey) > 0 {
		out = append(appendQuoted(append(out, `"`+OldKey+`":`...), s.OldKey), ',')
	}
	if at := e.source.changedAt(); !at.IsZero() {
		out = append(at.AppendFormat(append(out, `"`+ChangedAt+`":"`...), time.RFC3339Nano), `",`...)
	}
	const opening = `"` + Position + `":"`
	start := len(out)
	out = append(e.source.appendPosition(append(out, opening...)), `",`...)
	if len(out) == start+len(opening+`",`) { // the event does not say
		out = out[:start]
	}
	if s.Log != "" {
		out = append(append(append(out, `"`+Log+`":"`...), s.Log...), `",`...)
	}
	return out
}

// appendQuoted writes compact JSON as a string. It has no control characters.
func appendQuoted(out, text []byte) []byte {
	out = append(out, '"')
	for _, c := range text {
		if c == '"' || c == '\\' {
			out = append(out, '\\')
		}
		out = append(out, c)
	}
	return append(out, '"')
}
