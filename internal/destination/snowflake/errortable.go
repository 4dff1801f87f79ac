package snowflake

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"spillway/internal/destination"
	"spillway/internal/record/fault"
	"spillway/internal/table"
)

// An entry's TIMESTAMP is the start of the pipe's statement, which may be long before its
// batch was sent. So the batch's first token, which Snowflake only copies into the entry,
// also carries Batch.Since, in milliseconds, after this mark.
const sinceMark = "~"

// startToken is the first token of a batch as Snowflake gets it.
func startToken(rows destination.Batch) string {
	if rows.Since.IsZero() {
		return rows.FirstToken
	}
	return rows.FirstToken + sinceMark + strconv.FormatInt(rows.Since.UnixMilli(), 10)
}

// Refusals reads the table's error table, which wakes a warehouse.
func (s *Store) Refusals(ctx context.Context, queries ...destination.RefusalQuery) iter.Seq2[destination.Refusal, error] {
	return func(yield func(destination.Refusal, error) bool) {
		name := queries[0].Table
		st, found := s.refusalStatement(name, queries), false
		var failure error
		for row, err := range s.query(ctx, st) {
			failure = err
			if err != nil {
				break
			}
			if s.hasOwnPipe(name) && !s.isPipe(row[6].String) {
				continue // another pipe's channel of the same name
			}
			found = true
			if !yield(readRefusal(row), nil) {
				return
			}
		}
		if !found {
			failure = s.explainNoRefusals(ctx, name, st, failure)
		}
		if failure != nil {
			yield(destination.Refusal{}, fmt.Errorf("read the error table of %s: %w", s.qualified(name), failure))
		}
	}
}

// These read an entry of an error table.
const (
	entryChannel    = `UPPER(error_metadata:details:channel_name::STRING)`
	entryFirstToken = `error_metadata:details:offset_token_lower_bound::STRING`
	entryLastToken  = `error_metadata:details:offset_token_upper_bound::STRING`
)

func (s *Store) refusalStatement(name string, queries []destination.RefusalQuery) statement {
	var conditions, args []string
	for _, query := range queries {
		condition, its := refusalCondition(query)
		conditions, args = append(conditions, "("+condition+")"), append(args, its...)
	}
	return statement{
		text: `SELECT error_data:"$1"::STRING, error_metadata:details:error_data_content_type::STRING,` +
			` error_metadata:error_source::STRING, error_metadata:error_message::STRING,` +
			` ` + entryFirstToken + `, ` + entryLastToken +
			`, error_metadata:details:pipe_name::STRING, ` + entryChannel +
			` FROM ERROR_TABLE(` + s.qualified(name) + `)` +
			` WHERE ` + strings.Join(conditions, " OR ") + ` ORDER BY "TIMESTAMP"`,
		args:        args,
		onWarehouse: true,
		remedy: askAdministrator(s.grant("SELECT, SELECT ERROR TABLE ON TABLE "+s.qualified(name))) +
			" If the table has a masking, row access or projection policy, the role also needs READ UNREDACTED ERROR TABLE.",
	}
}

func refusalCondition(query destination.RefusalQuery) (condition string, args []string) {
	condition, args = entryChannel+` = ?`, []string{strings.ToUpper(query.Channel)}
	if !query.Since.IsZero() {
		condition += ` AND (DATE_PART(EPOCH_MILLISECOND, "TIMESTAMP") >= ?::NUMBER` +
			` OR TRY_TO_NUMBER(SPLIT_PART(` + entryFirstToken + `, '` + sinceMark + `', 2)) >= ?::NUMBER)`
		since := strconv.FormatInt(query.Since.UnixMilli(), 10)
		args = append(args, since, since)
	}
	if query.FromToken > 0 {
		// An entry without a decimal token is not known to be lower, so it stays.
		condition += ` AND COALESCE(TRY_TO_NUMBER(` + entryLastToken + `) >= ?::NUMBER, TRUE)`
		args = append(args, strconv.FormatInt(query.FromToken, 10))
	}
	return condition, args
}

func readRefusal(row destination.Row) destination.Refusal {
	line := []byte(row[0].String)
	if row[1].String == "binary-base64" {
		// A line that was cut still decodes up to the cut.
		line, _ = base64.StdEncoding.DecodeString(row[0].String)
	}
	first, _, _ := strings.Cut(row[4].String, sinceMark)
	return destination.Refusal{Channel: row[7].String, Row: line, Column: row[2].String, Message: row[3].String, FirstToken: first, LastToken: row[5].String}
}

// explainNoRefusals asks the table why its error table gave nothing: how
// Snowflake answers when error logging is off is not documented.
func (s *Store) explainNoRefusals(ctx context.Context, name string, st statement, failure error) error {
	if failure != nil && !rejected(failure) && !errors.Is(failure, table.ErrMissing) {
		return failure
	}
	settings, err := s.settings(ctx, name)
	if err != nil {
		return err
	}
	switch logging, known := settings["error_logging"]; {
	case !isOn(logging) && (known || failure != nil):
		return fault.WithRemedy(errors.New("error logging is off, so refused rows are not kept"),
			askAdministrator(table.Alter(s.qualified(name), isOn(settings["is_iceberg"]))+" SET ERROR_LOGGING = TRUE;"))
	case failure != nil:
		return fault.WithRemedy(asRefusal(failure), st.remedy)
	}
	return nil
}
