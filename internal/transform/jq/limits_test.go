package jq

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/itchyny/gojq"
)

func TestNoRecordTakesAProgramPastItsLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("it counts allocations, and the race detector, which runs with -short, empties the pools of regexp at random")
	}
	const (
		shared  = `reduce range(.n) as $i (0; [., .]) | ` // 2^60 values in 60 arrays
		objects = `reduce range(.n) as $i ({}; {a: ., b: .}) | `
		deep    = `reduce range(20000) as $i (0; [.]) | `
		text    = `"a" * 8000000 | `
	)
	input := FromValid([]byte(`{"slots":[],"s":"ab","i":500000000,"n":60}`))
	for _, c := range []struct {
		want     string
		limit    time.Duration // a short one keeps the test quick
		programs []string
	}{
		{"64 MiB of memory", time.Second, []string{
			`.slots[.i] = 1`, `.slots[.i] |= 1`, `.slots[.i] += 1`, `.slots[.i] //= 1`, `.new[.i + 0.5].a = 1`, `.slots[500000000] = 1`,
			`.slots[0:][.i] = 1`, `.slots[3000000][3000000] = 1`, `(.a, .slots[.i]) = 1`, `getpath(["slots", .i]) = 1`, `setpath(["slots", .i]; 1)`,
			`pick(.slots[.i])`, `fromstream([[.i], 1], [[.i]])`, `"ab" * .i`, `.i * "ab"`, `.s *= .i`, `try (.s * .i) catch 1`, `(.s * .i)?`,
			text + `explode`, text + `split("")`, text + `. / "a"`, text + `indices("a")`, text + `. as $s | [range(99)] | join($s)`,
			text + `[limit(99; repeat(.))] | add`, text + `[limit(9; repeat(.))] | tojson`, text + `[range(99) as $i | . + "b" | .[:1]]`,
			`"a" * 200000 | [match("(a)"; "g")]`, `"a" * 200000 | [scan("")]`, `"a" * 500000 | gsub("a"; "b")`, `"a" * 500000 | [splits("")]`,
			`"a" | test("a{1000}" * 1000)`, `"a" | test("\\pL" * 100000)`, `"\u0001" * 20000000 | @json`, `"<" * 20000000 | @html`,
			`"[" + "{}," * 1000000 + "0]" | fromjson`, `0 | strftime("%1024Y" * 1000000)`, `reduce range(.n) as $i (.s; . + .)`,
			`reduce range(.n) as $i (.s; "\(.)\(.)")`, `[1] | until(false; . + .)`, `[1] | last(recurse([., .] | add))`, `.s | until(false; @base64)`,
			`[range(9999)] | [., (.[] | [])] | transpose`, `[range(99999)] | [range(999) as $i | .[0] = $i]`,
			`[range(99999)] | [range(999) as $i | reverse | .[-1:]]`, `[range(99999)] | . as $a | def f: $a[] | f; f`,
			`def f: 1 + f; f`,
			`reduce range(999) as $i ([range(99999)]; [.]) | [paths]`,
		}},
		{"ran for more than 2000000 steps", 50 * time.Millisecond, []string{
			shared + `tojson`, shared + `tostring`, shared + `@base64`, shared + `"\(.)"`, shared + `flatten`, shared + `. == .`, shared + `sort`,
			shared + `. - .`, shared + `contains(.)`, shared + `.[.]`, shared + `error`, shared + `halt_error`, shared + `delpaths([., .])`,
			shared + `[paths]`, objects + `[., .] | unique`, `[range(.n) | [0, 1]] | last(combinations)`, `[range(9999)] | . - map(-.)`,
			`"a" * 9999 | [match("a*b|a"; "g")]`, text + `test("(a|b){50}c")`, text + `until(false; ascii_downcase)`, text + `until(.[0] == 1; .)`,
			text + `until(false; ltrimstr("b"))`, `"1" * 1000000 | tonumber`, `"1" * 1000000 | fromjson | . > 1`, `jn(.i; .i)`,
			`[range(9999)] as $a | range(.i) | first($a[]) | empty`,
			objects + `. * .`, text + `repeat(.a? | empty)`, text + `repeat({(.): 1} | empty)`, `INDEX(range(999); .) | repeat(try (. + 1) catch empty)`,
			`[range(.i)]`,
		}},
		{"10000 deep", time.Second, []string{deep + `tojson`, deep + `flatten`, deep + `. < .`, `setpath([range(20000) | "a"]; 1)`}},
		{"too many digits", time.Second, []string{`.i | until(false; . * .)`, `range("9" * 9999 | fromjson)`, `1.0000000000000000001 | until(false; . * .)`}},
	} {
		for _, text := range c.programs {
			p, err := Compile(text, c.limit)
			if err != nil {
				t.Fatal(err)
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err = p.Run(t.Context(), input)
			runtime.ReadMemStats(&after)
			allocated := (after.TotalAlloc - before.TotalAlloc) >> 20 // garbage included
			if err == nil || !strings.Contains(err.Error(), c.want) || allocated > 256 {
				t.Errorf("%s: got %.200v after %d MiB, want %q", text, err, allocated, c.want)
			}
		}
	}
}

func TestOrdinaryWorkOnALargeRecordIsWithinTheLimits(t *testing.T) {
	t.Parallel()
	var items []string
	for i := range 2000 {
		items = append(items, fmt.Sprintf(`{"id":"k%d","price":%d.25,"note":"a note of a few words"}`, i, i))
	}
	input := `[` + strings.Join(items, ",") + `]`
	for program, want := range map[string]string{
		`reduce .[] as $x ({}; .[$x.id] = $x) | length`:                    `2000`, // it leaves over 100 MiB of copies behind
		`reduce (.[], .[]) as $x ([]; . + [$x]) | length`:                  `4000`,
		`until(length == 1; .[1:]) | .[0].id`:                              `"k1999"`,
		`.[].price *= 2 | del(.[].note) | map(.price) | add`:               `3999000`,
		`sort_by(.note, -.price) | group_by(.id) | unique | length`:        `2000`,
		`walk(if type == "string" then gsub(" "; "_") end)[0].note`:        `"a_note_of_a_few_words"`,
		`tojson | gsub("few"; "many") | fromjson | [paths] | length`:       `8000`,
		`map(with_entries(.key |= ascii_upcase)) | contains([{ID: "k7"}])`: `true`,
	} {
		if got, err := run(t.Context(), t, program, input, time.Second); got != want || err != nil {
			t.Errorf("%s gave %s, %v; want %s", program, got, err, want)
		}
	}
}

func TestADocumentOfTooManyValuesIsRefusedBeforeItIsATree(t *testing.T) {
	t.Parallel()
	objects := "[" + strings.Repeat("{},", 300_000) + "0]"
	if new(Turn).Admit([]byte(objects)) == nil {
		t.Error("the objects were taken")
	}
	var turn Turn
	defer turn.End()
	if err := turn.Admit([]byte(`"\"` + objects + `"`)); err != nil {
		t.Errorf("a string was refused: %v", err)
	}
}

func TestGojqIsLaidOutAsAssumed(t *testing.T) {
	t.Parallel()
	codes, _ := reflect.TypeFor[gojq.Code]().FieldByName("codes")
	theirs, ours := codes.Type.Elem().Elem(), reflect.TypeFor[instruction]()
	if theirs.Size() != ours.Size() || theirs.Field(0).Type != ours.Field(0).Type || theirs.Field(1).Type.Kind() != reflect.Int {
		t.Fatalf("an instruction is %#v", reflect.Zero(theirs))
	}
	for op, want := range map[int]string{opTry: "forktrybegin", opPathEnd: "pathend", opJump: "jump", opIndex: "index", opCall: "call", opEach: "iter"} {
		if got := fmt.Sprint(reflect.ValueOf(op).Convert(theirs.Field(1).Type)); got != want {
			t.Errorf("instruction %d is %s, want %s", op, got, want)
		}
	}
}

func TestMeteredProgramsGiveWhatPlainOnesDo(t *testing.T) {
	t.Parallel()
	const input = `{"a":[1,2,3,4],"o":{"k":[{"v":null}]},"i":6,"s":"ab","key":"k"}`
	for _, program := range []string{
		`.a[.i] = 1`, `.a[-1] += 1`, `.a[1:3] = [9]`, `.a[1:][0] |= 7`, `.o[.key][0].v //= 5`, `(.a[] | select(. > 1)) |= empty`, `.a[0, 2] = (8, 9)`,
		`(.. | numbers) |= . + 1`, `.s[0]? = 1`, `first(.a[]) = 0`, `(.x // .a[0]) = 5`, `.a[0] as $n | .a[$n] = $n`, `def f: .a[1]; f = 0`,
		`[setpath(["a", 5], ["b"]; 1, 2)]`, `pick(.a[2], .o.k)`, `fromstream(tostream)`, `.s * 3`, `to_entries[0].key = 1`, `.a[-9] = 1`, `.s[0] = 1`,
	} {
		var want []byte
		failed := false
		for results := mustParse(program).Run(FromValid([]byte(input))); !failed; {
			result, more := results.Next()
			if _, failed = result.(error); !more || failed {
				break
			}
			text, _ := gojq.Marshal(result)
			want = append(want, text...)
		}
		if got, err := run(t.Context(), t, program, input, time.Minute); (err != nil) != failed || !failed && got != string(want) {
			t.Errorf("%s: got %s, %v; want %s", program, got, err, want)
		}
	}
}
