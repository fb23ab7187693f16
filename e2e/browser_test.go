package e2e

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// chromium is the one headless browser of all tests. The first test that needs it starts it, and TestMain closes it.
var chromium struct {
	once  sync.Once
	ctx   context.Context
	err   error
	close func()
}

func startChromium() {
	path, err := exec.LookPath("chromium")
	if chromium.err = err; err != nil {
		return
	}
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1440, 1000), chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("process-per-site", true),        // a process for each tab is slow to start
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it does not start otherwise
	})
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	chromium.ctx, chromium.close = ctx, func() {
		closeTab()
		closeBrowser()
	}
	_, chromium.err = chromedp.Run(ctx, chromedp.Steps())
}

func closeChromium() {
	if chromium.close != nil {
		chromium.close()
	}
}

// A page is a tab, which closes when the test ends. An uncaught exception, or a breach of the content
// security policy, fails the test.
type page struct {
	t   testing.TB
	ctx context.Context
}

// openPage opens a tab. Tests' servers have different ports, so their pages share no storage.
func openPage(t testing.TB, url string) *page {
	t.Helper()
	chromium.once.Do(startChromium)
	require.NoError(t, chromium.err)
	ctx, closeTab := chromedp.NewContext(chromium.ctx)

	var console sync.WaitGroup
	messages := chromedp.Console(ctx)
	console.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			t.Log("console:", m.Text)
			assert.False(t, m.Type == chromedp.ConsoleException || m.Source == "security", m.Text)
		}
	})
	t.Cleanup(func() {
		closeTab()
		console.Wait()
	})

	p := &page{t, ctx}
	p.do(chromedp.Navigate(url))
	return p
}

// do runs actions, such as clicks.
func (p *page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	run(p, chromedp.Steps(actions...))
}

// press types keys as a keyboard does. chromedp.KeyEvent types even a key whose keydown was canceled.
func (p *page) press(keys string) {
	p.t.Helper()
	for _, r := range keys {
		key := kb.Keys[r]
		down := input.DispatchKeyEventParams{Type: "keyDown", Key: key.Key, Text: key.Text, WindowsVirtualKeyCode: key.Windows}
		for _, event := range []input.DispatchKeyEventParams{down, {Type: "keyUp", Key: key.Key}} {
			_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, event)
			require.NoError(p.t, err)
		}
	}
}

// await waits until a JavaScript expression is truthy. One that throws is tried again.
func (p *page) await(expression string) {
	p.t.Helper()
	holds := func() bool {
		yes, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		return yes && err == nil
	}
	if !assert.Eventually(p.t, holds, patience, poll, expression) {
		p.t.Fatal("the page says:\n", evaluate[string](p, "document.body.innerText"))
	}
}

// evaluate returns the value of a JavaScript expression, or what it resolves to.
func evaluate[T any](p *page, expression string) T {
	p.t.Helper()
	return run(p, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

func run[T any](p *page, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(p.t, err)
	return result
}
