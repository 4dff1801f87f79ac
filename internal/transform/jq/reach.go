package jq

import (
	"slices"

	"github.com/itchyny/gojq"
)

// A Reach is the members of an object that a program can see or change. The others need no place in its tree.
type Reach struct {
	Keys []string
	// HandsOn is set if each result is the input with changes to those members, as that of .total = .price * .qty.
	// Otherwise the results are made of those members alone, as that of .qty > 0.
	HandsOn bool
}

// reachOf knows the common forms of program. For any other it returns nil.
func reachOf(program *gojq.Query) *Reach {
	if r := new(Reach); r.reads(program) {
		return r
	}
	if r := (&Reach{HandsOn: true}); r.edits(program) {
		return r
	}
	return nil
}

// edits reports whether a query hands on its input, having touched only members that it names.
func (r *Reach) edits(q *gojq.Query) bool {
	_, isUpdate := updates[q.Op]
	switch {
	case len(q.FuncDefs) > 0 || len(q.Patterns) > 0:
		return false
	case q.Op == gojq.OpPipe:
		return r.edits(q.Left) && r.edits(q.Right)
	case q.Op == gojq.OpModify: // its right side sees only the member
		return r.names(q.Left)
	case q.Op == gojq.OpAssign || q.Op == gojq.OpUpdateAlt || isUpdate:
		return r.names(q.Left) && r.reads(q.Right)
	case q.Term == nil || q.Term.Func == nil || len(q.Term.Func.Args) != 1 || len(q.Term.SuffixList) > 0:
		return false
	}
	f := q.Term.Func
	return f.Name == "select" && r.reads(f.Args[0]) || f.Name == "del" && r.names(f.Args[0])
}

// names reports whether a query is paths that begin with a key, such as .a.b, .c[].
func (r *Reach) names(q *gojq.Query) bool {
	if len(q.FuncDefs) == 0 && q.Op == gojq.OpComma {
		return r.names(q.Left) && r.names(q.Right)
	}
	return q.Term != nil && q.Term.Type == gojq.TermTypeIndex && r.reads(q)
}

// reads reports whether all the queries use their input only for members that they name.
func (r *Reach) reads(queries ...*gojq.Query) bool {
	return !slices.ContainsFunc(queries, func(q *gojq.Query) bool {
		switch {
		case q == nil:
			return false
		case len(q.FuncDefs) > 0 || len(q.Patterns) > 0:
			return true
		case q.Term != nil:
			return !r.termReads(q.Term) || slices.ContainsFunc(q.Term.SuffixList, r.suffixEscapes)
		case q.Op == gojq.OpPipe: // its right side sees only what the left gives
			return !r.reads(q.Left)
		}
		combines := operators[q.Op] != nil || slices.Contains([]gojq.Operator{gojq.OpAnd, gojq.OpOr, gojq.OpAlt, gojq.OpComma}, q.Op)
		return !combines || !r.reads(q.Left, q.Right)
	})
}

// suffixEscapes looks at the i of .a[i], which gets the whole input.
func (r *Reach) suffixEscapes(s *gojq.Suffix) bool {
	return s.Index != nil && (!r.reads(s.Index.Start, s.Index.End) || s.Index.Str != nil && !r.reads(s.Index.Str.Queries...))
}

func (r *Reach) termReads(t *gojq.Term) bool {
	switch t.Type {
	case gojq.TermTypeNull, gojq.TermTypeTrue, gojq.TermTypeFalse, gojq.TermTypeNumber:
		return true
	case gojq.TermTypeIndex:
		return r.add(t.Index.Name, t.Index.Str)
	case gojq.TermTypeFunc:
		return t.Func.Name[0] == '$'
	case gojq.TermTypeString:
		return r.reads(t.Str.Queries...)
	case gojq.TermTypeQuery:
		return r.reads(t.Query)
	case gojq.TermTypeArray:
		return r.reads(t.Array.Query)
	case gojq.TermTypeIf:
		return t.If.Else != nil && len(t.If.Elif) == 0 && r.reads(t.If.Cond, t.If.Then, t.If.Else)
	case gojq.TermTypeObject:
		return !slices.ContainsFunc(t.Object.KeyVals, func(m *gojq.ObjectKeyVal) bool {
			if m.Val == nil { // {a} is {a: .a}
				return !r.add(m.Key, m.KeyString)
			}
			return !r.reads(m.KeyQuery, m.Val) || m.KeyString != nil && !r.reads(m.KeyString.Queries...)
		})
	default:
		return false
	}
}

// add notes a key that is given bare or in quotes. It returns false for one that is computed.
func (r *Reach) add(key string, quoted *gojq.String) bool {
	if quoted != nil {
		key = quoted.Str
	}
	r.Keys = append(r.Keys, key)
	return key != "" && (quoted == nil || quoted.Queries == nil)
}
