package tablequeue

import (
	"context"
	"slices"

	"spillway/internal/deadletter/ledger"
)

// idsAtOnce is as many as both stores take in one statement, since each scans the table.
const idsAtOnce = 10_000

// Erase implements deadletter.Queue.
func (q *Queue) Erase(ctx context.Context, letters *ledger.List, states *ledger.Ledger) (kept int, err error) {
	s, err := q.reader(ctx)
	if err != nil {
		return 0, err
	}
	kept, doomed, err := s.eraseUnnamed(ctx, letters.Set(), states)
	if err != nil || !s.hasIDs {
		return kept, err
	}
	last := letters.Len() - 1
	for index, id := range letters.All() {
		doomed = append(doomed, id.String())
		if len(doomed) < idsAtOnce && index < last {
			continue
		}
		for some := range slices.Chunk(doomed, idsAtOnce) {
			sel := selection{from: q.store.Dialect().Table(q.Table)}
			sel.whereIn("ID", "IN", some)
			if _, err := q.store.Exec(ctx, "DELETE"+sel.String(), sel.args...); err != nil {
				return kept, err
			}
		}
		doomed = doomed[:0]
	}
	return kept, nil
}

// eraseUnnamed deletes Openflow's rows among the letters. Of rows with a damaged ID, it returns that ID as stored.
func (s reader) eraseUnnamed(ctx context.Context, letters ledger.Set, states *ledger.Ledger) (kept int, damaged []string, err error) {
	if letters[s.madeUpID("").Series] == nil {
		return 0, nil, nil
	}
	kept, err = s.eraseOpenflow(ctx, letters, states)
	if err != nil || !s.hasIDs {
		return kept, nil, err
	}
	sel := s.damaged()
	for row, err := range s.store.Query(ctx, "SELECT D.ID"+sel.String(), sel.args...) {
		if err != nil {
			return kept, nil, err
		}
		if letters.Has(s.madeUpID(row[0].String)) {
			damaged = append(damaged, row[0].String)
		}
	}
	return kept, damaged, nil
}
