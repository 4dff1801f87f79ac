package run

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"spillway/internal/emulator"
	"spillway/test/rig"
)

var onSnowflakeAndTable = rig.Options{Destination: rig.Snowflake, Route: rig.TableRoute}

// mixed returns values with the ids [from, to), each followed by one with a field that has no column, and the offsets of those.
func mixed(p *rig.Pipeline, from, to int) (values []string, bad []int64) {
	p.Config.Destination.NewFields = "dead_letter"
	p.Config.Destination.Columns = rig.Columns{"ID": "NUMBER(38,0)"}
	for id := from; id < to; id++ {
		values, bad = append(values, fmt.Sprintf(`{"id":-%d,"extra":true}`, id+1), fmt.Sprintf(`{"id":%d}`, id)), append(bad, int64(2*id))
	}
	return values, bad
}

// loseLettersInFlight lets so many rows commit while their neighbours' letters wait, and then kills the process and throws those away.
func loseLettersInFlight(t *testing.T, p *rig.Pipeline, rows int) {
	t.Helper()
	p.Config.Destination.CommitTimeout = "10m"
	resume := p.Store.Emulator.StallCommits(rig.LetterTable)
	run := p.Start("run")
	awaitRows(t, p, rows)
	p.Crash(run)
	dropPendingLetters(p)
	resume()
}

func awaitRows(t *testing.T, p *rig.Pipeline, rows int) {
	t.Helper()
	rig.EventuallyEqual(t, "committed rows", func() int { return int(channel(p).RowsInserted) }, rows)
}

func dropPendingLetters(p *rig.Pipeline) {
	for _, c := range p.Store.Emulator.Channels() {
		if strings.HasSuffix(c.Name, "_DLQ") {
			p.Store.Emulator.InvalidateChannels(c.Name, emulator.CodeMustReopen)
		}
	}
}

func addExtra(p *rig.Pipeline) {
	p.Store.Exec("ALTER TABLE " + p.Store.Name(rig.Table) + " ADD COLUMN EXTRA BOOLEAN")
}

func TestRowsGoAheadOfLettersAndTheOffsetDoesNot(t *testing.T) {
	t.Parallel()
	p := rig.New(t, onSnowflakeAndTable)
	values, bad := mixed(p, 0, 10)
	p.Send(values...)
	resume := p.Store.Emulator.StallCommits(rig.LetterTable)
	run := p.Start("run")
	awaitRows(t, p, 10)
	rig.Equal(t, "the group's offset", p.Committed(0), 0)

	resume()
	p.AwaitSettled()
	run.Stop()
	rig.Equal(t, "letters", p.Letters().Offsets(), bad)
	rig.Lacks(t, "the checkpoint", checkpoint(p).Metadata, `"owed"`)
}

func TestOwedLettersAreMadeAfterACrashWithoutAWarehouse(t *testing.T) {
	t.Parallel()
	p := rig.New(t, onSnowflakeAndTable)
	values, bad := mixed(p, 0, 10)
	p.Send(values...)
	p.Store.Emulator.SetWarehouseAvailable(false)
	loseLettersInFlight(t, p, 10)

	rig.Equal(t, "counts", p.RunOnce(), rig.Counts{Read: 20, Loaded: 10, DeadLettered: 10})
	p.Store.Emulator.SetWarehouseAvailable(true)
	expectIDs(t, p, ids(0, 10))
	rig.Equal(t, "letters", p.Letters().Offsets(), bad)
	rig.Equal(t, "codes", slices.Compact(p.Letters().Codes()), []string{"unknown_field"})
}

func TestAnOwedRecordThatNowPassesGetsALetterThatReplays(t *testing.T) {
	t.Parallel()
	p := rig.New(t, onSnowflakeAndTable)
	values, bad := mixed(p, 0, 3)
	p.Send(values...)
	loseLettersInFlight(t, p, 3)
	addExtra(p)

	p.RunOnce()
	rig.Equal(t, "letters", p.Letters().Offsets(), bad)
	rig.Equal(t, "codes", slices.Compact(p.Letters().Codes()), []string{"reason_lost"})
	p.Run("dlq", "replay", "--yes").Exits(0)
	rig.Equal(t, "rows", p.Store.Count(rig.Table), 6)
	p.Run("audit").Exits(0)
}

const tooManyToList = 400

func TestMoreOwedLettersThanACheckpointListsAreReconciled(t *testing.T) {
	t.Parallel()
	for name, nowPass := range map[string]bool{"they still fail": false, "they now pass": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := rig.New(t, onSnowflakeAndTable)
			values, bad := mixed(p, 0, tooManyToList)
			p.Send(values[:2]...)
			p.RunOnce() // makes the dead letter table
			p.Send(values[2:]...)
			loseLettersInFlight(t, p, tooManyToList)
			rig.Contains(t, "the checkpoint", checkpoint(p).Metadata, `"rough":true`)
			if nowPass {
				addExtra(p)
				bad = bad[:1]
			}

			p.Store.Emulator.SetWarehouseAvailable(false)
			expectHeld(t, p, "letters_lost", "offsets 2 to 798", "warehouse")
			p.Store.Emulator.SetWarehouseAvailable(true)
			p.RunOnce()
			rig.Equal(t, "letters", p.Letters().Offsets(), bad)
			rig.Equal(t, "rows", p.Store.Count(rig.Table), len(values)-len(bad))
			p.Run("audit").Exits(0)
		})
	}
}

func TestWithoutAWarehouseRowsWaitForMoreLettersThanACheckpointLists(t *testing.T) {
	t.Parallel()
	p := rig.New(t, onSnowflakeAndTable)
	values, bad := mixed(p, 0, tooManyToList)
	p.Send(values...)
	p.Store.Emulator.SetWarehouseAvailable(false)
	resume := p.Store.Emulator.StallCommits(rig.LetterTable)
	run := p.Start("run")
	rig.Eventually(t, "letters on their way", func() bool {
		return slices.ContainsFunc(p.Store.Emulator.Channels(), func(c emulator.ChannelInfo) bool { return c.Pending > 0 })
	})
	p.Crash(run)
	rig.Lacks(t, "the checkpoint", checkpoint(p).Metadata, `"rough"`)
	dropPendingLetters(p)
	resume()

	p.RunOnce()
	p.Store.Emulator.SetWarehouseAvailable(true)
	expectIDs(t, p, ids(0, tooManyToList))
	rig.Equal(t, "letters", p.Letters().Offsets(), bad)
}

func TestOwedLettersOutliveWhatOperatorsDo(t *testing.T) {
	t.Parallel()
	for name, operate := range map[string]func(*testing.T, *rig.Pipeline){
		"the group is deleted": deleteGroup,
		"the group is deleted, and there is no warehouse": func(t *testing.T, p *rig.Pipeline) {
			deleteGroup(t, p)
			p.Store.Emulator.SetWarehouseAvailable(false)
		},
		"the pipeline is renamed": func(_ *testing.T, p *rig.Pipeline) {
			p.Config.DeadLetters.Table = &rig.TableRouteConfig{Name: rig.LetterTable}
			p.Config.Name += "-renamed"
		},
		"the channels expire": func(t *testing.T, p *rig.Pipeline) { rig.Check(t, p.Store.Emulator.ExpireChannels("")) },
		"the position is reset to the end": func(_ *testing.T, p *rig.Pipeline) {
			p.Run("offsets", "reset", "--to", "latest", "--yes").Exits(0)
		},
		"a backup of that moment is restored later": func(_ *testing.T, p *rig.Pipeline) {
			restore := p.Store.Backup(rig.Table, rig.LetterTable)
			p.RunOnce()
			restore()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := rig.New(t, onSnowflakeAndTable)
			values, bad := mixed(p, 0, 10)
			p.Send(values[:2]...)
			p.RunOnce()
			p.Send(values[2:]...)
			loseLettersInFlight(t, p, 10)
			operate(t, p)

			p.RunOnce()
			p.Store.Emulator.SetWarehouseAvailable(true)
			expectIDs(t, p, ids(0, 10))
			rig.Equal(t, "letters", p.Letters().Offsets(), bad)
		})
	}
}

func TestAnOwedRecordThatKafkaHasDeletedHoldsThePartition(t *testing.T) {
	t.Parallel()
	p := rig.New(t, onSnowflakeAndTable)
	values, bad := mixed(p, 0, 10)
	p.Send(values...)
	loseLettersInFlight(t, p, 10)
	p.Kafka.DeleteBefore(p.Topic, 5)

	expectHeld(t, p, "letters_lost", "3 dead letters among offsets 0 to 4", "--accept-gap")
	acceptGap(p)
	p.RunOnce()
	expectGaps(t, p, gap{"letters_lost", 0, 4})
	expectIDs(t, p, ids(0, 10))
	rig.Equal(t, "letters", p.Letters().Offsets(), bad[3:])
}

func TestAFloodOfLettersComesBackWholeAfterAFault(t *testing.T) {
	t.Parallel()
	for name, parks := range map[string]bool{"into the route": false, "into the lot": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := rig.New(t, onSnowflakeAndTable)
			values, bad := mixed(p, 0, tooManyToList)
			p.Send(values[:2]...)
			p.RunOnce()
			records := rig.Values(values[2:]...)
			for i := range records {
				records[i].Key, records[i].Headers = []byte{0xFF, byte(i)}, []rig.Header{{Key: "n", Value: []byte{byte(i)}}, {Key: "none"}}
			}
			p.Produce(records...)
			resume := p.Store.Emulator.StallCommits(rig.LetterTable)
			run := p.Start("run", "--once")
			rig.Eventually(t, "letters on their way", func() bool {
				return slices.ContainsFunc(p.Store.Emulator.Channels(), func(c emulator.ChannelInfo) bool { return strings.HasSuffix(c.Name, "_DLQ") && c.Pending > 0 })
			})
			if parks {
				p.Store.Emulator.Inject(emulator.Fault{Match: rig.LetterTable, Status: 503})
			}
			dropPendingLetters(p)
			resume()
			run.Exits(0)

			letters := append(p.Letters(), p.Parked()...)
			rig.Equal(t, "any are parked", len(p.Parked()) > 0, parks)
			rig.Equal(t, "letters", letters.Offsets(), bad)
			for i, letter := range letters[1:] {
				sent := records[2*i]
				rig.Equal(t, "the record", rig.Record{Key: letter.Key, Value: letter.Value, Headers: letter.Headers}, sent)
			}
		})
	}
}

func TestALetterThatIsTooLargeCopiesNoOtherWithoutAWarehouse(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Destination: rig.Snowflake, Route: rig.TableRoute, TopicSettings: map[string]string{"max.message.bytes": "8000000"}})
	p.Send(`{"id":1}`)
	p.RunOnce()
	p.Send(`oops`, `oops`, `oops`, `{"pad":"`+base64.StdEncoding.EncodeToString(noise(emulator.MaxRequestBytes+100_000))+`"}`, `{"id":2}`)
	p.Store.Emulator.SetWarehouseAvailable(false)
	rig.Equal(t, "counts", p.RunOnce(), rig.Counts{Read: 5, Loaded: 1, DeadLettered: 3, Parked: 1})
	p.Store.Emulator.SetWarehouseAvailable(true)
	rig.Equal(t, "letters", p.Letters().Offsets(), []int64{1, 2, 3})
}

func TestOwedOffsetsDoNotFollowAResetIntoALogWithOtherNumbers(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Destination: rig.Snowflake, Route: rig.TableRoute, Embedded: true})
	values, _ := mixed(p, 0, 10)
	p.Send(values[:2]...)
	p.RunOnce()
	p.Send(values[2:]...)
	loseLettersInFlight(t, p, 10)
	moveTo(p, rig.EmbeddedKafka(t), p.Kafka.Read(p.Topic)[1:])
	expectHeld(t, p, "log_changed")

	rig.Contains(t, "the reset", p.Run("offsets", "reset", "--to", "latest", "--yes").Exits(0).Stderr(), "dead letters on their way")
	p.RunOnce()
	rig.Equal(t, "letters", p.Letters().Offsets(), []int64{0})
}

func TestARestoreMakesNoLettersOfRecordsThatAResetSkipped(t *testing.T) {
	t.Parallel()
	p := rig.New(t, onSnowflakeAndTable)
	p.Send(`oops`, `{"id":0}`)
	p.RunOnce()
	p.Send(`skipped`, `skipped`)
	p.Run("offsets", "reset", "--to", "latest", "--yes").Exits(0)
	p.Send(`{"id":1}`)
	p.RunOnce()
	restore := p.Store.Backup(rig.Table, rig.LetterTable)
	p.Send(`{"id":2}`)
	p.RunOnce()
	restore()

	p.RunOnce()
	expectIDs(t, p, ids(0, 3))
	rig.Equal(t, "letters", p.Letters().Offsets(), []int64{0})
}
