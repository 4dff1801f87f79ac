package main

import (
	"context"
	"fmt"
	"strings"
)

// structOf declares a struct as JsonConverter does. Each field is a name, a space and a type, which may go on with more attributes.
func structOf(name string, fields ...string) string {
	for i, field := range fields {
		fieldName, declared, _ := strings.Cut(field, " ")
		fields[i] = fmt.Sprintf(`{"type":%s,"optional":true,"field":%q}`, declared, fieldName)
	}
	return fmt.Sprintf(`"struct","fields":[%s],"name":%q`, strings.Join(fields, ","), name)
}

var (
	rowSchema = structOf("shop.public.orders.Value", `id "int64"`, `ref "string"`, `user_id "int64"`, `status "string"`, `email "string"`, `password "string"`,
		`qty "int32"`, `price "double"`, `gift "boolean"`, `created_at "string","name":"io.debezium.time.ZonedTimestamp"`,
		"address "+structOf("Address", `city "string"`, `country "string"`), `skus "array","items":{"type":"string"}`, `note "string"`)
	sourceSchema = structOf("io.debezium.connector.postgresql.Source", `version "string"`, `connector "string"`, `name "string"`, `ts_ms "int64"`, `snapshot "string"`,
		`db "string"`, `sequence "string"`, `ts_us "int64"`, `ts_ns "int64"`, `schema "string"`, `table "string"`, `txId "int64"`, `lsn "int64"`, `xmin "int64"`)
	eventSchema = structOf("shop.public.orders.Envelope", "before "+rowSchema, "after "+rowSchema, "source "+sourceSchema,
		`op "string"`, `ts_ms "int64"`, `ts_us "int64"`, `ts_ns "int64"`)
	keySchema = structOf("shop.public.orders.Key", `id "int64"`)
)

func withSchema(k kind, schema string, payload []byte) []byte {
	if k != typedChanges {
		return payload
	}
	return fmt.Appendf(nil, `{"schema":{"type":%s},"payload":%s}`, schema, payload)
}

func changeKey(k kind, id int) []byte {
	return withSchema(k, keySchema, fmt.Appendf(nil, `{"id":%d}`, id))
}

// change is the order as Debezium reports an update in PostgreSQL.
func (o order) change(k kind) []byte {
	if k == flatChanges {
		row := o.json()
		return fmt.Appendf(row[:len(row)-1], `,"__op":"u","__lsn":%d,"__source_ts_ms":%d}`, 23_000_000+o.id*600, o.createdAt)
	}
	return withSchema(k, eventSchema, fmt.Appendf(nil, `{"before":null,"after":%s,"source":{"version":"3.2.0.Final","connector":"postgresql","name":"shop",`+
		`"ts_ms":%[2]d,"snapshot":"false","db":"shop","sequence":"[\"%[3]d\",\"%[3]d\"]","ts_us":%[2]d000,"ts_ns":%[2]d000000,"schema":"public","table":"orders",`+
		`"txId":%[4]d,"lsn":%[3]d,"xmin":null},"op":"u","ts_ms":%[2]d,"ts_us":%[2]d000,"ts_ns":%[2]d000000}`, o.json(), o.createdAt, 23_000_000+o.id*600, 700+o.id))
}

// changes gives each kind of event about as many bytes as the main data set has.
func (b *bench) changes(ctx context.Context) error {
	var jobs []job
	for _, kind := range []kind{bareChanges, typedChanges, flatChanges} {
		d := b.orders(1)
		d.kind = kind
		d.records = b.records * orderSize / len(d.value(b.records))
		jobs = append(jobs, job{label: string(kind), data: d, settings: "format: {changes: debezium}"})
	}
	plain := b.plainJob()
	results, err := b.beside(ctx, b.once(ctx, plain), jobs...)
	for i := 0; err == nil && i < len(jobs); i++ {
		d := jobs[i].data
		b.atMost(jobs[i].label+", CPU per byte against plain JSON", results[i+1].cpu/float64(d.bytes())/(results[0].cpu/float64(plain.data.bytes())), 2)
		b.drop(ctx, b.topics[d])
	}
	return err
}
