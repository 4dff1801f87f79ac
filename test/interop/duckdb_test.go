//go:build interop

package interop

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"spillway/internal/current"
	"spillway/internal/current/currenttest"
	"spillway/internal/destination/snowflake"
	"spillway/internal/emulator"
	"spillway/internal/emulator/emulatortest"
	"spillway/internal/table"
	"spillway/test/rig"
)

// The statements are taken from what the emulator received, and it has no part in their results.
func TestDuckDBGivesTheSourceFromTheStatementsThatWeSend(t *testing.T) {
	t.Parallel()
	for i, o := range []currenttest.Options{{}, {Style: table.RecordMetadata}, {ByColumns: true}} {
		var rows []currenttest.Row
		var want []string
		for seed := range uint64(100) {
			h := currenttest.New(uint64(i)*1000+seed, o)
			rows, want = append(rows, h.Rows...), append(want, h.Want...)
		}
		slices.Sort(want)
		for _, lag := range []time.Duration{0, time.Minute} {
			t.Run(fmt.Sprintf("%+v lag %s", o, lag), func(t *testing.T) {
				settings := current.Settings{Lag: lag}
				if o.ByColumns {
					settings.Key = currenttest.Key
				}
				job, err := json.Marshal(struct {
					Create string            `json:"create"`
					Rows   []currenttest.Row `json:"rows"`
				}{sentCreate(t, settings, o.Style), rows})
				rig.Check(t, err)
				var result []currenttest.Row
				rig.Check(t, json.Unmarshal(peer(t, job, "current_state.py"), &result))
				var got []string
				for _, row := range result {
					got = append(got, currenttest.Line(row))
				}
				slices.Sort(got)
				rig.Equal(t, "the current state", got, want)
			})
		}
	}
}

// sentCreate returns the statement by which Spillway makes the current state of RAW.PUBLIC.PEOPLE.
func sentCreate(t *testing.T, settings current.Settings, style table.MetadataStyle) string {
	server := emulatortest.Start(t, emulator.Options{})
	store, err := snowflake.New(snowflake.Options{URL: server.URL, Token: server.Token, Database: "RAW", Schema: "PUBLIC", Warehouse: "XS"})
	rig.Check(t, err)
	defer store.Close()
	rig.Check(t, store.Create(t.Context(), "PEOPLE", currenttest.Columns(style)))
	keeper := current.NewKeeper(store, settings, slog.New(slog.DiscardHandler))
	keeper.Notice("PEOPLE", nil)
	rig.Check(t, keeper.Settle(t.Context()))
	sent := server.Statements()
	return sent[slices.IndexFunc(sent, func(s string) bool { return strings.HasPrefix(s, "CREATE "+string(settings.Kind())) })]
}
