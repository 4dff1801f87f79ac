package demo

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"spillway/internal/changes"
	"spillway/internal/destination/sqlite"
)

// The names in the demo of change capture.
const (
	ChangesTopic = "shop.public.customers"
	ChangesTable = "CUSTOMERS"
	CurrentView  = ChangesTable + "_CURRENT"
	// ChangesFix mends the events that fail.
	ChangesFix = `.after.zip |= rtrimstr(" ?")`
)

const changesSettings = `format:
  changes: debezium
destination:
  tables: {'shop\.public\.(.*)': $1}
  current: true
  columns:
    ZIP: NUMBER(5,0) # text in the source, so some events do not fit
`

// A Change is one statement in the source database.
type Change struct {
	Statement string
	// Remark says what is special about its event.
	Remark string

	op               string
	id               int
	name, zip, notes string
}

const (
	longNotes = "Likes green tea (and 40 kB more)"
	// unchanged is what Debezium sends for a large value that an update did not touch.
	unchanged = "__debezium_unavailable_value"
)

// Changes is the history of the source's table.
var Changes = []Change{
	{"INSERT 1, Ada", "", changes.Create, 1, "Ada", "10115", longNotes},
	{"INSERT 2, Ben", "", changes.Create, 2, "Ben", "20095", "Pays late"},
	{"INSERT 3, Cleo", "", changes.Create, 3, "Cleo", "50667", "New"},
	{"INSERT 4, Dan", "", changes.Create, 4, "Dan", "60311", "Wholesale"},
	{"UPDATE 1: zip 10117", "the event leaves out the large, unchanged notes", changes.Update, 1, "Ada", "10117", unchanged},
	{`UPDATE 2: zip "80331 ?"`, "no number, so a dead letter", changes.Update, 2, "Ben", "80331 ?", "Pays late"},
	{`UPDATE 3: zip "70173 ?"`, "another dead letter", changes.Update, 3, "Cleo", "70173 ?", "New"},
	{"UPDATE 3: zip 90402", "newer than that letter", changes.Update, 3, "Cleo", "90402", "New"},
	{"DELETE 4", "a tombstone follows", changes.Delete, 4, "", "", ""},
}

// SetUpChanges is SetUp for the events that Debezium would send for Changes.
func SetUpChanges(ctx context.Context, dir string) (*Stage, error) {
	var records []*kgo.Record
	for i, change := range Changes {
		key := fmt.Appendf(nil, keyText, change.id)
		records = append(records, &kgo.Record{Key: key, Value: change.event(i)})
		if change.op == changes.Delete {
			records = append(records, &kgo.Record{Key: key})
		}
	}
	return setUp(ctx, dir, scene{name: "customers", topic: ChangesTopic, partitions: 1, settings: changesSettings, records: records})
}

// An event and its key, as Kafka Connect's JsonConverter writes them.
const (
	keyText   = `{"schema":{"type":"struct","name":"shop.public.customers.Key","fields":[{"field":"id","type":"int32"}]},"payload":{"id":%d}}`
	rowSchema = `"type":"struct","optional":true,"name":"shop.public.customers.Value","fields":[{"field":"id","type":"int32"},` +
		`{"field":"name","type":"string","optional":true},{"field":"zip","type":"string","optional":true},{"field":"notes","type":"string","optional":true}]`
	eventText = `{"schema":{"type":"struct","name":"shop.public.customers.Envelope","fields":[{"field":"before",` + rowSchema + `},{"field":"after",` + rowSchema + `},` +
		`{"field":"source","type":"struct","name":"io.debezium.connector.postgresql.Source","fields":[{"field":"connector","type":"string"},` +
		`{"field":"ts_ms","type":"int64"},{"field":"table","type":"string"},{"field":"lsn","type":"int64"}]},{"field":"op","type":"string"},{"field":"ts_ms","type":"int64"}]},` +
		`"payload":{"before":%s,"after":%s,"source":{"connector":"postgresql","ts_ms":%[3]d,"table":"customers","lsn":%[4]d},"op":%[5]q,"ts_ms":%[3]d}}`
)

// event is the change as the nth of the log.
func (c Change) event(n int) []byte {
	before, after := "null", fmt.Sprintf(`{"id":%d,"name":%q,"zip":%q,"notes":%q}`, c.id, c.name, c.zip, c.notes)
	if c.op == changes.Delete {
		before, after = fmt.Sprintf(`{"id":%d,"name":null,"zip":null,"notes":null}`, c.id), "null"
	}
	at := time.Date(2026, 3, 2, 9, n, 0, 0, time.UTC)
	return fmt.Appendf(nil, eventText, before, after, at.UnixMilli(), 24_000_000+200*n, c.op)
}

// StateColumns are those of the source's table.
var StateColumns = []string{"ID", "NAME", "ZIP", "NOTES"}

// State reads those columns of the view in dir's database.
func State(ctx context.Context, dir string) (rows [][]string, err error) {
	store, err := sqlite.OpenReadOnly(filepath.Join(dir, Database))
	if err != nil {
		return nil, err
	}
	defer store.Close()
	for row, err := range store.Query(ctx, "SELECT "+strings.Join(StateColumns, ", ")+" FROM "+CurrentView+" ORDER BY ID") {
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", CurrentView, err)
		}
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cell.String
		}
		rows = append(rows, cells)
	}
	return rows, nil
}
