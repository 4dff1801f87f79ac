package destinationtest

import (
	"crypto/rand"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"spillway/internal/destination"
	"spillway/internal/table"
)

func (f fixture) wantStatus(got, want destination.Status) {
	f.Helper()
	if got != want {
		f.Errorf("got status %+v, want %+v", got, want)
	}
}

func commitsInOrder(f fixture) {
	name := f.create(idOnly...)
	channel, fresh := f.open(name)
	if fresh.Token != "" || fresh.Refused != 0 || f.now().Sub(time.UnixMilli(fresh.Created)).Abs() > time.Minute {
		f.Errorf("a new channel reports %+v", fresh)
	}
	first := batch(0, `{"ID":1}`, `{"id":2}`)
	f.must(channel.Append(f.Context(), first))
	clear(first.Body) // the batch is the caller's again
	want := destination.Status{Token: "2", Created: fresh.Created}
	f.wantStatus(f.load(channel, 2, `{"ID":3,"NO_SUCH_COLUMN":true}`), want)

	channel, reopened := f.open(name)
	f.wantStatus(reopened, want)
	f.load(channel, 3, `{"ID":4}`)
	f.wantIDs(name, "1", "2", "3", "4")
}

func keepsChannelsApart(f fixture) {
	name := f.create(idOnly...)
	names := []destination.ChannelName{name, {Table: name.Table, Channel: "B"}, f.create(idOnly...)}
	var channels []destination.Channel
	for _, name := range names {
		channel, _ := f.open(name)
		channels = append(channels, channel)
	}
	for i, channel := range channels {
		f.load(channel, 10*i, `{"ID":1}`)
	}
	for i, want := range []string{"0", "10", "20"} {
		status, err := channels[i].Status(f.Context())
		f.must(err)
		if status.Token != want {
			f.Errorf("%v has token %q, want %q", names[i], status.Token, want)
		}
	}
	f.wantIDs(name, "1", "1")
}

func fencesLastWriter(f fixture) {
	name := f.create(idOnly...)
	old, _ := f.open(name)
	f.load(old, 0, `{"ID":0}`)
	f.must(old.Append(f.Context(), batch(1, `{"ID":1}`)))

	successor, status := f.open(name)
	f.wantError("the old writer's Append", old.Append(f.Context(), batch(2, `{"ID":99}`)), destination.ErrFenced)
	// The batch in flight was either stored or thrown away, and the token says which.
	if status.Token == "0" {
		f.must(successor.Append(f.Context(), batch(1, `{"ID":1}`)))
	}
	f.load(successor, 2, `{"ID":2}`)
	f.wantIDs(name, "0", "1", "2")
}

// refusesFencedFirstAppend is what the Writer does to learn whether appends reach the server.
func refusesFencedFirstAppend(f fixture) {
	name := f.create(table.Column{Name: "ID", Type: integer}) // it would take an empty row
	fenced, _ := f.open(name)
	successor, _ := f.open(name)
	f.wantError("Append", fenced.Append(f.Context(), batch(0, `{}`)), destination.ErrFenced)
	if status := f.load(successor, 1, `{"ID":1}`); status.Refused != 0 {
		f.Errorf("%d rows counted as refused", status.Refused)
	}
	f.wantIDs(name, "1")
}

func resetsToken(f fixture) {
	name := f.create(idOnly...)
	old, _ := f.open(name)
	want := f.load(old, 50, `{"ID":1}`)
	for _, want.Token = range []string{"7", "-1", "900"} {
		status, err := f.store.Reset(f.Context(), name, want.Token)
		f.must(err)
		f.wantStatus(status, want)
		status, err = f.store.Peek(f.Context(), name)
		f.must(err)
		f.wantStatus(status, want)
		_, status = f.open(name)
		f.wantStatus(status, want)
	}
	f.wantError("the old writer's Append", old.Append(f.Context(), batch(51, `{"ID":2}`)), destination.ErrFenced)
	_, status := f.open(name)
	f.wantStatus(status, want)
	f.wantIDs(name, "1")

	name.Channel = "NEVER_OPENED"
	_, err := f.store.Reset(f.Context(), name, "3")
	f.must(err)
	if _, status = f.open(name); status.Token != "3" {
		f.Errorf("a channel made by Reset has token %q, want 3", status.Token)
	}
}

func keepsLongTokens(f fixture) {
	name := f.create(idOnly...)
	name.Channel = strings.Repeat("LONG-NAME_", 25)
	channel, _ := f.open(name)
	b := batch(0, `{"ID":1}`)
	b.LastToken = "9223372036854775807:" + strings.Repeat("aB3-", 25)
	want := f.commit(channel, b)
	_, got := f.open(name)
	f.wantStatus(got, want)
}

func peeksQuietly(f fixture) {
	name := f.create(idOnly...)
	_, err := f.store.Peek(f.Context(), name)
	f.wantError("Peek at a table without channels", err, destination.ErrChannelLost)

	channel, _ := f.open(name)
	want := f.load(channel, 0, `{"ID":1}`)
	got, err := f.store.Peek(f.Context(), name)
	f.must(err)
	f.wantStatus(got, want)
	f.load(channel, 1, `{"ID":2}`)

	name.Channel = "NEVER_OPENED"
	for range 2 { // peeking must not create it
		_, err = f.store.Peek(f.Context(), name)
		f.wantError("Peek at an unknown channel", err, destination.ErrChannelLost)
	}
}

func refusesLargeBatch(f fixture) {
	name := f.create(idOnly[0], table.Column{Name: "NOISE", Type: text})
	channel, _ := f.open(name)
	noise := make([]byte, destination.MaxRequest+1)
	_, err := rand.Read(noise)
	f.must(err)
	large := batch(0, `{"ID":1,"NOISE":"`+base64.StdEncoding.EncodeToString(noise)+`"}`)
	f.wantError("Append", channel.Append(f.Context(), large), destination.ErrTooLarge)
	f.load(channel, 1, `{"ID":2}`)
	f.wantIDs(name, "2")
}

// wantRefused waits for as many refusals as rows, and returns them sorted by row.
func (f fixture) wantRefused(query destination.RefusalQuery, rows ...string) []destination.Refusal {
	f.Helper()
	var found []destination.Refusal
	f.await("the refusals", func() bool {
		found = nil
		for refusal, err := range f.store.Refusals(f.Context(), query) {
			f.must(err)
			found = append(found, refusal)
		}
		return len(found) >= len(rows)
	})
	slices.SortFunc(found, func(a, b destination.Refusal) int { return slices.Compare(a.Row, b.Row) })
	var got []string
	for _, refusal := range found {
		got = append(got, string(refusal.Row))
	}
	if !slices.Equal(got, rows) {
		f.Fatalf("refusals of %+v\n got %q\nwant %q", query, got, rows)
	}
	return found
}

func keepsRefusals(f fixture) {
	name := f.create(idOnly...)
	channel, _ := f.open(name)
	mismatch, lacking, broken, binary := `{"ID": "ten", "n": 1.50}`, `{"OTHER":1}`, `{"broken`, "{\"x\":\"\xff\"}"
	status := f.load(channel, 10, `{"ID":1}`, mismatch, lacking, broken, binary, `{"ID":2}`)
	if status.Refused != 4 {
		f.Errorf("%d rows counted as refused, want 4", status.Refused)
	}
	f.wantIDs(name, "1", "2")

	refusals := f.wantRefused(destination.RefusalQuery{ChannelName: name}, mismatch, lacking, broken, binary)
	for _, r := range refusals {
		if r.Message == "" || r.FirstToken != "10" || r.LastToken != "15" {
			f.Errorf("the refusal of %q has message %q and bounds %q to %q", r.Row, r.Message, r.FirstToken, r.LastToken)
		}
	}
	if refusals[0].Column != "ID" {
		f.Errorf("the mismatch names column %q, want ID", refusals[0].Column)
	}

	channel, reopened := f.open(name)
	f.wantStatus(reopened, status)
	if status = f.load(channel, 16, mismatch); status.Refused != 5 {
		f.Errorf("%d rows counted as refused after reopening, want 5", status.Refused)
	}
}

func selectsRefusals(f fixture) {
	const early, late = `{"ID":"early"}`, `{"ID":"late"}`
	name := f.create(idOnly...)
	other, _ := f.open(destination.ChannelName{Table: name.Table, Channel: "OTHER"})
	f.load(other, 500, `{"ID":"elsewhere"}`)
	channel, _ := f.open(name)
	start := f.now()
	loadSince := func(since time.Time, first int, rows ...string) {
		b := batch(first, rows...)
		b.Since = since
		f.commit(channel, b)
	}
	loadSince(start, 9, early)
	f.wantRefused(destination.RefusalQuery{ChannelName: name}, early)

	seen := f.now()
	var between time.Time
	f.await("the clock to move", func() bool {
		between = f.now()
		return between.Sub(seen) > 2*time.Millisecond
	})
	loadSince(between, 99, late, `{"ID":1}`)

	f.wantRefused(destination.RefusalQuery{ChannelName: name, Since: start}, early, late)
	if first := f.wantRefused(destination.RefusalQuery{ChannelName: name, Since: between}, late)[0].FirstToken; first != "99" {
		f.Errorf("the batch's first token came back as %q, want 99", first)
	}
	f.wantRefused(destination.RefusalQuery{ChannelName: name, Since: between.Add(time.Hour)})
	f.wantRefused(destination.RefusalQuery{ChannelName: name, FromToken: 9}, early, late)
	f.wantRefused(destination.RefusalQuery{ChannelName: name, FromToken: 10}, late) // as text, "9" sorts after "10"
	f.wantRefused(destination.RefusalQuery{ChannelName: name, FromToken: 100}, late)
	f.wantRefused(destination.RefusalQuery{ChannelName: name, FromToken: 101})

	// One statement for several channels keeps each one's bounds.
	otherQuery := destination.RefusalQuery{ChannelName: destination.ChannelName{Table: name.Table, Channel: "OTHER"}}
	f.wantRefused(otherQuery, `{"ID":"elsewhere"}`)
	var got []string
	for refusal, err := range f.store.Refusals(f.Context(), destination.RefusalQuery{ChannelName: name, Since: start, FromToken: 10}, otherQuery) {
		f.must(err)
		got = append(got, refusal.Channel+" "+string(refusal.Row))
	}
	if len(got) != 2 || !slices.Contains(got, name.Channel+" "+late) || !slices.Contains(got, `OTHER {"ID":"elsewhere"}`) {
		f.Errorf("the refusals of two channels are %q", got)
	}
}
