package config

import (
	"testing"
	"time"
)

func withCurrent(source, destination string) string {
	return "name: a\nkafka: {brokers: 'b:1', " + source + "}\nformat: {changes: debezium}\ndestination: {sqlite: {path: a.db}, " + destination + "}\n"
}

func TestCurrentIsASwitchOrASection(t *testing.T) {
	for text, want := range map[string]*Current{
		"current: true": {}, "current: {}": {}, "current: false": nil,
		"table: T, current: {name: now, key: [id], lag: 5m}": {Name: "NOW", Key: []string{"ID"}, Lag: 5 * time.Minute},
	} {
		c, err := parse(withCurrent("topic_pattern: 'db.*'", text))
		if err != nil {
			t.Fatal(err)
		}
		equal(t, c.Destination.Current, want)
	}
}

func TestMistakesInCurrent(t *testing.T) {
	const name, several = "4: destination.current.name:", "several tables"
	expectOneFault(t, []mistake{
		{withCurrent("topics: [a, b]", "current: {name: now}"), name, several},
		{withCurrent("topic_pattern: 'db.*'", "current: {name: now}"), name, several},
		{withCurrent("topics: a", "current: {name: a}"), "4: destination.current:", "Rename one"},
		{withCurrent("topics: [a, a_current]", "current: true"), "4: destination.current:", `"A_CURRENT"`},
		{withCurrent("topics: a", "current: {lag: 10s}"), "4: destination.current.lag:", "1m"},
		{withCurrent("topics: a", "current: view"), "4: destination.current:", `"name: ..."`},
		{"name: a\nkafka: {brokers: 'b:1', topics: a}\ndestination: {sqlite: {path: a.db}, current: true}", "3: destination.current:", "format.changes"},
	})
}
