package jq

import (
	"context"
	"fmt"
	"time"
)

// Work is counted in the nanoseconds that it usually takes, and memory in the bytes that Go usually needs.
// Neither is read from the machine, so a record gets the same verdict whatever else is running.
const (
	stepWork     = 25   // one of gojq's instructions
	itemWork     = 50   // to look at one value
	keyWork      = 300  // to sort one key among its object's
	rationalWork = 1000 // to work exactly with a number that is not short

	stepBytes   = 64  // what an instruction may add to gojq's stacks, or to a value that is being built
	itemBytes   = 16  // a place in an array
	boxBytes    = 16  // a string or a number, apart from its text
	arrayBytes  = 24  // an empty array
	objectBytes = 288 // an empty object, which has room for its first members
	memberBytes = 56

	memoryLimit = 64 << 20
	deepest     = 10_000
)

var (
	errMemory = fmt.Errorf("it needs more than %d MiB of memory; make it build less, or skip such records with a filter before it", memoryLimit>>20)
	errDepth  = fmt.Errorf("it nested a value more than %d deep; make it build less, or skip such records with a filter before it", deepest)
)

// A meter charges one run for its work and memory, before they are spent. It is also the run's
// context: gojq asks it for Done before each instruction, which no try can catch.
type meter struct {
	context.Context
	limit time.Duration
	turn  *Turn
	err   error

	steps, work int
	built       int  // bytes of arrays, objects and stacks, of which a census finds how many are still in use
	lasting     int  // bytes that count to the end of the run, such as text, which any piece of it keeps alive
	counted     int  // what the last census found
	heavy       bool // the run has taken the turn
	heap        heap
	patterns    patterns
}

var closed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (m *meter) Done() <-chan struct{} {
	const together = 32
	m.steps++
	if m.steps%together == 0 {
		m.spend(together * stepWork)
		m.build(together * stepBytes)
	}
	if m.steps%(together*together) == 0 {
		m.fail(m.Context.Err())
	}
	if m.err != nil {
		return closed
	}
	return nil
}

func (m *meter) Err() error { return m.err }

func (m *meter) fail(err error) {
	if m.err == nil {
		m.err = err
	}
}

// spend charges for work.
func (m *meter) spend(work int) {
	m.work += work
	if m.work > int(m.limit) && m.err == nil {
		m.err = fmt.Errorf("it ran for more than %d steps, about %s of work; make it do less, or skip such records with a filter before it",
			m.limit/stepWork, m.limit)
	}
}

// build charges for arrays and objects that are about to be made.
func (m *meter) build(bytes int) {
	m.makeRoom(bytes)
	m.built += bytes
}

// keep charges for memory that a census cannot see.
func (m *meter) keep(bytes int) {
	m.makeRoom(bytes)
	m.lasting += bytes
}

func (m *meter) makeRoom(bytes int) {
	if m.err == nil && !m.heavy && m.built+m.lasting+bytes > heavyMemory {
		const quickCensus = 10_000 // values
		m.heavy = m.recount() > quickCensus || m.built+m.lasting+bytes > heavyMemory/2
		if m.heavy {
			m.turn.take()
		}
	}
	// Near the limit, a census for every instruction would use up the work.
	const slack = memoryLimit / 8
	if m.err == nil && m.built+m.lasting+bytes > max(memoryLimit, m.counted+slack) {
		m.recount()
		if m.counted+bytes > memoryLimit {
			m.fail(errMemory)
		}
	}
	m.spend(bytes / 4)
}

// recount forgets what is no longer in use, and returns how many values it looked at.
func (m *meter) recount() (values int) {
	m.built, values = m.heap.census()
	m.counted = m.built + m.lasting
	m.spend(values * stepWork)
	return values
}

// end lets go of all that the run held.
func (m *meter) end() {
	clear(m.patterns.paid)
	*m = meter{patterns: m.patterns}
}

// product multiplies two amounts, and stops at one that is past every limit.
func product(a, b int) int { return int(min(float64(a)*float64(b), 1<<50)) }
