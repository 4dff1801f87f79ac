package main

import (
	"context"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	snowflake "spillway/internal/emulator"
)

const token = "bench"

// An emulator is Snowflake's stand-in, in a process of its own.
type emulator struct {
	*process
	url string
}

func (b *bench) startEmulator(ctx context.Context, secure bool, args ...string) (emulator, error) {
	address := freeAddress()
	url := "http://" + address
	if secure {
		url, args = "https://"+address, append(slices.Clone(args), "--tls", authFile("broker.both"))
	}
	p, err := start(ctx, nil, b.program("snowflake-emulator"), append([]string{"--listen", address, "--token", token}, args...)...)
	if err != nil {
		return emulator{}, err
	}
	e := emulator{p, url}
	return e, p.until("the emulator answered", func() bool { return e.order(ctx, "heal") == nil })
}

// order calls the emulator's route for faults.
func (e emulator) order(ctx context.Context, action string) error {
	_, err := call(ctx, http.MethodPost, e.url+"/emulator/"+action, "{}")
	return err
}

// A report is what the emulator has seen.
type report struct {
	Counters snowflake.Counters      `json:"counters"`
	Channels []snowflake.ChannelInfo `json:"channels"`
}

func (e emulator) report(ctx context.Context) (r report, err error) {
	answer, err := call(ctx, http.MethodPost, e.url+"/emulator/report", "{}")
	if err != nil {
		return r, err
	}
	err = json.Unmarshal([]byte(answer), &r)
	return r, err
}
