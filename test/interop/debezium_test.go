//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"spillway/internal/emulator"
	"spillway/test/rig"
)

// shopTables are those of testdata/shop.sql.
var shopTables = []string{"kinds", "documents", "order_lines", "customers", "carts"}

// shopHistory is what happens after the snapshot, in rounds. Spillway is killed in each.
var shopHistory = []string{
	// Debezium reads values from the log with other code than from a snapshot.
	`CREATE TEMPORARY TABLE copies AS SELECT * FROM kinds;
	 UPDATE copies SET id = id + 10;
	 INSERT INTO kinds SELECT * FROM copies;
	 CALL work(0.1, 80);`,

	`ALTER TABLE documents ADD COLUMN rating numeric(6,3);
	 ALTER TABLE customers ADD COLUMN left_on date;
	 UPDATE documents SET rating = id / 8.0 WHERE id % 2 = 0;
	 UPDATE customers SET left_on = born + 9000 WHERE id % 2 = 0;
	 CALL work(0.2, 80);`,

	`BEGIN;
	 CALL add_row('order_lines');
	 TRUNCATE order_lines;
	 CALL add_row('order_lines');
	 CALL add_row('order_lines');
	 COMMIT;
	 CALL work(0.3, 80);`,

	`UPDATE order_lines SET shop = shop || '+', day = day + 1, price = price + 0.1;
	 UPDATE documents SET scan = large()::bytea, names = NULL WHERE id % 3 = 0;
	 UPDATE documents SET id = id + 2000;
	 UPDATE kinds SET id = id + 10, memo = memo || ', moved' WHERE id > 10 AND id % 2 = 0;
	 CALL work(0.4, 80);`,
}

// lastChanges end with rows that no column of Snowflake's holds.
const (
	outliers    = 3
	lastChanges = `CALL work(0.5, 80);
	 INSERT INTO kinds (id, memo, clock) VALUES (51, 'outlier', '24:00');
	 INSERT INTO kinds (id, memo, day) VALUES (52, 'outlier', '4713-01-01 BC');
	 INSERT INTO kinds (id, memo, instant) VALUES (53, 'outlier', '10000-01-01');`
)

// refuseSome makes a letter of every fifth event that has a row.
var refuseSome = []rig.Step{{JQ: `if $offset % 5 == 2 then error("held back") end`}}

func TestTheCurrentStateEqualsWhatARealDebeziumCapturedFromPostgreSQL(t *testing.T) {
	t.Parallel()
	mirrors := []*rig.Pipeline{
		rig.New(t, rig.Options{Destination: rig.SQLite, Route: rig.TopicRoute}),
		rig.New(t, rig.Options{Destination: rig.Snowflake, Emulator: emulator.Options{CommitDelay: 200 * time.Millisecond}}),
	}
	kafka, prefix := mirrors[0].Kafka, mirrors[0].Topic+"_shop"
	for _, p := range mirrors {
		mirror(p, prefix)
	}

	db := startPostgres(t)
	db.run(`\i testdata/shop.sql`)
	stopDebezium := startDebezium(t, db, prefix)
	awaitCaptured(t, db)

	for round, statements := range shopHistory {
		var runs []*rig.Process
		var loaded []int
		for _, p := range mirrors {
			p.Config.Transforms = refuseSome[:round%2]
			loaded = append(loaded, p.Store.Count(changesOf(prefix, "documents")))
			runs = append(runs, p.Start("run"))
		}
		db.run(statements)
		for i, p := range mirrors {
			rig.Eventually(t, "more changes to be loaded", func() bool { return p.Store.Count(changesOf(prefix, "documents")) > loaded[i] || !runs[i].Running() })
			rig.Equal(t, "whether Spillway runs", runs[i].Running(), true)
			p.Crash(runs[i])
		}
	}
	db.run(lastChanges)
	awaitCaptured(t, db)
	stopDebezium()
	for _, topic := range []string{prefix + ".transaction", "__debezium-heartbeat." + prefix} {
		rig.Equal(t, "whether "+topic+" has records", len(kafka.Read(topic)) > 0, true)
	}

	for _, p := range mirrors {
		p.Config.Transforms = refuseSome
		p.RunOnce()
		rig.Equal(t, "whether the letters leave the state wrong", len(differences(t, db, p, prefix)) > 0, true)

		p.Config.Transforms = nil
		replay := rig.JSON[struct {
			Replayed int `json:"replayed"`
			Failed   int `json:"failed"`
		}](p.StartReplay().Exits(0))
		t.Logf("%s: %d letters were replayed", filepath.Base(p.Store.Path), replay.Replayed)
		expectMirrored(t, db, p, prefix)
		rig.Equal(t, "the letters that failed again", replay.Failed, outliers)
		p.Run("audit").Exits(0)
	}

	// An audit of values needs settings that never changed, so it gets a pipeline of its own.
	calm := rig.New(t, rig.Options{Destination: rig.Snowflake})
	mirror(calm, prefix)
	rig.Equal(t, "the letters of an undisturbed run", calm.RunOnce().DeadLettered, outliers)
	expectMirrored(t, db, calm, prefix)
	calm.Run("audit", "--values").Exits(0)
	expectHardCases(t, calm.Store, prefix)
}

// expectHardCases checks that the workload has not become too easy.
func expectHardCases(t *testing.T, store *rig.Store, prefix string) {
	t.Helper()
	for _, table := range []string{"documents", "order_lines", "customers"} {
		moved := slices.ContainsFunc(store.Rows(changesOf(prefix, table)), func(row rig.Row) bool { return row["_OLD_KEY"] != "" && row["_UNCHANGED"] != "" })
		rig.Equal(t, "whether a row of "+table+" changed its key and left out a large value", moved, true)
	}
	operations := store.Rows(changesOf(prefix, "order_lines")).Column("_OP")
	slices.Sort(operations)
	rig.Equal(t, "the operations on order_lines", slices.Compact(operations), []string{"c", "d", "r", "t", "u"})
}

// mirror points a pipeline at the shop's topics, and at Debezium's own.
func mirror(p *rig.Pipeline, prefix string) {
	p.Config.Kafka.Topics, p.Config.Destination.Table = nil, ""
	p.Config.Kafka.TopicPattern = fmt.Sprintf(`%[1]s\.(public\..*|transaction)|__debezium-heartbeat\.%[1]s`, prefix)
	p.Config.Format.Changes, p.Config.Destination.Current = "debezium", &rig.CurrentConfig{}
}

func changesOf(prefix, table string) string { return strings.ToUpper(prefix + "_public_" + table) }

func differences(t *testing.T, db *postgres, p *rig.Pipeline, prefix string) (all []string) {
	t.Helper()
	for _, table := range shopTables {
		all = append(all, compare(t, db, table, "memo IS DISTINCT FROM 'outlier'", p.Store, changesOf(prefix, table)+"_CURRENT")...)
	}
	return all
}

func expectMirrored(t *testing.T, db *postgres, p *rig.Pipeline, prefix string) {
	t.Helper()
	if found := differences(t, db, p, prefix); len(found) > 0 {
		t.Errorf("%s has %d differences:\n%s", filepath.Base(p.Store.Path), len(found), strings.Join(found[:min(len(found), 30)], "\n"))
	}
	for _, table := range p.Store.Tables() {
		if strings.Contains(table, "HEARTBEAT") || strings.HasSuffix(table, "_TRANSACTION") {
			rig.Equal(t, "the rows of "+table, p.Store.Count(table), 0)
		}
	}
}

// startDebezium leaves all that bears on values at its default, but has a NULL sent as null, and not as its column's default.
func startDebezium(t *testing.T, db *postgres, prefix string) (stop func()) {
	t.Helper()
	jars, plugins := os.Getenv("SPILLWAY_TEST_DEBEZIUM"), t.TempDir()
	if jars == "" {
		t.Fatal("SPILLWAY_TEST_DEBEZIUM is not set. Run these tests with scripts/with-kafka.")
	}
	rig.Check(t, os.Symlink(jars, filepath.Join(plugins, "debezium")))
	return startConnect(t, "plugin.path="+plugins, fmt.Sprintf(`name=%[1]s
connector.class=io.debezium.connector.postgresql.PostgresConnector
plugin.name=pgoutput
database.hostname=127.0.0.1
database.port=%[2]s
database.user=postgres
database.dbname=postgres
topic.prefix=%[1]s
topic.creation.default.partitions=3
topic.creation.default.replication.factor=1
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
value.converter.replace.null.with.default=false
skipped.operations=none
heartbeat.interval.ms=500
provide.transaction.metadata=true
poll.interval.ms=50
status.update.interval.ms=200
transforms=flatten
transforms.flatten.type=io.debezium.transforms.ExtractNewRecordState
transforms.flatten.replace.null.with.default=false
transforms.flatten.predicate=customers
predicates=customers
predicates.customers.type=org.apache.kafka.connect.transforms.predicates.TopicNameMatches
predicates.customers.pattern=.*customers
`, prefix, db.port))
}

// awaitCaptured waits until Kafka has all changes so far. Debezium confirms a place in the log only when Kafka has
// all before it, and only while more comes.
func awaitCaptured(t *testing.T, db *postgres) {
	t.Helper()
	rig.Eventually(t, "Debezium to read the log", func() bool { return db.run(`SELECT active FROM pg_replication_slots`) == "t" })
	end := db.run(`INSERT INTO other.ticks DEFAULT VALUES; SELECT pg_current_wal_insert_lsn();`)
	rig.Eventually(t, "Debezium to pass "+end, func() bool {
		return db.run(`INSERT INTO other.ticks DEFAULT VALUES; SELECT confirmed_flush_lsn > '`+end+`' FROM pg_replication_slots;`) == "t"
	})
}
