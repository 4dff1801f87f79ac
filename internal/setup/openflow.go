package setup

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"spillway/internal/config"
	"spillway/internal/judge"
)

// A flow is an Openflow connector for Kafka, on its way into a draft.
type flow struct {
	*draft
	canvas
	// all stands in for a component that the export leaves out, such as a parent group's service.
	all parameters
	// failurePath has the processors that handle failed records.
	failurePath           map[string]bool
	consumer, sink, route *component
}

var flowCutover = []string{
	"Set the variables, and run `spillway check`. It finds Openflow in the consumer group for as long as that runs.",
	"Stop ConsumeKafka alone, and leave the rest of the flow running.",
	"Wait until every queue is empty, and save what waits in a parking lot. Openflow commits offsets before delivery, so Spillway will not read queued records again.",
	"Stop the flow. Run `spillway check` again, and then `spillway run`. It goes on from the group's offsets, and loads no record that the table has already. That first start needs a warehouse and SELECT on the table.",
	"Run `spillway audit --since TIME`, with a time before the stop, to find records that Openflow committed and never delivered. Add --repair to load them.",
}

func convertFlow(export flowExport) (*draft, error) {
	f := &flow{draft: newDraft("A Spillway pipeline, imported from an Openflow flow.", flowCutover...)}
	f.all = export.parameters(append([]string{export.Contents.Context}, slices.Sorted(maps.Keys(export.Contexts))...)...)
	f.gather(export, export.Contents, f.all)
	f.findRoles()
	if _, hasTopics := f.all["Kafka Topics"]; f.consumer == nil && !hasTopics {
		return nil, errors.New("the flow has no ConsumeKafka processor")
	}
	group := f.setting(f.consumer, []string{"Group ID"}, "Kafka Consumer Group ID", "Kafka Group Id")
	f.require("name", named(group, export.Contents.Name))
	f.connection("kafka", f.client(f.consumer, f.all))
	topics := f.topics()
	f.require("kafka.group", group)
	f.start(cmp.Or(f.setting(f.consumer, []string{"auto.offset.reset"}, "Kafka Auto Offset Reset"), "latest"))
	f.format(f.service(f.consumer, "Record Reader"))
	f.destination(topics)
	f.account()
	f.deadLetters()
	f.leftovers()
	return f.draft, nil
}

func (f *flow) findRoles() {
	const sink = "SnowpipeStreaming"
	f.consumer = first(f.processors, func(p *component) bool { return p.is("ConsumeKafka") })
	good := f.downstream(f.consumer, link.succeeds, link.succeeds)
	// Links of any name, such as unmatched, may lead to the dead letter sink. It is the one that parse failures reach.
	unparsed := f.downstream(f.consumer, link.takesParseFailures, everyLink)
	f.failurePath = f.downstream(f.consumer, everyLink, everyLink)
	maps.DeleteFunc(f.failurePath, func(id string, _ bool) bool { return good[id] })
	f.sink = cmp.Or(
		first(f.processors, func(p *component) bool { return p.is(sink) && good[p.ID] && !unparsed[p.ID] }),
		first(f.processors, func(p *component) bool { return p.is(sink) && good[p.ID] }),
		first(f.processors, func(p *component) bool { return p.is(sink) && !f.failurePath[p.ID] }))
	if f.sink != nil && unparsed[f.sink.ID] { // as where repaired records rejoin the others
		f.note("destination: processor %q was taken for it, though parse failures reach that too. Make sure that it is not the dead letter table.", f.sink.Name)
	} else {
		maps.Copy(f.failurePath, unparsed)
	}
	f.route = first(f.processors, func(p *component) bool { return p.is(sink, "PublishKafka") && f.failurePath[p.ID] })
}

// setting is a component's property, or else the connector's parameter for it.
func (f *flow) setting(c *component, properties []string, names ...string) string {
	text := c.get(properties...)
	for _, name := range names {
		text = cmp.Or(text, f.all[name])
	}
	return text
}

func (f *flow) client(user *component, fallback parameters) connection {
	service := f.service(user, "Kafka Connection Service")
	if service == nil && user.raw("bootstrap.servers") != "" {
		service = user // older processors hold the connection themselves
	}
	c := connection{
		brokers:   cmp.Or(service.get("bootstrap.servers"), fallback["Kafka Bootstrap Servers"]),
		protocol:  service.get("security.protocol"),
		mechanism: service.get("sasl.mechanism"),
		username:  cmp.Or(service.get("sasl.username"), fallback["Kafka SASL Username"]),
	}
	switch {
	case service == nil:
		f.note("Kafka: a connection service is not in the export. Export the flow with external services, or check tls and sasl by hand.")
		c.protocol, c.mechanism = fallback["Kafka Security Protocol"], fallback["Kafka SASL Mechanism"]
		if c.username != "" {
			c.mechanism = cmp.Or(c.mechanism, config.SASLScram512)
		}
	case service.is("AmazonMSK"):
		c.protocol, c.mechanism, c.roleARN = "SASL_SSL", config.SASLMSKIAM, service.get("AWS Assume Role ARN")
	case c.protocol == "":
		c.protocol = "PLAINTEXT"
	}
	tokens := f.service(service, "OAuth2 Access Token Provider Service", "oauth2-access-token-provider-service")
	c.tokenURL, c.clientID, c.scope = tokens.get("Authorization Server URL"), tokens.get("Client ID"), tokens.get("Scope")
	ssl := f.service(service, "SSL Context Service")
	c.trust = store{ssl.get("Truststore Filename"), ssl.get("Truststore Type"), true}
	c.identity = store{ssl.get("Keystore Filename"), ssl.get("Keystore Type"), true}
	if c.trust.path+c.identity.path == "" && service.get("SSL Context Service") != "" {
		f.note("Kafka: the certificates of the SSL context service are not carried over. Give them as ca_file, cert_file and key_file under tls.")
	}
	return c
}

// topics returns their names, or nothing for a pattern.
func (f *flow) topics() string {
	topics := f.setting(f.consumer, []string{"Topics", "topic"}, "Kafka Topics")
	if strings.EqualFold(f.setting(f.consumer, []string{"Topic Format", "topic_type"}, "Kafka Topic Format"), "pattern") {
		f.topicPattern(topics, f.route.get("Topic Name", "topic"))
		return ""
	}
	f.requireList("kafka.topics", topics)
	return topics
}

func (f *flow) format(reader *component) {
	f.set("format.type", config.FormatJSON)
	switch {
	case reader.is("Avro"):
		f.set("format.type", config.FormatAvro)
		f.schemas(reader)
	case reader.is("Protobuf"):
		f.set("format.type", config.FormatProtobuf)
		f.schemas(reader)
	case !reader.is("JsonTreeReader"):
		f.note("format: the record reader is not in the export, or has no counterpart, so messages are read as JSON. Test some with `spillway try`.")
	case strings.EqualFold(reader.get("Parsing Strategy"), "LENIENT") || reader.get("Allow Comments") == "true":
		f.enable("format.lenient")
	}
	if !strings.Contains(reader.get("Starting Field Strategy"), "NESTED") {
		return
	}
	if field := reader.get("Starting Field Name"); known(field) {
		f.jqStep(member(field))
		if field == "after" {
			f.note("transforms: the reader starts at after, as for Debezium's events, and so loads no delete. To keep deletes, replace that step with format.changes: debezium.")
		}
	} else {
		f.note("transforms: the reader starts at a field that the export does not name. Add a jq step that picks it.")
	}
}

func (f *flow) schemas(reader *component) {
	strategy := reader.get("Schema Access Strategy")
	registry := f.service(reader, "Schema Registry")
	switch byReference := strings.Contains(strategy, "reference") || strings.Contains(strategy, "confluent"); {
	case reader.is("Avro") && (strategy == "" || strings.Contains(strategy, "embedded")):
	case byReference && registry.is("Glue") && reader.is("Avro"):
		f.require("format.glue.region", registry.get("Region"))
		f.set("format.glue.registry", registry.get("Schema Registry Name"))
	case byReference:
		f.registry(registry.get("Schema Registry URLs", "url"), strings.EqualFold(registry.get("Authentication Type"), "BASIC"))
	default:
		f.variable("format.schema_file")
		f.note("format.schema_file: save the reader's schema in a file, and give its path.")
		if reader.is("Protobuf") {
			f.require("format.message", reader.get("Message Name", "Message Type"))
		}
	}
}

// inlineMap finds a topic-to-table map that was typed into an expression.
var inlineMap = regexp.MustCompile(`replaceByPattern\('([^'#]*)'\)`)

func (f *flow) destination(topics string) {
	table := f.setting(f.sink, []string{"Table"}, "Snowflake Destination Table")
	expression, rules := f.sink.raw("Table"), f.all["Topic To Table Map"]
	if match := inlineMap.FindStringSubmatch(expression); match != nil {
		rules = match[1]
	}
	_, hasMap := f.all["Topic To Table Map"]
	switch {
	case strings.EqualFold(f.sink.get("Destination Type"), "PIPE"):
		f.require("destination.pipe", exact(f.sink.get("Pipe")))
		f.variable("destination.table")
		f.note("destination.table: give the table that the pipe copies into.")
		return
	case known(table) && (rules == "" || expression != ""):
		f.set("destination.table", exact(table))
	case hasMap || strings.Contains(expression, "kafka.topic"):
		fallback := judge.TableName
		if spelling(expression) == "kafkatopic" {
			fallback = exact
		}
		f.tables(tableMap{rules: f.parseRules(rules), fallback: fallback}, topics)
		f.note("destination: the flow computes its tables' names. Compare those in the file with the tables that it loaded.")
	default:
		f.variable("destination.table")
		f.note("destination.table: the export does not name it. If the table depends on the record, use destination.table_from.")
	}
	// Only the connector "with DLQ and metadata" has this parameter, and it wrote the Kafka connector's columns.
	if schematized, found := f.all["Schematization Enabled"]; found {
		f.connectorShape(!strings.EqualFold(schematized, "false"))
	}
}

func (f *flow) account() {
	const section = "destination.snowflake"
	f.require(section+".account", f.setting(f.sink, []string{"Account"}, "Snowflake Account Identifier"))
	f.keyPair(section, f.setting(f.sink, []string{"User"}, "Snowflake Username"), false)
	f.set(section+".role", f.setting(f.sink, []string{"Role"}, "Snowflake Role"))
	f.require(section+".database", exact(f.setting(f.sink, []string{"Database"}, "Snowflake Destination Database", "Destination Database")))
	f.require(section+".schema", exact(f.setting(f.sink, []string{"Schema"}, "Snowflake Destination Schema", "Destination Schema")))
	f.warehouse(f.all["Snowflake Warehouse"])
	if strategy := f.sink.get("Authentication Strategy"); strings.HasPrefix(strategy, "SNOWFLAKE_") {
		f.note("%s: Openflow's managed token stays with Openflow. Make a user with a key pair, or use spcs inside Snowpark Container Services.", section)
	} else {
		f.note("%s.private_key_passphrase: add it if the key is encrypted.", section)
	}
	if strings.Contains(f.sink.get("Connection Strategy"), "PRIVATE") {
		f.note("%s.url: the flow used private connectivity, so add the account's private address.", section)
	}
}

func (f *flow) deadLetters() {
	switch {
	case f.route.is("PublishKafka"):
		f.require("dead_letters.topic.name", f.route.get("Topic Name", "topic"))
		if f.route.get("Kafka Connection Service") != f.consumer.get("Kafka Connection Service") {
			f.connection("dead_letters.topic.kafka", f.client(f.route, nil))
		}
		if f.route.get("FlowFile Attribute Header Pattern") != "" {
			f.note("dead_letters.topic.header_pattern: the flow's is not carried over, as it may hide the reason. Letters have kafka.* and spillway.* headers.")
		}
	case f.route != nil:
		f.require("dead_letters.table.name", exact(f.route.get("Table")))
		for _, property := range []string{"Account", "User", "Role", "Database", "Schema"} {
			if text := f.route.get(property); text != f.sink.get(property) {
				if property == "Database" || property == "Schema" {
					text = exact(text)
				}
				f.set("dead_letters.table.snowflake."+strings.ToLower(property), text)
			}
		}
	default:
		topic := f.all["Kafka DLQ Topic"]
		if f.deadLetterTopic(topic); topic == "" {
			f.note("dead_letters: the flow has no route for what it cannot parse. Spillway keeps those records in the table PIPELINE_DLQ.")
		}
	}
}

// leftovers lists the processors whose work nothing takes over.
func (f *flow) leftovers() {
	for _, p := range f.processors {
		switch {
		case p == f.consumer || p == f.sink || p == f.route:
		case p.is("LogAttribute", "LogMessage"):
		case f.unwrap(p):
		case f.failurePath[p.ID] && p.is("ExtractText", "UpdateAttribute", "AttributesToJSON", "JoltTransform"): // the letter's envelope
		case p.is("ConsumeKafka", "SnowpipeStreaming", "PublishKafka"):
			f.note("Processor %q (%s): NOT carried over. A pipeline has one source, one destination and one route for dead letters.", p.Name, shortClass(p.Type))
		default:
			f.note("Processor %q (%s): NOT carried over. If it changes or filters records, write it under transforms.", p.Name, shortClass(p.Type))
		}
	}
}
