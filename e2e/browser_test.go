package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// browser is a tab of a real Chromium, on one server's page. The test fails if
// the page writes anything to the console, or asks any other server for anything.
type browser struct {
	t   testing.TB
	ctx context.Context
	url string
	// console and requests have a line for each message, and for each address that the page asked for.
	console, requests output
	// expected is a text that allows a console message, for a test that makes a request fail.
	expected string
	// foreign marks a page that is not ours, whose console and requests are its own business.
	foreign bool
}

func openBrowser(t testing.TB, s *server) *browser { return openPage(t, s.api.URL()+"/", "") }

// openPage opens a path of the site at a URL.
func openPage(t testing.TB, url, path string) *browser {
	t.Helper()
	program := ""
	for _, name := range []string{"google-chrome", "chromium-browser", "chromium"} {
		if path, err := exec.LookPath(name); err == nil {
			program = path
		}
	}
	if program == "" {
		t.Skip("there is no chromium or google-chrome on PATH")
	}
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.WindowSize(1366, 900), chromedp.DisableGPU, chromedp.StartTimeout(giveUp),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("hide-scrollbars", true),
		// Nothing but loopback resolves, so neither the page nor the browser's own services can reach further.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("disable-component-update", true),
	})
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	b := &browser{t: t, ctx: ctx, url: url}
	t.Cleanup(func() {
		closeTab()
		if stopBrowser(); b.foreign {
			return
		}
		for line := range strings.Lines(b.console.String()) {
			assert.True(t, b.expected != "" && strings.Contains(line, b.expected), "the console says: %s", line)
		}
		for line := range strings.Lines(b.requests.String()) {
			assert.True(t, strings.HasPrefix(line, b.url), "the page asked for %s", line)
		}
	})

	require.NoError(t, chromedp.Listen(ctx, func(event any) {
		if sent, ok := event.(*network.EventRequestWillBeSent); ok {
			fmt.Fprintln(&b.requests, sent.Request.URL)
		}
	}))
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Type != chromedp.ConsoleDebug { // the browser's advice, such as that a handler was slow
				fmt.Fprintf(&b.console, "%s: %q in %s:%d\n", message.Type, message.Text, message.URL, message.Line+1)
			}
		}
	}()
	b.do(chromedp.Navigate(url + path))
	return b
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, giveUp)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, actions...))
}

// evaluate returns the value of a script, in which each %s is the next text, quoted.
func evaluate[T any](b *browser, script string, texts ...string) T {
	b.t.Helper()
	quoted := make([]any, len(texts))
	for i, text := range texts {
		quoted[i], _ = json.Marshal(text) // a string always encodes
	}
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(script, quoted...), chromedp.EvalAwaitPromise))
	require.NoError(b.t, err, script)
	return value
}

// visit follows a link within the page, without loading it anew.
func (b *browser) visit(hash string) { evaluate[string](b, "location.hash = %s", hash) }

// texts returns the text of each element that matches.
func (b *browser) texts(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, "[...document.querySelectorAll(%s)].map((e) => e.textContent)", selector)
}

func (b *browser) await(what string, holds func() bool) {
	b.t.Helper()
	await(b.t, what, holds, func() string { return evaluate[string](b, "document.body.innerText") + "\n" + b.console.String() })
}

// sees waits until an element that matches has the text in it.
func (b *browser) sees(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%q in %s", text, selector), func() bool {
		return slices.ContainsFunc(b.texts(selector), func(found string) bool { return strings.Contains(found, text) })
	})
}

// seesAll waits until the elements that match have exactly these texts.
func (b *browser) seesAll(selector string, texts ...string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%s to be %q", selector, texts), func() bool { return slices.Equal(b.texts(selector), texts) })
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.doOn(selector, chromedp.Click)
}

func (b *browser) focus(selector string) {
	b.t.Helper()
	b.doOn(selector, chromedp.Focus)
}

// doOn acts on an element. If the page replaces it once it is found, the browser refuses the action, and it is found again.
func (b *browser) doOn(selector string, action func(chromedp.CSS, ...chromedp.QueryOption) chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.sees(selector, "")
	ctx, cancel := context.WithTimeout(b.ctx, giveUp)
	defer cancel()
	var err error
	b.await(selector+" to stay in place", func() bool {
		err = chromedp.Do(ctx, action(chromedp.CSS(selector)))
		_, refused := errors.AsType[*cdproto.Error](err)
		return !refused
	})
	require.NoError(b.t, err, selector)
}

// press sends keys to whatever has the focus.
func (b *browser) press(keys string, modifiers ...chromedp.Modifier) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys, chromedp.KeyModifiers(modifiers...)))
}

// paste replaces a field's text, and leaves the focus at its end.
func (b *browser) paste(selector, text string) {
	b.t.Helper()
	b.sees(selector, "")
	require.True(b.t, evaluate[bool](b, `document.querySelector(%[1]s).focus(); document.querySelector(%[1]s).select();
		document.execCommand('insertText', false, %[2]s)`, selector, text))
}
