package table

import (
	"cmp"

	"spillway/internal/format/json"
)

// A key is one spelling of a top-level key, with all that follows from it
// under one layout.
type key struct {
	quoted string // as written
	next   *key   // the key that came after it last time

	allowed allowance // nothing, unless the key fills one column under its own name
	column  int       // that column
	renamed allowance // the same, for one column under another name

	columns  []int
	openings []string // for each of the columns, the key to send and a colon
	newName  string   // of the column that it would be given, if it has none
	hints    hints
	round    bool // the step round names it
	watched  bool // its column has been outgrown, so each value is looked at
	reserved bool // it would pass for the metadata
	own      bool // it would fill one of the OwnColumns
}

// The bounds on the spellings that are remembered. Payloads that use ids as
// keys would otherwise grow them without end.
const (
	spareKeys  = 1024
	longestKey = 512
	mostShapes = 256
)

// keys finds what a spelling means. Records of one topic mostly repeat their
// keys in one order, so it first tries the key that followed last time.
type keys struct {
	keysFor
	encoder *Encoder
	known   map[string]*key
	start   key // stands before a row's first key
	buffer  []byte
}

// keysFor is all of a message that bears on what its keys mean.
type keysFor struct {
	shape       *Shape
	longNumbers bool
}

func (e *Encoder) turnKeys(to keysFor) {
	if e.keySets[to] == nil {
		if len(e.keySets) == mostShapes {
			e.forgetKeys()
		}
		e.keySets[to] = &keys{keysFor: to, encoder: e, known: map[string]*key{}}
	}
	e.keys = e.keySets[to]
}

func (e *Encoder) forgetKeys() {
	e.keys = nil
	clear(e.keySets)
}

func (ks *keys) after(previous *key, quoted []byte) *key {
	if k := previous.next; k != nil && k.quoted == string(quoted) {
		return k
	}
	return ks.lookUp(previous, quoted)
}

func (ks *keys) lookUp(previous *key, quoted []byte) *key {
	k := ks.known[string(quoted)]
	if k == nil {
		k = ks.resolve(quoted)
		if len(quoted) > longestKey {
			ks.buffer = nil
			return k
		}
		if len(ks.known) >= spareKeys+len(ks.encoder.filled) {
			clear(ks.known)
			ks.start.next = nil
		}
		ks.known[k.quoted] = k
	}
	previous.next = k
	return k
}

func (ks *keys) resolve(quoted []byte) *key {
	e, layout := ks.encoder, ks.encoder.layout
	k, name := &key{quoted: string(quoted)}, string(json.Unquote(quoted, &ks.buffer))
	if layout.style.Reserves(name) {
		k.reserved, k.newName = true, fold(name)
		return k
	}
	if e.rules.Own.Has(name) || e.rules.Own != nil && e.rules.Own.Has(e.rules.ColumnNames.Of(name)) {
		k.own, k.newName = true, e.rules.ColumnNames.Of(name)
		return k
	}
	k.hints.longNumbers, k.hints.sqlNulls = ks.longNumbers, e.rules.Own != nil
	if ks.shape != nil {
		k.hints.field = ks.shape.Fields[name]
	}
	k.columns = layout.matchNamed(name, e.rules.ColumnNames)
	if len(k.columns) == 0 {
		k.newName = layout.newName(name, e.rules.ColumnNames)
		k.takeRules(e.rules.Named, k.newName, name)
		return k
	}
	k.column = k.columns[0]
	c := &layout.schema.Columns[k.column]
	k.takeRules(e.rules.Named, c.Name, name)
	// A column's exact name is sent where Snowflake might match the key with other columns than we do.
	rename := len(k.columns) > 1 || c.Name != name && (!isASCII(c.Name) || !isASCII(name) || fold(c.Name) != fold(name))
	for _, column := range k.columns {
		opening := k.quoted
		if rename {
			opening = string(appendText(nil, layout.schema.Columns[column].Name))
		}
		k.openings, k.watched = append(k.openings, opening+":"), k.watched || e.outgrowth.watched[column]
	}
	switch {
	case k.watched || len(k.columns) > 1:
	case rename:
		k.renamed = allowanceOf(c, &k.hints, e.rules.ServerValidation)
	default:
		k.allowed = allowanceOf(c, &k.hints, e.rules.ServerValidation)
	}
	return k
}

// takeRules lets the configuration name either the column or the key.
func (k *key) takeRules(rules *NamedRules, column, name string) {
	if rules != nil {
		k.round = rules.Round[fold(column)] || rules.Round[fold(name)]
		k.hints.epoch = cmp.Or(rules.Epochs[fold(column)], rules.Epochs[fold(name)])
	}
}
