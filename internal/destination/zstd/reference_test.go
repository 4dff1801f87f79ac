//go:build interop

package zstd

import (
	"bytes"
	"flag"
	"os/exec"
	"slices"
	"testing"
)

var seeded = flag.Uint64("frames", 400, "how many seeded texts the reference decoder gets")

func TestTheReferenceDecoderTakesEveryFrame(t *testing.T) {
	e, texts := new(Encoder), samples(*seeded)
	for _, rows := range shapes() {
		texts = append(texts, rows)
	}
	for some := range slices.Chunk(texts, 50) {
		var frames []byte
		for _, text := range some {
			frames = appendOwn(e, frames, text)
		}
		var complaint bytes.Buffer
		decoder := exec.CommandContext(t.Context(), "zstd", "--decompress", "--stdout")
		decoder.Stdin, decoder.Stderr = bytes.NewReader(frames), &complaint
		back, err := decoder.Output()
		if err != nil || !bytes.Equal(back, slices.Concat(some...)) {
			t.Fatalf("zstd did not give the texts back: %v: %s", err, &complaint)
		}
	}
}
