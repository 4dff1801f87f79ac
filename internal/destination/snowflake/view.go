package snowflake

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"spillway/internal/destination"
	"spillway/internal/record/fault"
	"spillway/internal/table"
)

// FindObject implements destination.Views. SHOW TABLES lists dynamic tables too, so it comes last.
func (s *Store) FindObject(ctx context.Context, name string) (destination.Object, error) {
	for _, kind := range []destination.ObjectKind{destination.PlainView, destination.DynamicTable, destination.PlainTable} {
		rows, err := s.metadata(ctx, "SHOW "+string(kind)+"S LIKE '"+needsEscaping.ReplaceAllString(name, "%")+"' IN SCHEMA "+s.qualifiedSchema())
		if err != nil {
			return destination.Object{}, fmt.Errorf("look for %s: %w", s.qualified(name), err)
		}
		for _, row := range rows {
			if row["name"] == name {
				return destination.Object{Kind: kind, Comment: row["comment"], Suspended: row["scheduling_state"] == "SUSPENDED"}, nil
			}
		}
	}
	return destination.Object{}, nil
}

// ViewStatement implements destination.Views.
func (s *Store) ViewStatement(v destination.View) string { return s.defineView(v, s.warehouse, false) }

// defineView asks for COPY GRANTS only with OR REPLACE, as it keeps a new view from getting the schema's future grants.
func (n names) defineView(v destination.View, warehouse string, replace bool) string {
	create, copyGrants := "CREATE ", ""
	if replace {
		create, copyGrants = "CREATE OR REPLACE ", " COPY GRANTS"
	}
	head, comment := create+n.object(v.Kind(), v.Name), " COMMENT = "+literal(v.Comment)
	if v.Kind() == destination.PlainView {
		return head + copyGrants + comment + " AS\n" + v.Query
	}
	mode := "INCREMENTAL" // left to itself, Snowflake may choose to read the whole history each time
	if v.FullRefresh {
		mode = "FULL"
	}
	return fmt.Sprintf("%s TARGET_LAG = '%d seconds' WAREHOUSE = %s REFRESH_MODE = %s%s%s AS\n%s",
		head, int64(v.Lag.Seconds()), quoteOr(warehouse, "<warehouse>"), mode, comment, copyGrants, v.Query)
}

func (n names) object(kind destination.ObjectKind, name string) string {
	return string(kind) + " " + n.qualified(name)
}

// PutView implements destination.Views.
func (s *Store) PutView(ctx context.Context, v destination.View, old destination.Object) error {
	if err := s.putView(ctx, v, old.Kind); err != nil {
		return fmt.Errorf("make %s %s: %w", strings.ToLower(string(v.Kind())), s.qualified(v.Name), err)
	}
	return nil
}

func (s *Store) putView(ctx context.Context, v destination.View, old destination.ObjectKind) error {
	if old == destination.NoObject {
		next, err := s.FindObject(ctx, successorOf(v.Name))
		switch {
		case err != nil:
			return err
		case next.Kind != destination.NoObject: // a change of kind was cut short
			return s.promote(ctx, next.Kind, v.Name)
		}
		return s.createView(ctx, v, false)
	}
	if err := s.checkUnprotected(ctx, old, v.Name); err != nil {
		return err
	}
	if old == v.Kind() {
		return s.createView(ctx, v, true)
	}
	return s.changeKind(ctx, v, old)
}

func (s *Store) createView(ctx context.Context, v destination.View, replace bool) (err error) {
	dynamic, warehouse := v.Kind() == destination.DynamicTable, ""
	remedy := askAdministrator(s.grant("CREATE "+string(v.Kind())+" ON SCHEMA "+s.qualifiedSchema()), s.grant("SELECT ON TABLE "+s.qualified(v.Table)))
	advice := "If something else has that name, rename it or set destination.current.name."
	if dynamic {
		warehouse, err = s.Warehouse(ctx)
		if err != nil {
			return err
		}
		remedy += " If the role does not own the table, also: ALTER TABLE " + s.qualified(v.Table) + " SET CHANGE_TRACKING = TRUE;"
		advice += " A dynamic table takes no structured types, and needs Time Travel on its table. Without destination.current.lag, a view needs neither."
	}
	if replace {
		remedy += " " + s.ownerRemedy(v.Kind(), v.Name)
	}
	_, err = s.execute(ctx, statement{text: s.defineView(v, warehouse, replace), onWarehouse: dynamic, remedy: remedy})
	switch {
	case rejected(err):
		return fault.WithRemedy(err, advice)
	case errors.Is(err, table.ErrMissing):
		return fault.WithRemedy(err, remedy)
	}
	return err
}

func (n names) ownerRemedy(kind destination.ObjectKind, name string) string {
	return "If another role owns it: " + strings.TrimSuffix(n.grant("OWNERSHIP ON "+n.object(kind, name)), ";") + " COPY CURRENT GRANTS;"
}

var (
	quotedText = regexp.MustCompile(`(?s)"(?:[^"]|"")*"|'(?:[^'\\]|''|\\.)*'`)
	protection = regexp.MustCompile(`(?i)\b(?:(?:MASKING|PROJECTION|ROW\s+ACCESS|AGGREGATION|JOIN|PRIVACY)\s+POLICY|WITH\s+TAG|SECURE\s+VIEW)\b`)
)

// checkUnprotected refuses to replace a view that has a policy or a tag. Its readers would keep their grants, and see what was hidden.
func (s *Store) checkUnprotected(ctx context.Context, kind destination.ObjectKind, name string) error {
	ddl, err := s.execute(ctx, statement{
		text:   fmt.Sprintf("SELECT GET_DDL('%s', %s)", strings.ReplaceAll(string(kind), " ", "_"), literal(s.qualified(name))),
		remedy: s.ownerRemedy(kind, name),
	})
	if err != nil {
		return err
	}
	found := protection.FindString(quotedText.ReplaceAllString(ddl.firstCell(), `""`))
	if found == "" {
		return nil
	}
	return fault.WithRemedy(fmt.Errorf("its definition says %s, which a new one would lack", strings.ToUpper(found)),
		"Put policies and tags on a view of your own over this one, and move its readers there. Then take them off this one.")
}
