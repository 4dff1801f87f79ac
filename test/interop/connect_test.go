//go:build interop

package interop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"spillway/test/rig"
)

type listed struct {
	ID        string `json:"id"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Stage     string `json:"stage"`
	Code      string `json:"code"`
	Message   string `json:"message"`
	Writer    string `json:"writer"`
}

// startConnect runs a worker with one connector until the test ends, or stop is called.
// The settings override the worker's own.
func startConnect(t *testing.T, settings, connector string) (stop func()) {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, "connector.properties")
	rig.Check(t, os.WriteFile(path, []byte(connector), 0o600))
	rig.WriteFile(t, dir, "worker.extra", settings)
	var log strings.Builder
	worker := exec.Command(os.Getenv("SPILLWAY_TEST_CONNECT"), dir, path)
	worker.Env = append(os.Environ(), "CONNECT_JAVA_OPTIONS=-Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1")
	worker.Stdout, worker.Stderr = &log, &log
	worker.SysProcAttr = rig.DiesWithParent()
	if err := worker.Start(); err != nil {
		t.Fatal("start Kafka Connect, which needs scripts/with-kafka:", err)
	}
	stop = sync.OnceFunc(func() {
		_ = worker.Process.Kill()
		if _ = worker.Wait(); t.Failed() {
			t.Log(log.String()[max(log.Len()-8000, 0):])
		}
	})
	t.Cleanup(stop)
	return stop
}

func TestWhatARealConnectWorkerDeadLettersIsListedAndReplayed(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Partitions: 2})
	queue := p.Topic + ".connect"
	p.Send(`{"id":1}`, `{"id":2,}`)
	p.Produce(rig.Record{Partition: 1, Value: []byte(`{"id":3}`)}, rig.Record{Partition: 1, Value: []byte(`{"id":4}`)}, rig.Record{Partition: 1, Value: []byte(`5`)})
	startConnect(t, "", fmt.Sprintf(`name=%[1]s
connector.class=org.apache.kafka.connect.file.FileStreamSinkConnector
topics=%[1]s
file=%[3]s
transforms=id
transforms.id.type=org.apache.kafka.connect.transforms.ExtractField$Value
transforms.id.field=id
errors.tolerance=all
errors.deadletterqueue.topic.name=%[2]s
errors.deadletterqueue.topic.replication.factor=1
errors.deadletterqueue.context.headers.enable=true
`, p.Topic, queue, filepath.Join(p.Dir, "sink.txt")))
	rig.Eventually(t, "two dead letters", func() bool { return p.Kafka.Ends(queue)[0] == 2 })

	byPartition := map[int32]listed{}
	for _, l := range rig.JSONLines[listed](rig.Run(t, "dlq", "list", "--json", "--brokers", p.Kafka.Brokers[0], "--from", queue).Exits(0)) {
		byPartition[l.Partition] = l
	}
	broken, scalar := byPartition[0], byPartition[1]
	rig.Equal(t, "the broken record", broken, listed{broken.ID, p.Topic, 0, 1, "decode", "DataException", broken.Message, "kafka_connect"})
	rig.Equal(t, "the scalar", scalar, listed{scalar.ID, p.Topic, 1, 2, "transform", "DataException", scalar.Message, "kafka_connect"})
	rig.Contains(t, "the broken record's reason", broken.Message, "Unexpected character ('}'")
	rig.Contains(t, "the scalar's reason", scalar.Message, "Only Map objects supported")

	p.Run("dlq", "replay", "--from", queue, "--stage", "decode", "--fix", `sub(",}"; "}")`, "--yes").Exits(0)
	rig.Equal(t, "ids", p.Rows().Column("ID"), []string{"2"})
	origin := p.Rows()[0].Metadata(t)
	rig.Equal(t, "the row's origin", []int64{origin.Offset, origin.Timestamp}, []int64{1, p.Kafka.Read(p.Topic)[1].Time.UnixMilli()})
}
