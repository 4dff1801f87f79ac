package table

import (
	"slices"

	"spillway/internal/record"
)

// spareFields is how many more fields than the table has room for may compete for a column.
const spareFields = 4096

// A plan is the columns that the admitted messages of a batch need.
type plan struct {
	fields []newField
	index  map[string]int
	extra  bool // ExtraFields is among them
	own    bool // so are the own columns that the table lacks
}

// Admit plans the columns that the message just encoded needs. Call it once
// nothing else can fail the record, so that a dead letter shapes no table.
func (e *Encoder) Admit() *record.Failure {
	if len(e.newFields) == 0 && !e.wantsExtra && len(e.lacking) == 0 {
		return nil
	}
	if failure := e.checkRoom(); failure != nil {
		return failure
	}
	p := &e.plan
	if p.index == nil {
		p.index = map[string]int{}
	}
	p.extra, p.own = p.extra || e.wantsExtra, true
	for _, f := range e.newFields {
		if i, planned := p.index[f.Name]; planned {
			p.fields[i].merge(&f, e.rules.InferNumbers)
		} else if len(p.fields) < e.room()+spareFields {
			p.index[f.Name], p.fields = len(p.fields), append(p.fields, f)
		}
	}
	return nil
}

// checkRoom counts the message's new columns together with those already planned, if keys have nowhere else to go.
func (e *Encoder) checkRoom() *record.Failure {
	if _, usable := e.layout.extraColumn(); usable {
		return nil
	}
	room, counted := e.room()-len(e.plan.fields), map[string]bool{}
	for _, f := range e.newFields {
		if _, planned := e.plan.index[f.Name]; planned {
			continue
		}
		counted[f.Name] = true
		if len(counted) > room {
			return e.tooManyColumns(f.Name, e.newNames[f.Name])
		}
	}
	return nil
}

// TakePlan returns the columns that the messages admitted since the last call
// need. If there are any, add them and encode those messages again.
func (e *Encoder) TakePlan() (columns []Column) {
	p := e.plan
	e.plan = plan{}
	if len(p.fields) > e.room() {
		// The last columns go to the commonest keys, and not to the many of one odd record.
		slices.SortStableFunc(p.fields, func(a, b newField) int { return b.count - a.count })
		p.fields = p.fields[:e.room()]
	}
	for _, f := range p.fields {
		if !p.extra || f.Name != ExtraFields {
			columns = append(columns, f.Column)
		}
	}
	if p.extra {
		extra, _ := e.layout.extraColumn()
		columns = append(columns, extra)
	}
	if p.own {
		columns = append(columns, e.lacking...)
	}
	return columns
}

// merge gives the field a type that also takes another's value.
func (f *newField) merge(other *newField, n InferNumbers) {
	a, b := f.Type, other.Type
	f.count += other.count
	f.tally.add(other.tally)
	if other.Choice == ByValues {
		f.Choice = ByValues
	}
	either := func(one, another Kind) bool {
		return a.Kind == one && b.Kind == another || a.Kind == another && b.Kind == one
	}
	switch {
	case f.Choice == ByValues && a.isNumeric() && b.isNumeric():
		f.Type = f.tally.best(n)
	case a == b:
	case either(Number, Number):
		f.Type = fullNumber(max(a.Scale, b.Scale))
	case either(Number, Float):
		f.Type = f.tally.best(InferFloat)
	case a.Kind == b.Kind && a.Declared == "":
		f.Type = Type{Kind: a.Kind, Scale: max(a.Scale, b.Scale)}
	case f.Choice == BySchema && either(Varchar, Binary):
		f.Type = Type{Kind: Binary}
	case either(Date, TimestampNTZ):
		f.Type = Type{Kind: TimestampNTZ, Scale: maxTimeScale}
	case either(TimestampLTZ, TimestampTZ):
		f.Type = Type{Kind: TimestampTZ, Scale: maxTimeScale}
	case f.Choice == ByValues && (a.isTemporal() || a.Kind == Varchar) && (b.isTemporal() || b.Kind == Varchar):
		f.Type = Type{Kind: Varchar}
	default:
		f.Type = Type{Kind: Variant}
	}
}
