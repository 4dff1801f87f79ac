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
	if err := s.createView(ctx, next, true); err != nil {
		return err
	}
	err := s.copyReaders(ctx, s.object(old, v.Name), s.object(next.Kind(), next.Name))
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

// copyReaders copies SELECT, which is the one privilege that both kinds have.
func (s *Store) copyReaders(ctx context.Context, from, to string) error {
	const remedy = "Drop it, let Spillway make it anew, and grant SELECT again. Or put destination.current.lag back as it was."
	grants, err := s.metadata(ctx, "SHOW GRANTS ON "+from)
	if err != nil {
		return err
	}
	for _, grant := range grants {
		if grant["privilege"] != "SELECT" || isOn(grant["is_inherited"]) {
			continue
		}
		if grant["granted_to"] != "ROLE" {
			return fault.WithRemedy(fmt.Errorf("%s is granted to %s %s, and Spillway moves only the grants of account roles",
				from, strings.ToLower(grant["granted_to"]), grant["grantee_name"]), remedy)
		}
		role := grant["grantee_name"]
		if leadingQuoted.FindString(role) != role { // SHOW quotes some names itself
			role = table.Quote(role)
		}
		text := "GRANT SELECT ON " + to + " TO ROLE " + role
		if isOn(grant["grant_option"]) {
			text += " WITH GRANT OPTION"
		}
		if _, err := s.execute(ctx, statement{text: text, remedy: remedy}); err != nil {
			return err
		}
	}
	return nil
}
