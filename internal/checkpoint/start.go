package checkpoint

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"spillway/internal/record"
)

// Start says where a partition begins of which nothing has been loaded.
type Start string

// The choices of Start.
const (
	StartEarliest Start = "earliest"
	StartLatest   Start = "latest"
	StartNone     Start = "none"
)

// findPosition is for a partition whose tables know more than its group does.
func (r *resumption) findPosition() {
	if r.placed {
		return
	}
	if !r.ours() {
		for _, c := range r.facts.Channels.Open {
			if c.Token != record.NoOffset {
				r.loaded[c.Table] = c.Token
			}
		}
		if len(r.loaded) == 0 {
			r.findInTables()
			return
		}
		// The pipeline may have gone on under another name, which did not know of this one.
		if !r.knows(r.facts.Predecessor != nil, AskPredecessor) {
			return
		}
		if r.Next.Offset == record.NoOffset && !r.checkTokens() {
			return
		}
	}
	switch {
	case len(r.loaded) > 0:
		r.followTables()
	case r.Saved.Left, r.Basis == ByPredecessor && len(r.Repair.Offsets) > 0:
		r.revisit() // there may have been a later checkpoint, which is lost
	}
}

// checkTokens is for a partition that has nothing else to go by. A token may be stale: a repair
// was cut short, or the partition went on under another hash. It reports whether to go on.
func (r *resumption) checkTokens() bool {
	if !r.knowsRows() {
		return false
	}
	for table, loaded := range r.facts.Rows.Highest {
		r.loaded[table] = max(r.loaded[table], loaded)
	}
	return true
}

// followTables goes on after the last record that a table has.
func (r *resumption) followTables() {
	f, offset := r.facts, r.Next.Offset
	loaded := slices.Collect(maps.Values(r.loaded))
	last, byRows := slices.Max(loaded), slices.Max(loaded) > f.Channels.HighestToken()
	if !byRows && !r.ours() {
		r.Next.First = 0 // we have been here before, and no longer know since when
		if offset > last+1 {
			r.warn("the group's offset was set by another tool, past the channel's token. If it was moved forward, `spillway audit --repair --gaps` loads the records in between",
				slog.Int64("offset", offset), slog.Int64("token", last))
			r.Next.Accept(Gap{Kind: GapReset, From: last + 1, To: offset, At: f.Now.UnixMilli()})
		}
	}
	// A channel's name proves which log it is about only if the brokers give topic ids, and those are the ones it was named after.
	if !byRows && (f.Log.TopicID == record.NoTopicID || r.moved) && !r.proveToken(last) {
		return
	}
	switch {
	case offset > last && !r.ours():
	case byRows:
		r.Basis, r.Seed, r.Next.TookOver = ByRows, true, true
		r.warn("the table has rows of this partition that the group knows nothing of. Resuming after the last of them", slog.Int64("offset", offset), slog.Int64("last_row", last))
	case offset == record.NoOffset:
		r.Basis = ByToken
		r.warn("the group has no offset, though the channel has a token: the group's offsets expired or were deleted. Resuming after the token",
			slog.Int64("token", last), slog.Int64("start", f.Log.Start), slog.Int64("end", f.Log.End))
	default:
		r.Basis = ByToken
		r.warn("the group's offset was moved back by another tool, which has no effect. Resuming after the channel's token; use `spillway offsets reset` to load records again",
			slog.Int64("offset", offset), slog.Int64("token", last))
	}
	// Another program may have committed its rows out of order, and under table_from one table may lag behind another.
	unsure := Span{offset, last + 1}
	switch {
	case byRows && !r.ours() && offset != record.NoOffset:
		r.repair(unsure)
	case f.ByContent && offset <= last:
		for table, loaded := range r.loaded {
			r.Repair.Floors[TableKey(table)] = loaded + 1
		}
		if offset == record.NoOffset {
			unsure.From = max(slices.Min(loaded)+1, f.Log.Start)
			if len(loaded) < len(f.Channels.Open) { // a table's very first rows may be the ones that lag
				unsure.From = f.Log.Start
			}
		}
		if !r.knowsRows() {
			return
		}
		if f.Rows.Unreadable == nil {
			r.repair(unsure)
		} else {
			r.gap(unsure, r.withoutRows(HoldNoPosition, "run "+AcceptGap+" to go on after that offset, which is exact if the last stop was clean.",
				"the group's offset is lost or was moved back, and with table_from the tokens cannot replace it; the highest is %d", last))
		}
	}
	r.doubtLetters(last)
	r.moveTo(last + 1)
	r.revisit()
}

// revisit is for a position that the group did not remember: records past it may have letters already.
func (r *resumption) revisit() {
	r.Next.Clean, r.Next.Since = false, 0
	r.Next.Revisit = Revisit{To: r.facts.Log.End}
}

// proveToken asks the rows whether a token is about this log. It reports whether to go on from it.
func (r *resumption) proveToken(token int64) bool {
	if !r.knowsRows() {
		return false
	}
	rows, log := r.facts.Rows, r.facts.Log
	switch {
	case rows.Unreadable != nil:
		return r.gap(Span{}, r.withoutRows(HoldNoPosition, "run "+AcceptGap+" if the topic is the one that was loaded.",
			"the channel's token is %d, and nothing shows that it is about this log, which holds offsets %d to %d", token, log.Start, log.End-1))
	case !rows.conflictsBelow(token + 1):
		return true
	case len(rows.Highest) == 0 && !rows.Shifted && !r.ours():
		r.warn("the table's rows are of an earlier topic of this name; reading the new one from its start", slog.Int64("start", log.Start))
		r.renumber(0)
		r.Next.First = log.Start
		r.moveTo(log.Start)
	default:
		r.truncatedAt(rows.Conflict, token+1)
	}
	return false
}

// findInTables places a partition that has no token, and no offset but perhaps another program's.
func (r *resumption) findInTables() {
	f, log := r.facts, r.facts.Log
	empty := len(f.Channels.Others) == 0 && !slices.ContainsFunc(f.Channels.Open, func(c Channel) bool { return !c.TableEmpty })
	if empty {
		r.Next.NewFrom, r.Next.FoundedAt = new(int32(0)), f.Now.UnixMilli()
	}
	if empty || r.isNewPartition() {
		r.applyStart()
		return
	}
	if r.stopped() || !r.knows(f.Predecessor != nil, AskPredecessor) {
		return
	}
	if log.End == 0 {
		r.applyStart()
		return
	}
	if !r.knowsRows() {
		return
	}
	rows, from := f.Rows, max(r.Next.Offset, log.Start)
	r.Next.NewFrom = &log.Partitions
	switch {
	case rows.Unreadable != nil:
		r.gap(Span{}, r.withoutRows(HoldNoPosition, "stop the pipeline and choose a position with "+r.resetTo("OFFSET")+", or run "+AcceptGap+" if the table has none of them.",
			"the partition has no position, and the table may have rows of offsets %d to %d already", from, log.End-1))
	case len(rows.Highest) > 0 && rows.Conflict >= log.End && rows.highest() == log.End-1:
		r.truncatedAt(log.End, rows.Conflict+1)
		return
	case len(rows.Highest) > 0:
		maps.Copy(r.loaded, rows.Highest)
		r.followTables()
		return
	case rows.Shifted:
		r.gap(Span{}, NewHold(HoldLogChanged,
			"Stop the pipeline and run "+r.resetTo("TIME")+" with the time of the table's last row, or run "+AcceptGap+" if it has none of these records.",
			"the table has a row with the timestamp of offset %d under another offset, so the log may be a copy that numbers its records differently", from))
	}
	if !r.stopped() {
		r.applyStart()
	}
}

// foundingTime is how long the first start of one topic vouches for the others that share its table.
const foundingTime = 10 * time.Minute

// isNewPartition reports that whatever rows the tables have are of other partitions.
func (r *resumption) isNewPartition() bool {
	f := r.facts
	if r.Next.Offset != record.NoOffset || r.Recreated {
		return false
	}
	if old := f.Backlog; old.TopicID == "" || old.ClusterID == f.Log.ClusterID && old.TopicID != f.Log.TopicID && old.TopicID != record.NoTopicID {
		return true // it was made while we ran
	}
	if !r.knows(f.Siblings != nil, AskSiblings) {
		return false
	}
	for p, s := range *f.Siblings {
		sameTopic := p.Topic == f.Partition.Topic && s.TopicID == f.Log.TopicID
		switch {
		case s.Routing != f.Routing:
		case sameTopic && s.NewFrom != nil && *s.NewFrom <= f.Partition.Index, p.Topic != f.Partition.Topic && f.Now.Sub(time.UnixMilli(s.FoundedAt)) < foundingTime:
			r.Next.NewFrom, r.Next.FoundedAt = s.NewFrom, s.FoundedAt
			return true
		}
	}
	return false
}

// applyStart places a partition of which nothing has been loaded.
func (r *resumption) applyStart() {
	log, backlog := r.facts.Log, r.facts.Backlog
	// All of its records may have failed in an earlier life, and what was purged then must stay so.
	r.Next.Revisit = Revisit{To: log.End, OnlyPurged: true}
	if r.Next.Offset != record.NoOffset {
		return
	}
	offset := log.Start
	r.Basis = ByStart
	switch {
	case r.facts.Start == StartNone:
		r.gap(Span{offset, offset}, NewHold(HoldNoPosition,
			"Choose one with `spillway offsets reset`, or run "+AcceptGap+" to begin at the earliest offset.",
			"the partition has no position, and kafka.start is none; the log holds offsets %d to %d", log.Start, log.End-1))
	case backlog.TopicID != log.TopicID || backlog.Stable <= offset:
		// All that it holds came while we ran, as in a new partition or a topic made again.
	case r.facts.Start == StartLatest:
		r.warn("the partition has no position and kafka.start is latest, so these offsets are not loaded. `spillway offsets reset` can go back to them",
			slog.Int64("first", offset), slog.Int64("last", backlog.Stable-1))
		offset = backlog.Stable
	}
	r.Next.Offset, r.Next.First, r.Next.Epoch, r.Next.Clean = offset, offset, -1, true
}
