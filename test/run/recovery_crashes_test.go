package run

import (
	"testing"

	"spillway/internal/emulator"
	"spillway/test/rig"
)

func TestFiveKillsBetweenALetterAndItsCommitLeaveOneLetter(t *testing.T) {
	t.Parallel()
	rig.EachRoute(t, onSnowflakeAndTopic, func(t *testing.T, p *rig.Pipeline) {
		p.Config.Destination.NewFields = "dead_letter"
		p.Config.Destination.Columns = rig.Columns{"ID": "NUMBER(38,0)"}
		p.Send(`{"id":0}`, `oops`, `{"id":-1,"extra":true}`, `{"id":1}`)
		for life := range 5 {
			p.Store.Emulator.StallCommits(rig.Table)
			run := p.Start("run")
			p.AwaitUncommittedRows()
			rig.Eventually(t, "the letters", func() bool { return len(p.Letters()) >= 2 })
			p.Crash(run)
			p.Store.Emulator.InvalidateChannels(channel(p).Name, emulator.CodeMustReopen)
			rig.Equal(t, "letters", p.Letters().Offsets(), []int64{1, 2})
			if life == 2 {
				// From now on offset 2 would be judged good.
				p.Store.Exec("ALTER TABLE " + p.Store.Name(rig.Table) + " ADD COLUMN EXTRA BOOLEAN")
			}
		}
		p.Store.Emulator.Heal()

		rig.Equal(t, "counts", p.RunOnce(), rig.Counts{Read: 4, Loaded: 2, DeadLettered: 2})
		expectIDs(t, p, ids(0, 2))
		rig.Equal(t, "letters", p.Letters().Offsets(), []int64{1, 2})
	})
}

func TestALoadedRecordThatWouldNowBeJudgedBadGetsNoLetter(t *testing.T) {
	t.Parallel()
	p := rig.New(t, onSnowflakeAndTopic)
	p.Send(`{"id":0,"extra":true}`, `{"id":1}`)
	killInFlight(t, p)()
	p.Config.Limits.MessageSize = "10B"

	rig.Equal(t, "counts", p.RunOnce(), rig.Counts{Read: 2, Loaded: 2})
	expectIDs(t, p, ids(0, 2))
}

func awaitOwners(t *testing.T, p *rig.Pipeline, want int) {
	t.Helper()
	rig.EventuallyEqual(t, "members with partitions", func() (owners int) {
		groups, err := p.Kafka.Admin.DescribeGroups(t.Context(), p.Group())
		rig.Check(t, err)
		for _, member := range groups[p.Group()].Members {
			if assigned, ok := member.Assigned.AsConsumer(); ok && len(assigned.Topics) > 0 {
				owners++
			}
		}
		return owners
	}, want)
}

func TestInstancesJoinAndLeaveWithoutLosingOrDoubling(t *testing.T) {
	t.Parallel()
	o := onSnowflakeAndTopic
	o.Partitions = 6
	rig.EachRoute(t, o, func(t *testing.T, p *rig.Pipeline) {
		orders := rig.Orders{Count: 10_000, Partitions: 6, BadEvery: 100}
		records := orders.Records()
		sendFifth := func() {
			p.Produce(records[:2000]...)
			records = records[2000:]
		}
		sendFifth()
		first := p.Start("run")
		awaitOwners(t, p, 1)
		second, third := p.Start("run"), p.Start("run")
		sendFifth()
		awaitOwners(t, p, 3)
		sendFifth()
		first.Stop()
		sendFifth()
		second.Stop()
		sendFifth()

		p.AwaitSettled()
		third.Stop()
		p.ExpectOrders(orders)
	})
}

func TestAFrozenInstanceThatWakesDoublesNoRow(t *testing.T) {
	t.Parallel()
	p := rig.New(t, onSnowflakeAndTopic)
	p.Config.Destination.CommitTimeout = "10m"
	resume := p.Store.Emulator.StallCommits(rig.Table)
	p.Send(good(0, 100)...)
	sleeper := p.Start("run")
	p.AwaitUncommittedRows()
	p.Send(good(100, 200)...)
	sleeper.Freeze()

	heir := p.Start("run")
	heir.AwaitLog("partitions assigned")
	resume()
	p.AwaitSettled()
	p.Send(good(200, 300)...)
	sleeper.Thaw()
	p.AwaitSettled()
	heir.Stop()
	p.Send(good(300, 400)...)

	p.AwaitSettled()
	expectIDs(t, p, ids(0, 400))
	expectGaps(t, p)
}
