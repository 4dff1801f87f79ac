package setup

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"spillway/internal/config"
	"spillway/internal/judge"
	"spillway/internal/table"
)

// A rule is one pair of a topic-to-table map.
type rule struct{ topic, table string }

// A tableMap is how an old pipeline chose tables.
type tableMap struct {
	rules []rule
	// namesFirst says that a topic's own name goes before any pattern. Otherwise the first match wins.
	namesFirst bool
	// substitutes says that a table may name its pattern's groups, as $1.
	substitutes bool
	// fallback names the table of a topic without a rule, as the configuration would write it.
	fallback func(topic string) string
}

// pairPattern lets a pattern hold colons, and commas within braces, and either side be in quotes.
var pairPattern = regexp.MustCompile(`^\s*("[^"]*"|(?:\{[^}]*\}|[^,])+?)\s*:\s*("(?:[^"]|"")*"|[^,:"]+?)\s*(?:,|$)`)

func (d *draft) parseRules(text string) (rules []rule) {
	for text = strings.Trim(text, ", \t\n"); text != ""; {
		pair := pairPattern.FindStringSubmatch(text)
		if pair == nil {
			d.note("destination.tables: the topic-to-table map is kept elsewhere, or is not all topic:table pairs. Add what is missing, or rows will go to other tables.")
			break
		}
		rules = append(rules, rule{strings.Trim(pair[1], `"`), pair[2]})
		text = text[len(pair[0]):]
	}
	return rules
}

// wholeMatch returns nil for a pattern that RE2 does not take.
func wholeMatch(pattern string) *regexp.Regexp {
	compiled, _ := regexp.Compile(`^(?:` + pattern + `)$`)
	return compiled
}

var groupReference = regexp.MustCompile(`\$(\d)`)

func (m tableMap) tableFor(topic string) string {
	if i := slices.IndexFunc(m.rules, func(r rule) bool { return r.topic == topic }); m.namesFirst && i >= 0 {
		return m.rules[i].table
	}
	for _, r := range m.rules {
		switch pattern := wholeMatch(r.topic); {
		case pattern == nil || !pattern.MatchString(topic):
		case m.substitutes:
			return pattern.ReplaceAllString(topic, groupReference.ReplaceAllString(r.table, "$${$1}"))
		default:
			return r.table
		}
	}
	return m.fallback(topic)
}

// tables writes out the table of each topic, or the map itself if the topics are not known.
func (d *draft) tables(m tableMap, topics string) {
	for i, r := range m.rules {
		if wholeMatch(r.topic) == nil {
			d.note("destination.tables: pattern %d of the map is not RE2, and was left out. Add its topics, or their rows will go to other tables.", i+1)
		}
		if !strings.HasPrefix(r.table, `"`) {
			m.rules[i].table = strings.ToUpper(r.table)
			if !m.substitutes && groupReference.MatchString(r.table) {
				m.rules[i].table = table.Quote(m.rules[i].table) // or $1 would stand for a group
			}
		}
		if strings.Contains(r.table, ".") {
			d.note("destination.tables: table %d of the map has a dot, which is taken as part of its name. A pipeline loads into one schema.", i+1)
		}
	}
	names := split(topics)
	if topics == withheld || len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return !topicName.MatchString(name) }) {
		d.tablePatterns(m)
		return
	}
	if len(names) == 1 {
		d.set("destination.table", m.tableFor(names[0]))
		return
	}
	for _, topic := range names {
		d.tableRule(regexp.QuoteMeta(topic), m.tableFor(topic))
	}
}

var topicName = regexp.MustCompile(`^[\w.-]+$`)

func (d *draft) tablePatterns(m tableMap) {
	var patterns []rule
	for _, r := range m.rules {
		switch {
		case wholeMatch(r.topic) == nil:
		case m.substitutes && groupReference.MatchString(r.table) && (strings.HasPrefix(r.table, `"`) || strings.Contains(r.table, "$0")):
			d.note("destination.tables: a table's name cannot use $0, or a pattern's groups if it is in quotes. Add a line for each such topic.")
		case m.substitutes && groupReference.MatchString(r.table):
			d.note("destination.tables: a name that uses a pattern's groups is upper-cased, and each character but A-Z, 0-9 and $ becomes _. Add a line above it for each topic whose old table is spelled otherwise.")
			patterns = append(patterns, r)
		case m.namesFirst && topicName.MatchString(r.topic):
			d.tableRule(r.topic, r.table)
		default:
			patterns = append(patterns, r)
		}
	}
	for _, r := range patterns {
		d.tableRule(r.topic, r.table)
	}
	const example = "eu.orders"
	if old := config.ExactName(m.fallback(example)); old != judge.TableName(example) {
		d.note("destination.tables: the topics are not known by name. Add a line for each that the map does not cover: the old table of a topic such as %s is %s, but Spillway would load %s.",
			example, exact(old), judge.TableName(example))
	}
}

func (d *draft) tableRule(pattern, name string) {
	d.add("destination.tables", scalar(pattern)+": "+literal(name))
}

var (
	connectorIdentifier = regexp.MustCompile(`^[A-Za-z_][\w$]+$`)
	notInIdentifier     = regexp.MustCompile(`[^\w$]`)
	identifierStart     = regexp.MustCompile(`^[A-Za-z_]`)
)

// sanitisedTable is the classic connector's table for a topic.
func sanitisedTable(topic string) string {
	if connectorIdentifier.MatchString(topic) {
		return strings.ToUpper(topic)
	}
	name := notInIdentifier.ReplaceAllString(topic, "_")
	if !identifierStart.MatchString(topic) {
		name = "_" + name
	}
	var hash int32 // Java's String.hashCode
	for _, unit := range utf16.Encode([]rune(topic)) {
		hash = 31*hash + int32(unit)
	}
	return strings.ToUpper(name) + "_" + strconv.Itoa(int(max(hash, -hash)))
}
