package current_test

import (
	"math/rand/v2"
	"testing"

	"github.com/go-json-experiment/json"

	"spillway/internal/changes"
	"spillway/internal/current"
	"spillway/internal/current/currenttest"
	"spillway/internal/table"
)

// withhold loads some histories but for a third of their changes, which it returns.
func withhold(p *place) (missing []current.Change) {
	random := rand.New(rand.NewPCG(1, 2))
	var loaded []currenttest.Row
	for seed := range uint64(40) {
		for _, row := range currenttest.New(seed, currenttest.Options{}).Rows {
			if row[changes.Key] == "" || random.IntN(3) > 0 {
				loaded = append(loaded, row)
				continue
			}
			c := current.Change{Key: row[changes.Key], Hash: row[changes.Log]}
			must(p.t, json.Unmarshal([]byte(row[table.MetadataColumn]), &c, json.MatchCaseInsensitiveNames(true)))
			missing = append(missing, c)
		}
	}
	p.insert(loaded)
	return missing
}

func TestATallyAgreesWithTheQueryWhetherOrNotItScans(t *testing.T) {
	eachStore(t, func(t *testing.T, p *place) {
		missing := withhold(p)
		want, err := current.StaleKeys(t.Context(), p.Store, changesTable, missing)
		must(t, err)
		if want == 0 || missing[0].Timestamp == 0 {
			t.Fatalf("the histories give %d stale keys, and changes such as %v", want, missing[0])
		}
		for _, copies := range []int{1, 20_000 / len(missing)} {
			tally := current.NewTally()
			for range copies {
				for _, c := range missing {
					tally.Add(changesTable, c)
				}
			}
			for range 5000 {
				tally.Add("NOT_MADE_YET", missing[0])
			}
			got, err := tally.Stale(t.Context(), p.Store)
			must(t, err)
			if got != want+1 {
				t.Errorf("%d copies of each change give %d stale keys, not %d", copies, got, want+1)
			}
		}
	})
}
