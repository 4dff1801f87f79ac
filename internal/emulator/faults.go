package emulator

import (
	"bytes"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"
)

// An Op is a kind of request.
type Op string

// The operations. OpSQL includes polls and result partitions.
const (
	OpAny      Op = "any"
	OpHostname Op = "hostname"
	OpToken    Op = "token"
	OpRefresh  Op = "refresh"
	OpOpen     Op = "open"
	OpAppend   Op = "append"
	OpStatus   Op = "status"
	OpDrop     Op = "drop"
	OpSQL      Op = "sql"
)

// Codes of HTTP errors and values of channel_status_code.
const (
	CodeSuccess                = "SUCCESS"
	CodeStaleToken             = "STALE_CONTINUATION_TOKEN_SEQUENCER"
	CodeStalePipe              = "STALE_PIPE_CACHE"
	CodeNoAccept               = "391902"
	CodeRoleNotGranted         = "390186"
	CodeNoChannel              = "ERR_CHANNEL_DOES_NOT_EXIST_OR_IS_NOT_AUTHORIZED"
	CodeChannelGone            = "ERR_CHANNEL_NO_LONGER_EXISTS"
	CodeNoPipe                 = "ERR_PIPE_DOES_NOT_EXIST_OR_NOT_AUTHORIZED"
	CodeNoTable                = "ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED"
	CodeNoSchema               = "ERR_SCHEMA_DOES_NOT_EXIST_OR_NOT_AUTHORIZED"
	CodeUncommittedData        = "ERR_CHANNEL_HAS_UNCOMMITTED_DATA"
	CodeOpenInProgress         = "ERR_OPEN_CHANNEL_IN_PROGRESS"
	CodeInvalidPipe            = "ERR_PIPE_IN_INVALID_STATE"
	CodeTooLarge               = "REQUEST_BODY_TOO_LARGE"
	CodeRetry                  = "ERR_GENERAL_EXCEPTION_RETRY_REQUEST"
	CodeInvalidRowSequencer    = "ERR_CHANNEL_HAS_INVALID_ROW_SEQUENCER"
	CodeInvalidClientSequencer = "ERR_CHANNEL_HAS_INVALID_CLIENT_SEQUENCER"
	CodeMustReopen             = "ERR_CHANNEL_MUST_BE_REOPENED"
	CodeRowSequenceGap         = "ERR_CHANNEL_MUST_BE_REOPENED_DUE_TO_ROW_SEQ_GAP"
	CodeTooManyColumns         = "ERR_CHANNEL_SCHEMA_EVOLUTION_TOO_MANY_COLUNS" // Snowflake's spelling
	CodeBadColumnName          = "ERR_CHANNEL_SCHEMA_EVOLUTION_INVALID_COLUMN_NAME"
)

// A Fault spoils matching requests. With a Status it answers so. With only a
// Delay it slows the request. With neither it cuts the connection.
type Fault struct {
	// Op is the kind of request; empty means OpAny.
	Op Op `json:"op"`
	// Match must occur in the path, in the body of a status request or in the SQL statement.
	Match string `json:"match"`
	// Status is the HTTP status of the answer.
	Status int `json:"status"`
	// Code goes into a JSON error body. Without Code or Body the answer is empty.
	Code string `json:"code"`
	// Body is sent as it is, instead of an error body.
	Body string `json:"body"`
	// RetryAfter is sent as the Retry-After header.
	RetryAfter string `json:"retry_after"`
	// Times is how many requests are spoiled; 0 means all until the fault is cleared.
	Times int `json:"times"`
	// AfterEffect does the request's work first, so that only the answer is spoiled.
	AfterEffect bool `json:"after_effect"`
	// Delay passes before the answer.
	Delay time.Duration `json:"-"`
}

// A Privilege is a right that can be taken from every user.
type Privilege string

// The privileges.
const (
	// PrivilegeInsert covers opening and appending, and INSERT, UPDATE, DELETE and TRUNCATE.
	PrivilegeInsert Privilege = "insert"
	// PrivilegeCreateTable covers CREATE TABLE.
	PrivilegeCreateTable Privilege = "create_table"
	// PrivilegeCreateView covers CREATE VIEW.
	PrivilegeCreateView Privilege = "create_view"
	// PrivilegeCreateDynamicTable covers CREATE DYNAMIC TABLE.
	PrivilegeCreateDynamicTable Privilege = "create_dynamic_table"
	// PrivilegeOwnership covers altering, replacing and dropping a table or a view.
	PrivilegeOwnership Privilege = "ownership"
	// PrivilegeSelect covers reading a table and its error table.
	PrivilegeSelect Privilege = "select"
	// PrivilegeErrorTable covers reading and truncating the error table.
	PrivilegeErrorTable Privilege = "error_table"
	// PrivilegeOperate covers the channels of a custom pipe, which is named in place of a table.
	PrivilegeOperate Privilege = "operate"
)

type grant struct {
	privilege Privilege
	table     string
}

// trouble is what has been made to go wrong. It is guarded by Emulator.mu.
type trouble struct {
	faults       []*Fault
	poisons      []*string
	stalls       []*string
	revoked      map[grant]bool
	noWarehouse  bool
	requestLimit int
}

// Inject adds a fault and returns a function that clears it. The oldest matching fault applies.
func (e *Emulator) Inject(f Fault) (remove func()) { return enlist(e, &e.trouble.faults, &f) }

// Poison makes any row that contains text invalidate its channel at commit with
// CodeTooManyColumns. Its batch and all later ones are discarded.
func (e *Emulator) Poison(text string) (remove func()) { return enlist(e, &e.trouble.poisons, &text) }

// StallCommits keeps the table's batches pending until resume is called.
func (e *Emulator) StallCommits(table string) (resume func()) {
	return enlist(e, &e.trouble.stalls, &table)
}

func enlist[T any](e *Emulator, list *[]*T, item *T) (remove func()) {
	e.locked(func() { *list = append(*list, item) })
	return func() {
		e.locked(func() { *list = slices.DeleteFunc(*list, func(x *T) bool { return x == item }) })
		e.wakeCommitter()
	}
}

// InvalidateChannels discards the pending batches of matching channels, which
// report code until they are opened again. It returns how many matched.
func (e *Emulator) InvalidateChannels(channel, code string) int {
	e.storeMu.Lock()
	defer e.storeMu.Unlock()
	e.mu.Lock()
	defer e.mu.Unlock()
	matched := 0
	for key, ch := range e.channels {
		if key.matches(channel) {
			ch.Code, ch.pending = code, nil
			matched++
		}
	}
	return matched
}

// ExpireChannels deletes matching channels with their offset tokens, as 30 idle days do.
func (e *Emulator) ExpireChannels(channel string) error {
	e.storeMu.Lock()
	defer e.storeMu.Unlock()
	return e.deleteChannels(func(key channelKey) bool { return key.matches(channel) })
}

// ExpireTokens ends every scoped token and OAuth access token issued so far.
func (e *Emulator) ExpireTokens() {
	e.locked(func() {
		e.signingKey = []byte(rand.Text())
		clear(e.oauthTokens)
	})
}

// SetToken replaces the accepted access token, and ends all scoped tokens.
func (e *Emulator) SetToken(token string) {
	e.locked(func() { e.accessToken, e.signingKey = token, []byte(rand.Text()) })
}

// Revoke takes a privilege on a table away.
func (e *Emulator) Revoke(p Privilege, table string) { e.setRevoked(grant{p, table}, true) }

// Grant gives a privilege on a table back.
func (e *Emulator) Grant(p Privilege, table string) { e.setRevoked(grant{p, table}, false) }

func (e *Emulator) setRevoked(g grant, revoked bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if g.table == "" {
		maps.DeleteFunc(e.trouble.revoked, func(old grant, _ bool) bool { return old.privilege == g.privilege })
	}
	e.trouble.revoked[g] = revoked
}

// SetWarehouseAvailable says whether statements that need a warehouse can have one.
func (e *Emulator) SetWarehouseAvailable(available bool) {
	e.locked(func() { e.trouble.noWarehouse = !available })
}

// SetRequestLimit lowers the size limit of an append, which starts at MaxRequestBytes.
func (e *Emulator) SetRequestLimit(size int) {
	e.locked(func() { e.trouble.requestLimit = min(size, MaxRequestBytes) })
}

// Heal clears all faults, poisons and stalls, and restores privileges, the warehouse and the size limit.
func (e *Emulator) Heal() {
	e.locked(func() { e.trouble = noTrouble() })
	e.wakeCommitter()
}

func noTrouble() trouble { return trouble{revoked: map[grant]bool{}, requestLimit: MaxRequestBytes} }

// takeFault uses up and returns the fault for a request, if there is one.
func (t *trouble) takeFault(op Op, path, text string) (Fault, bool) {
	for i, f := range t.faults {
		if f.Op != op && f.Op != OpAny && f.Op != "" {
			continue
		}
		if !strings.Contains(path, f.Match) && !strings.Contains(text, f.Match) {
			continue
		}
		if f.Times == 1 {
			t.faults = slices.Delete(t.faults, i, i+1)
		} else if f.Times > 1 {
			f.Times--
		}
		return *f, true
	}
	return Fault{}, false
}

func (t *trouble) allows(p Privilege, table tableName) bool {
	for _, name := range []string{table.String(), table.Table, ""} {
		if revoked, ok := t.revoked[grant{p, name}]; ok {
			return !revoked
		}
	}
	return true
}

func (t *trouble) stalled(table tableName) bool {
	return slices.ContainsFunc(t.stalls, func(name *string) bool {
		return *name == "" || *name == table.Table || *name == table.String()
	})
}

func (e *Emulator) poisoned(rows []byte) bool {
	e.mu.Lock()
	poisons := slices.Clone(e.trouble.poisons)
	e.mu.Unlock()
	return slices.ContainsFunc(poisons, func(text *string) bool { return bytes.Contains(rows, []byte(*text)) })
}
