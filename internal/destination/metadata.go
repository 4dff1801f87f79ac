package destination

import (
	"slices"
	"strings"

	"spillway/internal/table"
)

// A metadataColumn is a column that says where in Kafka rows came from.
type metadataColumn struct {
	table.Column
	style   table.MetadataStyle
	dialect Dialect
}

// metadataColumns are a table's, in the order of table.MetadataStyles. A table
// has two if Snowflake's connector loaded it before, or the setting was changed.
type metadataColumns []metadataColumn

func metadataColumnsOf(d Dialect, schema table.Schema) (columns metadataColumns) {
	for _, style := range table.MetadataStyles {
		c, found := style.Find(schema)
		switch {
		case !found:
		case schema.Pipe != "" && style != table.KafkaMetadata: // nothing says that the pipe fills it
		case len(columns) > 0 && c.Type.Kind == table.Varchar: // a payload's field of that name
		default:
			columns = append(columns, metadataColumn{c, style, d})
		}
	}
	return columns
}

func (c metadataColumn) member(key string, kind table.Kind) string {
	if !c.Type.Admits(key) {
		return "NULL" // a path to a field that a structured type lacks does not compile
	}
	return c.dialect.Member(table.Quote(c.Name), key, kind)
}

func (columns metadataColumns) member(key string, kind table.Kind) string {
	return columns.read(func(c metadataColumn) string { return c.member(key, kind) })
}

func (columns metadataColumns) timestamp() string {
	return columns.read(func(c metadataColumn) string {
		var members []string
		for _, key := range c.style.TimeFields() {
			members = append(members, c.member(key, table.Number))
		}
		return "COALESCE(" + strings.Join(members, ", ") + ", -1)"
	})
}

// read evaluates an expression on the first of the columns that a row has filled.
func (columns metadataColumns) read(expression func(metadataColumn) string) string {
	first := columns[0]
	if len(columns) == 1 {
		return expression(first)
	}
	return "CASE WHEN " + table.Quote(first.Name) + " IS NOT NULL THEN " + expression(first) + " ELSE " + columns[1:].read(expression) + " END"
}

// An Origin has the expressions that say where in Kafka a row came from. Timestamp and Index are -1 if it has none.
type Origin struct{ Topic, Partition, Offset, Timestamp, Index string }

// OriginOf returns false if the table has no column for metadata.
func OriginOf(d Dialect, schema table.Schema) (Origin, bool) {
	columns := metadataColumnsOf(d, schema)
	if len(columns) == 0 {
		return Origin{}, false
	}
	return Origin{
		Topic: columns.member("topic", table.Varchar), Partition: columns.member("partition", table.Number),
		Offset: columns.member("offset", table.Number), Timestamp: columns.timestamp(),
		Index: "COALESCE(" + columns.member(table.IndexField, table.Number) + ", -1)",
	}, true
}

// IsMetadata reports whether a table's column is one that OriginOf reads.
func IsMetadata(schema table.Schema, column string) bool {
	return slices.ContainsFunc(metadataColumnsOf(nil, schema), func(c metadataColumn) bool { return c.Name == column })
}
