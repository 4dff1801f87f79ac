package transform

import (
	"context"
	"errors"
	"fmt"

	"spillway/internal/transform/jq"
)

// errStaysString says that no step has made an object of a document that is a string.
var errStaysString = errors.New("the document is still a string")

// runString takes a document that is a string through the steps, until one makes objects of it.
//
// A program that was written for objects may drop a string or trip over it by chance. So only
// a chain that parses JSON can skip one, and in any other the string itself is the fault.
func (r *Runner) runString(ctx context.Context, steps []step, text string) error {
	// A step that removes or hides a field must not be passed over.
	if len(steps) == 0 || steps[0].program == nil {
		return errStaysString
	}
	s, rest := &steps[0], steps[1:]
	results, err := r.turn.Run(ctx, s.program, text, r.variables...)
	dropped := s.Kind == Filter && !passes(results) || s.Kind == JQ && isNothing(results)
	switch {
	case (err != nil || dropped) && !r.chain.parsesJSON:
		return errStaysString
	case err != nil:
		return fmt.Errorf("%s: %w", s.label, err)
	case dropped:
		return nil
	case s.Kind == Filter:
		return r.runString(ctx, rest, text)
	}
	for i := 0; i < len(results) && err == nil; i++ {
		switch result := results[i].(type) {
		case string:
			err = r.runString(ctx, rest, result)
		case map[string]jq.Value, []jq.Value:
			err = r.fanOut(ctx, s, rest, results[i:i+1], nil)
		default:
			err = errStaysString
		}
	}
	return err
}

// isNothing reports whether a program gave no result, or only empty arrays.
func isNothing(results []jq.Value) bool {
	for _, result := range results {
		items, isArray := result.([]jq.Value)
		if !isArray || len(items) > 0 {
			return false
		}
	}
	return true
}
