package pipeline

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"spillway/internal/judge"
)

// stall has lanes borrow workbenches and keep them until ctx ends. It returns how many got one.
func stall(ctx context.Context, w *workshop, lanes int, table string, weight int) int {
	var lent atomic.Int32
	for range lanes {
		go func() {
			if _, giveBack, err := w.lend(ctx, table, func() int { return weight }); err == nil {
				lent.Add(1)
				<-ctx.Done()
				giveBack()
			}
		}()
	}
	time.Sleep(time.Minute)
	return int(lent.Load())
}

func TestSlowTablesHoldABoundedWeightAndLeaveRoomForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorkshop(2, 100, judge.New(nil))
		ctx, release := context.WithCancel(t.Context())
		if got := stall(ctx, w, 32, "SLOW", 30); got != 4 {
			t.Errorf("a slow table has %d benches of 30, and the limit is 100", got)
		}
		others := 0
		for i := range 10 {
			others += stall(ctx, w, 3, fmt.Sprint("OTHER", i), 30)
		}
		if others != 3 {
			t.Errorf("other tables have %d benches, want one each until twice the limit", others)
		}
		release()
		synctest.Wait()
		if w.weight != 0 || w.working != 0 || len(w.waiting) != 0 || len(w.spare) > 2 {
			t.Errorf("afterwards: weight %d, %d working, %d waiting, %d spare", w.weight, w.working, len(w.waiting), len(w.spare))
		}
		if got := stall(t.Context(), w, 32, "SLOW", 1); got != 32 {
			t.Errorf("%d of 32 light batches have a bench", got)
		}
	})
}

func TestOneTopicCannotSpendTheBudgetOfTheOthers(t *testing.T) {
	b := NewBudget(800)
	want := func(slow, other bool) {
		t.Helper()
		if b.HasRoom("slow") != slow || b.HasRoom("other") != other {
			t.Errorf("with %v held, the room is %v and %v", b.byTopic, b.HasRoom("slow"), b.HasRoom("other"))
		}
	}
	b.move("slow", 0, 850)
	want(false, true)
	b.move("other", 0, 100)
	want(false, false)
	freed := b.Freed()
	b.move("other", 100, 0)
	<-freed
	want(false, true)
	b.move("third", 0, 150)
	want(false, false)
	freed = b.Freed()
	b.move("slow", 850, 0)
	<-freed
	want(true, true)
}
