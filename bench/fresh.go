package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// freshness measures, as deployed, how long a good row takes until it can be queried.
func (b *bench) freshness(ctx context.Context) error {
	var medians, tails [2]float64
	for badPercent := range 2 {
		waits, err := b.untilCommitted(ctx, usualJob(dataset{kind: jsonOrders, partitions: partitions, badPercent: badPercent}, tableRoute))
		if err != nil {
			return err
		}
		medians[badPercent], tails[badPercent] = waits[len(waits)/2], waits[len(waits)*99/100]
		b.note(fmt.Sprintf("%d%% bad, median seconds until a good row can be queried", badPercent), medians[badPercent])
	}
	b.atMost("time until a good row can be queried, 1% bad against none, median", medians[1]/medians[0], 1.15)
	b.atMost("the same, p99", tails[1]/tails[0], 1.15)
	return nil
}

func (b *bench) untilCommitted(ctx context.Context, j job) ([]float64, error) {
	e, err := b.startEmulator(ctx, j.tls, j.emulator...)
	if err != nil {
		return nil, err
	}
	defer func() { _, _ = e.stop() }()
	var produced []time.Time
	var commits map[int][]tokenSeen
	err = b.live(ctx, j, e, func(p *pipeline) (err error) {
		done, watched := make(chan struct{}), make(chan error)
		go func() {
			var err error
			commits, err = watchCommits(ctx, e, done)
			watched <- err
		}()
		produced, err = b.trickle(ctx, p, j.data)
		close(done)
		return errors.Join(err, <-watched)
	})
	if err != nil {
		return nil, err
	}
	return waitsOf(j.data, produced, commits)
}

var rowChannel = regexp.MustCompile(`_(\d+)_[0-9A-F]{8}$`)

// watchCommits asks the emulator for its committed tokens 20 times a second, and once more after done is closed.
func watchCommits(ctx context.Context, e emulator, done <-chan struct{}) (map[int][]tokenSeen, error) {
	commits := map[int][]tokenSeen{}
	for last := false; !last; {
		select {
		case <-done:
			last = true
		default:
		}
		seen, err := e.report(ctx)
		if err != nil {
			return nil, err
		}
		for _, c := range seen.Channels {
			match := rowChannel.FindStringSubmatch(c.Name)
			if token, err := strconv.Atoi(c.OffsetToken); err == nil && match != nil {
				partition, _ := strconv.Atoi(match[1])
				commits[partition] = append(commits[partition], tokenSeen{time.Now(), token})
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
	return commits, nil
}
