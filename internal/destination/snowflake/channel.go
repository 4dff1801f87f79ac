package snowflake

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"spillway/internal/destination"
	"spillway/internal/record/fault"
	"spillway/internal/wait"
)

const sessionHeader = "X-Snowflake-Session"

// A channel is an open Snowpipe Streaming channel on a table's pipe.
type channel struct {
	store     *Store
	name      destination.ChannelName
	failovers int64 // how many there had been when it was opened
	pace      pacer

	continuation string // empty once an append has failed
	affinity     string // echoed from one append to the next, as Snowflake's own client does
}

// Open creates the channel or takes it over, discarding its uncommitted rows.
func (s *Store) Open(ctx context.Context, name destination.ChannelName) (destination.Channel, destination.Status, error) {
	if err := s.stopEvolution(ctx, name.Table); err != nil {
		return nil, destination.Status{}, s.channelError("open", name, err)
	}
	c, status, err := s.open(ctx, name, nil)
	if err != nil {
		return nil, status, s.channelError("open", name, err)
	}
	return c, status, nil
}

// Reset takes the channel over and overwrites its token.
func (s *Store) Reset(ctx context.Context, name destination.ChannelName, token string) (destination.Status, error) {
	_, status, err := s.open(ctx, name, &token)
	if err == nil && status.Token != token {
		// The answer may show the channel as it was before the request.
		_, status, err = s.open(ctx, name, nil)
	}
	if err == nil && status.Token != token {
		err = fmt.Errorf("its token is %q after it was set to %q; another process may be writing to it", status.Token, token)
	}
	return status, s.channelError("reset", name, err)
}

func (s *Store) channelError(action string, name destination.ChannelName, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s channel %s of %s: %w", action, name.Channel, s.qualified(name.Table), err)
}

func (s *Store) channelPath(name destination.ChannelName) string {
	return s.pipePath(name.Table) + "/channels/" + segment(name.Channel)
}

func (s *Store) open(ctx context.Context, name destination.ChannelName, token *string) (*channel, destination.Status, error) {
	c, status, err := s.openOnce(ctx, name, token)
	if errors.Is(err, destination.ErrFenced) {
		// The table may have been created or replaced a moment ago.
		c, status, err = s.openOnce(ctx, name, token)
	}
	if errors.Is(err, errNoPipe) {
		// Opening would have created the pipe, so it exists and this role cannot see it.
		err = fault.WithRemedy(fmt.Errorf("the role sees the table but may not load it: %w", asRefusal(err)), s.insertRemedy(name.Table))
	}
	return c, status, err
}

func (s *Store) openOnce(ctx context.Context, name destination.ChannelName, token *string) (*channel, destination.Status, error) {
	body, err := json.Marshal(struct {
		Token *string `json:"offset_token,omitzero"`
	}{token}, wireJSON)
	if err != nil {
		return nil, destination.Status{}, err
	}
	answer, err := s.ingest.send(ctx, request{
		method: http.MethodPut, path: "/v2/streaming/" + s.channelPath(name),
		query: url.Values{"requestId": {uuid.NewString()}}, body: body,
	})
	if err != nil {
		return nil, destination.Status{}, s.explainStreaming(ctx, name.Table, err)
	}
	opened, err := decode[struct {
		Continuation string         `json:"next_continuation_token"`
		Status       *channelStatus `json:"channel_status"`
	}](answer)
	if err == nil && opened.Status != nil {
		err = s.explainStreaming(ctx, name.Table, opened.Status.failure())
	}
	if err != nil {
		return nil, destination.Status{}, err
	}
	if opened.Status == nil || opened.Continuation == "" {
		return nil, destination.Status{}, errors.New("the answer lacks the channel's status or its continuation token")
	}
	c := &channel{store: s, name: name, failovers: s.ingest.failovers.Load(), continuation: opened.Continuation}
	return c, opened.Status.committed(), nil
}

var errFailedOver = fmt.Errorf("%w: Snowflake has moved its pipes", destination.ErrFenced)

func (c *channel) failedOver() bool { return c.failovers != c.store.ingest.failovers.Load() }

func (c *channel) Append(ctx context.Context, rows destination.Batch) error {
	return c.store.channelError("append to", c.name, c.append(ctx, rows))
}

func (c *channel) append(ctx context.Context, rows destination.Batch) error {
	switch {
	case c.continuation == "":
		return fmt.Errorf("%w: an earlier append failed", destination.ErrFenced)
	case c.failedOver():
		return errFailedOver
	case len(rows.Body) > destination.MaxRequest:
		return fmt.Errorf("%w: %d bytes, and the limit is %d", destination.ErrTooLarge, len(rows.Body), destination.MaxRequest)
	}
	if err := wait.For(ctx, c.pace.reserve(time.Now(), rows.Size)); err != nil {
		return err
	}
	next, err := c.send(ctx, rows)
	// Invariant 4: a failed append may have used the continuation token up, and
	// Snowflake answers 200 to other rows under a used token and drops them.
	if !errors.Is(err, destination.ErrTooLarge) {
		c.continuation = next
	}
	return err
}

// send returns the next continuation token, or none with an error.
func (c *channel) send(ctx context.Context, rows destination.Batch) (string, error) {
	answer, err := c.store.ingest.send(ctx, c.appendRequest(rows))
	c.pace.answered(time.Now())
	if err != nil {
		if refusal := asRefusal(err); refusal.fromIngest {
			refusal.message = "" // it may quote the rows
		}
		return "", c.store.explainStreaming(ctx, c.name.Table, err)
	}
	c.affinity = answer.header.Get(sessionHeader)
	receipt, err := decode[struct {
		Continuation string `json:"next_continuation_token"`
		Code         int64  `json:"status_code"`
	}](answer)
	if err != nil {
		return "", err
	}
	if receipt.Code != 0 || receipt.Continuation == "" {
		return "", fmt.Errorf("%w: the rows were not acknowledged (status code %d)", destination.ErrFenced, receipt.Code)
	}
	c.store.meter.rowBytes.Add(int64(rows.Size))
	c.store.meter.wireBytes.Add(int64(len(rows.Body)))
	return receipt.Continuation, nil
}

func (c *channel) appendRequest(rows destination.Batch) request {
	query := url.Values{"continuationToken": {c.continuation}, "requestId": {uuid.NewString()}}
	if rows.FirstToken != "" {
		query.Set("startOffsetToken", startToken(rows))
	}
	if rows.LastToken != "" {
		query.Set("endOffsetToken", rows.LastToken)
	}
	header := http.Header{"Content-Encoding": {"zstd"}, "X-Snowflake-Uncompressed-Content-Length": {strconv.Itoa(rows.Size)}}
	if c.affinity != "" {
		header.Set(sessionHeader, c.affinity)
	}
	return request{
		method: http.MethodPost, path: "/v2/streaming/data/" + c.store.channelPath(c.name) + "/rows",
		query: query, header: header, contentType: "application/x-ndjson", body: rows.Body, timeout: slowTimeout,
	}
}

func (c *channel) Status(ctx context.Context) (destination.Status, error) {
	status, err := c.store.poller(c.name.Table).status(ctx, c.name.Channel)
	if c.failedOver() {
		err = errFailedOver
	} else if err == nil {
		err = c.store.explainStreaming(ctx, c.name.Table, status.failure())
	}
	if err != nil {
		return destination.Status{}, c.store.channelError("read the status of", c.name, err)
	}
	return status.committed(), nil
}

// Peek reads a channel's status without disturbing its writer. A channel that
// waits to be opened again still reports what it has committed.
func (s *Store) Peek(ctx context.Context, name destination.ChannelName) (destination.Status, error) {
	status, err := s.poller(name.Table).status(ctx, name.Channel)
	switch {
	case errors.Is(err, errNoPipe):
		// The first open makes the pipe, so this table has never had a channel.
		err = destination.ErrChannelLost
	case err == nil && (status.Code == codeNoPipe || status.Code == codeNoTable):
		err = s.explainStreaming(ctx, name.Table, status.failure())
	}
	if err != nil {
		return destination.Status{}, s.channelError("read the status of", name, err)
	}
	return status.committed(), nil
}
