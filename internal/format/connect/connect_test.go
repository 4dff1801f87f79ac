package connect

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"spillway/internal/format"
	"spillway/internal/record"
	"spillway/internal/table"
)

// named declares a type. Its name starts with c for Connect's, t for Debezium's times or d for its data.
func named(plain, name string) string {
	prefix := map[byte]string{'c': "org.apache.kafka.connect.data", 't': "io.debezium.time", 'd': "io.debezium.data"}[name[0]]
	return fmt.Sprintf(`"type":%q,"name":%q`, plain, prefix+name[1:])
}

func decimal(parameters string) string {
	return named("bytes", "c.Decimal") + `,"parameters":{` + parameters + `}`
}

func holding(declared, value string) string {
	return `{"schema":{"type":"struct","name":"shop.Order","fields":[{"field":"v",` + declared + `}]},"payload":{"v":` + value + `}}`
}

const ntz, tz, clock, whole = "TIMESTAMP_NTZ(9)", "TIMESTAMP_TZ(9)", "TIME(9)", "NUMBER(38,0)"

var (
	day     = named("int32", "t.Date")
	varying = named("struct", "d.VariableScaleDecimal")
)

var values = []struct {
	declared, value, want, column string
	unit                          table.Unit
}{
	{`"type":"int64"`, `9223372036854775807`, ``, whole, 0},
	{`"type":"double"`, `1.0E10`, ``, "FLOAT", 0},
	{`"type":"boolean"`, `true`, ``, "BOOLEAN", 0},
	{`"type":"bytes"`, `"B88="`, ``, "BINARY", 0},
	{`"type":"string","default":"x"`, `null`, ``, "VARCHAR", 0},

	{named("int32", "c.Date"), `19792`, `"2024-03-10"`, "DATE", table.Days},
	{day, `-1`, `"1969-12-31"`, "DATE", table.Days},
	{day, `null`, ``, "DATE", table.Days},
	{day, `-2147472692`, `"9999-12-31"`, "DATE", table.Days},
	{day, `2146033979`, `"9999-12-31"`, "DATE", table.Days},
	{day, `-2147472691`, `"0001-01-01"`, "DATE", table.Days},
	{day, `213503982334602`, `"213503982334602 days"`, "DATE", table.Days},
	{named("int32", "c.Time"), `34200500`, `"09:30:00.5"`, clock, table.Millis},
	{named("int32", "t.Time"), `1`, `"00:00:00.001"`, clock, table.Millis},
	{named("int64", "t.MicroTime"), `-3020399000000`, `"-838:59:59"`, clock, table.Micros},
	{named("int64", "t.NanoTime"), `1`, `"00:00:00.000000001"`, clock, table.Nanos},
	{named("int64", "c.Timestamp"), `14256000000`, `"1970-06-15T00:00:00Z"`, ntz, table.Millis},
	{named("int64", "t.Timestamp"), `253402300799000`, `"9999-12-31T23:59:59Z"`, ntz, table.Millis},
	{named("int64", "t.Timestamp"), `253402300800000`, `"10000-01-01T00:00:00Z"`, ntz, table.Millis},
	{named("int64", "t.Timestamp"), `9223372036825200`, `"9999-12-31T23:59:59.999Z"`, ntz, table.Millis},
	{named("int64", "t.Timestamp"), `-9223372036832400000`, `"0001-01-01T00:00:00Z"`, ntz, table.Millis},
	{named("int64", "t.MicroTimestamp"), `-1`, `"1969-12-31T23:59:59.999999Z"`, ntz, table.Micros},
	{named("int64", "t.MicroTimestamp"), `9223372036825200000`, `"9999-12-31T23:59:59.999999Z"`, ntz, table.Micros},
	{named("int64", "t.MicroTimestamp"), `9223372036854775807`, `"9999-12-31T23:59:59.999999Z"`, ntz, table.Micros},
	{named("int64", "t.MicroTimestamp"), `-9223372036854775808`, `"0001-01-01T00:00:00Z"`, ntz, table.Micros},
	{named("int64", "t.NanoTimestamp"), `1`, `"1970-01-01T00:00:00.000000001Z"`, ntz, table.Nanos},
	{named("int64", "t.NanoTimestamp"), `-9223372036854775808`, `"0001-01-01T00:00:00Z"`, ntz, table.Nanos},
	{named("string", "t.IsoDate"), `"2024-03-10Z"`, `"2024-03-10"`, "DATE", 0},
	{named("string", "t.IsoTime"), `"09:30:00Z"`, `"09:30:00"`, clock, 0},
	{named("string", "t.IsoTimestamp"), `"2024-03-10T09:30:00Z"`, ``, ntz, 0},
	{named("string", "t.ZonedTimestamp"), `"2024-03-10T10:00:00+01:00"`, ``, tz, 0},
	{named("string", "t.ZonedTimestamp"), `"-infinity"`, `"0001-01-01T00:00:00Z"`, tz, 0},
	{named("string", "t.ZonedTime"), `"09:30:00Z"`, ``, "VARCHAR", 0},
	{named("string", "t.Interval"), `"P1Y"`, ``, "VARCHAR", 0},
	{named("int32", "t.Year"), `2024`, ``, whole, 0},
	{named("int64", "t.MicroDuration"), `5`, ``, whole, 0},
	{named("string", "t.Date"), `"soon"`, ``, "VARCHAR", 0},

	{named("struct", "t.StructuredDate"), `{"year":24,"month":3,"day":10,"specialValue":null}`, `"0024-03-10"`, "DATE", 0},
	{named("struct", "t.StructuredDate"), `{"year":0,"month":0,"day":0}`, `"0000-00-00"`, "DATE", 0},
	{named("struct", "t.StructuredDate"), `{"year":null,"specialValue":"POSITIVE_INFINITY"}`, `"9999-12-31"`, "DATE", 0},
	{named("struct", "t.StructuredTime"), `{"hour":9,"minute":30,"second":0,"nanos":500}`, `"09:30:00.0000005"`, clock, 0},
	{named("struct", "t.StructuredTimestampPrecision12"), `{"year":2024,"month":3,"day":10,"hour":9,"minute":0,"second":0,"picoseconds":1}`, `"2024-03-10T09:00:00.000000000001Z"`, ntz, 0},
	{named("struct", "t.StructuredZonedTimestamp"), `{"year":2024,"month":3,"day":10,"hour":9,"minute":0,"second":0,"offsetSeconds":-12600}`, `"2024-03-10T09:00:00-03:30"`, tz, 0},
	{named("struct", "t.StructuredZonedTime"), `{"hour":24,"minute":0,"second":0,"offsetSeconds":3600}`, `"24:00:00+01:00"`, "VARCHAR", 0},
	{named("struct", "t.StructuredDuration"), `{"years":1}`, ``, "VARIANT", 0},

	{decimal(`"scale":"2"`), `"B88="`, `19.99`, "NUMBER(38,2)", 0},
	{decimal(`"scale":"2"`), `19.99`, ``, "NUMBER(38,2)", 0},
	{decimal(`"scale":"4","connect.decimal.precision":"12"`), `"\/w=="`, `-0.0001`, "NUMBER(12,4)", 0},
	{decimal(`"scale":"-2","connect.decimal.precision":"5"`), `"Bw=="`, `700`, "NUMBER(7,0)", 0},
	{decimal(`"scale":"5","connect.decimal.precision":"2"`), `"Bw=="`, `0.00007`, "NUMBER(5,5)", 0},
	{decimal(`"scale":"2","connect.decimal.precision":"65"`), `"B88="`, `"19.99"`, "VARCHAR", 0},
	{decimal(`"scale":"2","connect.decimal.precision":"65"`), `19.99`, `"19.99"`, "VARCHAR", 0},
	{decimal(``), `"B88="`, ``, "BINARY", 0},
	{varying, `{"scale":3,"value":"B88="}`, `1.999`, "NUMBER(38,9)", 0},
	{varying, `{"value":"Bw==","scale":-3}`, `7000`, "NUMBER(38,9)", 0},
	{varying, `{"scale":40,"value":"Bw=="}`, `"0.` + strings.Repeat("0", 39) + `7"`, "NUMBER(38,9)", 0},
	{varying, `{"scale":2000000000,"value":"Bw=="}`, `"7e-2000000000"`, "NUMBER(38,9)", 0},

	{named("string", "d.Json"), `"{\"a\": [1.50,\n \"b c\"]}"`, `{"a":[1.50,"b c"]}`, "VARIANT", 0},
	{named("string", "d.Json"), `"{\"a\":1,\"a\":2}"`, ``, "VARIANT", 0},
	{named("string", "d.Json"), `"1,\"x\":2"`, ``, "VARIANT", 0},
	{named("string", "d.Json"), `"__debezium_unavailable_value"`, ``, "VARIANT", 0},
	{named("string", "d.Uuid"), `"x"`, ``, "VARCHAR", 0},
	{named("bytes", "d.Bits"), `"AQI="`, ``, "BINARY", 0},
	{named("struct", "d.geometry.Geometry"), `{"wkb":"AQcAAAAAAAAA","srid":null}`, `"010700000000000000"`, "GEOMETRY", 0},
	{named("struct", "d.geometry.Geometry"), `{"wkb":"AAAAAAcAAAAA","srid":4326}`, `"0020000007000010e600000000"`, "GEOMETRY", 0},
	{named("struct", "d.geometry.Geography"), `{"wkb":"AQcAAAAAAAAA","srid":4326}`, `"0107000020e610000000000000"`, "GEOGRAPHY", 0},
	{named("struct", "d.geometry.Geography"), `{"wkb":"AQcAACDmEAAAAAAAAA==","srid":4326}`, `"0107000020e610000000000000"`, "GEOGRAPHY", 0},
	{named("struct", "d.geometry.Point"), `{"x":1.0,"y":2.0}`, ``, "VARIANT", 0},
	{named("array", "d.FloatVector") + `,"items":{"type":"float"}`, `[0.5]`, ``, "ARRAY", 0},

	{`"type":"array","items":{` + day + `}`, `[0, null]`, `["1970-01-01",null]`, "VARIANT", 0},
	{`"type":"map","keys":{"type":"string"},"values":{` + day + `}`, `{"a\"":0}`, `{"a\"":"1970-01-01"}`, "VARIANT", 0},
	{`"type":"map","keys":{` + day + `},"values":{` + decimal(`"scale":"2"`) + `}`, `[[0,"B88="]]`, `[["1970-01-01",19.99]]`, "VARIANT", 0},
	{`"type":"struct","fields":[{"field":"é",` + day + `}]`, "{\"new\": [\n{}],\"\\u00e9\":0}", `{"new":[{}],"\u00e9":"1970-01-01"}`, "VARIANT", 0},
}

func TestEachTypeGivesItsValueAndItsColumn(t *testing.T) {
	t.Parallel()
	f := New(format.Limits{})
	for _, c := range values {
		if c.want == "" {
			c.want = c.value
		}
		for range 2 { // the second time, the schema is not scanned
			text, schema, err := f.Decode(t.Context(), []byte("kept"), format.Input{Data: []byte(holding(c.declared, c.value))})
			if err != nil || string(text) != `kept{"v":`+c.want+"}\n" {
				t.Errorf("%s, %s: got %s and %v, want %s", c.declared, c.value, text, err, c.want)
			} else if got := schema.Shape.Fields["v"]; got.Type.String() != c.column || got.Unit != c.unit || schema.Name != "shop.Order" {
				t.Errorf("%s: got %+v of %s, want %s in unit %d", c.declared, got, schema.Name, c.column, c.unit)
			}
		}
	}
}

func TestWholeEnvelopes(t *testing.T) {
	t.Parallel()
	f := New(format.Limits{})
	event := `{"schema":{"type":"struct","fields":[{"field":"t",` + named("int64", "t.MicroTime") +
		`},{"field":"source","type":"struct","name":"io.debezium.connector.mysql.Source"}]},"payload":{"t":3020399000000}}`
	for _, c := range []struct {
		value, want string
		isKey       bool
	}{
		{event, `{"t":3020399000000}`, false},
		{"{\n \"payload\": [{\"d\": 1}],\n \"schema\": {\"type\":\"array\",\"items\":{\"type\":\"struct\",\"fields\":[{\"field\":\"d\"," + day + "}]}}\n}", `[{"d":"1970-01-02"}]`, false},
		{`{"schema":null,"payload":{"a":1}}`, `{"a":1}`, false},
		{`{"schema":{"type":"string"},"payload":"{}"}`, `"{}"`, false},
		{`{"schema":{` + day + `},"payload":1}`, `"1970-01-02"`, true},
		{`{"schema":null,"payload":null}`, `null`, true},
	} {
		text, _, err := f.Decode(t.Context(), nil, format.Input{Data: []byte(c.value), IsKey: c.isKey})
		if err != nil || string(text) != c.want+"\n" {
			t.Errorf("%s: got %s and %v, want %s", c.value, text, err, c.want)
		}
	}
	if _, _, err := f.Decode(t.Context(), nil, format.Input{Data: []byte(`{"schema":null,"payload":null}`)}); !errors.Is(err, format.ErrNull) {
		t.Errorf("a null payload gave %v", err)
	}
}

func TestLettersSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	f, good := New(format.Limits{Size: 4096}), holding(day, "1")
	const bad = record.InvalidConnect
	for _, c := range []struct {
		value string
		code  record.Code
		says  string
	}{
		{`{"id":1}`, bad, `no "schema" and no "payload"; format.type connect needs JsonConverter with schemas.enable=true`},
		{`{"payload":{}}`, bad, `and no "schema"`},
		{`{"schema":null}`, bad, `and no "payload"`},
		{`[` + good + `]`, bad, "not one object"},
		{`7`, bad, "not one object"},
		{good[:len(good)-1] + `,"more":{}}`, bad, "other keys"},
		{good[:len(good)-1] + `{}}`, record.InvalidJSON, "byte "},
		{``, record.EmptyValue, ""},
		{`{"schema":"v1","payload":{}}`, bad, "not an object"},
		{holding(`"type":"record"`, "1"), bad, `"record" is not one of Connect's types`},
		{holding(`"type":"array"`, "[]"), bad, "lacks its items"},
		{holding(`"type":7`, "1"), bad, `"/fields/0/type"`},
		{holding(day, "1.5"), bad, fmt.Sprintf("byte %d: in payload.v: the schema says a date", len(good)-3)},
		{holding(decimal(`"scale":"2"`), `"19.99"`), bad, "neither a number nor bytes"},
		{holding(varying, `{"scale":1}`), bad, "lacks its scale or its value"},
		{holding(named("struct", "d.geometry.Geometry"), `{"wkb":""}`), bad, "well-known binary"},
		{holding(`"type":"array","items":{`+decimal(`"scale":"99"`)+`}`, "["+strings.Repeat(`"Bw==",`, 99)+"null]"), record.TooLarge, "limits.message_size"},
	} {
		if _, _, err := f.Decode(t.Context(), nil, format.Input{Data: []byte(good)}); err != nil {
			t.Fatal(err)
		}
		_, _, err := f.Decode(t.Context(), nil, format.Input{Data: []byte(c.value)})
		if failure, own := errors.AsType[*record.Failure](err); !own || failure.Code != c.code || !strings.Contains(failure.Message, c.says) {
			t.Errorf("%s: got %v, want %s with %q", c.value, err, c.code, c.says)
		}
	}
}

func TestOnlyAnEnvelopeLooksLikeOne(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]bool{
		holding(day, "1"): true, `{"payload":1,"schema":{"type":"int8"}}`: true, `{"schema":"v1","payload":{}}`: false,
		`{"schema":{"type":"order"},"payload":{}}`: false, `{"schema":{"type":"struct"},"payload":{},"id":1}`: false, `"payload"`: false,
	} {
		if IsEnvelope([]byte(text)) != want {
			t.Errorf("%s: want %t", text, want)
		}
	}
}

// It is not parallel, as it counts what the process allocates.
func TestAGoodRecordAllocatesNothing(t *testing.T) {
	f, text, ctx := New(format.Limits{}), make([]byte, 0, 1024), t.Context()
	for _, c := range values {
		if strings.Contains(c.value, `\`) { // an escape needs a buffer
			continue
		}
		in := format.Input{Data: []byte(holding(c.declared, c.value))}
		// The race detector empties pools at random, so the best run counts.
		least := 1.0
		for try := 0; try < 20 && least > 0; try++ {
			least = testing.AllocsPerRun(1, func() { _, _, _ = f.Decode(ctx, text, in) })
		}
		if least > 0 {
			t.Errorf("%s, %s: %v allocations", c.declared, c.value, least)
		}
	}
}

func FuzzAnyBytesGiveOneLineOfJSONOrAFailure(f *testing.F) {
	for _, c := range values {
		f.Add([]byte(holding(c.declared, c.value)))
	}
	decoder := New(format.Limits{Size: 1 << 16})
	f.Fuzz(func(t *testing.T, value []byte) {
		text, _, err := decoder.Decode(t.Context(), nil, format.Input{Data: value, IsKey: true})
		if _, own := errors.AsType[*record.Failure](err); err != nil && !own {
			t.Fatalf("bytes alone would hold the partition: %v", err)
		}
		if err == nil && (!jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true)) || bytes.Count(text, []byte("\n")) != 1) {
			t.Fatalf("%q is not a line of JSON", text)
		}
		if again, _, _ := decoder.Decode(t.Context(), nil, format.Input{Data: value, IsKey: true}); !bytes.Equal(again, text) {
			t.Fatalf("%q, and then %q", text, again)
		}
	})
}
