package zstd

import (
	"bytes"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	library "github.com/klauspost/compress/zstd"
)

// generate makes text of about a size from pieces that each strain another part of the encoder.
func generate(seed uint64, size int) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	var text []byte
	longest := 1 << random.IntN(19)
	kinds := random.Perm(6)[:1+random.IntN(6)]
	for len(text) < size {
		length := 1 + random.IntN(longest)
		switch kind := kinds[random.IntN(len(kinds))]; {
		case kind == 0 && len(text) > 0:
			from := len(text) - 1 - random.IntN(min(len(text), 1<<random.IntN(18)))
			for i := range length {
				text = append(text, text[from+i])
			}
		case kind == 1:
			text = append(text, bytes.Repeat([]byte{byte(random.IntN(256))}, length)...)
		case kind == 2:
			text = fmt.Appendf(text, `{"id":%d,"ref":"%x","ok":%t}`+"\n", len(text), random.Uint64(), random.IntN(2) == 0)
		default:
			alphabet := []int{2, 16, 256}[kind%3]
			for range length {
				text = append(text, byte(random.IntN(alphabet)))
			}
		}
	}
	return text[:size:size]
}

// samples has every small size, sizes around the end of a block, and seeded ones.
func samples(seeded uint64) (texts [][]byte) {
	for size := range 100 {
		texts = append(texts, generate(uint64(size), size), bytes.Repeat([]byte("a"), size))
	}
	for size := blockSize - 2; size < blockSize+margin+10; size += 3 {
		texts = append(texts, generate(uint64(size), size))
	}
	for seed := range seeded {
		texts = append(texts, generate(seed, 1+int(seed*104_729%(12*blockSize))>>(seed%4)))
	}
	// A block of almost nothing but the shortest repeats, whose count takes three bytes.
	densest := bytes.Repeat([]byte("abcdefghijkl"), blockSize/4)
	for i, random := 24, rand.New(rand.NewPCG(1, 1)); i < len(densest); i += 6 {
		densest[i], densest[i+1] = byte(random.IntN(256)), byte(random.IntN(256))
	}
	return append(texts, densest, make([]byte, 3*blockSize))
}

// appendOwn leaves nothing to the general encoder.
func appendOwn(e *Encoder, out, text []byte) []byte { return e.finish(e.begin(out, text), text) }

func expectRoundTrip(t *testing.T, e *Encoder, decoder *library.Decoder, text []byte) {
	t.Helper()
	// A copy with no room to spare lets the race detector's check of pointers see a read past its end.
	frame := appendOwn(e, []byte("before"), slices.Clip(bytes.Clone(text)))[len("before"):]
	back, err := decoder.DecodeAll(frame, nil)
	if err != nil || !bytes.Equal(back, text) {
		t.Fatalf("%d bytes came back as %d others: %v", len(text), len(back), err)
	}
	if most := len(text) + 14 + 3*(1+len(text)/blockSize); len(frame) > most {
		t.Fatalf("%d bytes grew to %d", len(text), len(frame))
	}
}

func newDecoder(t testing.TB) *library.Decoder {
	t.Helper()
	decoder, err := library.NewReader(nil, library.WithDecoderConcurrency(1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(decoder.Close)
	return decoder
}

func TestFramesDecodeToTheirText(t *testing.T) {
	e, decoder := new(Encoder), newDecoder(t)
	for _, text := range samples(80) {
		expectRoundTrip(t, e, decoder, text)
	}
}

func FuzzFramesDecodeToTheirText(f *testing.F) {
	f.Add([]byte(`{"id":1,"note":"the same words, the same words, and the same words again"}`), uint64(0), uint32(0))
	f.Add([]byte{}, uint64(7), uint32(3*blockSize))
	e, decoder := new(Encoder), newDecoder(f)
	f.Fuzz(func(t *testing.T, given []byte, seed uint64, size uint32) {
		expectRoundTrip(t, e, decoder, slices.Concat(given, generate(seed, int(size%(10*blockSize))), given))
	})
}

// shapes are rows of several kinds, a MiB or so of each.
func shapes() map[string][]byte {
	random := rand.New(rand.NewPCG(3, 3))
	vocabulary, frequency := make([][]byte, 20_000), rand.NewZipf(random, 1.1, 2, 19_999)
	for i := range vocabulary {
		for range 2 + bits.Len(uint(i))/3 + random.IntN(3) {
			vocabulary[i] = append(vocabulary[i], "eeettaaooiinnsshrrdlcumwfgypbvk"[random.IntN(31)])
		}
	}
	sentences := func() (text []byte) {
		for range 80 {
			text = append(append(text, vocabulary[frequency.Uint64()]...), ' ')
		}
		return text
	}
	rows := func(count int, members func(i int) string) (text []byte) {
		for i := range count {
			text = fmt.Appendf(text, `{%s,"kafkaMetadata":{"topic":"events","partition":3,"offset":%d,"timestamp":%d,"key":null,"headers":{}}}`+"\n",
				members(i), 30_000+i, 1_772_000_000_000+7*i)
		}
		return text
	}
	return map[string][]byte{
		"prose": rows(2000, func(int) string { return fmt.Sprintf(`"text":%q`, sentences()) }),
		"ids": rows(5000, func(int) string {
			return fmt.Sprintf(`"event":"%016x%016x","type":%q,"lat":%v`, random.Uint64(), random.Uint64(), []string{"click", "view"}[random.IntN(2)], random.Float64()*90)
		}),
		"readings": rows(6000, func(int) string {
			return fmt.Sprintf(`"sensor":%d,"values":[%.2f,%.2f,%.2f,%.2f]`, random.IntN(200), random.NormFloat64(), random.NormFloat64(), random.NormFloat64(), random.NormFloat64())
		}),
		"counters": rows(8000, func(i int) string { return fmt.Sprintf(`"id":%d,"state":"open"`, i) }),
		"traces": rows(200, func(i int) string {
			return fmt.Sprintf(`"id":%d,"trace":"%s"`, i, bytes.Repeat([]byte("at com.example.Orders.load(Orders.java:42) "), 200))
		}),
	}
}

func TestFramesAreWithinATenthOfAGeneralEncoders(t *testing.T) {
	e := new(Encoder)
	for name, rows := range shapes() {
		for _, size := range []int{smallest, len(rows)} {
			ours, theirs := len(e.Append(nil, rows[:size])), len(general().EncodeAll(rows[:size], nil))
			t.Logf("%s: %d bytes take %d, against %d", name, size, ours, theirs)
			if ours > theirs*11/10 {
				t.Errorf("%s: %d bytes take %d, against %d", name, size, ours, theirs)
			}
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	e := new(Encoder)
	for name, rows := range shapes() {
		for encoder, encode := range map[string]func(out []byte) []byte{
			"ours":    func(out []byte) []byte { return e.Append(out, rows) },
			"general": func(out []byte) []byte { return general().EncodeAll(rows, out) },
		} {
			b.Run(name+"/"+encoder, func(b *testing.B) {
				var frame []byte
				b.SetBytes(int64(len(rows)))
				for b.Loop() {
					frame = encode(frame[:0])
				}
				b.ReportMetric(float64(len(frame)), "bytes")
			})
		}
	}
}
