package emulator

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"github.com/klauspost/compress/gzip"
)

// keptResults is how many statements can still be polled, paged or resent.
const keptResults = 512

type statementRequest struct {
	Statement  string             `json:"statement"`
	Timeout    int                `json:"timeout"`
	Database   string             `json:"database"`
	Schema     string             `json:"schema"`
	Warehouse  string             `json:"warehouse"`
	Role       string             `json:"role"`
	Bindings   map[string]binding `json:"bindings"`
	Parameters struct {
		RowsPerResultSet *int   `json:"rows_per_resultset"`
		QueryTag         string `json:"query_tag"`
	} `json:"parameters"`
}

// An execution is a finished statement. Only polled changes after it is made.
type execution struct {
	handle, requestID string
	created           time.Time
	failure           *sqlError
	result            *resultSet
	// partitions are JSON arrays of rows. There is at least one.
	partitions []jsontext.Value
	rowCounts  []int
	polled     bool
}

// A resultCache holds the latest executions, oldest first. It is guarded by Emulator.mu.
type resultCache []*execution

func (e *Emulator) findExecution(match func(*execution) bool) *execution {
	e.mu.Lock()
	defer e.mu.Unlock()
	if i := slices.IndexFunc(e.results, match); i >= 0 {
		return e.results[i]
	}
	return nil
}

func (e *Emulator) submitStatement(r *request) *reply {
	id, refusal := e.authenticate(r)
	if refusal != nil {
		return refusal
	}
	var body statementRequest
	if err := json.Unmarshal(r.body, &body, lenient); err != nil || body.Statement == "" {
		return e.malformed(r, "The body must hold a statement, and bindings whose values are strings.")
	}
	e.locked(func() { e.counters.QueryTags[body.Parameters.QueryTag]++ })
	if !id.hasRole(body.Role) {
		return e.roleRefused(r, body.Role)
	}
	query := r.URL.Query()
	requestID := query.Get("requestId")
	if requestID != "" && uuid.Validate(requestID) != nil {
		return e.malformed(r, "The requestId is not a UUID.")
	}
	e.storeMu.Lock()
	defer e.storeMu.Unlock()
	x := e.findExecution(func(x *execution) bool { return x.requestID == requestID })
	if x == nil || requestID == "" || query.Get("retry") != "true" {
		x = e.execute(r, body)
		if r.Context().Err() != nil && x.failure != nil {
			return cutConnection // It was interrupted, so a retry must run it again.
		}
		e.locked(func() {
			e.results = append(slices.Delete(e.results, 0, max(0, len(e.results)+1-keptResults)), x)
		})
	}
	if e.opts.AsyncSQL || query.Get("async") == "true" {
		return x.stillRunning()
	}
	return x.outcome()
}

func (e *Emulator) execute(r *request, body statementRequest) *execution {
	s := &session{emulator: e, role: body.Role, database: body.Database, schema: body.Schema, warehouse: body.Warehouse}
	for i := range len(body.Bindings) {
		s.bindings = append(s.bindings, body.Bindings[strconv.Itoa(i+1)])
	}
	x := &execution{handle: uuid.NewString(), requestID: r.URL.Query().Get("requestId"), created: time.Now()}
	var err error
	x.result, err = s.run(r.Context(), body.Statement)
	if err == nil {
		if limit := *cmp.Or(body.Parameters.RowsPerResultSet, &e.opts.RowsPerResultSet); limit > 0 {
			x.result.rows = x.result.rows[:min(limit, len(x.result.rows))]
		}
		err = x.partition(e.opts.PartitionRows)
	}
	if err != nil {
		x.failure = asSQLError(err)
	}
	return x
}

func (x *execution) partition(size int) error {
	for rows := range slices.Chunk(x.result.rows, size) {
		encoded, err := json.Marshal(rows, lenient)
		if err != nil {
			return err
		}
		x.partitions, x.rowCounts = append(x.partitions, encoded), append(x.rowCounts, len(rows))
	}
	if len(x.partitions) == 0 {
		x.partitions, x.rowCounts = []jsontext.Value{[]byte("[]")}, []int{0}
	}
	x.result.rows = nil
	return nil
}

func (x *execution) status(code, message string) object {
	return object{
		"code": code, "message": message, "createdOn": x.created.UnixMilli(),
		"statementHandle": x.handle, "statementStatusUrl": "/api/v2/statements/" + x.handle,
	}
}

func (x *execution) stillRunning() *reply {
	return jsonReply(http.StatusAccepted, x.status("333334", "Asynchronous execution in progress."))
}

func (x *execution) outcome() *reply {
	if x.failure != nil {
		body := x.status(fmt.Sprintf("%06d", x.failure.code), x.failure.message)
		body["sqlState"] = x.failure.state
		return jsonReply(http.StatusUnprocessableEntity, body)
	}
	var rowTypes, partitions []object
	for _, c := range x.result.columns {
		rowTypes = append(rowTypes, c.rowType())
	}
	total := 0
	for i, count := range x.rowCounts {
		partitions = append(partitions, object{"rowCount": count, "uncompressedSize": len(x.partitions[i])})
		total += count
	}
	body := x.status("090001", executed)
	body["sqlState"], body["data"] = "00000", x.partitions[0]
	body["resultSetMetaData"] = object{"numRows": total, "format": "jsonv2", "rowType": rowTypes, "partitionInfo": partitions}
	if x.result.stats != nil {
		body["stats"] = x.result.stats
	}
	return jsonReply(http.StatusOK, body)
}

// execution returns the statement that the path names, or else the refusal.
func (e *Emulator) execution(r *request) (*execution, *reply) {
	if _, refusal := e.authenticate(r); refusal != nil {
		return nil, refusal
	}
	x := e.findExecution(func(x *execution) bool { return x.handle == r.PathValue("handle") })
	if x == nil {
		return nil, e.failure(r, http.StatusNotFound, "000709", "Statement "+r.PathValue("handle")+" not found")
	}
	return x, nil
}

func (e *Emulator) pollStatement(r *request) *reply {
	x, refusal := e.execution(r)
	if refusal != nil {
		return refusal
	}
	var polled bool
	e.locked(func() { polled, x.polled = x.polled, true })
	number := r.URL.Query().Get("partition")
	switch {
	case e.opts.AsyncSQL && !polled:
		return x.stillRunning()
	case number == "" || number == "0":
		return x.outcome()
	}
	n, err := strconv.Atoi(number)
	if err != nil || n < 0 || n >= len(x.partitions) {
		return e.malformed(r, "The result has no partition %s.", number)
	}
	answer := jsonReply(http.StatusOK, object{"data": x.partitions[n]})
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(answer.body) // Writing to memory cannot fail.
	_ = writer.Close()
	answer.body = packed.Bytes()
	answer.header.Set("Content-Encoding", "gzip")
	return answer
}

// cancelStatement always comes too late: a statement has run by the time it has a handle.
func (e *Emulator) cancelStatement(r *request) *reply {
	x, refusal := e.execution(r)
	if refusal != nil {
		return refusal
	}
	return jsonReply(http.StatusOK, x.status("000605", "Identified SQL statement is not currently executing."))
}
