package emulator_test

import (
	"fmt"
	"strings"
	"testing"

	"spillway/internal/emulator"
	"spillway/internal/emulator/emulatortest"
)

func TestOnlyCopyGrantsKeepsAViewsGrants(t *testing.T) {
	s := emulatortest.Start(t, emulator.Options{})
	s.MustExec("CREATE VIEW D.S.V AS SELECT 1 AS A")
	s.MustExec("GRANT SELECT ON VIEW D.S.V TO ROLE R")
	for _, clause := range []string{"COPY GRANTS", ""} {
		s.MustExec("CREATE OR REPLACE VIEW D.S.V " + clause + " AS SELECT 2 AS A")
		if grants := fmt.Sprint(s.MustQuery("SHOW GRANTS ON VIEW D.S.V")); strings.Contains(grants, "SELECT") != (clause != "") {
			t.Errorf("after %q the grants are %s", clause, grants)
		}
	}
}

func TestViewsAndDynamicTablesKeepToSnowflakesRules(t *testing.T) {
	s := emulatortest.Start(t, emulator.Options{})
	s.MustExec("CREATE TABLE D.S.T (A INT)")
	s.MustExec("CREATE VIEW D.S.V AS SELECT * FROM D.S.T")
	s.MustExec("ALTER TABLE D.S.T ADD COLUMN B INT")
	const dynamic = "CREATE DYNAMIC TABLE D.S.X TARGET_LAG = '1 minute' WAREHOUSE = W REFRESH_MODE = INCREMENTAL AS "
	for _, c := range [][2]string{
		{"SELECT * FROM D.S.V", "declared 1 column(s)"},
		{"CREATE OR REPLACE VIEW D.S.T AS SELECT 1 AS A", "already exists as TABLE"},
		{"CREATE TABLE D.S.V (A INT)", "already exists as VIEW"},
		{"CREATE OR REPLACE DYNAMIC TABLE D.S.V TARGET_LAG = '1 day' WAREHOUSE = W AS SELECT A FROM D.S.T", "already exists as VIEW"},
		{"DROP DYNAMIC TABLE D.S.V", "does not exist"},
		{"CREATE DYNAMIC TABLE D.S.X TARGET_LAG = '59 seconds' WAREHOUSE = W AS SELECT A FROM D.S.T", "at least 60 seconds"},
		{dynamic + "WITH RECURSIVE R (A) AS (SELECT A FROM D.S.T UNION ALL SELECT A + 1 FROM R WHERE A < 3) SELECT A FROM R", "WITH RECURSIVE"},
		{dynamic + "SELECT A FROM D.S.T WHERE A IN (SELECT B FROM D.S.T)", "subqueries"},
		{dynamic + "SELECT L.A FROM D.S.T L LEFT JOIN D.S.T R ON L.A < R.A", "outer joins"},
	} {
		if _, err := s.Query(c[0]); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%s: got %v, want %q", c[0], err, c[1])
		}
	}
}
