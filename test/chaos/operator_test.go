package chaos

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"spillway/test/rig"
)

// An operation is something ordinary that a person does to a pipeline or its surroundings.
type operation struct {
	name  string
	needs func(*world) bool
	do    func(*operator)
}

const (
	restoring = "restore the destination"
	deleting  = "delete the group"
	expiring  = "expire the channels"
	wiping    = "wipe a lot"
	dropping  = "drop a column"
	renaming  = "rename the pipeline"
	failing   = "fail over"
)

var operations = []operation{
	{restoring, always, (*operator).restore},
	{deleting, always, (*operator).deleteGroup},
	{expiring, onSnowflake, (*operator).expireChannels},
	{wiping, always, (*operator).wipeLot},
	{dropping, always, (*operator).dropColumn},
	{renaming, always, (*operator).rename},
	{failing, always, (*operator).failOver},
}

// An operator carries out operations, and follows the remedies of holds.
type operator struct {
	*world
	deal    func() operation
	next    operation
	names   []string // that the pipeline takes turns with
	backups []backup // the latest two
	stale   bool     // the latest has been restored, so another is due
	// unlisted are the letters that were parked when the group that listed them was deleted.
	unlisted  map[*entry]bool
	rejected  []*entry        // and those that were refused then, and had no letter yet
	recent    map[string]bool // the operations since all last healed
	renames   int
	healFault func()
	patrol
}

// A backup also has what the test knows of the tables in it.
type backup struct {
	restore  func()
	strict   bool
	stripped []*entry
}

func newOperator(w *world) *operator {
	o := &operator{world: w, stale: true, recent: map[string]bool{}, unlisted: map[*entry]bool{}}
	o.deal = deal(w, operations, hand, func(op operation) bool { return op.needs(w) })
	o.next = o.deal()
	for _, suffix := range []string{"", "-second", "-third"} {
		o.names = append(o.names, w.Config.Name+suffix)
	}
	return o
}

// hand is how many operations a short run has in each world. Neighbouring worlds deal
// from one deck, so the two of each destination have all kinds between them.
const hand = 4

// work carries out a few operations in quick succession, during a fault and among kills. It begins when all has healed.
func (o *operator) work(f fault) {
	clear(o.recent)
	if o.mustWait() {
		o.drainLots()
	}
	o.healFault = sync.OnceFunc(o.begin(f))
	o.pause(200, 600)
	if o.sourceDown { // an operator needs the brokers
		o.healFault()
	}
	for range 2 + o.random.IntN(3) {
		if *duration == 0 && o.tally[operationsDone] == hand {
			break
		}
		if o.next.name == wiping && routeCanFail(o.world) && !o.mustWait() {
			o.healFault()
			o.healFault = sync.OnceFunc(parkSome(o.world))
		}
		o.pause(0, 700)
		if o.random.IntN(3) == 0 {
			pick(o.world, []func(*world){killOne, killAll})(o.world)
		}
		if o.mustWait() {
			o.note("operations put off")
			break
		}
		o.note("operation: " + o.next.name)
		o.tally[operationsDone]++
		o.next.do(o)
		o.recent[o.next.name] = true
		o.next = o.deal()
	}
	o.pause(0, 500)
	o.healFault()
}

// mustWait reports whether the next operation, with one that has yet to heal, would leave no evidence of what is to be mended.
func (o *operator) mustWait() bool {
	switch o.next.name {
	case deleting:
		// Only the group says which letters were in a lot, and which rows were judged against a column that is gone.
		return o.recent[wiping] && len(o.oracle.owed) > 0 || o.recent[dropping]
	case wiping:
		return slices.ContainsFunc(slices.Collect(maps.Keys(o.places.readLots())), func(e *entry) bool { return o.unlisted[e] })
	case renaming:
		// Once the channels are gone too, only its group shows that the old name was this pipeline's.
		return o.recent[deleting]
	case restoring, expiring, failing:
		// Without the group, only the channel knows that rows were refused, and its name follows from the cluster's id.
		return slices.ContainsFunc(o.rejected, func(e *entry) bool { return !o.oracle.inPlace(e) })
	}
	return false
}

// drainLots also reaches the machines on which nothing runs.
func (o *operator) drainLots() {
	o.await("the lots to drain", func() bool {
		for _, lot := range o.fleet.lots() {
			lot.Run("parking", "drain") // it may find another drain at work
		}
		return len(o.places.readLots()) == 0
	})
}

// stopPipeline ends every process, in good order or not, and leaves the group empty.
func (o *operator) stopPipeline() {
	if o.random.IntN(3) == 0 {
		o.fleet.stopAll()
		o.fleet.wanted = 1 + o.random.IntN(mostInstances)
	} else {
		killAll(o.world)
	}
	o.fleet.evictAll()
	o.oracle.noteListed() // before an operation takes the group away
}

func (o *operator) backUp() {
	if o.stale {
		o.tell("backup")
		b := backup{o.Store.Backup(o.tables()...), o.strict, slices.DeleteFunc(slices.Clone(o.input.all), func(e *entry) bool { return !e.stripped })}
		o.backups, o.stale = append(o.backups[max(len(o.backups)-1, 0):], b), false
	}
}

func (o *operator) restore() {
	if o.random.IntN(2) == 0 {
		o.stopPipeline()
	}
	o.oracle.judgeSurplus()
	o.oracle.checkItems()
	onlyLetters := slices.DeleteFunc(slices.Clone(o.input.all), func(e *entry) bool { return e.letters == 0 || e.rows != [mostRows]int{} })
	b := pick(o.world, o.backups)
	b.restore()
	o.strict, o.stale = b.strict, true
	for _, e := range o.input.all {
		e.stripped = false
	}
	for _, e := range b.stripped {
		e.stripped = true
	}
	o.places.forgetRestored()
	o.oracle.owe(func(*entry) bool { return true })
	for _, e := range onlyLetters {
		e.revived = e.revived || e.rows != [mostRows]int{}
	}
}

func (o *operator) deleteGroup() {
	o.stopPipeline()
	for o.hidesHoles() {
		o.tell("the operator waits")
		o.healFault()
		o.catchUp()
		clear(o.recent)
		o.stopPipeline()
	}
	maps.Copy(o.unlisted, o.oracle.parked)
	deleteGroup(o.t, o.Kafka, o.Group())
	o.oracle.settled = offsets{}
}

// hidesHoles reports whether, without the group, a missing row could not be told from one that was deleted on purpose,
// or nothing would say that a row was on its way when its column was renamed.
func (o *operator) hidesHoles() bool {
	o.commitPending()
	rejected, deleted := o.oracle.holes()
	o.rejected = rejected
	harmed := slices.ContainsFunc(o.places.withoutNote(), func(e *entry) bool { return e.offset >= o.oracle.settled[e.partition] })
	return harmed || len(deleted) > 0 || len(rejected) > 0 && len(o.recent) > 0
}

func (o *operator) commitPending() {
	if onSnowflake(o.world) {
		rig.Check(o.t, o.Store.Emulator.CommitPending())
	}
}

func (o *operator) expireChannels() {
	rig.Check(o.t, o.Store.Emulator.ExpireChannels(""))
}

// wipeLot takes the fullest lot, with its machine or from under a running process.
func (o *operator) wipeLot() {
	if o.random.IntN(2) == 0 {
		killAll(o.world)
	}
	lot := slices.MaxFunc(o.fleet.lots(), func(a, b *rig.Pipeline) int { return len(o.places.parkedIn(a)) - len(o.places.parkedIn(b)) })
	o.tally["parked letters wiped"] += len(o.places.parkedIn(lot))
	// A process may write to the directory while it is being removed.
	rig.Eventually(o.t, "the lot to go", func() bool { return os.RemoveAll(lot.ParkingDir()) == nil })
	o.oracle.owe(o.oracle.wantsLetter)
}

func (o *operator) dropColumn() {
	o.oracle.checkItems()
	for table, f := range o.places.files {
		if !f.has("ITEM") {
			continue // no record has called for it since the last time
		}
		o.Store.Exec(fmt.Sprintf("ALTER TABLE %s DROP COLUMN ITEM", o.Store.Name(table)))
		o.commitPending() // these were appended before the drop
		for _, e := range o.places.withoutItem(table) {
			e.stripped = true
		}
	}
}

// rename gives the pipeline another name, and with it another group.
func (o *operator) rename() {
	o.stopPipeline()
	o.renames++
	name := o.names[o.renames%len(o.names)]
	o.tell("now " + name)
	o.reconfigure(func(p *rig.Pipeline) { p.Config.Name = name })
	o.oracle.settled = offsets{}
}

func (o *operator) failOver() {
	o.stopPipeline()
	o.input.endTransaction()
	for _, name := range o.names {
		o.mirror.copyGroup(o.Kafka, "spillway-"+name)
	}
	next := o.mirror.Kafka
	o.mirror.Kafka = o.Kafka
	o.reconfigure(func(p *rig.Pipeline) { p.Kafka, p.Config.Kafka.Brokers = next, next.Brokers })
}

// reconfigure applies to the test's view, and to every process that starts from now on.
func (o *operator) reconfigure(change func(*rig.Pipeline)) {
	change(o.Pipeline)
	for i := range o.fleet.machines {
		change(o.fleet.machines[i].Pipeline)
	}
	o.fleet.watchGroup()
}
