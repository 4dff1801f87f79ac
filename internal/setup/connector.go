package setup

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// A connector is a Snowflake Kafka connector's configuration, on its way into a draft.
type connector struct {
	*draft
	settings map[string]string
	read     map[string]bool
	v4       bool
}

var connectorCutover = []string{
	"Set the variables, and run `spillway check`. It finds the connector in the consumer group for as long as that runs.",
	"Let the connector catch up. Then stop it, with PUT /connectors/NAME/stop or by deleting it: a paused connector stays in the group. Leave its offsets alone.",
	"Run `spillway check` again, and then `spillway run`. It goes on from the group's offsets, and loads no record that the table has already. That first start needs a warehouse and SELECT on the table.",
}

func convertConnector(settings map[string]string) (*draft, error) {
	c := &connector{settings: settings, read: map[string]bool{},
		draft: newDraft("A Spillway pipeline, imported from a Snowflake Kafka connector.", connectorCutover...)}
	class := c.get("connector.class")
	if strings.HasPrefix(class, "io.debezium.connector.") && !strings.Contains(class, "Sink") {
		return nil, errDebeziumSource
	}
	if !strings.Contains(class, "Snowflake") && (class != "" || !c.hasAny("snowflake.")) || strings.Contains(class, "Source") {
		return nil, errOtherKind
	}
	c.v4 = strings.Contains(class, "SnowflakeStreamingSink") || class == "" && c.hasAny("snowflake.compatibility.")
	if class == "" {
		c.note("connector.class: it is missing, so check destination.table and destination.content_column, whose defaults depend on the connector's version.")
	}
	c.require("name", c.get("name"))
	c.source()
	c.format()
	c.transforms()
	c.destination()
	c.account()
	c.failures()
	c.leftovers()
	return c.draft, nil
}

// providerReference is a value that a worker looks up, such as ${file:/secrets:key}.
var providerReference = regexp.MustCompile(`\$\{[^}:]+:[^}]*\}`)

// get returns the first of the keys that has a value, and counts them all as carried over.
func (c *connector) get(keys ...string) (text string) {
	for _, key := range keys {
		c.read[key] = true
		text = cmp.Or(text, strings.TrimSpace(c.settings[key]))
	}
	return withhold(text)
}

func withhold(text string) string {
	if providerReference.MatchString(text) {
		return withheld
	}
	return text
}

func (c *connector) has(keys ...string) bool { return c.get(keys...) != "" }

func (c *connector) flag(key string, fallback bool) bool {
	text := c.get(key)
	if text == withheld {
		c.note("%s: its value is kept elsewhere, so %t is assumed.", key, fallback)
	}
	return strings.EqualFold(text, "true") || fallback && !strings.EqualFold(text, "false")
}

func (c *connector) hasAny(prefix string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(c.settings)), func(key string) bool { return strings.HasPrefix(key, prefix) })
}

// consumer gets a setting of the Kafka client, which may come from a worker's file too.
func (c *connector) consumer(key string) string {
	return c.get("consumer.override."+key, "consumer."+key, key)
}

func (c *connector) source() {
	c.connection("kafka", c.client())
	if c.consumer("security.protocol") == "" {
		c.note("kafka: the connection is in the Connect worker's file. If that has a security.protocol, add kafka.tls and kafka.sasl to match.")
	}
	if pattern := c.get("topics.regex"); pattern != "" && !c.has("topics") {
		c.topicPattern(pattern, c.get("errors.deadletterqueue.topic.name"))
	} else {
		c.requireList("kafka.topics", c.get("topics"))
	}
	group := c.get("consumer.override.group.id")
	if name := c.get("name"); group == "" && known(name) {
		group = "connect-" + name
	}
	c.require("kafka.group", group)
	if !known(group) {
		c.note("kafka.group: give the connector's consumer group, which is connect-<its name> unless it was overridden.")
	} else if c.get("connector.class") == "SnowflakeSink" {
		c.note("kafka.group: a connector that Confluent Cloud runs has the group connect-<its id>. Correct it, or the topics load again.")
	}
	c.start(cmp.Or(c.consumer("auto.offset.reset"), "earliest"))
}

var jaasOption = regexp.MustCompile(`([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"']+))`)

func (c *connector) client() connection {
	const key = "sasl.jaas.config"
	c.consumer(key)
	jaas := cmp.Or(c.settings["consumer.override."+key], c.settings["consumer."+key], c.settings[key])
	options := map[string]string{}
	for _, match := range jaasOption.FindAllStringSubmatch(jaas, -1) {
		options[match[1]] = cmp.Or(options[match[1]], withhold(match[2]+match[3]+match[4]))
	}
	mechanism := c.consumer("sasl.mechanism")
	if mechanism == "" && jaas != "" {
		mechanism = withheld
	}
	return connection{
		brokers: c.consumer("bootstrap.servers"), protocol: c.consumer("security.protocol"),
		mechanism: mechanism, username: options["username"], roleARN: options["awsRoleArn"],
		tokenURL: c.consumer("sasl.oauthbearer.token.endpoint.url"), clientID: options["clientId"], scope: options["scope"],
		trust: c.store("ssl.truststore."), identity: c.store("ssl.keystore."),
	}
}

func (c *connector) store(prefix string) store {
	return store{path: c.consumer(prefix + "location"), kind: c.consumer(prefix + "type"), locked: c.consumer(prefix+"password") != ""}
}

func (c *connector) destination() {
	tables := tableMap{
		rules:       c.parseRules(c.get("snowflake.topic2table.map")),
		namesFirst:  true,
		substitutes: c.flag("snowflake.topic2table.map.regex.replacement", false),
		fallback:    exact,
	}
	if !c.v4 || c.flag("snowflake.compatibility.enable.autogenerated.table.name.sanitization", false) {
		tables.fallback = sanitisedTable
	}
	c.tables(tables, c.get("topics"))
	schematized := c.flag("snowflake.enable.schematization", c.v4)
	c.connectorShape(schematized)
	if !c.flag("snowflake.metadata.all", true) {
		c.at("destination.metadata_fields").yaml = "[]"
		c.note("snowflake.metadata.all: rows get no key and no headers. They do get their topic, partition, offset and time, by which Spillway finds them.")
	}
	if c.v4 && !c.flag("snowflake.compatibility.enable.column.identifier.normalization", false) && schematized {
		c.note("Columns: the connector kept a field's case. Spillway finds those columns whatever their case, but upper-cases new ones.")
	}
	if method := c.get("snowflake.ingestion.method"); !c.v4 && !strings.EqualFold(method, "SNOWPIPE_STREAMING") {
		c.note("snowflake.ingestion.method: Spillway streams rows. Let Snowpipe load the connector's staged files before Spillway first runs; its stages and pipes can go afterwards.")
	}
}

func (c *connector) account() {
	const section = "destination.snowflake"
	account, address := accountOf(c.address(section+".url", c.get("snowflake.url.name")))
	c.require(section+".account", account)
	c.set(section+".url", address)
	if strings.EqualFold(c.get("snowflake.authenticator"), "oauth") {
		c.set(section+".user", c.get("snowflake.user.name"))
		c.oauth(section + ".oauth.")
	} else {
		c.get("snowflake.private.key")
		c.keyPair(section, c.get("snowflake.user.name"), c.has("snowflake.private.key.passphrase"))
	}
	c.set(section+".role", c.get("snowflake.role.name"))
	c.require(section+".database", c.get("snowflake.database.name"))
	c.require(section+".schema", c.get("snowflake.schema.name"))
	c.warehouse("")
}

// accountOf returns an address too, if the account does not imply it.
func accountOf(text string) (account, address string) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return "", ""
	}
	address = u.Scheme + "://" + strings.TrimSuffix(u.Host, ":443")
	account, domain, found := strings.Cut(strings.ToLower(u.Hostname()), ".snowflakecomputing.")
	switch {
	case !found:
		return "", address
	case domain == "com" && !strings.ContainsAny(account, "._"):
		return account, ""
	}
	account, _, _ = strings.Cut(account, ".")
	return account, address
}

func (c *connector) oauth(prefix string) {
	c.require(prefix+"client_id", c.get("snowflake.oauth.client.id"))
	refreshes := c.has("snowflake.oauth.refresh.token")
	if c.has("snowflake.oauth.client.secret") || !refreshes {
		c.variable(prefix + "client_secret")
	}
	if refreshes {
		c.variable(prefix + "refresh_token")
	}
	c.set(prefix+"token_url", c.address(prefix+"token_url", c.get("snowflake.oauth.token.endpoint")))
	c.set(prefix+"scope", c.get("snowflake.oauth.scope"))
}

func (c *connector) failures() {
	topic := c.get("errors.deadletterqueue.topic.name")
	c.deadLetterTopic(topic)
	if !strings.EqualFold(c.get("errors.tolerance"), "all") {
		c.note("errors.tolerance: the connector stopped at a bad record. Spillway keeps it as a dead letter and goes on; dead_letters.breaker stops a flood.")
	} else if topic == "" {
		c.note("errors.tolerance: the connector dropped bad records. Spillway keeps them in the table PIPELINE_DLQ.")
	}
	if topic != "" {
		c.note("errors.deadletterqueue.topic.name: new letters have kafka.* and spillway.* headers, not __connect.errors.*.")
	}
}

var (
	// needless matches settings that tune what Spillway does by itself, or ask for what it always does.
	needless = regexp.MustCompile(`^(tasks\.max|buffer\..*|jmx|errors\.(log\..*|retry\..*|deadletterqueue\..*)|snowflake\.(streaming\.(max\.client\.lag|classic\..*|validate\..*)|cache\..*|open\.channel\..*))$`)
	// settingName matches real names. A line of a private key can parse as a name, and must stay out of the notes.
	settingName = regexp.MustCompile(`^[a-z]+(\.[\w-]{1,40})+$`)
)

// leftovers lists the settings that nothing has read, without their values.
func (c *connector) leftovers() {
	var unneeded, lost []string
	strays := 0
	for _, key := range slices.Sorted(maps.Keys(c.settings)) {
		switch {
		case c.read[key]:
		case needless.MatchString(key):
			unneeded = append(unneeded, key)
		case settingName.MatchString(key) && c.settings[key] != "":
			lost = append(lost, key)
		default:
			strays++
		}
	}
	if lost != nil {
		c.note("Not carried over: %s.", strings.Join(lost, ", "))
	}
	if unneeded != nil {
		c.note("Not needed: %s.", strings.Join(unneeded, ", "))
	}
	if strays > 0 {
		c.note("Entries that are empty or do not look like settings were passed over: %d.", strays)
	}
}
