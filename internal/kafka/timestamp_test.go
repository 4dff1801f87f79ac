package kafka

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"spillway/internal/record"
)

func TestATimestampIsTheOneThatWasWritten(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ written, firstRelease int64 }{
		{record.NoTimestamp, record.NoTimestamp}, {0, 0}, {1700000000123, 1700000000123}, {9223372036854, 9223372036854},
		{9223372036855, -9223372036855}, {253402300799000, -4852116232934}, {1700000000123456, 2899545342177},
	} {
		both := append(oldMessage(0, c.written), batchOf(kmsg.RecordBatch{FirstOffset: 1, FirstTimestamp: c.written}, kmsg.Record{})...)
		records := unpackAll(t, 0, both)
		got := records[0].Timestamp
		if got != c.written || records[1].Timestamp != c.written {
			t.Errorf("%d is read as %d in the old format, and %d in the new", c.written, got, records[1].Timestamp)
		}
		if record.Wrapped(got) != c.firstRelease || !record.SameTime(c.firstRelease, got) {
			t.Errorf("%d is not known by %d, which the first release stored, but by %d", got, c.firstRelease, record.Wrapped(got))
		}
	}
}
