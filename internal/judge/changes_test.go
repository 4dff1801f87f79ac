package judge_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"spillway/internal/changes"
	"spillway/internal/format"
	"spillway/internal/format/connect"
	"spillway/internal/format/json"
	"spillway/internal/judge"
	"spillway/internal/record"
	"spillway/internal/table"
	"spillway/internal/transform"
)

const left = `"__debezium_unavailable_value"`

func changeFlow(tb testing.TB, keyColumns []string, steps ...transform.Step) judge.Flow {
	tb.Helper()
	encoding := func() judge.Encoding {
		return judge.Encoding{Name: "json", Embedded: connect.NewOptional(format.Limits{})}
	}
	flow := judge.Flow{
		Encoding: encoding(), Key: new(encoding()), Tombstones: judge.LoadTombstones,
		Changes: &judge.Changes{Placeholder: changes.NewPlaceholder(""), Headers: encoding(), Current: true, KeyColumns: keyColumns},
	}
	if len(steps) > 0 {
		var err error
		if flow.Transforms, err = transform.New(steps, ""); err != nil {
			tb.Fatal(err)
		}
	}
	return flow
}

func event(op, before, after string) string {
	return fmt.Sprintf(`{"before":%s,"after":%s,"source":{},"op":%q}`, before, after, op)
}

func wrapped(fields, payload string) string {
	return `{"schema":{"type":"struct","fields":[` + fields + `]},"payload":` + payload + `}`
}

func typedEvent(fields, payload string) string {
	return wrapped(`{"field":"before","type":"struct","fields":[`+fields+`]},{"field":"after","type":"struct","fields":[`+fields+`]}`, payload)
}

func jq(program string) transform.Step { return transform.Step{Kind: transform.JQ, Program: program} }
func filter(program string) transform.Step {
	return transform.Step{Kind: transform.Filter, Program: program}
}

func renaming(from, to string) transform.Step {
	return transform.Step{Kind: transform.Rename, Fields: []transform.Field{{Name: from, Value: to}}}
}

// A change is a record, with "" for null, and its rows without their quotes, or words of its letter.
type change struct{ key, value, want string }

var punctuation = regexp.MustCompile(`["\\]`)

func (r *rig) expectChange(c change, headers ...record.Header) {
	r.tb.Helper()
	in := record.Record{Topic: "t", Headers: headers}
	if c.key != "" {
		in.Key = []byte(c.key)
	}
	if c.value != "" {
		in.Value = []byte(c.value)
	}
	v := r.run(in)[0]
	got := punctuation.ReplaceAllString(brief(v), "")
	if v.Failure != nil && c.want[0] != '{' && strings.Contains(v.Failure.Error(), c.want) {
		return
	}
	if got != c.want {
		r.tb.Errorf("%s %s\nbecame %s (%v)\n  want %s", c.key, c.value, got, v.Failure, c.want)
	}
}

func expectChanges(t *testing.T, flow judge.Flow, cases ...change) {
	t.Helper()
	for _, c := range cases {
		newRig(t, flow).expectChange(c)
	}
}

const one = `{"id":1}`

func TestEachKindOfEventBecomesARowASkipOrALetter(t *testing.T) {
	expectChanges(t, changeFlow(t, nil),
		change{one, event("c", "null", `{"id":1,"a":"x"}`), `{id:1,a:x,_OP:c,_KEY:[1]}`},
		change{one, "{\n\"op\": \"r\",\n\"after\": {\n\"id\": 1 }\n}", `{id:1,_OP:r,_KEY:[1]}`},
		change{one, event("u", `{"id":1,"a":1}`, `{"id":1,"a":{"b":[2]}}`), `{id:1,a:{b:[2]},_OP:u,_KEY:[1]}`},
		change{one, event("d", `{"id":1,"a":`+left+`}`, "null"), `{id:1,_OP:d,_KEY:[1]}`},
		change{one, event("d", "null", "null"), `{_OP:d,_KEY:[1]}`},
		change{one, "", `{_OP:d,_KEY:[1]}`},
		change{one, "null", `{_OP:d,_KEY:[1]}`},
		change{one, `{"schema":null,"payload":null}`, `{_OP:d,_KEY:[1]}`},
		change{"", event("t", "null", "null"), `{_OP:t}`},
		change{one, `{"id":1}`, `{id:1,_OP:u,_KEY:[1]}`},
		change{one, `{"schema":"public","id":1}`, `{schema:public,id:1,_OP:u,_KEY:[1]}`},
		change{one, `{"id":1,"op":"x","before":"a","after":"b"}`, `{id:1,op:x,before:a,after:b,_OP:u,_KEY:[1]}`},
		change{one, `{"__op":"c","id":1,"__v":2,"__table":"t","__ts_ms":9,"__source_ts_ms":1001,"__lsn":7,"__deleted":"false"}`,
			`{id:1,__v:2,_OP:c,_KEY:[1],_CHANGED_AT:1970-01-01T00:00:01.001Z,_POSITION:00000000000000000007}`},
		change{one, `{"id":1,"__deleted":"true"}`, `{id:1,_OP:d,_KEY:[1]}`},

		change{"", "", "skipped"},
		change{"not JSON", `{"ts_ms":1}`, "skipped"},
		change{"", `{"status":"END","id":"1","event_count":1,"data_collections":[],"ts_ms":1}`, "skipped"},
		change{"", `{"source":{},"ts_ms":1,"databaseName":"d","ddl":null,"tableChanges":[]}`, "skipped"},
		change{"", `{"source":{},"position":{},"ddl":"DROP TABLE t"}`, "skipped"},

		change{one, `{"op":"m","source":{},"message":{}}`, "pg_logical_emit_message"},
		change{one, event("x", "null", one), "none of c, r, u, d and t"},
		change{one, `{"after":{},"source":{}}`, `"op" is missing`},
		change{one, event("u", one, "null"), `no row in "after"`},
		change{one, event("u", one, "7"), "is a number"},
		change{one, `{"op":"c","op":"d","after":{}}`, "duplicate_key"},
		change{one, event("c", "null", `{"a":1,"a":2}`), "duplicate_key"},
		change{one, `{"op":"c","after":{"a":}}`, "invalid_json"},
		change{one, `{"op":"c","after":{`, "invalid_json"},
		change{one, one + one, "holds 2 objects"},
		change{one, `{}`, "empty object"},
		change{one, `{"schemaId":1,"payload":{}}`, "ExtJsonConverter"},
		change{"", event("c", "null", one), "message.key.columns"},
		change{"Struct{id=1}", event("c", "null", one), "invalid_key"},
		change{one, event("c", "null", `{"_key":null}`), "rename step"},
	)
}

func TestOneRowHasOneKeyWhateverItsEncoding(t *testing.T) {
	const decimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"`
	fields := `{"field":"s","type":"string"},{"field":"day","type":"int32","name":"io.debezium.time.Date"},{"field":"n",`
	r := newRig(t, changeFlow(t, nil))
	for _, key := range []string{
		`{"s":"é/","day":-1,"n":-7.5}`, `{"n":-7.5,"s":"é/","day":-1}`, ` { "s" : "\u00e9\/", "day" : -1, "n" : -750e-2 } `, `{"s":"é/","day":-1,"n":{"scale":2,"value":"/RI="}}`,
		wrapped(fields+decimal+`}}`, `{"s":"é/","day":-1,"n":"/RI="}`),
		wrapped(fields+decimal+`,"connect.decimal.precision":"64"}}`, `{"s":"é/","day":-1,"n":"/RI="}`),
	} {
		r.expectChange(change{key, "", `{_OP:d,_KEY:[-1,-7.5,é/]}`})
	}
	for key, want := range map[string]string{`100`: "100", `1e2`: "100", `-0.0`: "0", `0.010`: "0.01", `"1.0"`: "1.0"} {
		r.expectChange(change{key, "", `{_OP:d,_KEY:[` + want + `]}`})
	}
	typed := wrapped(`{"field":"n",`+decimal+`}}`, `{"n":"AQ=="}`)
	for _, c := range []struct{ key, header, want string }{
		{typed, `{"n":-7.50}`, `[0.01],_OLD_KEY:[-7.5]`},
		{typed, `{"n":"/RI="}`, `[0.01],_OLD_KEY:[-7.5]`},
		{typed, typed, `[0.01],_OLD_KEY:[0.01]`},
		{`{"n":"AQ=="}`, `{"n":-7.50}`, `[AQ==],_OLD_KEY:[/RI=]`},
		{`{"n":"AQ=="}`, `{"n":1.28}`, `[AQ==],_OLD_KEY:[AIA=]`},
		{one, `{"id":2024-01-01}`, `[1]`},
	} {
		r.expectChange(change{c.key, one, `{id:1,_OP:u,_KEY:` + c.want + `}`}, record.Header{Key: changes.OldKeyHeader, Value: []byte(c.header)})
	}
	r.expectChange(change{one, `{"a":` + left + `}`, "header.converter"}, record.Header{Key: changes.OldKeyHeader, Value: []byte(`{"id":2024-01-01}`)})
}

func TestPositionsSortInTheOrderOfEachDatabasesLog(t *testing.T) {
	position, r := regexp.MustCompile(`"_POSITION":"([^"]*)"`), newRig(t, changeFlow(t, nil))
	for _, sources := range [][]string{
		{`"lsn":null`, `"lsn":9`, `"lsn":10`},
		{`"file":"","pos":0`, `"file":"bin.999999","pos":90,"row":0`, `"file":"bin.999999","pos":90,"row":10`, `"file":"bin.1000000","pos":4,"row":0`},
		{`"commit_lsn":null`, `"commit_lsn":"00000027:00000758:0005","change_lsn":null`,
			`"commit_lsn":"00000027:00000758:0005","change_lsn":"00000027:00000758:0003","event_serial_no":2`,
			`"commit_lsn":"00000027:00000758:0005","change_lsn":"00000027:00000758:0003","event_serial_no":10`, `"commit_lsn":"00000027:00000ac0:0001"`},
		{`"scn":null`, `"scn":"9","commit_scn":null`, `"scn":"8","commit_scn":"10"`, `"scn":"7","commit_scn":"11"`},
		{`"ts_ms":1000,"ord":0`, `"ts_ms":1000,"ord":9`, `"ts_ms":1000,"ord":10`, `"ts_ms":2000,"ord":1`},
	} {
		last := ""
		for i, source := range sources {
			v, got := r.run(records(`{"op":"t","source":{` + source + `}}`)...)[0], ""
			if found := position.FindSubmatch(v.Rows); found != nil {
				got = string(found[1])
			}
			if v.Outcome != judge.Row || i == 0 && got != "" || i > 0 && got <= last {
				t.Errorf("%s is at %q, after %q (%v)", source, got, last, v.Failure)
			}
			last = got
		}
	}
}

func TestNoPlaceholderReachesAColumn(t *testing.T) {
	const encoded = `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`
	flow := changeFlow(t, nil)
	flow.ColumnNames = table.SnakeNames
	for _, form := range []string{
		left, encoded, "[" + left + "]", "[ " + encoded + " ]", "{" + left + ":" + left + "}", fmt.Sprintf("%q", "{"+left+":"+left+"}"),
		strings.ReplaceAll(fmt.Sprintf("%d", []byte(changes.DefaultPlaceholder)), " ", ", "), `["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`,
	} {
		expectChanges(t, flow, change{one, event("u", "null", `{"bigText":`+form+`,"id":1,"b":`+left+`}`), `{id:1,_OP:u,_KEY:[1],_UNCHANGED:BIG_TEXT,B}`})
	}
	expectChanges(t, flow, change{one, `{"a":[` + left + `,1],"b":[]}`, `{a:[__debezium_unavailable_value,1],b:[],_OP:u,_KEY:[1]}`})
	const days = `{"field":"days","type":"array","items":{"type":"int32","name":"io.debezium.time.Date"}}`
	asNumbers := strings.ReplaceAll(fmt.Sprintf("%d", []byte(changes.DefaultPlaceholder)), " ", ",")
	expectChanges(t, flow, change{one, typedEvent(days, event("u", "null", `{"days":`+asNumbers+`}`)), `{_OP:u,_KEY:[1],_UNCHANGED:DAYS}`})
	flow.Changes.Placeholder = changes.NewPlaceholder("hex:ff00")
	expectChanges(t, flow, change{one, `{"a":"/wA=","b":[-1,0]}`, `{_OP:u,_KEY:[1],_UNCHANGED:A,B}`})
}

func TestStepsKeepTrackOfUnchangedValuesOrMakeALetter(t *testing.T) {
	const needed = "which the steps need"
	for _, c := range []struct {
		step transform.Step
		want string
	}{
		{renaming("body", "text"), `{id:1,_OP:u,_KEY:[1],_UNCHANGED:TEXT}`},
		{transform.Step{Kind: transform.Remove, Fields: []transform.Field{{Name: "body"}}}, `{id:1,_OP:u,_KEY:[1]}`},
		{transform.Step{Kind: transform.Defaults, Fields: []transform.Field{{Name: "body", Value: `"none"`}}}, `{id:1,_OP:u,_KEY:[1],_UNCHANGED:BODY}`},
		{jq(`.n = .id + 1`), `{id:1,n:2,_OP:u,_KEY:[1],_UNCHANGED:BODY}`},
		{jq(`{id, size: (.body | length)}`), `{id:1,_OP:u,_KEY:[1],_UNCHANGED:SIZE}`},
		{filter(`.id == 2`), `{_OP:d,_KEY:[1]}`},
		{jq(`.both = "\(.id) \(.body)"`), needed},
		{jq(`.urgent = (.body | test("urgent"))`), needed},
		{jq(`.urgent = (.body | test("urgent")) | .size = (.body | length)`), needed},
		{jq(`.empty = (.body == "")`), needed},
		{jq(`select(.body != "x")`), needed},
		{jq(`{body, n: (.id + 1)}`), `{n:2,_OP:u,_KEY:[1],_UNCHANGED:BODY}`},
		{jq(`.body |= fromjson`), needed},
		{jq(`select(.body == "x")`), needed},
		{filter(`.body != "x"`), needed},
		{jq(`error("mine")`), "mine"},
	} {
		expectChanges(t, changeFlow(t, nil, c.step), change{one, event("u", "null", `{"id":1,"body":`+left+`}`), c.want})
	}
	expectChanges(t, changeFlow(t, nil, transform.Step{Kind: transform.Flatten, Separator: "_"}),
		change{one, typedEvent(`{"field":"doc","type":"string","name":"io.debezium.data.Json"}`, event("u", "null", `{"doc":`+left+`}`)), needed})
}

func TestNoStepLeavesAnOutdatedRowInTheCurrentState(t *testing.T) {
	const deleted = `{_OP:d,_KEY:[1]}`
	expectChanges(t, changeFlow(t, nil, filter(".a > 0"), jq(`{b: (1 / (.a - 1))}`)),
		change{one, event("u", "null", `{"a":2}`), `{b:1,_OP:u,_KEY:[1]}`},
		change{one, event("u", "null", `{"a":0}`), deleted},
		change{one, event("u", "null", `{"a":1}`), "transform_failed"},
		change{one, event("d", `{"a":1}`, "null"), deleted},
		change{one, event("d", `{"a":0}`, "null"), deleted},
	)
	flow := changeFlow(t, nil, jq(".a[]"))
	expectChanges(t, flow, change{one, `{"a":[{},{}]}`, "needs one"}, change{one, event("d", `{"a":[{},{}]}`, "null"), deleted})
	flow.Changes.Current = false
	expectChanges(t, flow, change{"", `{"a":[{"b":1},{"b":2}]}`, `{b:1,_OP:u}{b:2,_OP:u}`}, change{one, `{"a":[]}`, "skipped"})
}

func TestKeyColumnsAreFilledInEveryRow(t *testing.T) {
	flow := changeFlow(t, []string{"CODE"}, renaming("sku", "code"), filter(".n != 0"))
	flow.Omitted.Key = true
	expectChanges(t, flow,
		change{"", event("u", `{"sku":"a","n":1}`, `{"sku":"a","n":2}`), `{code:a,n:2,_OP:u}`},
		change{"", event("u", `{"sku":"a","n":0}`, `{"sku":"b","n":2}`), `{code:a,_OP:d}{code:b,n:2,_OP:u}`},
		change{"", event("u", `{"sku":"a","n":1}`, `{"sku":"b","n":0}`), `{code:a,_OP:d}`},
		change{"any bytes", event("c", "null", `{"sku":"a","n":0}`), `{code:a,_OP:d}`},
		change{`{"sku":"a"}`, "", `{code:a,_OP:d}`},
		change{one, "", "skipped"},
		change{one, event("d", `{"id":1,"sku":null}`, "null"), "REPLICA IDENTITY FULL"},
		change{one, event("u", "null", `{"sku":`+left+`}`), "REPLICA IDENTITY FULL"},
		change{one, event("u", `{"sku":"a"}`, `{"sku":"b","text":`+left+`}`), `{code:a,_OP:d}{code:b,_OP:u,_UNCHANGED:TEXT}`},
	)
	expectChanges(t, changeFlow(t, []string{"ID"}, jq(`select(.n > 0) | .id += 1`)), change{"", `{"id":1,"n":0}`, "make that a filter step"})
	expectChanges(t, changeFlow(t, []string{"ID"}, jq(`select(.n > 0)`)), change{"", `{"id":1,"n":0}`, `{id:1,_OP:d}`})
}

func documentEvent(op, after string) string {
	return fmt.Sprintf(`{"before":null,"after":%s,"source":{"connector":"mongodb"},"op":%q}`, after, op)
}

func TestExtendedJSONIsConvertedExactly(t *testing.T) {
	const key, ours = `{"id":"1"}`, `,_OP:c,_KEY:[1]}`
	for _, c := range []struct{ extended, plain, column string }{
		{`{"$oid": "596e275826f08b2730779e1f"}`, `596e275826f08b2730779e1f`, "VARCHAR"},
		{`{"$numberLong": "-9223372036854775808"}`, `-9223372036854775808`, "NUMBER(38,0)"},
		{`{"$numberDouble": "Infinity"}`, `Infinity`, "FLOAT"},
		{`{"$numberDecimal": "1.50E+3"}`, `1500`, "NUMBER(38,9)"},
		{`{"$date": -1}`, `1969-12-31T23:59:59.999Z`, "TIMESTAMP_LTZ(9)"},
		{`{"$date": {"$numberLong": "1000"}}`, `1970-01-01T00:00:01Z`, "TIMESTAMP_LTZ(9)"},
		{`{"$binary": "AQI=", "$type": "00"}`, `AQI=`, "BINARY"},
		{`{"$binary": {"base64": "AQI=", "subType": "04"}}`, `AQI=`, "BINARY"},
		{`[{"b": {"$numberInt": "0"}}, {}, {"$numberDecimal": "1E+40"}, NaN]`, `[{b:0},{},1E+40,NaN]`, "VARIANT"},
		{`{"$oid": "1", "more": {"$numberLong": "x"}}`, `{$oid:1,more:{$numberLong:x}}`, "VARIANT"},
	} {
		r := newRig(t, changeFlow(t, nil))
		r.expectChange(change{key, documentEvent("c", fmt.Sprintf("%q", `{"a": `+c.extended+`}`)), `{a:` + c.plain + ours})
		if got := r.tables["T"].Columns[1].Type.String(); got != c.column {
			t.Errorf("%s makes a %s, want a %s", c.extended, got, c.column)
		}
	}
	expectChanges(t, changeFlow(t, nil), change{key, documentEvent("u", "null"), "change_streams_update_full"}, change{key, documentEvent("c", `"{"`), "not Extended JSON"})
	expectChanges(t, changeFlow(t, []string{"_ID"}), change{`{"id":"{\"$oid\": \"ab\"}"}`, documentEvent("d", "null"), `{_id:ab,_OP:d,_KEY:[{$oid: ab}]}`})
}

func TestASchemaGivesTheTableAllOfTheSourcesColumns(t *testing.T) {
	const fields = `{"field":"z","type":"int32","name":"io.debezium.time.Date"},{"field":"id","type":"int32"},` +
		`{"field":"n","type":"struct","name":"io.debezium.data.VariableScaleDecimal"},{"field":"doc","type":"string","name":"io.debezium.data.Json"}`
	ours := []string{"_OP VARCHAR", "_KEY VARCHAR", "_OLD_KEY VARCHAR", "_UNCHANGED VARCHAR", "_CHANGED_AT TIMESTAMP_TZ(9)", "_POSITION VARCHAR", "_LOG VARCHAR"}
	value := typedEvent(fields, event("c", "null", `{"z":null,"id":1,"n":null,"doc":null}`))
	r := newRig(t, changeFlow(t, nil))
	r.worker.Log = "0123abcd"
	r.expectChange(change{one, value, `{z:null,id:1,n:null,_OP:c,_KEY:[1],_LOG:0123abcd}`})
	r.expectColumns(append([]string{"Z DATE", "ID NUMBER(38,0)", "N NUMBER(38,9)", "DOC VARIANT"}, ours...)...)

	flow := changeFlow(t, nil)
	flow.NewFields = table.RefuseNewFields
	r = newRig(t, flow, "ID INT")
	r.expectChange(change{one, value, `{id:1,_OP:c,_KEY:[1]}`})
	r.expectColumns(append([]string{"ID INT"}, ours...)...)

	// A null that jq has moved says nothing of its type.
	r = newRig(t, changeFlow(t, nil, jq("{id, day: .z}")))
	r.expectChange(change{one, value, `{id:1,_OP:c,_KEY:[1]}`})
}

func TestAnUnchangedValueAmongTheExtraFieldsIsALetter(t *testing.T) {
	flow := changeFlow(t, nil)
	flow.MaxColumns = len(changes.Columns) + 2
	r := newRig(t, flow)
	r.expectChange(change{one, `{"id":1,"body":"x"}`, `{id:1,EXTRA_FIELDS:{body:x},_OP:u,_KEY:[1]}`})
	r.expectChange(change{one, `{"id":1,"body":` + left + `}`, "raise limits.columns"})
}

func TestARowThatIsGivenBackKeepsOurColumns(t *testing.T) {
	const row = `{"id":1,"_OP":"d","_KEY":"[1]"}`
	verdicts, err := newRig(t, changeFlow(t, nil)).worker.JudgeAs(t.Context(), records(row), []judge.Given{{Form: judge.AsRows}}, 1)
	if err != nil || brief(verdicts[0]) != row {
		t.Errorf("got %v, %v", verdicts, err)
	}
}

func TestAChangeIsKnownByItsKeyEvenIfItsValueIsBroken(t *testing.T) {
	w := newRig(t, changeFlow(t, nil)).worker
	for value, want := range map[string]judge.Change{
		"{": {Key: "[1]"}, one: {Kind: changes.Flattened, Op: "u", Key: "[1]"}, `{"ts_ms":1}`: {Kind: changes.Skip},
		typedEvent("", event("c", "null", one)): {Kind: changes.Envelope, Op: "c", Typed: true, Key: "[1]"},
	} {
		if got, err := w.Change(t.Context(), &record.Record{Topic: "t", Key: []byte(one), Value: []byte(value)}); got != want || err != nil {
			t.Errorf("%s is %+v (%v), want %+v", value, got, err, want)
		}
	}
}

// orderEvents are the orders as PostgreSQL's updates: "bare", "typed" or "flattened".
func orderEvents(form string) (batch []record.Record, size int) {
	var fields []string
	for _, name := range strings.Fields("order_id email status currency coupon note version connector name snapshot db sequence schema table") {
		fields = append(fields, `{"type":"string","optional":true,"field":"`+name+`"}`)
	}
	declared := strings.Join(fields, ",") + `,{"type":"string","optional":true,"name":"io.debezium.time.ZonedTimestamp","version":1,"field":"created_at"}`
	batch = orders()
	for i := range batch {
		r := &batch[i]
		key, value := fmt.Sprintf(`{"id":%d}`, i), fmt.Sprintf(`{"before":null,"after":%s,"source":{"version":"3.2.0.Final","connector":"postgresql","name":"shop",`+
			`"ts_ms":%[2]d,"snapshot":"false","db":"shop","sequence":"[\"%[3]d\",\"%[3]d\"]","ts_us":%[2]d000,"ts_ns":%[2]d000000,"schema":"public","table":"orders",`+
			`"txId":757,"lsn":%[3]d,"xmin":null},"transaction":null,"op":"u","ts_ms":%[2]d,"ts_us":%[2]d000,"ts_ns":%[2]d000000}`, r.Value, r.Timestamp, 23_000_000+i)
		switch form {
		case "typed":
			key, value = wrapped(`{"type":"int32","optional":false,"field":"id"}`, key), typedEvent(declared, value)
		case "flattened":
			value = fmt.Sprintf(`%s,"__op":"u","__lsn":%d,"__source_ts_ms":%d,"__deleted":"false"}`, r.Value[:len(r.Value)-1], 23_000_000+i, r.Timestamp)
		}
		r.Key, r.Value, size = []byte(key), []byte(value), size+len(value)
	}
	return batch, size
}

func TestGoodChangeEventsAllocateNothing(t *testing.T) {
	for _, form := range []string{"bare", "flattened"} {
		for _, keyColumns := range [][]string{nil, {"ID"}} {
			r := newRig(t, changeFlow(t, keyColumns))
			batch, _ := orderEvents(form)
			warmUp(r, batch)
			if n := testing.AllocsPerRun(5, func() { _, _ = r.worker.Judge(t.Context(), batch) }); n != 0 {
				t.Errorf("%s, by %v: %v allocations for a batch", form, keyColumns, n)
			}
		}
	}
}

// BenchmarkJudgeChanges compares by the byte with BenchmarkJudge/inferred.
func BenchmarkJudgeChanges(b *testing.B) {
	for _, form := range []string{"bare", "typed", "flattened"} {
		b.Run(form, func(b *testing.B) {
			r := newRig(b, changeFlow(b, nil), "COUPON VARCHAR")
			r.worker.Log = "0123abcd"
			batch, size := orderEvents(form)
			warmUp(r, batch)
			b.ReportAllocs()
			b.SetBytes(int64(size))
			for b.Loop() {
				if _, err := r.worker.Judge(b.Context(), batch); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func FuzzChangeEvents(f *testing.F) {
	f.Add(one, event("u", one, `{"id":2,"a":[`+left+`]}`), `{"id":1.50}`)
	f.Add(`{"id":"{\"$oid\":\"a\"}"}`, documentEvent("c", `"{\"id\":{\"$date\":{\"$numberLong\":\"1\"}},\"b\":{\"$binary\":\"\",\"$type\":\"0\"}}"`), `{"id":2}`)
	f.Add(`{"id":{"scale":1,"value":"AQ=="}}`, `{"id":1,"__op":"c","__file":"b.1","__pos":4,"__commit_lsn":"00000027:00000758:0005"}`, `{"id":"a"}`)
	f.Fuzz(func(t *testing.T, key, value, header string) {
		for _, keyColumns := range [][]string{nil, {"ID"}} {
			in := record.Record{Topic: "t", Key: []byte(key), Value: []byte(value), Headers: []record.Header{{Key: changes.OldKeyHeader, Value: []byte(header)}}}
			for row := range strings.Lines(string(newRig(t, changeFlow(t, keyColumns)).run(in)[0].Rows)) {
				if _, failure := new(json.Decoder).JSON([]byte(row)); failure != nil && failure.Code != record.TooDeep {
					t.Fatalf("%s: %v", row, failure)
				}
			}
		}
	})
}
