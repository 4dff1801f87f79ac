package transform

import (
	"bytes"
	"slices"

	"spillway/internal/transform/jq"
)

// To build a tree and write it out again costs more than most programs do. So the members
// that a program cannot reach stay text, and join its result when that is written.

// narrow divides a row's members into those that a program needs in its tree, and those that stay aside.
func (r *Runner) narrow(all object, reach *jq.Reach) (needed object, aside []jq.Member) {
	needed, aside = r.needed[:0], r.aside[:0]
	for _, m := range all {
		key := m.key[1 : len(m.key)-1]
		switch {
		case bytes.IndexByte(key, '\\') >= 0 || slices.ContainsFunc(reach.Keys, func(name string) bool { return name == string(key) }):
			needed = append(needed, m)
		case !reach.HandsOn:
		case jq.StaysAsWritten(m.value):
			aside = append(aside, jq.Member{Key: key, Value: m.value})
		default:
			needed = append(needed, m)
		}
	}
	slices.SortFunc(aside, func(a, b jq.Member) int { return bytes.Compare(a.Key, b.Key) })
	r.needed, r.aside = needed, aside
	return needed, aside
}
