package rig

import "spillway/internal/emulator"

// View reads a view or a dynamic table, in the order of an ORDER BY. It must exist. The emulator's
// cells are as Snowflake's SQL API gives them, so dates and times are numbers there.
func (s *Store) View(name, orderBy string) (rows Rows) {
	s.t.Helper()
	statement := "SELECT * FROM " + s.Name(name) + " ORDER BY " + orderBy
	if s.Emulator == nil {
		return s.query(statement)
	}
	result, err := s.Emulator.Query(statement)
	Check(s.t, err)
	for _, cells := range result.Rows {
		row := Row{}
		for i, cell := range cells {
			if cell != emulator.Null {
				row[result.Columns[i]] = cell
			}
		}
		rows = append(rows, row)
	}
	return rows
}
