package record

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// A Stage is the step at which a record failed.
type Stage string

// The stages, in the order in which a record passes them.
const (
	StageDecode      Stage = "decode"
	StageTransform   Stage = "transform"
	StageValidate    Stage = "validate"
	StageDestination Stage = "destination"
)

// A Code is the stable name of a kind of failure.
type Code string

// The codes. Users filter and alert on them, so they never change.
const (
	InvalidJSON     Code = "invalid_json"
	InvalidUTF8     Code = "invalid_utf8"
	NotAnObject     Code = "not_an_object"
	EmptyValue      Code = "empty_value"
	Tombstone       Code = "tombstone"
	DuplicateKey    Code = "duplicate_key"
	TooLarge        Code = "too_large"
	TooDeep         Code = "too_deep"
	UnknownSchema   Code = "unknown_schema"
	InvalidAvro     Code = "invalid_avro"
	InvalidProtobuf Code = "invalid_protobuf"
	InvalidKey      Code = "invalid_key"
	InvalidConnect  Code = "invalid_connect"
	InvalidChange   Code = "invalid_change"

	TransformFailed Code = "transform_failed"

	TypeMismatch    Code = "type_mismatch"
	OutOfRange      Code = "out_of_range"
	TooLong         Code = "too_long"
	MissingRequired Code = "missing_required"
	UnknownField    Code = "unknown_field"
	ColumnCollision Code = "column_collision"
	InvalidName     Code = "invalid_name"
	TooManyColumns  Code = "too_many_columns"
	ReasonLost      Code = "reason_lost"

	RejectedByDestination Code = "rejected_by_destination"
)

// MaxMessage bounds a failure's message, in bytes.
const MaxMessage = 1024

// maxColumn bounds a failure's column, which may be a key of any length.
const maxColumn = 255

// A Failure is a record's own fault: the only thing that makes a dead letter
// (invariant 5). Message and Column may quote the payload, so they belong in
// the letter and never in a log or a metric label.
type Failure struct {
	Stage   Stage
	Code    Code
	Column  string
	Message string
}

// Fail builds a failure whose text is valid UTF-8 of bounded length.
func Fail(stage Stage, code Code, column, format string, args ...any) *Failure {
	return &Failure{
		Stage:   stage,
		Code:    code,
		Column:  Shorten(column, maxColumn),
		Message: Shorten(fmt.Sprintf(format, args...), MaxMessage),
	}
}

func (f *Failure) Error() string { return string(f.Code) + ": " + f.Message }

// Shorten returns text as valid UTF-8 without NUL, in at most limit bytes.
// An ellipsis marks a cut.
func Shorten(text string, limit int) string {
	const ellipsis = "…"
	if !utf8.ValidString(text) || strings.IndexByte(text, 0) >= 0 {
		text = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
	}
	if len(text) <= limit {
		return text
	}
	if limit < len(ellipsis) {
		return ""
	}
	cut := limit - len(ellipsis)
	for !utf8.RuneStart(text[cut]) {
		cut--
	}
	return text[:cut] + ellipsis
}
