package checkpoint

import "math"

// Owed are the records that have failed, and whose letters were not durable yet when later rows were appended.
// No token says that these lack a row, so the checkpoint does, before the append (invariant 2).
type Owed struct {
	Offsets Spans `json:"offsets"`
	// Rough is set if they were too many to list. Offsets then takes in the records between them, and only the table can tell which is which.
	Rough bool `json:"rough,omitzero"`
}

// MostAhead is how many offsets rows may be ahead of a letter. It bounds the search for letters where the checkpoint is lost.
const MostAhead = 1 << 18

// MostOwed is how many offsets a checkpoint has room to list, beside the marks of so many tables.
func MostOwed(tables int) int { return max(250-3*tables, 0) }

// roughly leaves only the first and the last offset.
func (o Owed) roughly() Owed {
	if len(o.Offsets) <= 1 {
		return o
	}
	return Owed{Offsets: Spans{o.Offsets.Hull()}, Rough: true}
}

// before leaves out the offsets from one on.
func (o Owed) before(offset int64) Owed {
	o.Offsets = o.Offsets.Without(Span{offset, math.MaxInt64})
	if len(o.Offsets) == 0 {
		return Owed{}
	}
	return o
}

// collectOwed sees to the letters that the last owner may have taken with it. Those
// that neither a token nor the position has passed need nothing, as they are judged again.
func (r *resumption) collectOwed() {
	r.Next.Owed = Owed{}
	passed := max(r.Next.Offset, r.facts.Channels.HighestToken()+1)
	if r.placed {
		passed = r.Next.Offset
	}
	owed := r.Saved.Owed.before(passed)
	if len(owed.Offsets) == 0 {
		return
	}
	hull := owed.Offsets.Hull()
	if owed.Rough {
		if !r.knowsRows() {
			return
		}
		if r.facts.Rows.Unreadable != nil {
			r.gap(hull, r.withoutRows(HoldLettersLost, "run "+AcceptGap+" to go on without them; `spillway audit --repair --gaps` can make them later.",
				"the last owner stopped before it had stored the dead letters of some of offsets %d to %d", hull.From, hull.To-1))
			return
		}
		r.repair(Span{min(hull.From, r.Next.Offset), hull.To})
	}
	if len(r.Repair.Offsets) == 0 {
		r.Owed = owed.Offsets
		return
	}
	// A repair finds the letters of earlier names too, so it takes these along.
	r.Repair.Floor = min(r.Repair.Floor, hull.From)
	for table, floor := range r.Repair.Floors {
		r.Repair.Floors[table] = min(floor, hull.From)
	}
	r.repair(Span{min(hull.From, r.Next.Offset), hull.To})
}

// doubtLetters is for a table whose last row no checkpoint is known to go with, as after a restore
// or the loss of the group. The letters before that row may have been on their way.
func (r *resumption) doubtLetters(lastRow int64) {
	r.Unvouched = r.Unvouched.With(r.notAccepted(Span{max(lastRow+1-MostAhead, 0), lastRow + 1})...)
}
