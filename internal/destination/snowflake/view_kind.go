package snowflake

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"spillway/internal/destination"
	"spillway/internal/record/fault"
	"spillway/internal/table"
)

// successorOf names the object that is about to take a view's name.
func successorOf(name string) string { return table.Stem(name) + "__SPILLWAY_NEXT" }

// changeKind puts a dynamic table in the place of a view, or the other way round. Neither can replace the other,
// so the new one is made and granted under another name first. The grants are then on one of the two at every moment.
func (s *Store) changeKind(ctx context.Context, v destination.View, old destination.ObjectKind) error {
	next := v
	next.Name = successorOf(v.Name)
	readers, err := s.readers(ctx, s.object(old, v.Name))
	if err == nil {
		err = s.createView(ctx, next, true)
	}
	if err != nil {
		return err
	}
	for i := 0; err == nil && i < len(readers); i++ {
		_, err = s.execute(ctx, statement{text: "GRANT SELECT ON " + s.object(next.Kind(), next.Name) + " TO " + readers[i], remedy: moveByHand})
	}
	if err == nil {
		_, err = s.execute(ctx, statement{text: "DROP " + s.object(old, v.Name), remedy: s.ownerRemedy(old, v.Name)})
	}
	if err == nil {
		err = s.promote(ctx, next.Kind(), v.Name)
	}
	if fault.NeedsOperator(err) || errors.Is(err, table.ErrMissing) || rejected(err) {
		return errors.Join(err, s.dropSuccessor(ctx, next.Kind(), v.Name))
	}
	return err
}

func (s *Store) promote(ctx context.Context, kind destination.ObjectKind, name string) error {
	_, err := s.execute(ctx, statement{text: "ALTER " + s.object(kind, successorOf(name)) + " RENAME TO " + s.qualified(name)})
	return err
}

// dropSuccessor leaves no dynamic table to be refreshed for nobody, unless it alone has the grants.
func (s *Store) dropSuccessor(ctx context.Context, kind destination.ObjectKind, name string) error {
	found, err := s.FindObject(ctx, name)
	if err == nil && found.Kind != destination.NoObject {
		_, err = s.execute(ctx, statement{text: "DROP " + string(kind) + " IF EXISTS " + s.qualified(successorOf(name))})
	}
	return err
}

const moveByHand = "Drop it, let Spillway make it anew, and grant SELECT again. Or put destination.current.lag back as it was."

// readers lists who may SELECT from an object, each as the end of a GRANT. That is the one privilege which both kinds have.
func (s *Store) readers(ctx context.Context, object string) (readers []string, err error) {
	grants, err := s.metadata(ctx, "SHOW GRANTS ON "+object)
	for _, grant := range grants {
		if grant["privilege"] != "SELECT" || isOn(grant["is_inherited"]) {
			continue
		}
		role := grant["grantee_name"]
		if grant["granted_to"] != "ROLE" {
			return nil, fault.WithRemedy(fmt.Errorf("%s is granted to %s %s, and Spillway moves only the grants of account roles",
				object, strings.ToLower(grant["granted_to"]), role), moveByHand)
		}
		if leadingQuoted.FindString(role) != role { // SHOW quotes some names itself
			role = table.Quote(role)
		}
		if isOn(grant["grant_option"]) {
			role += " WITH GRANT OPTION"
		}
		readers = append(readers, "ROLE "+role)
	}
	return readers, err
}
