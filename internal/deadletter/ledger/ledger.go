package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"spillway/internal/packed"
	"spillway/internal/record"
	"spillway/internal/record/fault"
)

// A Store keeps the entries in one order, numbered from 0.
type Store interface {
	// Read visits the entries from a number on, and returns the next number.
	// If some are gone it visits the rest, and its error wraps ErrTrimmed.
	Read(ctx context.Context, from int64, visit func(body []byte)) (next int64, err error)
	// Append makes the entries durable, in order. It reports whether they got the
	// numbers from next on; if not, someone else has written, or they are there twice.
	Append(ctx context.Context, next int64, entries []Entry) (contiguous bool, err error)
	String() string
}

// ErrTrimmed reports that a ledger has lost entries.
var ErrTrimmed = errors.New("some of its entries are gone")

// A State is where a letter stands.
type State string

// The states.
const (
	StateOpen      State = "open"
	StateReplayed  State = "replayed"
	StateDiscarded State = "discarded"
	StatePurged    State = "purged"
)

// A Status is what the ledger says of a letter. Each field is the latest entry of its kind, without its Letters.
type Status struct {
	// Loaded and Discarded are nil again once the letter is reopened.
	Loaded, Discarded, Purged, Failed *Entry
	// Tried is set if a replay has failed it or passed it over.
	Tried bool
	// PassedOver is set if a plan has gone on without knowing what became of it.
	PassedOver bool
	// Rows is how many rows a replay made of it, if that loaded only some.
	Rows int
	// Table is where a replay under table_from put or found its rows.
	Table string
	// FailedAgain is when the record failed anew after it had been replayed, or zero.
	FailedAgain time.Time
}

// State ranks the entries: a row in the table outweighs whatever else was done.
func (s Status) State() State {
	switch {
	case s.Loaded != nil:
		return StateReplayed
	case s.Discarded != nil:
		return StateDiscarded
	case s.Purged != nil:
		return StatePurged
	}
	return StateOpen
}

// MayBeAbandoned reports whether a replay may have loaded the letter and died, and its plan gone on without it.
func (s Status) MayBeAbandoned() bool { return s.Discarded != nil || s.PassedOver }

// A Plan is a replay's list of letters.
type Plan struct {
	ID      string
	By      string
	At      time.Time
	Fix     string
	From    QueueName
	Routing string
	Owner   record.Series // zero if it is not known
	Letters List
	Runner  string // the last to claim it
	Ended   bool

	began packed.Ref    // its place in the journal
	found map[int]Index // by part, where the journal has what Found gives
}

// A draft is the parts of a plan that has not begun.
type draft struct {
	letters List
	parts   int         // that letters has
	early   map[int]IDs // parts that came before their turn
}

func (d *draft) add(part int, letters IDs) {
	for d.early[part] = letters; d.early[d.parts] != nil; d.parts++ {
		for _, id := range d.early[d.parts].All() {
			d.letters.Add(id)
		}
		delete(d.early, d.parts)
	}
}

// A Ledger is what has been read of a Store so far. It is not safe for concurrent use.
type Ledger struct {
	store    Store
	pipeline string // empty to read every pipeline's
	by       string
	past     Past
	earlier  []earlierStore

	next    int64
	newID   entryID
	seen    entryIDs
	journal journal
	marks   Index // where the journal has each letter's
	drafts  map[string]*draft
	retypes []Retype
	tables  []string
	plan    *Plan
	flaw    error
}

// Open returns a ledger that has read nothing yet. By names the author of new entries.
func Open(store Store, pipeline, by string) *Ledger {
	return &Ledger{
		store: store, pipeline: pipeline, by: by,
		newID: randomEntryID(), seen: entryIDs{others: map[string]bool{}},
		journal: journal{recent: map[packed.Ref]*Entry{}}, marks: Index{}, drafts: map[string]*draft{},
	}
}

// Sync reads the entries that are new.
func (l *Ledger) Sync(ctx context.Context) error {
	earlier := l.syncEarlier(ctx)
	if err := l.readFrom(ctx, l.store, &l.next, false); err != nil {
		return fmt.Errorf("read the ledger: %w", err)
	}
	return earlier
}

// readFrom reads a store from an entry on, and moves that number on.
func (l *Ledger) readFrom(ctx context.Context, store Store, from *int64, inherited bool) error {
	next, err := store.Read(ctx, *from, func(body []byte) { l.read(store, body, inherited) })
	if errors.Is(err, ErrTrimmed) {
		l.flaw = fault.WithRemedy(fmt.Errorf("the ledger, %s, cannot be trusted: %w", store, err),
			"Restore it, or delete it to start afresh: all letters are then open again, and a replay closes those whose rows the table holds.")
	} else if err != nil {
		return err
	}
	*from = next
	return nil
}

// Flaw says why the states may be wrong, or is nil.
func (l *Ledger) Flaw() error { return l.flaw }

// Length counts the entries read.
func (l *Ledger) Length() int64 { return l.next }

func (l *Ledger) read(store Store, body []byte, inherited bool) {
	var e Entry
	err := json.Unmarshal(body, &e)
	switch {
	case e.Version > Version:
		l.flaw = fault.WithRemedy(fmt.Errorf("the ledger, %s, has entries of format %d, and this build reads %d", store, e.Version, Version), "Upgrade Spillway.")
	case err == nil && e.Version == Version && l.counts(&e, inherited):
		l.fold(&e)
	}
}

func (l *Ledger) fold(e *Entry) {
	if !l.seen.add(e.ID) {
		return
	}
	if e.Retype != nil {
		l.retypes = append(l.retypes, *e.Retype)
	}
	p := l.plan
	switch e.Kind {
	case PlanPart:
		if l.drafts[e.Plan] == nil {
			l.drafts[e.Plan] = &draft{early: map[int]IDs{}}
		}
		l.drafts[e.Plan].add(e.Part, e.Letters)
	case PlanStart:
		l.begin(e)
	case Claim:
		if p != nil && p.ID == e.Plan {
			p.Runner = e.Runner
		}
	case Found:
		if p != nil && p.ID == e.Plan {
			l.noteFound(e)
		}
	case PlanEnd:
		// A runner that was replaced knows nothing of its successor's rows.
		if p != nil && p.ID == e.Plan && p.Runner == e.Runner {
			p.Ended = true
		}
	default:
		l.mark(e)
	}
}

// begin admits a plan only if its author knew of the last one, and that has
// ended. Of two made at once, the order of the ledger thus picks one.
func (l *Ledger) begin(e *Entry) {
	d := cmp.Or(l.drafts[e.Plan], &draft{})
	delete(l.drafts, e.Plan)
	if l.plan != nil && (!l.plan.Ended || l.plan.ID != e.After) || d.parts != e.Parts || len(d.early) > 0 {
		return
	}
	l.plan = &Plan{
		ID: e.Plan, By: e.By, At: e.At, Fix: e.Fix, From: e.From, Routing: e.Routing, Owner: e.Owner, Runner: e.Runner,
		Letters: d.letters, began: l.journal.End(), found: map[int]Index{},
	}
}

func (l *Ledger) noteFound(e *Entry) {
	found, ref := l.plan.found, l.journal.addIndexes(e.Indexes)
	if found[e.Part] == nil {
		found[e.Part] = Index{}
	}
	for _, id := range e.Letters.All() {
		found[e.Part].Put(id, ref)
	}
}

// Found gives the indexes of the rows that a letter's record had before a plan added any.
func (l *Ledger) Found(p *Plan, id record.LetterID, part int) []int32 {
	ref, _ := p.found[part].Get(id)
	return l.journal.indexes(ref)
}

func (l *Ledger) mark(e *Entry) {
	if e.Table != "" && !slices.Contains(l.tables, e.Table) {
		l.tables = append(l.tables, e.Table)
	}
	type change struct{ earlier, cause packed.Ref }
	ref, made := l.journal.addEntry(e), map[change]packed.Ref{}
	apply := func(key record.LetterID, cause packed.Ref) {
		earlier, _ := l.marks.Get(key)
		c := change{earlier, cause}
		if made[c] == 0 {
			m := l.journal.marks(earlier).after(e, ref)
			m.earlier, m.cause = earlier, cause
			made[c] = l.journal.addMarks(m)
		}
		l.marks.Put(key, made[c])
	}
	for _, id := range e.Letters.All() {
		current := l.Current(id)
		apply(current, ref)
		// A purge under an unproven name counts for today's letter too, but is no part of its history.
		if e.Kind == Purged && l.key(id, true) != current {
			apply(l.key(id, true), 0)
		}
	}
}

// after is what an entry, which the journal has at ref, makes of a letter's marks.
func (m marks) after(e *Entry, ref packed.Ref) marks {
	switch e.Kind {
	case Replayed, AlreadyLoaded:
		m.loaded = ref
	case Reopened:
		m.loaded, m.discarded = 0, 0 // its replay had overruled any discard
		if !e.Since.IsZero() {
			m.reopened, m.rows = ref, 0
		}
	case Discarded, Skipped:
		m.discarded = ref
	case Purged:
		m.purged = ref
	case Failed:
		m.failed, m.rows = ref, cmp.Or(int64(e.Rows), m.rows)
	case PassedOver:
		m.passedOver, m.rows = ref, cmp.Or(int64(e.Rows), m.rows)
	}
	if e.Table != "" {
		m.table = ref
	}
	return m
}

func (l *Ledger) status(m marks) Status {
	entry := l.journal.entry
	s := Status{Loaded: entry(m.loaded), Discarded: entry(m.discarded), Purged: entry(m.purged), Failed: entry(m.failed), Rows: int(m.rows)}
	s.Tried, s.PassedOver = m.failed > 0 || m.passedOver > 0, m.passedOver > 0
	if m.reopened > 0 {
		s.FailedAgain = entry(m.reopened).Since
	}
	if m.table > 0 {
		s.Table = entry(m.table).Table
	}
	return s
}

// Status says what has become of a letter.
func (l *Ledger) Status(id record.LetterID) Status { return l.status(l.marksOf(id)) }

// Statuses visits every letter that the ledger has a word on.
func (l *Ledger) Statuses() iter.Seq2[record.LetterID, Status] {
	return func(yield func(record.LetterID, Status) bool) {
		for series := range l.marks {
			for offset, status := range l.StatusesOf(series) {
				if !yield(record.LetterID{Series: series, Offset: offset}, status) {
					return
				}
			}
		}
	}
}

// Tables lists where replays under table_from have found rows, or may have put some.
func (l *Ledger) Tables() []string { return slices.Clone(l.tables) }

// Retypes lists the changes of columns' types, oldest first.
func (l *Ledger) Retypes() []Retype { return slices.Clone(l.retypes) }

// Plan returns the latest plan, or nil. Later entries change it in place.
func (l *Ledger) Plan() *Plan { return l.plan }

// Unfinished returns the plan that a replay would have to finish first, or nil.
func (l *Ledger) Unfinished() *Plan {
	if l.plan != nil && !l.plan.Ended {
		return l.plan
	}
	return nil
}

// DoneWith reports whether a plan has nothing more to do for a letter: it is
// purged, or something was recorded of it after the plan began.
func (l *Ledger) DoneWith(p *Plan, id record.LetterID) bool {
	m := l.marksOf(id)
	return m.purged > 0 || max(m.loaded, m.discarded, m.failed, m.passedOver) > p.began
}

// Awaits reports whether a plan has more to do for any letter from one position through another.
func (l *Ledger) Awaits(p *Plan, from, through int) bool {
	for position, id := range p.Letters.All() {
		if position > through {
			break
		}
		if position >= from && !l.DoneWith(p, id) {
			return true
		}
	}
	return false
}

// A Moment is a place in the ledger.
type Moment packed.Ref

// Now is the end of what has been read about letters.
func (l *Ledger) Now() Moment { return Moment(l.journal.End()) }

// ClosedSince reports whether, after a moment, a letter was closed, or was tried with this fix.
func (l *Ledger) ClosedSince(id record.LetterID, moment Moment, fix string) bool {
	m := l.marksOf(id)
	return Moment(max(m.loaded, m.purged, m.discarded)) > moment || Moment(m.failed) > moment && l.journal.entry(m.failed).Fix == fix
}

// History lists the entries that say what became of a letter, oldest first.
func (l *Ledger) History(id record.LetterID) (history []*Entry) {
	var refs []packed.Ref
	for m := l.marksUnder(l.Current(id)); m != (marks{}); m = l.journal.marks(m.earlier) {
		if m.cause != 0 {
			refs = append(refs, m.cause)
		}
	}
	// An entry may name a record twice, under two of the pipeline's names.
	for _, ref := range slices.Backward(slices.Compact(refs)) {
		history = append(history, l.journal.entry(ref))
	}
	return history
}

// NewID returns a name for a plan or a runner.
func NewID() string { return rand.Text()[:16] }

// Write signs the entries, makes them durable, and reads up to them. An entry
// about many letters becomes several.
func (l *Ledger) Write(ctx context.Context, entries ...Entry) error {
	signed := make([]Entry, 0, len(entries))
	now := time.Now().UTC().Truncate(time.Millisecond)
	for _, e := range entries {
		pieces := slices.Collect(split(e.Letters.All()))
		if len(pieces) == 0 {
			pieces = []IDs{nil}
		}
		for _, e.Letters = range pieces {
			e.Version, e.ID, e.Pipeline, e.At, e.By = Version, l.newID.next(), cmp.Or(l.pipeline, e.Pipeline), now, l.by
			signed = append(signed, e)
		}
	}
	if len(signed) == 0 {
		return nil
	}
	contiguous, err := l.store.Append(ctx, l.next, signed)
	if err != nil {
		return fmt.Errorf("write to the ledger, %s: %w", l.store, err)
	}
	if !contiguous {
		return l.Sync(ctx)
	}
	for i := range signed {
		l.fold(&signed[i])
	}
	l.next += int64(len(signed))
	return nil
}

// WriteAbout writes an entry about the letters of a list, however long.
func (l *Ledger) WriteAbout(ctx context.Context, letters *List, e Entry) error {
	rest, _, err := l.writeMost(ctx, letters, e)
	if err != nil {
		return err
	}
	return l.Write(ctx, rest...)
}

// writeMost makes an entry like e of each piece of a list, and writes them a batch at a time.
// It leaves the last batch to the caller, and counts all the pieces.
func (l *Ledger) writeMost(ctx context.Context, letters *List, e Entry) (rest []Entry, pieces int, err error) {
	const atOnce = 50 // some 200,000 letters
	for e.Letters = range split(letters.All()) {
		if len(rest) == atOnce {
			if err := l.Write(ctx, rest...); err != nil {
				return nil, 0, err
			}
			rest = rest[:0]
		}
		if e.Kind == PlanPart {
			e.Part = pieces
		}
		rest, pieces = append(rest, e), pieces+1
	}
	return rest, pieces, nil
}

// Propose writes a plan. It has begun if Plan then returns it, and otherwise
// another was first.
func (l *Ledger) Propose(ctx context.Context, p Plan) error {
	start := Entry{Kind: PlanStart, Plan: p.ID, Runner: p.Runner, Fix: p.Fix, From: p.From, Routing: p.Routing, Owner: p.Owner}
	// Writing the parts may bring news of a later plan, which the list takes no account of.
	if l.plan != nil {
		start.After = l.plan.ID
	}
	rest, parts, err := l.writeMost(ctx, &p.Letters, Entry{Kind: PlanPart, Plan: p.ID})
	if err != nil {
		return err
	}
	start.Parts = parts
	return l.Write(ctx, append(rest, start)...)
}

// Encode returns an entry's stored form.
func (e *Entry) Encode() []byte {
	body, _ := json.Marshal(e, jsontext.AllowInvalidUTF8(true)) // it has no field that can fail
	return body
}

// StatusesOf visits the letters of one series that the ledger has a word on, by offset.
func (l *Ledger) StatusesOf(series record.Series) iter.Seq2[int64, Status] {
	return func(yield func(int64, Status) bool) {
		for offset, ref := range l.marks[series].All() {
			if !yield(offset, l.status(l.journal.marks(ref))) {
				return
			}
		}
	}
}
