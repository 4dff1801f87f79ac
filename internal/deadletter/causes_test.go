package deadletter_test

import (
	"fmt"
	"slices"
	"testing"

	"spillway/internal/deadletter"
)

func TestCausesAreCountedExactlyHoweverMany(t *testing.T) {
	const count = 200_000 // enough to reach the temporary file
	in := func(n int) deadletter.Cause {
		return deadletter.Cause{Code: "unknown_field", Column: fmt.Sprint("K", n)}
	}
	var causes deadletter.Causes
	for n := range count {
		causes.Add(in(n))
	}
	for _, n := range []int{50_000, 7, 50_000} {
		causes.Add(in(n))
	}
	want := []deadletter.CauseCount{{Cause: in(50_000), Letters: 3}, {Cause: in(7), Letters: 2}, {Cause: in(0), Letters: 1}, {Cause: in(1), Letters: 1}}
	if got, all := causes.Commonest(len(want)); !slices.Equal(got, want) || all != count {
		t.Errorf("of %d causes, the commonest are %v", all, got)
	}
}
