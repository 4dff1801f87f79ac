//go:build interop

package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"spillway/test/rig"
)

// A tab is a page of the console in headless Chromium. A script error fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func browse(s site) tab {
	t := s.t
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("SPILLWAY_TEST_BROWSER"), "chromium"))
	if err != nil {
		t.Fatalf("%v. Install Chromium, or name it in SPILLWAY_TEST_BROWSER.", err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 2*rig.Patience)
	t.Cleanup(cancel)
	ctx, stop := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1400, 1200), chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(rig.Patience))...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	b := tab{t, ctx}
	b.do(chromedp.Navigate(s.url))
	b.eval(`window.faults = []; for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"])
		addEventListener(kind, (e) => faults.push(kind + ": " + (e.message ?? e.reason ?? e.violatedDirective)), true)`)
	t.Cleanup(func() { rig.Equal(t, "the page's errors", b.eval(`window.faults?.join() ?? ""`), "") })
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	rig.Check(b.t, chromedp.Do(b.ctx, steps...))
}

func (b tab) eval(script string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf("String(eval(%q))", script)))
	rig.Check(b.t, err)
	return result
}

// click aims at a point, so it waits for the answers that would move its target.
func (b tab) click(selector chromedp.CSS) {
	b.t.Helper()
	b.do(chromedp.WaitEnabled(selector))
	rig.EventuallyEqual(b.t, "the busy part of the page", func() string { return b.eval(`document.querySelector("[aria-busy=true]")?.id ?? ""`) }, "")
	b.do(chromedp.Click(selector))
}

// shows waits until the first match of a selector shows the text.
func (b tab) shows(selector, text string) {
	b.t.Helper()
	rig.EventuallyEqual(b.t, "the text of "+selector, func() string {
		// An error is a page that is being reloaded.
		got, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf(`document.querySelector(%q)?.innerText ?? ""`, selector)))
		if strings.Contains(got, text) {
			return text
		}
		return got
	}, text)
}

func TestInABrowserALetterGoesThroughTheFixEditorToARow(t *testing.T) {
	p := withLetters(rig.New(t, rig.Options{Destination: rig.Snowflake}), 2)
	b := browse(siteOf(t, p.Serve()))
	b.shows("#health", "Running")
	b.shows("#letters-note", "wakes a Snowflake warehouse")
	b.do(chromedp.KeyEvent("r"))
	b.shows("#causes", "type_mismatch in QTY")
	b.click("#letters button")
	b.shows("#letter mark", `"2 pcs"`)
	b.click("#alone")

	b.eval(`document.activeElement.select()`)
	b.do(chromedp.KeyEvent(".qty |="))
	b.shows("#fix-note", "does not compile")
	b.do(chromedp.KeyEvent(" 42"))
	b.shows("#trials ins", "42")
	rig.Equal(t, "rows before the replay", p.Store.Count(rig.Table), 1)

	b.click("#replay")
	b.shows("#ask-body", "1 letter")
	b.click("#ask-yes")
	b.shows("#job", "1 letter loaded")
	rig.Equal(t, "quantities", p.Rows().Column("QTY"), []string{"1", "42"})
	b.shows("#total", "1 open letter")

	b.click("#discard")
	b.shows("#ask-body", "Reason")
	b.do(chromedp.KeyEvent("a test order" + kb.Enter))
	b.shows("#letters-note", "No open dead letters")
}

func TestInABrowserStaleKeysAreCounted(t *testing.T) {
	p := capturing(t, rig.Options{})
	p.Config.Destination.Columns = rig.Columns{"NOTE": "NUMBER(38,0)"}
	p.Produce(event("c", 1, `"many"`))
	p.RunOnce()
	browse(siteOf(t, p.Start("console"))).shows("#stale", "1 key is stale")
}

func TestInABrowserMarkupInALetterStaysText(t *testing.T) {
	const markup = `<img src=x onerror=window.ran=1><script>window.ran=1</script>`
	p := rig.New(t, rig.Options{})
	p.Config.Destination.NewFields = "dead_letter"
	withLetters(p, 0)
	p.Produce(
		rig.Record{Key: []byte(markup), Value: []byte(`{"id":1,"` + markup + `":"` + markup + "\u202e" + `"}`)},
		rig.Record{Value: []byte("{\"a\":\"\xff" + markup)})
	p.RunOnce()
	b := browse(siteOf(t, p.Start("console")))
	b.click("#letters button")
	b.shows("#letter .hex mark", "ff")
	b.do(chromedp.KeyEvent(kb.Escape), chromedp.KeyEvent("j"))
	b.shows("#subject", "unknown_field")
	b.shows("#trials", markup)
	b.shows("#letters", "<")
	b.click("#letters button")
	b.shows("#letter dl", markup)
	b.shows("#letter pre", markup+"U+202E")
	rig.Equal(t, "elements made of the record", b.eval(`document.querySelectorAll("main img, main script, dialog img, dialog script").length`), "0")
	rig.Equal(t, "whether a script ran", b.eval(`"ran" in window`), "false")
	rig.Equal(t, "whether the page has the bidi mark", b.eval(`document.body.innerText.includes("\u202e")`), "false")
}

func TestInABrowserAnOperatorSignsInAndAcceptsAGap(t *testing.T) {
	p := withGap(t)
	p.Config.HTTP.Token = "correct-horse"
	s := siteOf(t, p.Serve())
	s.AwaitHeld() // until its lane has the hold, the page shows it, drops it and draws it anew
	b := browse(s)
	b.click("#token")
	b.do(chromedp.KeyEvent("correct-"), chromedp.KeyEvent(kb.Enter))
	b.shows("#error", "not the value")
	b.do(chromedp.KeyEvent("horse" + kb.Enter))
	b.shows("#holds", "retention")
	b.click("#holds button")
	b.shows("#ask-body", "may be missing")
	rig.Equal(t, "whether it may go on unasked", b.eval(`document.getElementById("ask-form").checkValidity()`), "false")
	b.click("#ask-body input")
	b.click("#ask-yes")
	b.shows("#health", "Running")
	p.AwaitSettled()
}
