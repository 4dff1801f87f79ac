package jq

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func run(ctx context.Context, t *testing.T, program, input string, limit time.Duration) (string, error) {
	t.Helper()
	p, err := Compile(program, limit)
	if err != nil {
		t.Fatal(err)
	}
	results, err := p.Run(ctx, FromValid([]byte(input)))
	var text []byte
	for i := 0; err == nil && i < len(results); i++ {
		text, err = AppendWithin(text, results[i], 1<<20)
	}
	return string(text), err
}

func FuzzFromValidAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		`{}`, ` [ ] `, `-0`, `1e400`, `"\\"`, `"\ud83d\ude00\u0000\/"`, `"\ud800"`, "{ \"a\" :\r\n[1.10 ,true,null,{\"\":false}]\t}", `{"a":1,"\u0061":2}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if !json.Valid(text) || !utf8.Valid(text) {
			return
		}
		var want Value
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&want); err != nil {
			t.Fatal(err)
		}
		if got := FromValid(text); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %#v, want %#v", got, want)
		}
	})
}

func TestResults(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	t.Setenv("TZ", "Asia/Tokyo")
	for _, c := range []struct{ program, input, want string }{
		{`.`, `[1.10,1e400,-0,123456789012345678901234567890]`, `[1.10,1e400,-0,123456789012345678901234567890]`},
		{`. + 1`, `99999999999999999999999999999999999998`, `99999999999999999999999999999999999999`},
		{`. * 3`, `1.10`, `3.3`},
		{`tostring`, `1.10`, `"1.10"`},
		{`[env, $ENV]`, `0`, `[{},{}]`},
		{`[strflocaltime("%H"), (localtime | .[3])]`, `0`, `["00",0]`},
	} {
		if got, err := run(t.Context(), t, c.program, c.input, time.Minute); got != c.want || err != nil {
			t.Errorf("%s of %s gave %s, %v; want %s", c.program, c.input, got, err, c.want)
		}
	}
}

func TestAProgramThatRunsAwayFails(t *testing.T) {
	for _, c := range []struct {
		program, want string
		limit         time.Duration
	}{
		{`now`, "no clock", time.Minute},
		{`infinite`, "no JSON number", time.Minute},
		{`repeat(1)`, "more than 65536 results", time.Minute},
		{`reduce range(60) as $i (0; [., .])`, "too large", time.Minute},
		{`until(false; .)`, "ran for more than", 20 * time.Millisecond},
		{`try until(false; .) catch 1`, "ran for more than", 20 * time.Millisecond},
		{`def f: 1 + f; f`, "ran for more than", 20 * time.Millisecond},
		{`[range(2000) | "x" * 1000000] | length`, "MiB of memory", time.Minute},
	} {
		if _, err := run(t.Context(), t, c.program, `0`, c.limit); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.program, err, c.want)
		}
	}
}

func TestAProgramCannotReadInputOrFiles(t *testing.T) {
	t.Parallel()
	for _, program := range []string{`input`, `[inputs]`, `import "a" as a; .`} {
		if _, err := Compile(program, time.Second); err == nil {
			t.Errorf("%s compiles", program)
		}
	}
}

func TestAnEndedContextStopsAProgram(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := run(ctx, t, `until(false; .)`, `0`, time.Hour); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestInputsOfOneRunShareTheLimit(t *testing.T) {
	t.Parallel()
	p, err := Compile(`last(range(2000))`, 20*time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	var turn Turn
	defer turn.End()
	if _, err := turn.RunEach(t.Context(), p, make([]Value, 100_000)); err == nil || !strings.Contains(err.Error(), "ran for more than") {
		t.Fatalf("got %v", err)
	}
}
