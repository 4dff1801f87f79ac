package emulator

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// adminRequest has the fields of every action under /emulator/.
type adminRequest struct {
	Fault
	Delay     string    `json:"delay"`
	Table     string    `json:"table"`
	Channel   string    `json:"channel"`
	Text      string    `json:"text"`
	Privilege Privilege `json:"privilege"`
	Bytes     int       `json:"bytes"`
	Statement string    `json:"statement"`
}

// administer lets another process cause faults. It takes only the access token.
func (e *Emulator) administer(w http.ResponseWriter, r *http.Request) {
	if id, err := e.identify(bearer(r)); err != nil || id.kind != accessToken {
		jsonReply(http.StatusUnauthorized, object{"message": "send the emulator's token as Authorization: Bearer"}).send(w)
		return
	}
	var body adminRequest
	decoder := jsontext.NewDecoder(http.MaxBytesReader(w, r.Body, MaxRequestBytes), lenient)
	answer := object{}
	err := json.UnmarshalDecode(decoder, &body, lenient, json.RejectUnknownMembers(true))
	if err == nil || errors.Is(err, io.EOF) {
		err = e.perform(r.PathValue("action"), body, answer)
	}
	if err != nil {
		jsonReply(http.StatusBadRequest, object{"message": err.Error()}).send(w)
		return
	}
	jsonReply(http.StatusOK, answer).send(w)
}

func (e *Emulator) perform(action string, body adminRequest, answer object) error {
	switch action {
	case "inject":
		return e.injectRequested(body)
	case "invalidate":
		answer["channels"] = e.InvalidateChannels(body.Channel, cmp.Or(body.Code, CodeMustReopen))
	case "poison":
		if body.Text == "" {
			return errors.New("poison needs the text that marks a row")
		}
		e.Poison(body.Text)
	case "stall":
		e.StallCommits(body.Table)
	case "revoke", "grant":
		known := []Privilege{
			PrivilegeInsert, PrivilegeCreateTable, PrivilegeCreateView, PrivilegeCreateDynamicTable,
			PrivilegeOwnership, PrivilegeSelect, PrivilegeErrorTable, PrivilegeOperate,
		}
		if !slices.Contains(known, body.Privilege) {
			return fmt.Errorf("privilege %q is not one of %v", body.Privilege, known)
		}
		e.setRevoked(grant{body.Privilege, body.Table}, action == "revoke")
	case "no-warehouse":
		e.SetWarehouseAvailable(false)
	case "limit":
		e.SetRequestLimit(cmp.Or(body.Bytes, MaxRequestBytes))
	case "expire-tokens":
		e.ExpireTokens()
	case "expire-channels":
		return e.ExpireChannels(body.Channel)
	case "heal":
		e.Heal()
	case "sql":
		result, err := e.Query(body.Statement)
		answer["columns"], answer["rows"] = result.Columns, result.Rows
		return err
	case "report":
		answer["violations"], answer["counters"], answer["channels"] = e.Violations(), e.Counters(), e.Channels()
	default:
		return fmt.Errorf("there is no action %q; docs/emulator.md lists them", action)
	}
	return nil
}

func (e *Emulator) injectRequested(body adminRequest) (err error) {
	f := body.Fault
	if known := []Op{OpAny, OpHostname, OpToken, OpRefresh, OpOpen, OpAppend, OpStatus, OpDrop, OpSQL}; !slices.Contains(known, cmp.Or(f.Op, OpAny)) {
		return fmt.Errorf("op %q is not one of %v", f.Op, known)
	}
	if f.Status != 0 && (f.Status < 200 || f.Status > 599) {
		return fmt.Errorf("status %d is not between 200 and 599", f.Status)
	}
	f.Delay, err = time.ParseDuration(cmp.Or(body.Delay, "0s"))
	if err != nil {
		return fmt.Errorf("delay: %w; write it like 2s", err)
	}
	e.Inject(f)
	return nil
}
