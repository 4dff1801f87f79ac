package run

import (
	"net/http"
	"os"
	"testing"

	"spillway/internal/emulator"
	"spillway/test/rig"
)

type drained struct {
	Drained int `json:"drained"`
	Unfit   int `json:"unfit"`
}

// withRouteDown produces a backlog with 1% bad records, and takes the route's cluster down.
func withRouteDown(t *testing.T) (*rig.Pipeline, rig.Orders) {
	t.Helper()
	p := rig.New(t, rig.Options{Route: rig.OtherCluster, Partitions: 2})
	// Little memory makes for many batches, each of which could be made to wait.
	p.Config.Memory, p.Config.DeadLetters.Timeout = "8MiB", "2s"
	orders := rig.Orders{Count: rig.Size(20_000, 4_000), Partitions: 2, BadEvery: 100}
	p.Produce(orders.Records()...)
	p.RouteKafka.Down()
	return p, orders
}

func TestWithTheRouteDownRowsFlowAndLettersParkAndThenDrainByThemselves(t *testing.T) {
	t.Parallel()
	p, orders := withRouteDown(t)
	bad := orders.Count / 100
	run := p.Serve()
	p.AwaitSettled()
	rig.Equal(t, "rows", p.Store.Count(rig.Table), orders.Count-bad)
	rig.Equal(t, parkedNow, run.Metric(parkedNow), float64(bad))
	rig.Equal(t, routeIsUp, run.Metric(routeIsUp), 0)
	rig.Equal(t, "error lines", len(run.LogLines("ERROR", "route is failing", p.RouteKafka.Brokers[0])), 1)
	run.AwaitReady()

	// The first letters used up the default retries. No later one may wait for any.
	rig.Equal(t, "attempts for the first letter", p.Parked()[0].Attempts, 4)
	orders.Count += 100
	p.Produce(orders.Records()[orders.Count-100:]...)
	p.AwaitSettled()
	rig.Equal(t, "attempts for a letter that came later", p.Parked()[bad].Attempts, 0)

	p.RouteKafka.Up()
	run.AwaitMetric(parkedNow, 0)
	run.AwaitMetric(routeIsUp, 1)
	rig.Equal(t, "letters in the route", len(p.Letters()), bad+1)
	p.ExpectOrders(orders)
}

func TestWithTheRouteDownAPassSucceedsAndItsLettersDrainByCommand(t *testing.T) {
	t.Parallel()
	p, orders := withRouteDown(t)
	impatient(p)
	bad := orders.Count / 100
	pass := p.Run("run", "--once", "--json").Exits(0)
	rig.Equal(t, "counts", pass.Counts(), rig.Counts{Read: orders.Count, Loaded: orders.Count - bad, Parked: bad})
	pass.AwaitLog("spillway parking drain")

	rig.Contains(t, "a drain too early", p.Run("parking", "drain").Exits(1).Stderr(), p.RouteKafka.Brokers[0])
	p.RouteKafka.Up()
	p.Run("parking", "drain", "--dry-run").Exits(0)
	rig.Equal(t, "letters still parked", len(p.Parked()), bad)

	p.Config.DeadLetters.Timeout = ""
	rig.Equal(t, "the drain", rig.JSON[drained](p.Run("parking", "drain", "--json").Exits(0)), drained{Drained: bad})
	rig.Equal(t, "a second drain", rig.JSON[drained](p.Run("parking", "drain", "--json").Exits(0)), drained{})
	rig.Equal(t, "letters in the route", len(p.Letters()), bad)
	p.ExpectOrders(orders)
}

// withRouteDenied is a pipeline that may not write to its dead letter table.
func withRouteDenied(t *testing.T) *rig.Pipeline {
	t.Helper()
	p := rig.New(t, onSnowflake)
	p.Config.DeadLetters.Retries = new(0)
	p.Store.Emulator.Revoke(emulator.PrivilegeInsert, rig.LetterTable)
	return p
}

func TestParkedLettersKeepTheirBytesAndTheNextRunSendsThemOn(t *testing.T) {
	t.Parallel()
	p := withRouteDenied(t)
	p.Config.Format.Tombstones = "dead_letter"
	p.Produce(awkwardRecords()...)
	rig.Equal(t, "counts", p.RunOnce(), rig.Counts{Read: 5, Parked: 5})
	expectOriginals(t, p.Parked(), awkwardRecords())

	p.Store.Emulator.Heal()
	rig.Equal(t, "the next run", p.RunOnce(), rig.Counts{})
	expectOriginals(t, p.Letters(), awkwardRecords())
	rig.Equal(t, "letters still parked", len(p.Parked()), 0)
}

func TestParkingListGivesTheRecordsCauseAndTheRoutes(t *testing.T) {
	t.Parallel()
	p := withRouteDenied(t)
	empty := p.Run("parking", "list", "--json").Exits(0)
	rig.Equal(t, "an empty lot", empty.Stdout(), "")

	p.Config.DeadLetters.Retries = new(2)
	p.Send(`{"id":1}`, `{"id":`)
	p.RunOnce()
	type line struct {
		ID         string `json:"id"`
		Topic      string `json:"topic"`
		Offset     int64  `json:"offset"`
		Stage      string `json:"stage"`
		Code       string `json:"code"`
		State      string `json:"state"`
		Place      string `json:"place"`
		Attempts   int    `json:"attempts"`
		RouteError string `json:"route_error"`
	}
	parked := p.Parked()[0]
	rig.Contains(t, "the route's error", parked.RouteError, rig.LetterTable, "GRANT INSERT")
	listed := p.Run("parking", "list", "--json").Exits(0)
	rig.Equal(t, "the list", rig.JSONLines[line](listed), []line{{parked.ID, p.Topic, 1, "decode", "invalid_json", "open", "parking_lot", 3, parked.RouteError}})
	rig.Contains(t, "the list", listed.Stdout(), `"partition":0`, `"column":""`, `"message":"byte `, `"failed_at":"`)
	rig.Contains(t, "the list for a person", p.Run("parking", "list").Exits(0).Stdout(), parked.ID, "invalid_json")
}

func TestALetterWhoseAcknowledgementWasLostIsNotDoubledByTheDrain(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Route: rig.OtherAccount})
	p.Config.DeadLetters.Retries = new(0)
	heal := p.RouteStore.Emulator.Inject(emulator.Fault{Op: emulator.OpStatus, Status: http.StatusForbidden})
	orders := rig.Orders{Count: 10, BadEvery: 5}
	p.Produce(orders.Records()...)
	run := p.Serve()
	run.AwaitMetric(parkedTotal, 2)
	rig.Eventually(t, "the letters to arrive unacknowledged", func() bool { return len(p.Letters()) > 0 })
	heal()
	run.AwaitMetric(parkedNow, 0)
	p.ExpectOrders(orders)
}

func TestWhenALetterHasNowhereToGoThePartitionWaitsAndThenHeals(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spoil func(*testing.T, *rig.Pipeline)
		says  string
	}{
		"full":       {func(_ *testing.T, p *rig.Pipeline) { p.Config.DeadLetters.ParkingLot.MaxSize = "10B" }, "max_size"},
		"unwritable": {func(t *testing.T, p *rig.Pipeline) { rig.WriteFile(t, p.Dir, "parking-lot", "a file") }, "parking-lot"},
		"disabled":   {func(_ *testing.T, p *rig.Pipeline) { p.Config.DeadLetters.ParkingLot.Enabled = new(false) }, "parking_lot.enabled"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := withRouteDenied(t)
			c.spoil(t, p)
			orders := rig.Orders{Count: 10, BadEvery: 6}
			p.Produce(orders.Records()...)
			rig.Contains(t, "a single pass", p.Run("run", "--once").Exits(1).Stderr(), "is held", c.says)

			run := p.Serve()
			rig.Contains(t, "/readyz", run.AwaitHeld(), rig.LetterTable, c.says)
			if offset := p.Committed(0); offset > 5 {
				t.Fatalf("the offset is %d, though the letter of offset 5 is nowhere", offset)
			}
			rig.Contains(t, "the checkpoint, as rows have passed that letter", checkpoint(p).Metadata, `"owed"`)

			p.Store.Emulator.Heal()
			p.AwaitSettled()
			run.AwaitReady()
			rig.Equal(t, "the letters' offsets", p.Letters().Offsets(), []int64{5})
			rig.Equal(t, "rows", len(p.Rows()), 9)
		})
	}
}

func TestMendingTheParkingLotAloneReleasesThePartition(t *testing.T) {
	t.Parallel()
	p := withRouteDenied(t)
	obstacle := rig.WriteFile(t, p.Dir, "parking-lot", "a file")
	orders := rig.Orders{Count: 10, BadEvery: 6}
	p.Produce(orders.Records()...)
	p.Serve().AwaitHeld()
	rig.Check(t, os.Remove(obstacle))
	p.AwaitSettled()
	rig.Equal(t, "parked offsets", p.Parked().Offsets(), []int64{5})
	p.ExpectOrders(orders)
}
