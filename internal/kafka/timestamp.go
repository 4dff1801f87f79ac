package kafka

import "time"

// millisOf recovers the timestamp that a producer wrote in a message of an old format. The Kafka client multiplies it by a
// million in 64 bits, which overflows past the year 2262. A million is 15,625 times 64, and
// multiplying by an odd number can be undone even after an overflow. Only the top six bits are lost,
// so the result is exact for every timestamp within 2^57 of zero, and thus for microseconds.
func millisOf(t time.Time) int64 {
	const inverse = 0x790fb65668c26139 // times 15,625 is 1, in 64 bits
	if t.IsZero() {                    // a message of Kafka's oldest format has no timestamp
		return t.UnixMilli()
	}
	return int64(uint64(t.UnixNano())*inverse) >> 6
}
