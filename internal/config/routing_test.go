package config

import (
	"strings"
	"testing"
)

func parseTables(topics, tables string) (*Config, error) {
	text := "name: shop\nkafka: {brokers: [localhost:9092], " + topics + "}\ndestination:\n  sqlite: {path: shop.db}\n  table: OTHER\n  tables: {" + tables + "}\n"
	return Parse("spillway.yaml", []byte(text), func(string) (string, bool) { return "", false })
}

func TestATablesNameTakesThePatternsGroups(t *testing.T) {
	for _, c := range []struct{ tables, topic, want string }{
		{`'shop\.public\.(.*)': $1`, "shop.public.orders", "ORDERS"},
		{`'shop\.public\.(.*)': $1`, "shop.public.order-lines.v2", "ORDER_LINES_V2"},
		{`'shop\.public\.(.*)': $1`, "shop.audit.orders", "OTHER"},
		{`'shop\.public\.(.*)': $1`, "shop.public.", "OTHER"},
		{`'eu\.(.*)': 'EU_$1'`, "eu.orders", "EU_ORDERS"},
		{`'(\w+)\.(\w+)': '$2_of_$10'`, "eu.orders", "ORDERS_OF_EU0"},
		{`'(eu\.)?(.*)': '$1$2'`, "orders", "ORDERS"},
		{`'(.*)': 'RAW_$1'`, strings.Repeat("a", 300), "RAW_" + strings.Repeat("A", 251)},
		{`'(eu|us)': '"Prices$1"'`, "eu", "Prices$1"},
		{`'eu': prices$1`, "eu", "PRICES$1"},
	} {
		cfg, err := parseTables("topic_pattern: '.*'", c.tables)
		if err != nil {
			t.Fatal(err)
		}
		if got := cfg.Destination.TableFor(c.topic); got != c.want {
			t.Errorf("with %s, %s goes to %s, not %s", c.tables, c.topic, got, c.want)
		}
	}
}

func TestGroupsThatNameNoTableForRowsAreRefused(t *testing.T) {
	for tables, want := range map[string]string{
		`'shop\..*': $1`:          "no group for $1",
		`'shop\.(.*)': 'A_$2_$1'`: "no group for $2",
		`'shop\.(.*)': $1`:        "dead letters would be mixed with rows",
	} {
		if _, err := parseTables("topics: [shop.pipeline_dlq]", tables); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", tables, err)
		}
	}
}
