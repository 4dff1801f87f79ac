package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"
)

// floor is the least that any loader must do: fetch the values, and compress
// them with zstd at its fastest level.
func floor(brokers string, secure bool, topic, count string) error {
	left, err := strconv.Atoi(count)
	if err != nil {
		return err
	}
	options := []kgo.Opt{kgo.SeedBrokers(brokers), kgo.ConsumeTopics(topic)}
	if secure {
		options = append(options, kgo.DialTLS())
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return err
	}
	defer client.Close()
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	var lines, compressed []byte
	for left > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for r := range fetches.RecordsAll() {
			lines = append(append(lines, r.Value...), '\n')
			left--
			if len(lines) >= 1<<20 || left == 0 {
				compressed, lines = encoder.EncodeAll(lines, compressed[:0]), lines[:0]
			}
		}
	}
	return nil
}

func (b *bench) floorOnce(ctx context.Context, j job) (result, error) {
	d := j.data
	topic, err := b.topic(ctx, d)
	if err != nil {
		return result{}, err
	}
	self, err := os.Executable()
	if err != nil {
		return result{}, err
	}
	p, err := start(ctx, nil, self, "floor", b.listener(j.tls), strconv.FormatBool(j.tls), topic, fmt.Sprint(d.records))
	if err != nil {
		return result{}, err
	}
	r, err := p.wait()
	r.bytes = d.bytes()
	return r, err
}
