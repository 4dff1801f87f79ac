package audit

import "spillway/internal/packed"

// fixes says which fix a replay loaded each record with. The records may be millions, and the fixes are few.
type fixes struct {
	texts    []string
	numbers  map[string]int64 // each one's place in texts
	byRecord packed.Map       // by the record's place in the tally
}

func (f *fixes) add(s *span, offset int64, fix string) {
	number, known := f.numbers[fix]
	if !known {
		number = int64(len(f.texts))
		f.numbers[fix], f.texts = number, append(f.texts, fix)
	}
	f.byRecord.Set(s.base+offset-s.From, number)
}

// of is empty for a record that was loaded without a fix.
func (f *fixes) of(s *span, offset int64) string {
	number, found := f.byRecord.Get(s.base + offset - s.From)
	if !found {
		return ""
	}
	return f.texts[number]
}
