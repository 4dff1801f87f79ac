package jq

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/itchyny/gojq"
)

func TestNoDigitIsLost(t *testing.T) {
	t.Parallel()
	const (
		amount = "1234567890.123456789"
		id     = "1790000000000000001"
		twins  = "[1234567890.123456789,1234567890.123456788]" // one double
	)
	for _, c := range []struct{ program, input, want string }{
		{`[. + 0, . * 1, . / 1, . - 0, . + null, null + ., -(-.)] | unique`, amount, "[" + amount + "]"},
		{`[. * 100, . - 1234567890, . % 7]`, amount, `[123456789012.3456789,0.123456789,3]`},
		{`.a += 1 | .b *= 2 | .c -= .a | .d /= 2`, `{"a":` + amount + `,"b":` + amount + `,"c":1,"d":` + id + `}`,
			`{"a":1234567891.123456789,"b":2469135780.246913578,"c":-1234567890.123456789,"d":895000000000000000.5}`},
		{`[. + 0.5, . * 1.0, . / 1e9, . / 1000 | floor]`, id, `[` + id + `,` + id + `,1790000000,1790000000000000]`},
		{`[. / 1e9, . / 3, 1 / .]`, id, `[1790000000.000000001,596666666666666667,0.000000000000000000558659217877094971]`},
		{`. / 7`, id, `255714285714285714.428571428571428571`},
		{`[floor, ceil, round, trunc, rint, fabs, abs, length]`, `-1790000000000000002.5`,
			`[-1790000000000000003,-1790000000000000002,-1790000000000000003,-1790000000000000002,-1790000000000000002,` +
				`1790000000000000002.5,1790000000000000002.5,1790000000000000002.5]`},
		{`[add, add(.[]), ({a: .[0]} | add)]`, twins, `[2469135780.246913577,2469135780.246913577,` + amount + `]`},
		{`map(tonumber)`, `["` + amount + `","+0` + amount + `","` + id + `","1e400","1.50"]`, `[` + amount + `,` + amount + `,` + id + `,1e400,1.5]`},
		{`[tostring, tojson, "\(.)", ([.] | join(","), @csv)] | unique`, amount, `["` + amount + `"]`},
		{`tojson | fromjson`, `[1e400,1E-400,` + amount + `]`, `[1e400,1E-400,` + amount + `]`},
		{`[` + amount + `, -` + amount + `, 1e400, .1234567890123456789]`, `0`, `[` + amount + `,-` + amount + `,1e400,0.1234567890123456789]`},

		{`[.[0] == .[1], .[0] > .[1], .[0] <= .[1], {a: [.[0]]} != {a: [.[1]]}, .[0] == ` + amount + `0]`, twins, `[false,true,false,true,true]`},
		{`[. == ` + id + `.0, . > 1.79e18]`, id, `[true,true]`},
		{`[.[0] > 0, .[1] < .[2]]`, `[1e-400,1e400,1e401]`, `[true,true]`},
		{`[sort, unique, sort_by(.), unique_by(.), [group_by(.)[][]], [min, max], [min_by(.), max_by(.)]] | unique`, twins,
			`[[1234567890.123456788,1234567890.123456789]]`},
		{`.[1] as $x | [index($x), rindex(.[0]), indices($x), (.[:1] | contains([$x]), inside([$x]), bsearch($x)), (.[0] | IN($x)), . - [$x]]`, twins,
			`[1,0,[1],false,false,-1,false,[` + amount + `]]`},

		// Numbers that a double holds give the double nearest to the exact result.
		{`[1.10 * 3, 0.1 + 0.2, 100.1 - 100, (1.15 * 100 | floor), 1 / 3, 0.1234567890123456 * 0.1234567890123456]`, `0`,
			`[3.3,0.3,0.1,115,0.3333333333333333,0.015241578753238817]`},
		{`1e-200 * 1e-200 == 1e-400`, `0`, `true`},
		{`def floor: 7; def add: 8; [floor, add]`, `0`, `[7,8]`},
	} {
		if got, err := run(t.Context(), t, c.program, c.input, time.Minute); got != c.want || err != nil {
			t.Errorf("%s of %s\ngave %s, %v\nwant %s", c.program, c.input, got, err, c.want)
		}
	}
	for _, program := range []string{`. + 1`, `. > 1`, `floor`, `[., 1] | sort`, `[., 1] | add`} {
		if got, err := run(t.Context(), t, program, `1e999999999`, time.Minute); err == nil || !strings.Contains(err.Error(), "too many digits") {
			t.Errorf("%s gave %s, %v", program, got, err)
		}
	}
}

func TestArithmeticOnLongNumbersIsExact(t *testing.T) {
	t.Parallel()
	p, err := Compile(`.[0] + .[1], .[0] - .[1], .[0] * .[1]`, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	dice := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		a := fmt.Sprintf("%d.%018d1e%d", dice.Int64N(1e9)+1, dice.Int64N(1e18), dice.IntN(40)-20)
		b := fmt.Sprintf("%d.%d", dice.IntN(2000)-1000, dice.IntN(1000))
		results, err := p.Run(t.Context(), []Value{Number(a), Number(b)})
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		for i, want := range []*big.Rat{new(big.Rat).Add(x, y), new(big.Rat).Sub(x, y), new(big.Rat).Mul(x, y)} {
			if got, _ := new(big.Rat).SetString(fmt.Sprint(results[i])); err != nil || got.Cmp(want) != 0 {
				t.Fatalf("%s and %s gave %v, %v", a, b, results, err)
			}
		}
	}
}

func plainResults(code *gojq.Code, input Value) (results []Value, err error) {
	for iterator := code.Run(input); ; {
		result, more := iterator.Next()
		if err, failed := result.(error); failed {
			return nil, err
		}
		if !more {
			return results, nil
		}
		results = append(results, result)
	}
}

func TestTheShortcutForShortNumbersChangesNoResult(t *testing.T) {
	t.Parallel()
	dice := rand.New(rand.NewPCG(3, 4))
	number := func() Value {
		units, places := dice.Int64N(1<<dice.IntN(56)+1)*(1-2*dice.Int64N(2)), dice.IntN(15)*dice.IntN(2)
		text := big.NewRat(units, int64(math.Pow10(places))).FloatString(places)
		double, _ := Number(text).Float64()
		return []Value{Number(text), double, int(units)}[dice.IntN(3)]
	}
	for range 10_000 {
		a, b := number(), number()
		for _, quick := range []operator{plus, minus, times, over} {
			slow, m := quick, &meter{limit: time.Minute}
			slow.short = nil
			if got, want := fmt.Sprintf("%T %[1]v", quick.apply(m, a, b)), fmt.Sprintf("%T %[1]v", slow.apply(m, a, b)); got != want {
				t.Fatalf("%#v and %#v gave %s, want %s", a, b, got, want)
			}
		}
	}
}

// Where no digit is at stake, a rewritten program must do all that gojq's does, failures included.
func TestARewrittenProgramAgreesWithGojq(t *testing.T) {
	t.Parallel()
	values := FromValid([]byte(`[null,true,0,-1,7,2.5,-0.5,9223372036854775807,-9223372036854775808,"","a,b","2",",",[],[2,1,2],[2],["a",null],{},{"a":1},{"a":{"b":2}}]`)).([]Value)
	programs := strings.Split(`.a + .b;.a - .b;.a * .b;.a / .b;.a % .b;.a < .b;.a >= .b;.a == .b;.a += .b;(.a, .b) -= (.b, 1);[(.a, 1) + (.b, 2)];.a *= (.b += 1 | .b);`+
		`.b as $b | .a | contains($b);.b as $b | .a | inside($b);.b as $b | .a | indices($b), index($b), rindex($b);.a - 1 | floor, ceil, round, fabs;`+
		`[.a, .b, .a] | sort, unique, min, max, group_by(.), sort_by(type), add;.a | sort;.a | min;.a | add;.a | abs;.a | tonumber;.b as $b | .a | IN($b, 7)`, ";")
	for _, text := range programs {
		ours, err := Compile(text, time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		theirs, err := gojq.Compile(mustParse(text))
		if err != nil {
			t.Fatal(err)
		}
		for _, a := range values {
			for _, b := range values {
				input := map[string]Value{"a": a, "b": b}
				if isLong(a) || isLong(b) {
					// Only integer arithmetic is exact in gojq, and a huge count would repeat a string.
					if !isInteger(a) || !isInteger(b) || strings.ContainsAny(text, "/|") {
						continue
					}
				}
				got, err := ours.Run(t.Context(), input)
				want, wantErr := plainResults(theirs, input)
				if (err != nil) != (wantErr != nil) || gojq.Compare(got, want) != 0 {
					t.Errorf("%s of %v gave %v, %v; want %v, %v", text, input, got, err, want, wantErr)
				}
			}
		}
	}
}
