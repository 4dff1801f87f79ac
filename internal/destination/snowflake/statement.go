package snowflake

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"spillway/internal/destination"
	"spillway/internal/record/fault"
	"spillway/internal/table"
	"spillway/internal/wait"
)

const (
	statementsPath  = "/api/v2/statements"
	metadataTimeout = 2 * time.Minute
	queryTimeout    = time.Hour
	cancelTimeout   = 2 * time.Second
)

// A statement is one request to the SQL API.
type statement struct {
	text        string
	args        []string
	onWarehouse bool
	remedy      string // for a missing privilege
}

func (st statement) timeout() time.Duration {
	if st.onWarehouse {
		return queryTimeout
	}
	return metadataTimeout
}

type binding struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

type parameters struct {
	// RowLimit is always 0. One that is set on the user or the account would cut results short, with no sign of it.
	RowLimit int    `json:"rows_per_resultset"`
	QueryTag string `json:"query_tag,omitempty"`
}

// execute runs a statement to its end, and returns the result's first partition.
func (s *Store) execute(ctx context.Context, st statement) (*result, error) {
	ctx, cancel := context.WithTimeout(ctx, st.timeout()+slowTimeout)
	defer cancel()
	answer, err := s.submit(ctx, st)
	if err == nil && answer.status == http.StatusAccepted {
		answer, err = s.await(ctx, answer)
	}
	if err != nil {
		return nil, s.explainStatement(st, err)
	}
	r, err := decodeResult(answer)
	if err == nil && len(r.Meta.Columns) == 0 {
		err = errors.New("the answer holds no result")
	}
	return &r, err
}

func (s *Store) submit(ctx context.Context, st statement) (response, error) {
	body := struct {
		Statement  string             `json:"statement"`
		Timeout    int                `json:"timeout"`
		Database   string             `json:"database"`
		Schema     string             `json:"schema"`
		Role       string             `json:"role,omitempty"`
		Warehouse  string             `json:"warehouse,omitempty"`
		Bindings   map[string]binding `json:"bindings,omitempty"`
		Parameters parameters         `json:"parameters"`
	}{
		Statement: st.text, Timeout: int(st.timeout().Seconds()), Database: s.database, Schema: s.schema, Role: s.role,
		Bindings:   map[string]binding{},
		Parameters: parameters{QueryTag: s.queryTag},
	}
	for i, arg := range st.args {
		body.Bindings[strconv.Itoa(i+1)] = binding{"TEXT", arg}
	}
	query := url.Values{"requestId": {uuid.NewString()}}
	if st.onWarehouse {
		s.meter.warehouseStatements.Add(1)
		body.Warehouse = s.warehouse
		query.Set("async", "true") // only a handle lets us cancel, and a warehouse costs while it runs
	}
	encoded, err := json.Marshal(body, wireJSON)
	if err != nil {
		return response{}, err
	}
	r := request{method: http.MethodPost, path: statementsPath, query: query, body: encoded, timeout: slowTimeout}
	return s.client.resend(ctx, func() (response, error) {
		defer query.Set("retry", "true") // so that a resend does not run it twice
		return s.client.toAccountOnce(ctx, r)
	})
}

// await polls for the result of an accepted statement, and cancels one that it abandons.
func (s *Store) await(ctx context.Context, accepted response) (response, error) {
	pending, err := decodeResult(accepted)
	if err != nil || pending.Handle == "" {
		return response{}, errors.New("the statement was accepted without a handle")
	}
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		answer, err := s.client.toAccount(ctx, request{method: http.MethodGet, path: pending.path(), timeout: slowTimeout})
		if answer.status == http.StatusAccepted || answer.status == http.StatusTooManyRequests {
			err = wait.For(ctx, max(pause, asRefusal(err).retryAfter))
			if err == nil {
				continue
			}
		}
		if err != nil && answer.status != http.StatusUnprocessableEntity {
			s.cancel(ctx, pending)
		}
		return answer, err
	}
}

func (s *Store) cancel(ctx context.Context, pending result) {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer stop()
	if _, err := s.client.toAccountOnce(ctx, request{method: http.MethodPost, path: pending.path() + "/cancel"}); err != nil {
		s.log.Debug("could not cancel a statement", "query", pending.Handle, "error", err)
	}
}

// One code stands for every kind of missing object; only the message names the kind.
var missingObject = regexp.MustCompile(`(?i)\b(database|schema|warehouse|table|view|object) (?:'|does not exist)`)

func (r *refusal) missingKind() string {
	if r.code != "002003" && r.code != "002043" && r.code != "390201" {
		return ""
	}
	kind := "object"
	if m := missingObject.FindStringSubmatch(r.message); m != nil {
		kind = strings.ToLower(m[1])
	}
	if kind == "object" && r.code != "002003" {
		return "schema" // SHOW ... IN SCHEMA, or the request's own context
	}
	return kind
}

func (s *Store) explainStatement(st statement, err error) error {
	r := asRefusal(err)
	switch missing := r.missingKind(); {
	case r.lacksWarehouse():
		return fault.WithRemedy(err, s.warehouseRemedy())
	case missing == "database", missing == "schema":
		return fault.WithRemedy(err, s.schemaRemedy())
	case missing != "":
		return fmt.Errorf("%w: %w", table.ErrMissing, err)
	case r.lacksPrivilege() && st.remedy != "":
		return fault.WithRemedy(err, st.remedy)
	case r.lacksPrivilege():
		return fault.WithRemedy(err, askAdministrator(s.grantUsage()))
	}
	return s.explainAccess(err)
}

func (r *refusal) lacksWarehouse() bool {
	return r.missingKind() == "warehouse" || r.sqlState == "57P03" || r.code == "000606" || r.code == "090064" || r.code == "090073"
}

func (r *refusal) lacksPrivilege() bool { return r.sqlState == "42501" || r.code == "003001" }

// rejected reports whether Snowflake found fault with the statement itself, in a
// way that has no explanation yet and that trying again will not end.
func rejected(err error) bool {
	return asRefusal(err).lasts() && !fault.NeedsOperator(err) && !errors.Is(err, table.ErrMissing)
}

// Is makes a refusal that is no outage a destination.ErrDenied.
func (r *refusal) Is(target error) bool {
	return target == destination.ErrDenied && (r.lasts() || r.lacksWarehouse() || r.lacksPrivilege())
}

func (r *refusal) lasts() bool {
	// These classes are connection trouble, rollbacks, cancellations and internal errors.
	return r.status == http.StatusUnprocessableEntity && !slices.Contains([]string{"08", "40", "57", "XX"}, r.sqlState[:min(2, len(r.sqlState))])
}
