package ledger

import (
	"bytes"
	"context"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"spillway/internal/record"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// memory is a Store that several books share.
type memory struct{ bodies [][]byte }

func (*memory) String() string { return "memory" }

func (m *memory) Read(_ context.Context, from int64, visit func([]byte)) (int64, error) {
	for _, body := range m.bodies[from:] {
		visit(body)
	}
	return int64(len(m.bodies)), nil
}

func (m *memory) Append(_ context.Context, next int64, entries []Entry) (bool, error) {
	contiguous := next == int64(len(m.bodies))
	for i := range entries {
		m.bodies = append(m.bodies, entries[i].Encode())
	}
	return contiguous, nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ref(offset int64) record.LetterID {
	return record.LetterID{Series: record.Series{Topic: "orders", Partition: 3, Hash: "9f2c41ab"}, Offset: offset}
}

func ids(offsets ...int64) IDs { return IDs{{ref(0).Series, offsets}} }

func listOf(letters IDs) (list List) {
	for _, id := range letters.All() {
		list.Add(id)
	}
	return list
}

func samples() []Entry {
	entries := []Entry{
		{Kind: PlanPart, Plan: "P", Letters: ids(1, 2, 3, 4, 5)},
		{Kind: PlanStart, Plan: "P", Parts: 1, Runner: "A", After: "O", Fix: ".qty = 3", From: QueueName{Topic: "old.dlq"}, Routing: "0123456789ab"},
		{Kind: Claim, Plan: "P", Runner: "B"},
		{Kind: Replayed, Plan: "P", Fix: ".qty = 3", Letters: ids(1)},
		{Kind: AlreadyLoaded, Plan: "P", Letters: ids(2)},
		{Kind: Failed, Plan: "P", Letters: ids(3), Stage: record.StageDestination, Code: record.RejectedByDestination, Column: "QTY", Message: "refused", Rows: 2},
		{Kind: Skipped, Plan: "P", Letters: ids(4)},
		{Kind: PassedOver, Plan: "P", Letters: ids(5)},
		{Kind: PlanEnd, Plan: "P", Runner: "B"},
		{Kind: Discarded, Letters: ids(6), Reason: "test data"},
		{Kind: Purged, Letters: ids(1, 7), Reason: "dead_letters.retention"},
	}
	for i := range entries {
		e := &entries[i]
		e.Version, e.ID, e.Pipeline, e.By, e.At = Version, string(rune('a'+i)), "orders", "loader@host", time.UnixMilli(1_700_000_000_123).UTC()
	}
	return entries
}

func golden(t *testing.T, name string, got []byte) []byte {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		check(t, os.WriteFile(path, got, 0o600))
	}
	want, err := os.ReadFile(path)
	if check(t, err); !bytes.Equal(got, want) {
		t.Errorf("%s has changed, so stored ledgers may not be read:\n%s", name, got)
	}
	return want
}

func TestTheStoredFormatsAreStable(t *testing.T) {
	var bodies, rows []byte
	for i, e := range samples() {
		bodies, rows = append(append(bodies, e.Encode()...), '\n'), appendRows(rows, int64(i), &e)
	}
	golden(t, "rows-v1.jsonl", rows)
	stored := slices.Collect(bytes.Lines(golden(t, "entries-v1.jsonl", bodies)))

	// Each entry is there twice, as after a write whose answer was lost.
	l := Open(&memory{slices.Concat(stored, stored)}, "orders", "")
	check(t, l.Sync(t.Context()))
	var states []State
	for offset := range int64(7) {
		states = append(states, l.Status(ref(offset+1)).State())
	}
	if want := []State{StateReplayed, StateReplayed, StateOpen, StateDiscarded, StateOpen, StateDiscarded, StatePurged}; !slices.Equal(states, want) {
		t.Errorf("the states are %v, want %v", states, want)
	}
	if plan := l.Plan(); !plan.Ended || plan.Runner != "B" || l.Status(ref(3)).Rows != 2 || len(l.History(ref(1))) != 2 {
		t.Errorf("plan %+v, status %+v, history %v", plan, l.Status(ref(3)), l.History(ref(1)))
	}
}

func TestOfTwoProposalsTheFirstBeginsAndOnlyItsRunnerEndsIt(t *testing.T) {
	store, ctx := &memory{}, t.Context()
	first, second, late := Open(store, "orders", ""), Open(store, "orders", ""), Open(store, "orders", "")
	check(t, first.Propose(ctx, Plan{ID: "P", Runner: "A", Letters: listOf(ids(1))}))
	check(t, second.Propose(ctx, Plan{ID: "Q", Runner: "B", Letters: listOf(ids(1))}))
	check(t, second.Write(ctx, Entry{Kind: Claim, Plan: "P", Runner: "B"}))
	check(t, first.Write(ctx, Entry{Kind: PlanEnd, Plan: "P", Runner: "A"}))
	if plan := first.Plan(); plan.ID != "P" || plan.Ended {
		t.Fatalf("after a replaced runner's end: %+v", plan)
	}
	check(t, second.Write(ctx, Entry{Kind: PlanEnd, Plan: "P", Runner: "B"}))
	check(t, late.Propose(ctx, Plan{ID: "R", Runner: "C", Letters: listOf(ids(1))}))
	if plan := late.Plan(); plan.ID != "P" || !plan.Ended {
		t.Fatalf("after a proposal that did not know of the last plan: %+v", plan)
	}
}

func TestALongPlanIsStoredInPiecesThatFitAMessage(t *testing.T) {
	var letters List
	for offset := range int64(20_000) {
		letters.Add(record.LetterID{Series: record.Series{Topic: strings.Repeat("t", 249), Partition: int32(offset % 2), Hash: "9f2c41ab"}, Offset: offset})
	}
	store := &memory{}
	check(t, Open(store, "orders", "").Propose(t.Context(), Plan{ID: "P", Letters: letters}))
	reader := Open(store, "orders", "")
	check(t, reader.Sync(t.Context()))
	if !reflect.DeepEqual(reader.Plan().Letters, letters) || slices.ContainsFunc(store.bodies, func(body []byte) bool { return len(body) > 1_000_000 }) {
		t.Errorf("%d letters came back from %d entries", reader.Plan().Letters.Len(), len(store.bodies))
	}
}

func TestANewerFormatIsAFlaw(t *testing.T) {
	l := Open(&memory{[][]byte{[]byte(`{"v":2}`)}}, "orders", "")
	if check(t, l.Sync(t.Context())); l.Flaw() == nil {
		t.Error("an entry of format 2 was passed over in silence")
	}
}
