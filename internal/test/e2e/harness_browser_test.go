package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/reel/reel/internal/test/testenv"
)

var screenshots = flag.String("screenshots", "", "a folder in which the browser tests save what they see")

// chromium starts the one process that all tests share. TestMain ends it with quitChromium.
var chromium = sync.OnceValues(func() (context.Context, error) {
	// The defaults turn background networking and sync off, and the sandbox only for root.
	ctx, quit := chromedp.NewExecAllocator(context.Background(), slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath("chromium"), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
	})...)
	quitChromium = quit
	ctx, _ = chromedp.NewContext(ctx)
	return ctx, chromedp.Do(ctx)
})

var quitChromium = func() {}

// windows bounds the pages that are open at once. They draw more than they wait.
var windows = make(chan struct{}, 2)

// A browser is a window of a headless Chromium, with a profile of its own. Its test
// fails if a script throws or breaks the page's security policy.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	testenv.Program(t, "chromium")
	windows <- struct{}{}
	t.Cleanup(func() { <-windows })
	ctx, err := chromium()
	must(t, err)
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	t.Cleanup(cancel)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithNewBrowserContext())
	b := &browser{t, ctx}
	b.resize(1280, 900)
	messages, heard := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(heard)
		for m, err := range messages {
			if err == nil && (m.Type == chromedp.ConsoleException || strings.Contains(m.Text, "Content Security Policy")) {
				t.Errorf("the browser's console says: %s", m.Text)
			}
		}
	}()
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText"))
			t.Logf("the page says:\n%s", text)
		}
		closeTab()
		<-heard
	})
	return b
}

// url returns where a process that was started with --http 0 serves.
func (p *process) url() string {
	p.t.Helper()
	p.until("it to serve", func() bool { return servedAt.MatchString(p.stderr.String()) })
	return servedAt.FindString(p.stderr.String())
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, actions...))
}

func (b *browser) visit(url string) { b.t.Helper(); b.do(chromedp.Navigate(url)) }

func (b *browser) resize(width, height int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, height))
}

func (b *browser) prefer(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	must(b.t, err)
}

func evaluate[T any](b *browser, format string, args ...any) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	must(b.t, err)
	return result
}

// until waits for an expression to be true.
func (b *browser) until(format string, args ...any) {
	b.t.Helper()
	testenv.Eventually(b.t, fmt.Sprintf(format, args...), func() bool {
		time.Sleep(30 * time.Millisecond) // which leaves the browser some of a small machine
		return evaluate[bool](b, "Boolean("+format+")", args...)
	})
}

// sees waits until the first node that a selector finds shows all the words, and returns its text.
func (b *browser) sees(selector string, words ...string) string {
	b.t.Helper()
	b.until("document.querySelector(%q)?.checkVisibility()", selector)
	for _, word := range words {
		b.until("document.querySelector(%q)?.innerText.includes(%q)", selector, word)
	}
	return evaluate[string](b, "document.querySelector(%q).innerText", selector)
}

func (b *browser) count(selector string) int {
	b.t.Helper()
	return evaluate[int](b, "document.querySelectorAll(%q).length", selector)
}

// middles scrolls to the nodes that a selector finds, and returns the x and y of each.
func (b *browser) middles(selector string) [][2]float64 {
	b.t.Helper()
	b.until("document.querySelector(%q)?.checkVisibility()", selector)
	return evaluate[[][2]float64](b, `[...document.querySelectorAll(%q)].map((node) => {
		node.scrollIntoView({block: "nearest"});
		const box = node.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})`, selector)
}

func (b *browser) click(selector string) {
	b.t.Helper()
	at := b.middles(selector + ":enabled")
	b.do(chromedp.MouseClickXY(at[0][0], at[0][1]))
}

// dragAcross drags the mouse from the leftmost node that a selector finds to the rightmost.
func (b *browser) dragAcross(selector string) {
	b.t.Helper()
	at := b.middles(selector)
	first, last := at[0], at[len(at)-1]
	b.do(chromedp.DragAndDropXY(first[0], first[1], last[0], last[1], 3))
}

// tabTo presses Tab until the focus is on a node that the selector finds.
func (b *browser) tabTo(selector string) {
	b.t.Helper()
	for range 60 {
		if b.do(chromedp.KeyEvent("\t")); evaluate[bool](b, "document.activeElement.matches(%q)", selector) {
			return
		}
	}
	b.t.Fatalf("Tab does not reach %s", selector)
}

func (b *browser) photograph(name string) {
	b.t.Helper()
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		must(b.t, err)
		must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
	}
}
