package emulator

import (
	"strings"
	"time"
)

// A function translates a call that has between least and most arguments.
type function struct {
	least, most int
	translate   func(args []expression) expression
}

const many = 1000

var functions = map[string]function{
	"COALESCE": {2, many, alike("coalesce")},
	"IFNULL":   {2, 2, alike("coalesce")},
	"NVL":      {2, 2, alike("coalesce")},
	"NULLIF":   {2, 2, alike("nullif")},
	"GREATEST": {2, many, alike("max")},
	"LEAST":    {2, many, alike("min")},
	"IFF":      {3, 3, func(a []expression) expression { return conditional(a[:1], a[1:]) }},
	"ABS": {1, 1, func(a []expression) expression {
		return typed(a[0].asNumber().dataType, "abs(%s)", a[0].asNumber().sql)
	}},
	"UPPER":         {1, 1, onText(textType, "emulator_upper")},
	"LOWER":         {1, 1, onText(textType, "emulator_lower")},
	"TRIM":          {1, 2, onText(textType, "trim")},
	"REPLACE":       {3, 3, onText(textType, "replace")},
	"SPLIT_PART":    {3, 3, splitPart},
	"LENGTH":        {1, 1, func(a []expression) expression { return typed(integerType, "length(%s)", textOrBytes(a[0]).sql) }},
	"SUBSTR":        {2, 3, substring},
	"SUBSTRING":     {2, 3, substring},
	"HEX_ENCODE":    {1, 1, hexEncode},
	"TO_BINARY":     {1, 2, toBinary},
	"TO_VARCHAR":    {1, 2, toVarchar},
	"TO_NUMBER":     {1, 1, func(a []expression) expression { return a[0].convert(integerType) }},
	"TRY_TO_NUMBER": {1, 1, func(a []expression) expression { return tryCast(a[0], integerType) }},
	"TO_VARIANT":    {1, 1, func(a []expression) expression { return a[0].convert(variantType) }},
	"TYPEOF":        {1, 1, typeOf},
	"AS_DOUBLE":     {1, 1, variantAs(floatType, "'INTEGER', 'DECIMAL', 'DOUBLE'")},
	"AS_ARRAY":      {1, 1, variantAs(dataType{Kind: kindArray}, "'ARRAY'")},
	"AS_OBJECT":     {1, 1, variantAs(objectType, "'OBJECT'")},
	"RTRIM":         {1, 2, onText(textType, "rtrim")},
	"INSERT":        {4, 4, insertText},
	"REPEAT":        {2, 2, repeat},
	"REGEXP_LIKE":   {2, 2, onText(booleanType, "emulator_regexp_like")},
	"BASE64_ENCODE": {1, 1, base64Encode},
	"TO_JSON":       {1, 1, toJSON},
	"PARSE_JSON":    {1, 1, onText(variantType, "json")},
	"TRY_PARSE_JSON": {1, 1, func(a []expression) expression {
		return typed(variantType, "(CASE WHEN json_valid(%s) THEN json(%[1]s) END)", a[0].as(longTextType).sql)
	}},
	"TRY_BASE64_DECODE_BINARY": {1, 1, tryBase64Decode},
	"CONVERT_TIMEZONE":         {2, 2, convertTimezone},
	"TO_TIMESTAMP_NTZ":         {1, 2, toTimestamp(ntzType)},
	"TO_TIMESTAMP_LTZ":         {1, 2, toTimestamp(ltzType)},
}

// alike translates a function whose arguments and result share a type.
func alike(name string) func([]expression) expression {
	return func(args []expression) expression {
		t, args := unify(args...)
		return typed(t, "%s(%s)", name, join(args))
	}
}

func onText(result dataType, name string) func([]expression) expression {
	return func(args []expression) expression {
		for i := range args {
			args[i] = args[i].as(longTextType)
		}
		return typed(result, "%s(%s)", name, join(args))
	}
}

func textOrBytes(x expression) expression {
	if x.Kind == kindBinary {
		return x
	}
	return x.as(longTextType)
}

func substring(args []expression) expression {
	args[0] = textOrBytes(args[0])
	for i := 1; i < len(args); i++ {
		args[i] = args[i].as(integerType)
	}
	return typed(args[0].dataType, "substr(%s)", join(args))
}

func splitPart(args []expression) expression {
	return typed(textType, "emulator_split_part(%s, %s, %s)", args[0].as(longTextType).sql, args[1].as(longTextType).sql, args[2].as(integerType).sql)
}

func hexEncode(args []expression) expression {
	return typed(textType, "(CASE WHEN %s IS NOT NULL THEN hex(%[1]s) END)", textOrBytes(args[0]).sql)
}

func toBinary(args []expression) expression {
	if len(args) == 2 && !strings.EqualFold(args[1].sql, "'HEX'") {
		panic(compilationError(1007, "22023", "The emulator's TO_BINARY reads only 'HEX'."))
	}
	return args[0].as(longTextType).convert(longBinaryType)
}

func toJSON(args []expression) expression {
	if x := args[0]; !x.semiStructured() && x.Kind != "" || x.Of != nil {
		panic(invalidArgument("TO_JSON", x))
	}
	return expression{sql: args[0].sql, dataType: textType}
}

// toTimestamp takes a scale only after a number: after text, Snowflake expects a format.
func toTimestamp(result dataType) func([]expression) expression {
	return func(args []expression) expression {
		if len(args) == 1 {
			return args[0].convert(result)
		}
		if x := args[0]; !x.numeric() && x.Kind != "" || args[1].Kind != kindNumber {
			panic(invalidArgument("TO_"+string(result.Kind), x))
		}
		return typed(ltzType, "emulator_from_epoch(%s, %s)", args[0].convert(integerType).sql, args[1].sql).as(result)
	}
}

func currentTimestamp() expression {
	return expression{sql: quoteText(ltzType.storeTime(time.Now())), dataType: ltzType}
}

// call reads a function's arguments and closing bracket.
func (s *session) call(name string) expression {
	switch name {
	case "COUNT", "COUNT_IF", "MIN", "MAX", "SUM", "AVG", "ANY_VALUE", "LAG", "LEAD", "FIRST_VALUE", "ROW_NUMBER", "RANK", "DENSE_RANK":
		return s.aggregate(name)
	case "DATE_PART":
		return s.datePart()
	case "CAST", "TRY_CAST":
		x := s.expression()
		s.expect("AS")
		to := s.castType()
		s.expect(")")
		if name == "TRY_CAST" {
			return tryCast(x, to)
		}
		return x.convert(to)
	}
	f, known := functions[name]
	if !known {
		panic(compilationError(2140, "42601", "Unknown function %s", name))
	}
	args := list(&s.cursor, s.expression)
	s.expect(")")
	if len(args) < f.least || len(args) > f.most {
		panic(compilationError(939, "22023", "wrong number of arguments for function %s", name))
	}
	return f.translate(args)
}

func (s *session) datePart() expression {
	scale, known := map[string]int{
		"EPOCH_SECOND": 0, "EPOCH_MILLISECOND": 3, "EPOCH_MICROSECOND": 6, "EPOCH_NANOSECOND": 9,
	}[strings.ToUpper(s.peek().text)]
	if !known {
		panic(s.unexpected())
	}
	s.next()
	s.expect(",")
	x := s.expression()
	s.expect(")")
	if !x.timestamp() && x.Kind != kindDate && x.Kind != "" {
		panic(invalidArgument("DATE_PART", x))
	}
	return typed(integerType, "emulator_to_epoch(%s, %d)", x.sql, scale)
}

// aggregate reads an aggregate or window function.
func (s *session) aggregate(name string) expression {
	if name == "ROW_NUMBER" || strings.HasSuffix(name, "RANK") {
		s.expect(")")
		return typed(integerType, "%s()%s", name, s.window())
	}
	if name == "COUNT" && s.take("* )") {
		return typed(integerType, "count(*)%s", s.window())
	}
	distinct := s.takeAny("DISTINCT")
	x := s.expression()
	s.expect(")")
	over := s.window()
	apply := func(t dataType, function, argument string) expression {
		return typed(t, "%s(%s %s)%s", function, distinct, argument, over)
	}
	switch {
	case name == "COUNT":
		return apply(integerType, name, x.sql)
	case name == "COUNT_IF":
		return apply(integerType, "count", "nullif("+x.as(booleanType).sql+", 0)")
	case name == "SUM":
		return apply(x.asNumber().dataType, name, x.asNumber().sql)
	case name == "AVG":
		return apply(floatType, name, x.asNumber().sql)
	case name == "FIRST_VALUE":
		return apply(x.dataType, name, x.sql)
	case name == "ANY_VALUE":
		return apply(x.dataType, "min", x.sql)
	case x.timestamp():
		return apply(x.dataType, name, x.sortable()).convert(x.dataType)
	case x.Kind == kindVariant && (name == "MIN" || name == "MAX"):
		return typed(variantType, "nullif(json_quote(%s), 'null')", apply(x.dataType, name, x.sortable()).sql)
	}
	return apply(x.dataType, name, x.sql)
}

func (s *session) window() string {
	if !s.take("OVER (") {
		return ""
	}
	var clause string
	if s.take("PARTITION BY") {
		clause = "PARTITION BY " + join(list(&s.cursor, s.expression))
	}
	if s.take("ORDER BY") {
		clause += s.ordering(s.expression)
	}
	// A frame reads the same in both dialects.
	for s.peek().kind == tokenWord || s.peek().kind == tokenNumber {
		clause += " " + s.next().text
	}
	s.expect(")")
	return " OVER (" + clause + ")"
}
