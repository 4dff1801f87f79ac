package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A result is what one run cost.
type result struct {
	cpu, wall float64 // seconds; CPU is user and system time
	peakMB    float64
	bytes     int64   // of the values
	sent      int64   // to the destination, as on the wire
	queries   int     // that woke a warehouse
	steady    float64 // records a second, where that is measured
}

// median takes the middle time and CPU, and the highest peak of memory.
func median(results []result) result {
	middle := func(field func(result) float64) result {
		return slices.SortedFunc(slices.Values(results), func(a, b result) int { return cmp.Compare(field(a), field(b)) })[len(results)/2]
	}
	r := middle(func(r result) float64 { return r.cpu })
	r.wall = middle(func(r result) float64 { return r.wall }).wall
	r.steady = middle(func(r result) float64 { return r.steady }).steady
	r.peakMB = slices.MaxFunc(results, func(a, b result) int { return cmp.Compare(a.peakMB, b.peakMB) }).peakMB
	return r
}

// inTurn runs the measurements one after another, several times over, so that
// a change in the machine's mood touches them all. It returns their medians.
func (b *bench) inTurn(measurements ...func() (result, error)) ([]result, error) {
	all := make([][]result, len(measurements))
	for range b.runs {
		for i, measure := range measurements {
			r, err := measure()
			if err != nil {
				return nil, err
			}
			all[i] = append(all[i], r)
		}
	}
	medians := make([]result, len(all))
	for i := range all {
		medians[i] = median(all[i])
		log.Printf("CPU-seconds of measurement %d, run by run: %.2f", i+1, cpuOf(all[i]))
	}
	return medians, nil
}

func cpuOf(results []result) (seconds []float64) {
	for _, r := range results {
		seconds = append(seconds, r.cpu)
	}
	return seconds
}

// A process is a child whose cost is being measured.
type process struct {
	command        *exec.Cmd
	stdout, stderr bytes.Buffer
	started        time.Time
	exited         chan struct{}
	err            error
	result         result
}

func start(ctx context.Context, env []string, name string, args ...string) (*process, error) {
	p := &process{command: exec.CommandContext(ctx, name, args...), started: time.Now(), exited: make(chan struct{})}
	p.command.Env, p.command.Stdout, p.command.Stderr = append(os.Environ(), env...), &p.stdout, &p.stderr
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	ended := make(chan error)
	go func() { ended <- p.command.Wait() }()
	go func() {
		defer close(p.exited)
		// The peak in the exit status would count what this process held when it forked.
		for {
			select {
			case <-time.After(50 * time.Millisecond):
				p.result.peakMB = max(p.result.peakMB, p.peakMB())
			case p.err = <-ended:
				state := p.command.ProcessState
				p.result.cpu, p.result.wall = (state.UserTime() + state.SystemTime()).Seconds(), time.Since(p.started).Seconds()
				return
			}
		}
	}()
	return p, nil
}

func (p *process) wait() (result, error) {
	if <-p.exited; p.err != nil {
		output := p.stderr.String()
		return p.result, fmt.Errorf("%s: %w\n%s", p.command, p.err, output[max(len(output)-4000, 0):])
	}
	return p.result, nil
}

func (p *process) stop() (result, error) {
	_ = p.command.Process.Signal(syscall.SIGTERM)
	return p.wait()
}

func (p *process) procFile(name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.command.Process.Pid, name))
	return string(text)
}

func (p *process) peakMB() float64 {
	var kB float64
	_, rest, _ := strings.Cut(p.procFile("status"), "VmHWM:")
	_, _ = fmt.Sscan(rest, &kB)
	return kB * 1024 / 1e6
}

// cpuSoFar is in seconds.
func (p *process) cpuSoFar() (seconds float64) {
	const user, system, ticks = 11, 12, 100 // fields after the name
	_, rest, _ := strings.Cut(p.procFile("stat"), ") ")
	if fields := strings.Fields(rest); len(fields) > system {
		for _, field := range fields[user : system+1] {
			n, _ := strconv.ParseFloat(field, 64)
			seconds += n / ticks
		}
	}
	return seconds
}

// until polls a condition, while the process lives.
func (p *process) until(what string, done func() bool) error {
	for deadline := time.After(10 * time.Minute); !done(); {
		select {
		case <-p.exited:
			_, err := p.wait()
			return fmt.Errorf("the process ended before %s: %w", what, err)
		case <-deadline:
			return fmt.Errorf("timed out before %s", what)
		case <-time.After(100 * time.Millisecond):
		}
	}
	return nil
}

// freeAddress is a loopback address on which nothing listens.
func freeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}
