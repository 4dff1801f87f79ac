package ledger

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"spillway/internal/record"
)

func TestAListKeepsItsOrderInAFewBytesEach(t *testing.T) {
	var list List
	want := []record.LetterID{ref(math.MaxInt64), ref(math.MinInt64), ref(0)}
	for n := range int64(1000) {
		id := ref(n*64 + n*7919%997)
		id.Partition = int32(n % 16)
		want = append(want, id)
	}
	for _, id := range want {
		list.Add(id)
	}
	var got []record.LetterID
	for _, id := range list.All() {
		got = append(got, id)
	}
	if !slices.Equal(got, want) || list.Len() != len(want) || len(list.data) > 4*len(want) {
		t.Errorf("%d of %d letters came back from %d bytes", len(got), len(want), len(list.data))
	}
}

func TestLettersWithEntriesOfTheirOwnKeepTheirHistories(t *testing.T) {
	const count = 15_000 // enough to reach the temporary file
	store, ctx := &memory{}, t.Context()
	writer := Open(store, "orders", "me")
	var failures []Entry
	var all List
	for n := range int64(count) {
		failures = append(failures, Entry{Kind: Failed, Letters: ids(n * 1000), Message: fmt.Sprint("no column for K", n)})
		all.Add(ref(n * 1000))
	}
	check(t, writer.Write(ctx, failures...))
	check(t, writer.WriteAbout(ctx, &all, Entry{Kind: Discarded, Reason: "many"}))
	reader := Open(&memory{slices.Concat(store.bodies, store.bodies[:100])}, "orders", "")
	check(t, reader.Sync(ctx))
	for _, l := range []*Ledger{writer, reader} {
		for n, id := range all.All() {
			status, history := l.Status(id), l.History(id)
			if status.Failed.Message != failures[n].Message || status.Discarded.By != "me" || len(history) != 2 || history[0].Kind != Failed || history[1].Reason != "many" {
				t.Fatalf("letter %d has the status %+v and the history %+v", n, status, history)
			}
		}
	}
}

func TestEntriesIDsAreToldApartWhateverTheirForm(t *testing.T) {
	seen := entryIDs{others: map[string]bool{}}
	all := []string{"AAAAAAAAAAAAAAAB", "BAAAAAAAAAAAAAAB", "AAAAAAAAAAAAAAAA", "AAAAAAAAAAAAAAA=", "aaaaaaaaaaaaaaab", "a", "", NewID()}
	for i, id := range slices.Concat(all, all) {
		if isNew := seen.add(id); isNew != (i < len(all)) {
			t.Errorf("id %d, %q, is new: %v", i, id, isNew)
		}
	}
}

// longPlan takes more than one write.
func longPlan(id string) Plan {
	p := Plan{ID: id, Runner: "A"}
	series := record.Series{Topic: strings.Repeat("t", 10_000)}
	for offset := range int64(3000) {
		p.Letters.Add(record.LetterID{Series: series, Offset: offset})
	}
	return p
}

func TestAPlanBeginsWithAllItsPartsInAnyOrder(t *testing.T) {
	store, plan := &memory{}, longPlan("P")
	check(t, Open(store, "orders", "").Propose(t.Context(), plan))
	slices.Reverse(store.bodies[:len(store.bodies)-1])
	whole, lacking := Open(store, "orders", ""), Open(&memory{store.bodies[1:]}, "orders", "")
	check(t, whole.Sync(t.Context()))
	check(t, lacking.Sync(t.Context()))
	if !slices.Equal(whole.Plan().Letters.data, plan.Letters.data) || lacking.Plan() != nil {
		t.Errorf("the plan has %d letters, and without a part it begins: %v", whole.Plan().Letters.Len(), lacking.Plan() != nil)
	}
}

func TestAPlanDoesNotBeginAfterOneThatItsAuthorHeardOfOnlyWhileWritingIt(t *testing.T) {
	store, ctx := &memory{}, t.Context()
	first, late := Open(store, "orders", ""), Open(store, "orders", "")
	check(t, first.Propose(ctx, Plan{ID: "P", Runner: "A", Letters: listOf(ids(1))}))
	check(t, first.Write(ctx, Entry{Kind: PlanEnd, Plan: "P", Runner: "A"}))
	check(t, late.Propose(ctx, longPlan("Q")))
	if id := late.Plan().ID; id != "P" {
		t.Errorf("plan %s has begun", id)
	}
}
