package replay

import (
	"context"

	"spillway/internal/judge"
	"spillway/internal/record"
	"spillway/internal/table"
)

// Openflow does not number the rows of a message. It may have loaded two of them and made a
// letter of the third, and the table then cannot say which it has. Only their count can tell.

// unnumbered counts the rows of a letter's record that have no index.
func (p *presence) unnumbered(l *letter) (count int) {
	for _, row := range p.rows(l.Address()) {
		if row.index == table.OnlyRow && record.SameTime(row.timestamp, l.Timestamp) {
			count += int(row.copies)
		}
	}
	return count
}

// checkUnnumbered notes in a task of another system's rows why the table's rows of its record may be other ones.
func (r *Replayer) checkUnnumbered(ctx context.Context, t *task, present *presence) error {
	if t.form != judge.AsJSON {
		return nil
	}
	inTable, inLetter := present.unnumbered(&t.letter), max(t.rowCount, t.made(), 1)
	// A batch holds its messages whole, while a letter of one row may be any of its message's.
	if inTable == 0 || inTable == inLetter && (t.isPart() || inLetter > 1) {
		return nil
	}
	inMessage, err := r.RowsOf(ctx, &t.Record)
	if err != nil || inMessage > 0 && inTable >= inMessage || inMessage == 0 && inTable == inLetter {
		return err
	}
	t.doubt = record.Fail(record.StageValidate, record.RejectedByDestination, "",
		"the table has %d unnumbered rows of this message and the letter has %d, which may be others; "+
			"if the table lacks them, export the letter and produce it to the source topic, and then discard it", inTable, inLetter)
	return nil
}
