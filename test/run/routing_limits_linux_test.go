package run

import (
	"strings"
	"testing"

	"spillway/test/rig"
)

func TestRecordsThatAskTooMuchOfJqAreLettersAndMemoryHolds(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{})
	p.Config.Transforms = []rig.Step{{JQ: `.slots[.i] = 1 | .text = reduce range(.n // 0) as $_ ("a"; . + .)`}}
	p.Send(`{"slots":[],"i":500000000}`, `{"slots":[],"i":0,"n":60}`, `{"i":0,"slots":[`+strings.Repeat("{},", 290_000)+`0]}`, `{"slots":[],"i":2}`)
	run := p.Start("run", "--once")
	peak := run.PeakMemory()
	t.Logf("peak: %.0f MB", peak/1e6)
	if peak > 300e6 {
		t.Errorf("the process took %.0f MB", peak/1e6)
	}
	run.Exits(0)
	rig.Equal(t, "rows", len(p.Rows()), 1)
	letters := p.Letters()
	rig.Equal(t, "letters", len(letters), 3)
	for _, letter := range letters {
		rig.Equal(t, "the code", letter.Code, "transform_failed")
		rig.Contains(t, "the message", letter.Message, "more than 64 MiB of memory")
	}
}
