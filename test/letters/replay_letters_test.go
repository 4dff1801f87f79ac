package letters

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"spillway/internal/emulator"
	"spillway/test/rig"
)

func TestAReplayedRowHasTheMetadataThatTheLaneWouldHaveGivenIt(t *testing.T) {
	t.Parallel()
	rig.EachPairing(t, rig.Options{Partitions: 2}, func(t *testing.T, p *rig.Pipeline) {
		good := rig.Record{
			Partition: 1, Time: time.Now().Add(-time.Hour), Key: []byte{0xC3, 0x28}, Value: []byte(`{"id":0,"qty":1}`),
			Headers: []rig.Header{{Key: "trace", Value: []byte{0x80, 0, 0xFE}}, {Key: "null"}, {Key: "empty", Value: []byte{}}, {Key: "kafka.offset", Value: []byte("9")}},
		}
		bad := good
		bad.Value = []byte(mendable(1))
		declareColumns(p)
		p.Produce(good, bad)
		p.RunOnce()
		rig.Equal(t, "the result", replay(p, "--fix", mend), result{Selected: 1, Replayed: 1})
		rows := p.Rows()
		want := rows[0].Metadata(t)
		want.Offset++
		rig.Equal(t, "the metadata", rows[1].Metadata(t), want)
		rig.Equal(t, "the letter's value", string(p.Letters()[0].Value), mendable(1))
		rig.Equal(t, "a second replay", replay(p, "--fix", mend), result{})
		rig.Equal(t, "one of all states", replay(p, "--fix", mend, "--state", "all"), result{Selected: 1, AlreadyLoaded: 1})
		expectIDs(t, p, 0, 1)
	})
}

func TestATombstoneAndAnEmptyValueStayApart(t *testing.T) {
	t.Parallel()
	rig.EachRoute(t, rig.Options{}, func(t *testing.T, p *rig.Pipeline) {
		p.Config.Format.Tombstones = "dead_letter"
		p.Produce(rig.Record{Key: []byte("k")}, rig.Record{Key: []byte("k"), Value: []byte{}})
		p.RunOnce()
		replay(p, "--fix", ".")
		letters := list(p)
		rig.Equal(t, "the codes", []string{letters[0].Code, letters[1].Code}, []string{"tombstone", "empty_value"})
		replay(p, "--fix", "{kind: type}")
		rig.Equal(t, "what the fix got", p.Rows().Column("KIND"), []string{"null", "string"})
	})
}

func TestALetterThatTodaysSettingsSkipIsClosed(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{})
	p.Config.Format.Tombstones = "dead_letter"
	p.Produce(rig.Record{Key: []byte("k")})
	p.RunOnce()
	p.Config.Format.Tombstones = "skip"
	rig.Equal(t, "the result", replay(p), result{Selected: 1, Skipped: 1})
	expectOpen(t, p)
}

func TestALetterThatFailsAgainAndAgainKeepsOneCopyAndTheNewestReason(t *testing.T) {
	t.Parallel()
	rig.EachRoute(t, rig.Options{}, func(t *testing.T, p *rig.Pipeline) {
		deadLetter(p, `{"id":0,"qty":"many"`)
		before, times := p.Letters(), rig.Size(50, 5)
		for range times {
			rig.Equal(t, "the result", replay(p, "--fix", `. + "}"`), result{Selected: 1, Failed: 1})
		}
		rig.Equal(t, "the route", p.Letters(), before)
		open := list(p)
		rig.Equal(t, "the letter", []string{open[0].State, open[0].Code, open[0].Column}, []string{"open", "type_mismatch", "QTY"})
		if size := len(ledgerText(p)); size > times*2500 {
			t.Errorf("the ledger has %d bytes after %d replays", size, times)
		}
	})
}

func TestARowThatIsRefusedLateLeavesItsLetterOpen(t *testing.T) {
	t.Parallel()
	rig.EachPairing(t, rig.Options{Emulator: emulator.Options{Quirks: emulator.FlippedQuirks()}}, func(t *testing.T, p *rig.Pipeline) {
		deadLetter(p, mendable(0), hopeless(1), mendable(2))
		p.Config.Destination.Validation = "server"
		rig.Equal(t, "the result", replay(p, "--fix", `.qty |= rtrimstr(" pcs")`), result{Selected: 3, Replayed: 2, Failed: 1})
		expectIDs(t, p, 0, 2)
		open := list(p)
		rig.Equal(t, "open letters", len(open), 1)
		rig.Equal(t, "the new reason", open[0].Code, "rejected_by_destination")
		rig.Equal(t, "copies of letters", len(p.Letters()), 3)
	})
}

func TestARowRefusedBehindAKilledReplayLeavesItsLetterOpen(t *testing.T) {
	t.Parallel()
	p := rig.New(t, onSnowflake)
	deadLetter(p, mendable(0), hopeless(1), mendable(2))
	p.Config.Destination.Validation = "server"
	const fix = `.qty |= rtrimstr(" pcs")`
	killAt(t, p, step{"recording outcomes", ledgerWrite, 2}, "--fix", fix)
	rig.Equal(t, "the result", replay(p, "--fix", fix), result{Selected: 3, Replayed: 2, Failed: 1})
	expectIDs(t, p, 0, 2)
	expectOpen(t, p, 1)
}

const threeRows = `[{"id":0,"qty":1},{"id":1,"qty":"3 pcs"},{"id":2,"qty":"many"}]`

func TestARecordThatIsPartlyRefusedTwiceGetsEachRowOnce(t *testing.T) {
	t.Parallel()
	for _, firstBy := range []string{"server", "client"} {
		t.Run("refused by the "+firstBy, func(t *testing.T) {
			t.Parallel()
			rig.EachDestination(t, rig.Options{Route: rig.TopicRoute}, func(t *testing.T, p *rig.Pipeline) {
				p.Config.Destination.Validation = firstBy
				deadLetter(p, threeRows)
				p.Config.Destination.Validation = "server"
				stays := result{Selected: 1, Failed: 1}
				rig.Equal(t, "with one row mended", replay(p, "--fix", `.[1].qty = 3`), stays)
				expectIDs(t, p, 0, 1)
				rig.ExpectAudit(p, tally{DeadLettered: 1})
				rig.Equal(t, "with a fix that drops a row", replay(p, "--fix", `.[1:] | .[1].qty = 3`), stays)
				rig.Equal(t, "with a fix that leaves one", replay(p, "--fix", `.[0]`), stays)
				rig.Equal(t, "with all mended", replay(p, "--fix", `.qty = 3`), result{Selected: 1, Replayed: 1})
				expectIDs(t, p, 0, 1, 2)
			})
		})
	}
}

func TestAPartlyLoadedLetterIsNotClosedByAFixThatFails(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{})
	deadLetter(p, `{"qty":"x","items":`+threeRows+`}`)
	p.Config.Destination.Validation = "server"
	stays := result{Selected: 1, Failed: 1}
	rig.Equal(t, "with rows made of its items", replay(p, "--fix", `.items[1].qty = 3 | .items`), stays)
	rig.Equal(t, "with a fix that fails", replay(p, "--fix", `error("no")`), stays)
	rig.Equal(t, "with all mended", replay(p, "--fix", `.items[] | .qty = 3`), result{Selected: 1, Replayed: 1})
	expectIDs(t, p, 0, 1, 2)
}

func TestALetterMadeOfARefusedRowIsReplayedAsThatRow(t *testing.T) {
	t.Parallel()
	rig.EachRoute(t, onSnowflake, func(t *testing.T, p *rig.Pipeline) {
		declareColumns(p)
		p.Config.Destination.Validation = "server"
		p.Produce(rig.Record{Key: []byte{0xFF}, Value: []byte(`[{"id":0,"qty":1},{"id":1,"qty":1},` + mendable(2) + `]`)})
		resume := p.Store.Emulator.StallCommits(rig.Table)
		run := p.Start("run", "--once")
		p.AwaitUncommittedRows()
		p.Kafka.DeleteBefore(p.Topic, 1)
		resume()
		run.Exits(0)
		rig.Contains(t, "the letter", string(p.Letters()[0].Value), "kafkaMetadata")

		rig.Equal(t, "with a fix that fails", replay(p, "--fix", `error("no")`), result{Selected: 1, Failed: 1})
		rig.Equal(t, "with one that works", replay(p, "--fix", mend), result{Selected: 1, Replayed: 1})
		rows := p.Rows()
		want, index := rows[0].Metadata(t), 2
		want.Index = &index
		rig.Equal(t, "the metadata", rows[2].Metadata(t), want)
		expectIDs(t, p, 0, 1, 2)
	})
}

func TestALetterWhoseRowTheTableHoldsIsClosedAsAlreadyLoaded(t *testing.T) {
	t.Parallel()
	rig.EachDestination(t, rig.Options{}, func(t *testing.T, p *rig.Pipeline) {
		deadLetter(p, mendable(0), mendable(1))
		replay(p, "--fix", mend, "--limit", "1")
		p.Store.Exec("DROP TABLE " + p.Store.Name(ledgerTable))
		expectOpen(t, p, 0, 1)
		rig.Equal(t, "the result", replay(p, "--fix", mend), result{Selected: 2, Replayed: 1, AlreadyLoaded: 1})
		expectIDs(t, p, 0, 1)
		rig.Contains(t, "the ledger", ledgerText(p), "already_loaded")
	})
}

func openflowLetter(p *rig.Pipeline, offset int, value string) rig.Record {
	letter := rig.Record{Value: []byte(value)}
	for name, text := range map[string]string{"kafka.topic": p.Topic, "kafka.partition": "0", "kafka.offset": fmt.Sprint(offset)} {
		letter.Headers = append(letter.Headers, rig.Header{Key: name, Value: []byte(text)})
	}
	return letter
}

func TestAnotherSystemsLetterWaitsWhileThePipelineMayLoadItsRecord(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{})
	queue, values := p.Topic+".old", []string{`{"id":0}`, `{"id":1,}`}
	p.Send(values...)
	p.Kafka.CreateTopic(queue, 1, nil)
	p.Kafka.Produce(queue, openflowLetter(p, 0, values[0]), openflowLetter(p, 1, values[1]))
	flags := []string{"--from", queue, "--fix", `if type == "string" then sub(",}"; "}") end`}
	rig.Equal(t, "before the pipeline ran", replay(p, flags...), result{Selected: 1, Replayed: 1, Unsettled: 1})
	p.RunOnce()
	rig.Equal(t, "after", replay(p, flags...), result{Selected: 1, AlreadyLoaded: 1})
	expectIDs(t, p, 0, 1)
}

func TestARecordThatTwoSystemsDeadLetteredGivesOneRow(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Route: rig.TopicRoute})
	deadLetter(p, mendable(0))
	p.Kafka.Produce(p.Config.DeadLetters.Topic.Name, openflowLetter(p, 0, mendable(0)))
	want := result{Selected: 2, Replayed: 1, AlreadyLoaded: 1}
	rig.Equal(t, "the dry run", replay(p, "--fix", mend, "--dry-run"), want)
	rig.Equal(t, "the result", replay(p, "--fix", mend), want)
	expectIDs(t, p, 0)
}

func TestALetterWithoutContextHeadersIsReplayedAndAudited(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Route: rig.TopicRoute})
	p.Config.DeadLetters.Topic.HeaderPattern = `spillway\.code`
	deadLetter(p, mendable(0))
	rig.Equal(t, "the result", replay(p, "--fix", mend), result{Selected: 1, Replayed: 1})
	rig.ExpectAudit(p, tally{Loaded: 1, Replayed: 1})
}

func TestALetterThatBreaksTheChannelOrTheRequestSparesTheOthers(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*emulator.Emulator){
		"poison":    func(e *emulator.Emulator) { e.Poison("CANARY") },
		"too large": func(e *emulator.Emulator) { e.SetRequestLimit(4096) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := rig.New(t, rig.Options{Destination: rig.Snowflake, Route: rig.TopicRoute})
			p.Store.Emulator.AllowViolations = name == "too large"
			deadLetter(p, mendable(0), bulky(1), mendable(2))
			spoil(p.Store.Emulator.Emulator)
			rig.Equal(t, "the result", replay(p, "--fix", mend), result{Selected: 3, Replayed: 2, Failed: 1})
			expectIDs(t, p, 0, 2)
			rig.Equal(t, "the open letter's code", list(p)[0].Code, map[string]string{"poison": "rejected_by_destination", "too large": "too_large"}[name])
		})
	}
}

func TestAParkedLetterThatFitsNoRouteIsReplayedAndFreesItsSpace(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Route: rig.TopicRoute, Embedded: true})
	deadLetter(p, parkUnfit(p, 0))
	rig.Equal(t, "it is unfit", p.Parked()[0].Unfit, true)
	killAt(t, p, step{"ending its plan", ledgerWrite, 3}, "--fix", mend)
	replay(p)
	expectIDs(t, p, 0)
	rig.Equal(t, "files with its bytes", filesWith(t, p.ParkingDir(), "CANARY"), nil)
	rig.ExpectAudit(p, tally{Loaded: 1, Replayed: 1})
}

func TestOnlyTheChosenCauseIsReplayed(t *testing.T) {
	t.Parallel()
	rig.EachRoute(t, rig.Options{}, func(t *testing.T, p *rig.Pipeline) {
		deadLetter(p, mendable(0), `oops`, mendable(2))
		done := p.StartReplay("--code", "type_mismatch", "--fix", mend).Exits(0)
		rig.Contains(t, "the plan", strings.Join(strings.Fields(done.Stderr()), " "), "2 type_mismatch in QTY")
		expectIDs(t, p, 0, 2)
		rig.Equal(t, "the other letter's code", list(p)[0].Code, "invalid_json")
		rig.Contains(t, "an empty selection", p.StartReplay("--code", "too_long").Exits(0).Stderr(), "No open dead letters")
	})
}

// bulky is a mendable value that stays above 4 KiB when compressed.
func bulky(id int) string {
	var noise strings.Builder
	for n := 1; noise.Len() < 20_000; n++ {
		fmt.Fprintf(&noise, "%x", uint32(n*n)*2654435761)
	}
	return fmt.Sprintf(`{"id":%d,"qty":"3 pcs","note":"CANARY-%s"}`, id, &noise)
}

func TestAServerThatCallsEveryRequestTooLargeFailsNoLetter(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Destination: rig.Snowflake, Route: rig.TopicRoute})
	deadLetter(p, mendable(0), mendable(1))
	heal := p.Store.Emulator.Inject(emulator.Fault{Op: emulator.OpAppend, Status: http.StatusRequestEntityTooLarge})
	rig.Contains(t, "the error", p.StartReplay("--fix", mend).Exits(1).Stderr(), "proxy")
	heal()
	rig.Equal(t, "the next replay", replay(p), result{Selected: 2, Replayed: 2})
	expectIDs(t, p, 0, 1)
}

func TestARoundWithMoreReasonsThanOneWriteTakesIsRecordedWhole(t *testing.T) {
	t.Parallel()
	const bad = 10_050
	p := rig.New(t, rig.Options{Route: rig.TopicRoute})
	p.Config.Destination.NewFields = "dead_letter"
	values := []string{mendable(0)}
	for id := range bad {
		values = append(values, fmt.Sprintf(`{"id":%d,"qty":"3 pcs","k%[1]d":1}`, id+1))
	}
	deadLetter(p, values...)
	rig.Equal(t, "the result", replay(p, "--fix", mend), result{Selected: bad + 1, Replayed: 1, Failed: bad})
	rig.Equal(t, "entries of failures", strings.Count(ledgerText(p), `"kind":"failed"`), bad)
	expectIDs(t, p, 0)
}
