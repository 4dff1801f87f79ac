package setup

import (
	"strings"

	"spillway/internal/config"
)

// shortClass is a Java class's name without its package.
func shortClass(class string) string { return class[strings.LastIndexByte(class, '.')+1:] }

func (c *connector) format() {
	const prefix = "value.converter."
	converter := shortClass(c.get("value.converter", "input.data.format"))
	wrapped, changeEvents := c.flag(prefix+"schemas.enable", true), c.unwrapper() >= 0
	c.set("format.type", config.FormatJSON)
	switch converter {
	case "JsonConverter":
		if wrapped {
			c.noteLogicalTypes()
		}
		if wrapped && !changeEvents { // those are read with a schema and without
			c.set("format.type", config.FormatConnect)
		}
	case "SnowflakeJsonConverter", "JSON":
	case "JsonSchemaConverter", "JSON_SR":
		c.set("format.framing", config.FramingConfluent)
	case "AvroConverter", "SnowflakeAvroConverter", "AVRO":
		c.avro()
		c.schemaRegistry(prefix)
	case "SnowflakeAvroConverterWithoutSchemaRegistry":
		c.avro()
	case "AWSKafkaAvroConverter":
		c.avro()
		c.require("format.glue.region", c.get(prefix+"region"))
		c.set("format.glue.registry", c.get(prefix+"registry.name"))
	case "ProtobufConverter", "PROTOBUF":
		c.set("format.type", config.FormatProtobuf)
		c.schemaRegistry(prefix)
	default:
		c.note("value.converter: it is the worker's, or has no counterpart, so messages are read as JSON objects. Test some with `spillway try`.")
	}
	if changeEvents {
		c.changeKeys()
		c.get("behavior.on.null.values") // the note on deletes covers it
		return
	}
	if key := shortClass(c.get("key.converter")); key != "" && key != "StringConverter" {
		c.note("key.converter: RECORD_METADATA has keys as text, or in base64 if they are binary. To decode them, set format.key.")
	}
	c.set("format.tombstones", "row")
	if strings.EqualFold(c.get("behavior.on.null.values"), "ignore") {
		c.set("format.tombstones", "skip")
	}
}

func (c *connector) avro() {
	c.set("format.type", config.FormatAvro)
	c.noteLogicalTypes()
}

func (c *connector) noteLogicalTypes() {
	c.note("Logical types: dates and times become ISO 8601 text, where the connector may have written numbers. " +
		"A NUMBER column still gets the number, but a VARIANT would hold both forms. Compare `spillway try` with the table's rows.")
}

func (c *connector) schemaRegistry(prefix string) {
	basic := c.has(prefix+"basic.auth.user.info", prefix+"schema.registry.basic.auth.user.info", prefix+"basic.auth.credentials.source")
	urls := c.get(prefix+"schema.registry.url", "schema.registry.url")
	c.registry(urls, basic)
	if !basic && !strings.Contains(urls, "@") && c.has(prefix+"bearer.auth.token") {
		c.variable("format.registry.token")
	}
}
