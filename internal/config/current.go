package config

import (
	"reflect"
	"slices"
	"strings"

	"spillway/internal/current"
)

var currentType = reflect.TypeFor[*Current]()

// isSwitch reports whether a section may also be written as true or false.
func (s setting) isSwitch() bool { return s.Type == kafkaTLSType || s.Type == currentType }

// CurrentSettings are those of Current, which must be set. SQLite has only views, so there the lag is left out.
func (d *Destination) CurrentSettings() current.Settings {
	settings := current.Settings{Name: d.Current.Name, Key: d.Current.Key}
	if d.Snowflake != nil {
		settings.Lag = d.Current.Lag
	}
	return settings
}

func (l *loader) checkCurrent(c *Config) {
	const key = "destination.current"
	d := &c.Destination
	if d.Current == nil {
		return
	}
	if c.Format.Changes == "" && !l.inDoubt("format.changes") {
		l.report(key, refuse("only a table of change events has a current state").remedy("Add format.changes: debezium, or remove this key."))
	}
	if d.Pipe != "" {
		l.report(key, refuse("a custom pipe decides what the table holds, so Spillway cannot derive its current state").remedy("Remove this key or destination.pipe."))
	}
	if !l.sound(key) || l.inDoubt("destination.table", "destination.tables", "kafka.topics") {
		return
	}
	tables, all := c.knownTables()
	if d.Current.Name != "" && (!all || len(tables) > 1) {
		l.report(key+".name", refuse("the pipeline may load several tables, and one name cannot serve them all").
			remedy("Remove the key: each table's current state then has the table's name and _CURRENT."))
		return
	}
	taken := slices.Clone(tables)
	if route := c.DeadLetters.Table; route != nil && route.Snowflake == nil {
		taken = append(taken, route.Name)
	}
	for _, changesTable := range tables {
		name := d.CurrentSettings().NameFor(changesTable)
		if slices.ContainsFunc(taken, func(other string) bool { return other == name || d.SQLite != nil && strings.EqualFold(other, name) }) {
			l.report(key, refuse("the current state of table %q would be called %q, as a table of this pipeline is", changesTable, name).remedy("Rename one of the two."))
		}
	}
}

// knownTables lists the tables that the configuration alone tells of, and whether those are all.
func (c *Config) knownTables() (tables []string, all bool) {
	d := &c.Destination
	switch {
	case d.TableFrom != "":
		return nil, false
	case d.Table != "" && len(d.Tables) == 0:
		return []string{d.Table}, true
	}
	for _, topic := range c.Kafka.Topics {
		tables = append(tables, d.TableFor(topic))
	}
	slices.Sort(tables)
	return slices.Compact(tables), c.Kafka.TopicPattern == nil
}
