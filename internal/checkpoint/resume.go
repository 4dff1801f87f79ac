package checkpoint

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"spillway/internal/record"
	"spillway/internal/record/fault"
)

// A Decision is a question, a hold, or else the position to read from.
type Decision struct {
	Question Question
	Hold     *Hold
	// Saved is the group's checkpoint as it applies to this log. It is what to keep while held.
	Saved Checkpoint
	// Recreated is set if the group's checkpoint was of an earlier topic of this name.
	Recreated bool
	// TruncatedAt is where the log was seen to be cut, or NoOffset.
	TruncatedAt int64
	// Unread is the first offset that neither the group nor a token has passed, or NoOffset.
	Unread int64

	// Next is the checkpoint to commit before reading from its Offset. Until then, do these in order:
	Next Checkpoint
	// Retire clears the tokens of channels that the partition leaves, so that nobody trusts them again.
	Retire []record.Source
	// Owed are records that rows have passed, and that get a letter unless they have one.
	Owed Spans
	// Unvouched are offsets of which nobody knows whether their letters were stored. Those that have no place and fail today get one.
	Unvouched Spans
	// Repair gives the records before the position their places.
	Repair Repair
	// Seed moves every token up to the position.
	Seed bool

	Basis    Basis
	Warnings []Warning
}

// A Basis says what a position rests on.
type Basis uint8

// The bases.
const (
	ByGroup       Basis = iota // the group's offset
	ByToken                    // the channel knows better than the group
	ByRows                     // the metadata of the table's rows does
	ByPredecessor              // the checkpoint that the pipeline left under an earlier name
	ByStart                    // nothing has been loaded, so kafka.start applies
)

// A Repair is offsets whose records may have no place.
type Repair struct {
	Offsets Spans `json:"offsets,omitempty"`
	// Floors says, by TableKey, from which offset on a table may lack rows. One that is missing
	// below was deleted on purpose. Floor is the same for the other tables.
	Floors map[string]int64 `json:"floors,omitempty"`
	Floor  int64            `json:"floor,omitzero"`
}

// Repairing is a repair, and the position that follows it.
type Repairing struct {
	Repair
	Then int64 `json:"then"`
}

// Begun is the checkpoint to commit before the repair and the seeding, given Next as it is by then.
// Its offset passes no record that the repair is yet to settle (invariant 3).
func (d *Decision) Begun(next Checkpoint) Checkpoint {
	begun := next.Clone()
	begun.Repairing = Repairing{d.Repair, next.Offset}
	if len(d.Repair.Offsets) > 0 {
		begun.Offset, begun.Epoch = min(next.Offset, max(d.Saved.Offset, d.Repair.Offsets[0].From)), -1
	}
	return begun
}

// finishRepair takes up the repair that the last owner began.
func (r *resumption) finishRepair() {
	begun := r.Saved.Repairing
	r.Next.Repairing = Repairing{}
	if begun.Then == 0 || r.placed {
		return
	}
	for key, floor := range r.Repair.Floors {
		earlier, listed := begun.Floors[key]
		if !listed {
			earlier = begun.Floor
		}
		r.Repair.Floors[key] = min(floor, earlier)
	}
	if len(r.Repair.Offsets) == 0 || begun.Floor < r.Repair.Floor {
		r.Repair.Floor = begun.Floor
	}
	r.Repair.Offsets, r.Seed = r.Repair.Offsets.With(begun.Offsets...), true
	r.moveTo(begun.Then)
	maps.DeleteFunc(r.loaded, func(_ string, loaded int64) bool { return loaded < begun.Then })
}

// A Warning is something that the log should say of a decision.
type Warning struct {
	Message string
	Attrs   []slog.Attr
}

// AcceptGap is the command that ends a hold at a gap, as remedies quote it.
const AcceptGap = "`spillway resume --accept-gap`"

// Resume decides where a partition starts. It is the only place that does, so `run`, `check`,
// `status` and `offsets reset` agree. It asks nobody and changes nothing: answer its question
// in the facts, and call it again. An Asker does that.
//
// Invariant 10: a position is given only for the log that was read and the tables that were
// written. What cannot be shown is repaired or held.
func Resume(f Facts) Decision {
	r := resumption{facts: &f, loaded: map[string]int64{}}
	r.Decision = Decision{Saved: f.Saved.Clone(), TruncatedAt: record.NoOffset, Unread: record.NoOffset}
	r.Repair = Repair{Floors: map[string]int64{}}
	for _, step := range []func(){
		r.adoptPredecessor, r.identifyLog, r.checkName, r.checkRouting, r.checkTables, // identity.go
		r.checkLog,      // log.go
		r.checkChannels, // channels.go
		r.finishRepair,
		r.findPosition, // start.go
		r.collectOwed,  // owed.go
		r.checkRetention,
	} {
		step()
		if r.stopped() {
			break
		}
	}
	return r.Decision
}

// A resumption is a decision being made.
type resumption struct {
	Decision
	facts *Facts

	moved    bool // the cluster's or the topic's id is not the checkpoint's
	unproven bool // and nothing shows that the log is the same
	placed   bool // checkLog has chosen the position
	// loaded has the last loaded offset of each table that is ahead of the checkpoint.
	loaded map[string]int64
}

func (r *resumption) stopped() bool { return r.Question != NoQuestion || r.Hold != nil }

// knows reports whether a fact is there, and asks for it if not.
func (r *resumption) knows(there bool, q Question) bool {
	if !there {
		r.Question = q
	}
	return there
}

func (r *resumption) knowsRows() bool { return r.knows(r.facts.Rows != nil, AskRows) }

// ours is false if the group has no offset, or one that another program committed.
func (r *resumption) ours() bool { return r.Saved.Routing != "" && r.Saved.Offset != record.NoOffset }

// inDoubt is the offsets past the settled position that may have rows or letters.
func (r *resumption) inDoubt() Span {
	if r.Saved.Clean {
		return Span{r.Saved.Offset, r.Saved.Offset}
	}
	return Span{r.Saved.Offset, max(r.Saved.Offset, r.Saved.Reached.Next)}
}

func (r *resumption) warn(message string, attrs ...slog.Attr) {
	r.Warnings = append(r.Warnings, Warning{message, attrs})
}

// gap holds the partition over some offsets, unless an operator has accepted that. It reports whether to go on.
func (r *resumption) gap(offsets Span, hold *Hold) bool {
	by := r.facts.Released[hold.Kind]
	if by == "" {
		hold.Offsets, r.Hold = offsets, hold
		return false
	}
	r.Warnings = append(r.Warnings, r.Next.AcceptHold(hold, by, offsets, r.facts.Now))
	return true
}

// AcceptHold records that an operator chose to go on without some offsets.
func (c *Checkpoint) AcceptHold(hold *Hold, by string, offsets Span, at time.Time) Warning {
	if offsets.From < offsets.To {
		c.Accept(Gap{Kind: hold.Kind, From: offsets.From, To: offsets.To, At: at.UnixMilli()})
	}
	return Warning{"gap accepted", []slog.Attr{slog.String("kind", string(hold.Kind)), slog.String("cause", hold.Cause), slog.String("by", by)}}
}

// withoutRows is a hold that would end if the tables could be asked. Otherwise says what else ends it.
func (r *resumption) withoutRows(kind HoldKind, otherwise, format string, args ...any) *Hold {
	cause, remedy := fault.Explain(r.facts.Rows.Unreadable)
	return NewHold(kind, remedy+" Or "+otherwise, "%s. The table's rows would tell, but: %s", fmt.Sprintf(format, args...), cause)
}

// resetTo is the command that gives this partition a position.
func (r *resumption) resetTo(point string) string {
	return fmt.Sprintf("`spillway offsets reset --topic %s --partition %d --to %s`", r.facts.Partition.Topic, r.facts.Partition.Index, point)
}

// repair adds offsets to be reconciled, and moves the position past them.
func (r *resumption) repair(offsets Span) {
	if offsets.From >= offsets.To {
		return
	}
	r.Repair.Offsets, r.Seed = r.Repair.Offsets.With(r.notAccepted(offsets)...), true
	r.moveTo(offsets.To)
}

// notAccepted leaves out what an operator chose to go without.
func (r *resumption) notAccepted(offsets Span) Spans {
	spans := Spans{offsets}
	for _, gap := range r.Saved.Accepted {
		spans = spans.Without(Span{gap.From, min(gap.To, r.Saved.Offset)})
	}
	return spans
}

// moveTo moves the position forward.
func (r *resumption) moveTo(offset int64) {
	if offset > r.Next.Offset {
		r.Next.Offset, r.Next.Epoch = offset, -1
	}
}

// checkRetention notices records that were deleted before they were read, or repaired.
func (r *resumption) checkRetention() {
	start, lost := r.facts.Log.Start, r.Next.Offset
	if lost < start && !r.facts.ByContent && !r.placed {
		lost, r.Basis = max(lost, r.facts.Channels.HighestToken()+1), ByToken
	}
	if slices.ContainsFunc(r.Repair.Offsets, func(s Span) bool { return s.From < start }) {
		lost = min(lost, r.Repair.Offsets[0].From)
	}
	if lost < start {
		r.gap(Span{lost, start}, NewHold(HoldRetention, "Run "+AcceptGap+" to go on without them.",
			"Kafka deleted offsets %d to %d before they were loaded", lost, start-1))
	}
	r.Repair.Offsets = r.Repair.Offsets.Without(Span{0, start})
	r.moveTo(start)
}
