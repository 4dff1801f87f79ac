package chaos

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"spillway/internal/emulator"
	"spillway/test/rig"
)

// A strike harms processes.
type strike struct {
	needs func(*world) bool
	hit   func(*world)
}

var strikes = []strike{
	{always, killOne},
	{always, killAll},
	{always, terminateOne},
	{always, freezeOne},
	{always, killAfterLetter},
	{always, killAfterAppend},
	{always, killBeforeLateLetter},
	{routeCanFail, killBeforeLetter},
	{routeCanFail, killInMidDrain},
	{routeCanFail, tearParkingFile},
	{canFillDisk, fillDisk},
}

func victim(w *world) *machine {
	w.await("a process to work", func() bool { return len(w.fleet.working()) > 0 })
	working := w.fleet.working()
	return working[w.random.IntN(6)%len(working)]
}

func killOne(w *world) {
	m := victim(w)
	time.Sleep(w.between(0, 250)) // out of step with the producer
	w.fleet.kill("at a random moment", m)
}

func killAll(w *world) {
	time.Sleep(w.between(0, 250))
	w.fleet.kill("at a random moment", w.fleet.alive()...)
}

// killRepeatedly gives each generation of processes about enough time to recover and load a little.
func killRepeatedly(w *world, times int) {
	for goal := w.tally[kills] + times; w.tally[kills] < goal; {
		killAll(w)
		w.fleet.evictAll()
		w.pause(200, 1000)
	}
}

func terminateOne(w *world) {
	victim(w).terminate()
	w.note("terminations")
	w.fleet.wanted = 1 + w.random.IntN(mostInstances)
}

// freezeOne stops a process until the group has given its partitions to another.
func freezeOne(w *world) { freeze(w, victim(w), sessionTimeout+w.between(300, 2000)) }

func freeze(w *world, m *machine, length time.Duration) {
	time.Sleep(w.between(0, 250))
	m.signal(syscall.SIGSTOP)
	m.frozen, w.fleet.seen.evicted = true, true
	w.note(freezes)
	// By a timer, as it may hold a lock on the SQLite file that the test waits for.
	thawed, frozen := atomic.Bool{}, *m
	time.AfterFunc(length, func() {
		frozen.signal(syscall.SIGCONT)
		thawed.Store(true)
	})
	if w.random.IntN(2) == 0 {
		w.alterTable()
	}
	w.await("the thaw", thawed.Load)
	m.frozen = false
	w.pause(200, 400)
}

// killWhen kills every process as soon as a gauge rises, or else after a while.
func killWhen(w *world, moment string, patience time.Duration, gauge func() int64) {
	victim(w)
	var processes []*rig.Process
	for _, m := range w.fleet.alive() {
		m.doomed = true
		processes = append(processes, m.process)
	}
	w.fleet.wanted = 0
	var hit, done atomic.Bool
	go func() {
		defer done.Store(true)
		for last, end := gauge(), time.Now().Add(patience); !hit.Load() && time.Now().Before(end); time.Sleep(2 * time.Millisecond) {
			now := gauge()
			hit.Store(now > last)
			last = now
		}
		for _, p := range processes {
			p.Kill()
		}
	}()
	w.await("the aimed kill", done.Load)
	if !hit.Load() {
		moment = "at a random moment"
	}
	w.fleet.kill(moment, w.fleet.alive()...)
}

func killAfterLetter(w *world) {
	killWhen(w, "just after a letter", 3*time.Second, w.places.routeLength)
}

func killAfterAppend(w *world) {
	gauge := w.places.table.length
	if onSnowflake(w) {
		gauge = sumOfChannels(w, func(c emulator.ChannelInfo) int64 { return int64(c.Pending) })
	}
	killWhen(w, "just after an append", 3*time.Second, gauge)
}

func killBeforeLateLetter(w *world) {
	if !w.strict {
		w.alterTable() // behind the processes' caches
	}
	gauge := func() int64 { return w.places.table.number("SELECT count(*) FROM _spillway_refusals") }
	if onSnowflake(w) {
		gauge = sumOfChannels(w, func(c emulator.ChannelInfo) int64 { return c.RowsRefused })
	}
	killWhen(w, "between a refusal and its letter", 2*time.Second, gauge)
}

func sumOfChannels(w *world, of func(emulator.ChannelInfo) int64) func() int64 {
	return func() (sum int64) {
		for _, c := range w.Store.Emulator.Channels() {
			if strings.HasSuffix(c.Table, rig.Table) {
				sum += of(c)
			}
		}
		return sum
	}
}

func killBeforeLetter(w *world) {
	heal := w.begin(routeStalled)
	w.pause(600, 1200)
	w.fleet.kill("while letters wait for the route", w.fleet.alive()...)
	if routeInAccount(w) { // Snowflake may throw away what it has not committed
		w.RouteStore.Emulator.InvalidateChannels("_DLQ", emulator.CodeMustReopen)
	}
	heal()
}

// parkSome takes the route down until letters are parked.
func parkSome(w *world) (heal func()) {
	heal = w.begin(routeRefusing)
	w.within(8*time.Second, func() bool { return len(w.places.readLots()) > 0 })
	w.pause(100, 400)
	return heal
}

func killInMidDrain(w *world) {
	parkSome(w)()
	killWhen(w, "in mid-drain", 6*time.Second, w.places.routeLength)
}

// tearParkingFile leaves part of a frame at the end of each file, as a power cut does.
func tearParkingFile(w *world) {
	defer parkSome(w)()
	w.fleet.kill("while letters are parked", w.fleet.alive()...)
	for _, machine := range w.fleet.lots() {
		paths, err := filepath.Glob(filepath.Join(machine.ParkingDir(), "*.park"))
		rig.Check(w.t, err)
		for _, path := range paths {
			content, err := os.ReadFile(path)
			rig.Check(w.t, err)
			if at := bytes.LastIndex(content, []byte("\xf5\xf5\xf5\xf5")); at >= 0 {
				torn := content[at : at+1+int(w.between(0, 1000))%(len(content)-at-1)]
				rig.Check(w.t, os.WriteFile(path, append(content, torn...), 0o600))
				w.note("parking files torn")
			}
		}
	}
	w.pause(500, 2500)
}

func fillDisk(w *world) {
	defer w.begin(routeRefusing)()
	defer w.begin(diskFull)()
	w.pause(1500, 2500)
	if w.random.IntN(2) == 0 {
		killAll(w)
	}
}
