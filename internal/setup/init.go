package setup

import (
	"cmp"
	"fmt"
	"strings"

	"spillway/internal/config"
	"spillway/internal/table"
)

// Answers are what a user said about a new pipeline. Any may be empty.
type Answers struct {
	Name, Brokers, Topics               string
	TLS                                 bool
	SASL, SASLUsername                  string
	Format, Registry                    string
	Account, User, Role, PrivateKeyFile string
	Database, Schema, Warehouse, Table  string
	SQLite, DeadLetterTopic             string
	// TopicPattern stands in for Topics. Its last group, if it has one, names each topic's table.
	TopicPattern string
	// Changes asks for change capture, and so does Lag, which is that of a dynamic table.
	Changes bool
	Lag     string
}

// DefaultRole is the role that Init creates unless it is told another.
const DefaultRole = "SPILLWAY_LOADER"

// An AnswerError says that the configuration does not take an answer.
type AnswerError struct{ config.Fault }

func (e *AnswerError) Error() string { return e.Key + ": " + e.Cause + ". " + e.Remedy }

// Init writes a new pipeline's configuration and SQL. Any error is an *AnswerError.
func Init(a Answers) (*Result, error) {
	d := newDraft("A Spillway pipeline, written by `spillway init`.")
	if topics := split(a.Topics); a.Name == "" && len(topics) > 0 {
		a.Name = topics[0]
	}
	a.Role, a.Changes = cmp.Or(a.Role, DefaultRole), a.Changes || a.Lag != ""
	d.require("name", a.Name)
	a.source(d)
	a.format(d)
	a.destination(d)
	d.deadLetterTopic(a.DeadLetterTopic)
	if fault, _ := d.check(); fault != nil {
		return nil, &AnswerError{*fault}
	}
	r := d.result()
	if a.SQLite == "" {
		r.SQL = a.sql()
	}
	return r, nil
}

func (a Answers) source(d *draft) {
	d.requireList("kafka.brokers", a.Brokers)
	if a.TopicPattern != "" {
		d.topicPattern(a.TopicPattern, a.DeadLetterTopic)
	} else {
		d.requireList("kafka.topics", a.Topics)
	}
	d.set("kafka.start", "earliest")
	if a.TLS {
		d.enable("kafka.tls")
	}
	if a.SASL != "" || a.SASLUsername != "" {
		d.sasl("kafka.sasl", connection{mechanism: cmp.Or(a.SASL, withheld), username: a.SASLUsername})
	}
}

func (a Answers) format(d *draft) {
	format := strings.ToLower(cmp.Or(a.Format, config.FormatJSON))
	d.set("format.type", format)
	if a.Registry != "" || format == config.FormatAvro || format == config.FormatProtobuf {
		d.registry(a.Registry, false)
	}
	if !a.Changes {
		return
	}
	d.set("format.changes", debezium)
	if format == config.FormatJSON {
		d.note("On Debezium's connector, keep value.converter.schemas.enable=true, which gives the columns their types, " +
			"and set value.converter.replace.null.with.default=false, or a null arrives as its column's default.")
	}
	d.note("Debezium leaves out TRUNCATE unless its connector has skipped.operations=none.")
}

func (a Answers) destination(d *draft) {
	d.set("destination.table", a.Table)
	if pattern := wholeMatch(a.TopicPattern); a.Table == "" && pattern != nil && pattern.NumSubexp() > 0 {
		d.tableRule(a.TopicPattern, fmt.Sprint("$", min(pattern.NumSubexp(), 9)))
	}
	switch {
	case a.Lag != "":
		d.set("destination.current.lag", a.Lag)
	case a.Changes:
		d.enable("destination.current")
	default: // a source table's columns have their names and types already
		d.set("destination.column_names", string(table.SnakeNames))
		d.enable("destination.infer_times")
	}
	if a.SQLite != "" {
		d.set("destination.sqlite.path", a.SQLite)
		return
	}
	const section = "destination.snowflake."
	d.require(section+"account", a.Account)
	d.require(section+"user", a.User)
	d.require(section+"role", a.Role)
	d.require(section+"private_key_file", a.PrivateKeyFile)
	d.require(section+"database", a.Database)
	d.require(section+"schema", a.Schema)
	if a.Lag != "" {
		d.require(section+"warehouse", a.Warehouse) // which refreshes the dynamic table
	} else {
		d.warehouse(a.Warehouse)
	}
}

const setupSQL = `-- The role, user and grants of a Spillway pipeline. Fill in what is between < and >,
-- and run this as an administrator. The database, schema and warehouse must exist.
USE ROLE SECURITYADMIN;

CREATE ROLE IF NOT EXISTS {role};
GRANT USAGE ON DATABASE {database} TO ROLE {role};
GRANT USAGE, CREATE TABLE ON SCHEMA {database}.{schema} TO ROLE {role};
{warehouse}
{current}
-- To make a key pair, and to print its public half:
--   (umask 077; openssl genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:2048 -out key.p8)
--   openssl pkey -in key.p8 -pubout | grep -v -e ----- | tr -d '\n'
-- A user that exists already keeps its key and its default role.
CREATE USER IF NOT EXISTS {user} TYPE = SERVICE DEFAULT_ROLE = {role} RSA_PUBLIC_KEY = '<PUBLIC_KEY>';
GRANT ROLE {role} TO USER {user};

-- The role owns the tables that Spillway creates. Owning a table, and the warehouse, is all
-- that it takes to retype a column whose numbers outgrow it. For a table that exists already, first
-- grant SELECT on it, as the role cannot see it otherwise. ` + "`spillway check`" + ` then gives the other grants.
`

const viewSQL = `
-- Spillway keeps a view of each table's current state. Its readers need SELECT on the view alone, and keep that as it changes.
GRANT CREATE VIEW ON SCHEMA {database}.{schema} TO ROLE {role};
`

const dynamicTableSQL = `
-- Spillway keeps a dynamic table of each table's current state, which the warehouse refreshes with this role's rights.
GRANT CREATE DYNAMIC TABLE ON SCHEMA {database}.{schema} TO ROLE {role};
-- That takes change tracking, and so a DATA_RETENTION_TIME_IN_DAYS above 0. Snowflake turns it on for the tables
-- that the role owns. For any other, have its owner run: ALTER TABLE ... SET CHANGE_TRACKING = TRUE;
`

func (a Answers) sql() string {
	current := ""
	if a.Lag != "" {
		current = dynamicTableSQL
	} else if a.Changes {
		current = viewSQL
	}
	role := sqlName(a.Role, "role")
	warehouse := fmt.Sprintf("GRANT USAGE ON WAREHOUSE %s TO ROLE %s;", sqlName(a.Warehouse, "warehouse"), role)
	if a.Warehouse == "" && a.Lag == "" {
		warehouse = "-- To read dead letters, and for columns to be retyped when numbers outgrow them,\n-- set destination.snowflake.warehouse and run:\n-- " + warehouse
	}
	return strings.NewReplacer("{role}", role, "{user}", sqlName(a.User, "user"), "{warehouse}", warehouse,
		"{database}", sqlName(a.Database, "database"), "{schema}", sqlName(a.Schema, "schema")).Replace(strings.Replace(setupSQL, "{current}", current, 1))
}

// sqlName quotes the name that the configuration would use.
func sqlName(text, kind string) string {
	text = strings.TrimSpace(text)
	if text == "" {
		return "<SNOWFLAKE_" + strings.ToUpper(kind) + ">"
	}
	return table.Quote(config.ExactName(text))
}
