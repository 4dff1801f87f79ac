package emulator

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// tablePrivileges are Snowflake's names for what each Privilege covers.
var tablePrivileges = map[Privilege][]string{
	PrivilegeInsert:     {"INSERT", "UPDATE", "DELETE", "TRUNCATE", "EVOLVE SCHEMA"},
	PrivilegeSelect:     {"SELECT"},
	PrivilegeErrorTable: {"SELECT ERROR TABLE"},
}

// showGrants gives every role the same answer, as privileges are revoked from all.
func (s *session) showGrants() action {
	role, e := s.name(), s.emulator
	result := textResult("privilege", "granted_on", "name", "granted_to", "grantee_name")
	add := func(kind, name string, privileges ...string) {
		for _, privilege := range privileges {
			result.add(privilege, kind, name, "ROLE", role)
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	add("DATABASE", s.database, "USAGE")
	add("SCHEMA", s.database+"."+s.schema, "USAGE")
	for _, p := range []Privilege{PrivilegeCreateTable, PrivilegeCreateView, PrivilegeCreateDynamicTable} {
		if e.trouble.allows(p, tableName{Database: s.database, Schema: s.schema}) {
			add("SCHEMA", s.database+"."+s.schema, strings.ToUpper(strings.ReplaceAll(string(p), "_", " ")))
		}
	}
	for name, v := range e.store.views {
		add(strings.ReplaceAll(v.Kind, " ", "_"), name.String(), choose(e.trouble.allows(PrivilegeOwnership, name), "OWNERSHIP", "SELECT"))
	}
	for name := range e.store.tables {
		add("TABLE", name.String(), e.trouble.heldOn(name)...)
	}
	for name := range e.customPipes {
		if e.trouble.allows(PrivilegeOperate, name) {
			add("PIPE", name.String(), "OPERATE")
		}
	}
	return result.action
}

// heldOn lists the privileges on a table. OWNERSHIP implies the others, so it is listed only with them all.
func (t *trouble) heldOn(name tableName) (held []string) {
	owns := t.allows(PrivilegeOwnership, name)
	for _, p := range slices.Sorted(maps.Keys(tablePrivileges)) {
		if t.allows(p, name) {
			held = append(held, tablePrivileges[p]...)
		} else {
			owns = false
		}
	}
	if owns {
		return []string{"OWNERSHIP"}
	}
	return held
}

func (s *session) currentRole() action {
	result := textResult("CURRENT_ROLE()")
	result.add(cmp.Or(s.role, "PUBLIC"))
	return result.action
}

func (s *session) currentWarehouse() action {
	result := textResult("CURRENT_WAREHOUSE()")
	if s.warehousesExist() && (s.warehouse != "" || s.emulator.opts.DefaultWarehouse) {
		result.add(cmp.Or(s.warehouse, "COMPUTE_WH"))
	} else {
		result.add(nil)
	}
	return result.action
}

// showWarehouses takes a warehouse of any name to exist.
func (s *session) showWarehouses() action {
	name := s.expectKind(tokenString).text
	result := textResult("name", "state", "auto_resume")
	if s.warehousesExist() {
		result.add(name, "SUSPENDED", "true")
	}
	return result.action
}

func (s *session) warehousesExist() (exist bool) {
	s.emulator.locked(func() { exist = !s.emulator.trouble.noWarehouse })
	return exist
}
