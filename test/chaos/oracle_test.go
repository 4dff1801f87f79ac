package chaos

import (
	"fmt"
	"maps"
	"slices"

	"spillway/internal/checkpoint"
	"spillway/test/rig"
)

// An oracle holds the list of what was produced against what is in each place.
type oracle struct {
	*world
	settled  offsets         // the group's, when last read
	promised [partitions]int // how many entries were checked for invariant 3
	passed   [partitions]int // and for invariant 2
	episodes []episode
	parked   map[*entry]bool
	// owed are the records whose place an operation may have taken. Invariants 2 and 3 do
	// not hold for them until they have one again, which they must before the episode ends.
	owed map[*entry]bool
}

// An episode is a stretch of the log, and what went wrong while it was unsettled
// or parked. It is the only excuse for a second letter, or a letter beside a row.
type episode struct {
	from, to offsets
	circumstances
}

// circumstances are those that docs/guarantees.md lists.
type circumstances struct {
	evicted    bool // a process lived on after the group had dropped it
	routeDown  bool // a process took the route to be down
	unreadable bool // the route refused to be read
}

func (o *oracle) beginEpisode() {
	for _, rows := range o.places.seen {
		rows.age()
	}
	e := episode{from: o.settled}
	for parked := range o.parked {
		e.from[parked.partition] = min(e.from[parked.partition], parked.offset)
	}
	o.episodes = append(o.episodes, e)
}

// endEpisode may be called again, to extend the episode.
func (o *oracle) endEpisode() {
	now := o.fleet.takeCircumstances()
	e := &o.episodes[len(o.episodes)-1]
	e.to = o.input.ends()
	e.evicted, e.routeDown = e.evicted || now.evicted, e.routeDown || now.routeDown
	e.unreadable = e.unreadable || now.unreadable && o.denied
}

func (o *oracle) circumstancesOf(record *entry) (c circumstances) {
	for _, e := range o.episodes {
		if e.from[record.partition] <= record.offset && record.offset < e.to[record.partition] {
			c = circumstances{c.evicted || e.evicted, c.routeDown || e.routeDown, c.unreadable || e.unreadable}
		}
	}
	return c
}

// excuseCopy names the reason for which a record may have two letters, if there is one.
func (o *oracle) excuseCopy(e *entry) string {
	switch c := o.circumstancesOf(e); {
	case c.unreadable:
		return "unreadable route"
	case o.RouteKafka == nil:
		return "" // the table route fences its writers
	case c.evicted:
		return "evicted writer"
	case c.routeDown && o.ownLots:
		return "parked on another machine"
	}
	return ""
}

// excuseRowAndLetter is the same for a record that is in two places.
func (o *oracle) excuseRowAndLetter(e *entry) string {
	switch c := o.circumstancesOf(e); {
	case e.kind != fickle:
		return "" // it is judged the same every time
	case e.revived:
		return "row from a backup"
	case c.unreadable:
		return "unreadable route"
	case c.routeDown:
		return "route down"
	case c.evicted:
		return "evicted writer"
	}
	return ""
}

// owe notes, just after an operation, the records that it may have harmed and that have no place now.
func (o *oracle) owe(harmed func(*entry) bool) {
	o.parked = o.places.read()
	episode := &o.episodes[len(o.episodes)-1]
	for _, e := range o.input.all {
		if !e.aborted && harmed(e) && !o.inPlace(e) {
			o.owed[e] = true
			episode.from[e.partition] = min(episode.from[e.partition], e.offset)
		}
	}
}

// holes are the unsettled records without a place that reading on after the last row would pass. Rejected
// are those that the destination may have refused, and deleted those whose rows are being loaded again.
func (o *oracle) holes() (rejected, deleted []*entry) {
	o.parked = o.places.read()
	for _, e := range o.input.all {
		switch {
		case e.aborted || o.inPlace(e):
		case e.hadRow && e.kind != partlyBad:
			deleted = append(deleted, e)
		case o.wantsLetter(e) && e.offset < o.places.highestRow[e.partition]:
			rejected = append(rejected, e)
		}
	}
	return rejected, deleted
}

// checkItems looks for settled rows that lack a field, though no column was dropped after they were appended.
func (o *oracle) checkItems() {
	for table := range o.places.files {
		for _, e := range o.places.withoutItem(table) {
			if !e.stripped && e.offset < o.settled[e.partition] && !o.owed[e] {
				o.breach(fieldless, e, "has a row without its item")
			}
		}
	}
}

func (o *oracle) debts() string {
	owed := slices.SortedFunc(maps.Keys(o.owed), func(a, b *entry) int { return a.serial - b.serial })
	return fmt.Sprintf("%d records have not got their place back: %v", len(owed), owed[:min(len(owed), 8)])
}

// judgeSurplus comes before a restore, which would hide what was doubled.
func (o *oracle) judgeSurplus() {
	o.places.read()
	for _, e := range o.input.all {
		if slices.Max(e.rows[:]) > 1 {
			o.breach(doubled, e, "has too many rows")
		}
		if e.letters > 1 && o.excuseCopy(e) == "" || e.letters > 0 && !o.wantsLetter(e) && o.excuseRowAndLetter(e) == "" {
			o.breach(doubled, e, "has a letter too many")
		}
	}
}

func (o *oracle) settledTo(ends offsets) bool {
	for partition, end := range ends {
		if o.settled[partition] < end {
			return false
		}
	}
	return true
}

// checkPromises checks invariants 2 and 3 while the pipeline runs.
func (o *oracle) checkPromises() {
	for partition, offset := range o.Kafka.Committed(o.Group(), o.Topic) {
		o.settled[partition] = max(offset.At, 0)
	}
	// The rows come first, and the letters last: a letter is listed before a row passes it, and until it is stored.
	o.places.readTables()
	o.noteListed()
	o.parked = o.places.readLetters()
	maps.DeleteFunc(o.owed, func(e *entry, _ bool) bool { return o.inPlace(e) })
	for partition, entries := range o.input.byPartition {
		for at := &o.promised[partition]; *at < len(entries) && entries[*at].offset < o.settled[partition]; *at++ {
			if e := entries[*at]; !e.aborted && !e.superseded && !o.owed[e] && !o.inPlace(e) {
				o.tally[lost]++
				o.t.Fatalf("invariant 3: the group's offset is %d, but %s is not in its place", o.settled[partition], e)
			}
		}
		for at := &o.passed[partition]; *at < len(entries) && entries[*at].offset < o.places.highestRow[partition]; *at++ {
			if e := entries[*at]; !e.aborted && e.kind == undecodable && !o.owed[e] && !e.listed && !o.inPlace(e) {
				o.t.Fatalf("invariant 2: offset %d has a row, but %s has no letter yet, and no checkpoint lists it", o.places.highestRow[partition], e)
			}
		}
	}
}

// noteListed marks the records whose letters the group's checkpoints list as owed. Only Snowflake's table route may owe any.
func (o *oracle) noteListed() {
	if !onSnowflake(o.world) || o.RouteKafka != nil {
		return
	}
	for partition, offset := range o.Kafka.Committed(o.Group(), o.Topic) {
		saved, err := checkpoint.Read(checkpoint.Position{Offset: offset.At, Metadata: offset.Metadata})
		rig.Check(o.t, err)
		for _, e := range o.input.byPartition[partition][o.passed[partition]:] {
			if !e.listed && saved.Owed.Offsets.Has(e.offset) {
				e.listed = true
				o.tally["letters that rows went ahead of"]++
			}
		}
	}
}

// wantedRows says which of a record's rows belong in the table.
func (o *oracle) wantedRows(e *entry) (rows [mostRows]int) {
	switch {
	case e.kind == good, e.kind == fickle && e.rows[0] > 0:
		return [mostRows]int{1}
	case e.kind == several:
		return [mostRows]int{1, 1, 1}
	case e.kind == partlyBad && o.serverChecks:
		return [mostRows]int{1, 0, 1}
	}
	return rows
}

func (o *oracle) wantsLetter(e *entry) bool {
	switch e.kind {
	case good, several, filtered:
		return false
	case fickle:
		return e.rows[0] == 0
	case tombstone:
		return o.Config.Format.Tombstones == "dead_letter"
	default:
		return true
	}
}

// inPlace reports whether nothing of a record is missing.
func (o *oracle) inPlace(e *entry) bool {
	for i, wanted := range o.wantedRows(e) {
		if e.rows[i] < wanted {
			return false
		}
	}
	return !o.wantsLetter(e) || e.letters > 0 || o.parked[e]
}

// An auditReport is what `audit --json` prints.
type auditReport struct {
	rig.Counts
	ExtraCopies int `json:"extra_letter_copies"`
}

// verdict checks invariant 1 once all is settled and drained, and that the audit agrees.
func (o *oracle) verdict() {
	o.places.forgetRows()
	o.checkPromises()
	rig.Equal(o.t, "letters that a drain left parked", len(o.parked), 0)
	o.checkItems()
	audit, log := o.auditSteadyLog()
	retained := map[*entry]bool{}
	for _, r := range log {
		entries := o.input.byPartition[r.Partition]
		at, _ := slices.BinarySearchFunc(entries, r.Offset, func(e *entry, offset int64) int { return int(e.offset - offset) })
		retained[entries[at]] = true
	}
	var want auditReport
	for _, e := range o.input.all {
		if e.aborted {
			o.tally["records aborted"]++
			continue
		}
		o.judge(e, e.superseded && !retained[e])
		want.ExtraCopies += max(e.letters-1, 0)
		if !retained[e] {
			o.tally["records compacted away"]++
			continue
		}
		want.Read++
		switch {
		case o.wantsLetter(e):
			want.DeadLettered++
		case e.kind == tombstone, e.kind == filtered:
			want.Skipped++
		default:
			want.Loaded++
		}
	}
	o.tally["letters"] += want.DeadLettered
	if !o.t.Failed() {
		rig.Equal(o.t, "the audit", rig.JSON[auditReport](audit.Exits(0)), want)
		o.auditValues(want.Loaded)
	}
}

// auditSteadyLog returns an audit and the records that it saw. A real broker
// compacts when it pleases, so the log must be the same before and after.
func (o *oracle) auditSteadyLog() (audit *rig.Process, log []rig.Record) {
	rig.Eventually(o.t, "compaction to rest", func() bool {
		log = o.Kafka.Read(o.Topic)
		audit = o.fleet.lots()[0].Run("audit", "--json")
		return len(o.Kafka.Read(o.Topic)) == len(log)
	})
	return audit, log
}

func (o *oracle) judge(e *entry, compacted bool) {
	switch {
	case compacted && e.rows == [mostRows]int{}:
	case !o.inPlace(e):
		o.breach(lost, e, "is lost")
	case e.rows != o.wantedRows(e):
		o.breach(doubled, e, "has too many rows")
	}
	if e.letters > 1 {
		o.tolerate(copies, e.letters-1, o.excuseCopy(e), e, "has a second letter")
	}
	if e.letters > 0 && !o.wantsLetter(e) {
		o.tolerate(besides, 1, o.excuseRowAndLetter(e), e, "has a letter, though it is loaded or skipped")
	}
}

func (o *oracle) tolerate(figure string, count int, excuse string, e *entry, what string) {
	if excuse == "" {
		o.breach(doubled, e, what)
		return
	}
	o.tally[figure] += count
	o.tally[figure+": "+excuse] += count
}

func (o *oracle) breach(figure string, e *entry, what string) {
	if o.tally[figure]++; o.tally[figure] <= 5 {
		o.t.Errorf("%s %s; circumstances %+v", e, what, o.circumstancesOf(e))
	}
}
