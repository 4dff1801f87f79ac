package pipeline

import (
	"slices"
	"testing"
	"time"
)

func TestProcessesShareTheirTurnsWhateverTheirFirst(t *testing.T) {
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	for first, next := range map[time.Duration]time.Duration{
		0: 15 * time.Minute, 7 * time.Minute: 15 * time.Minute, 8 * time.Minute: 30 * time.Minute, 15*time.Minute + time.Second: 30 * time.Minute,
	} {
		table := timetable{interval: 15 * time.Minute}
		current := table.upcoming()
		if !current.isDue() {
			t.Fatal("the first refusal has to wait")
		}
		table.begin(current, noon.Add(first))
		table.begin(current, noon.Add(time.Hour)) // a lane that comes late plans nothing
		if at := table.upcoming().at; !at.Equal(noon.Add(next)) {
			t.Errorf("after a turn at %s past noon, the next is at %s", first, at)
		}
	}
}

func TestGatheredBatchesTakeTheRoomOfOne(t *testing.T) {
	a, b := &channel{}, &channel{}
	head := &batch{first: 100, next: 100}
	for i := range int64(1000) {
		// Every other offset is a transaction's marker.
		later := &batch{first: head.next, next: head.next + 10, counts: Counts{Read: 5}, loads: []load{{channel: a, last: i}}}
		if i == 2 {
			later.failed, later.loads = []int{1}, append(later.loads, load{channel: b, last: i})
		}
		head.absorb(later)
	}
	if len(head.loads) != 2 || head.loads[0].last != 2 || head.loads[1].last != 999 || !slices.Equal(head.failed, []int{11}) {
		t.Errorf("loads %+v, failures %v", head.loads, head.failed)
	}
	if index := head.indexOf(100 + 8000); head.counts.Read != 5000 || index != 4000 {
		t.Errorf("the offset is taken for record %d of %d", index, head.counts.Read)
	}
}
