package web_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// patience only bounds a test that would otherwise hang.
const patience = 5 * time.Minute

// browser is a tab of a real Chromium that can reach only loopback.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// openBrowser fails its test on any script error, and on anything that the content security policy blocks.
func openBrowser(t *testing.T) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.IgnoreCertErrors, chromedp.DisableGPU,
		chromedp.StartTimeout(patience), chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, quit := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	var listening sync.WaitGroup
	t.Cleanup(func() { closeTab(); quit(); listening.Wait() })
	require.NoError(t, chromedp.Do(ctx), "Chromium did not start; .ci/setup installs it")
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Type == chromedp.ConsoleException || strings.Contains(message.Text, "Content Security Policy") {
				t.Errorf("in the browser: %s", message.Text)
			}
		}
	})
	return &browser{t, ctx}
}

func act[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return result
}

func (b *browser) open(address string) { b.t.Helper(); act(b, chromedp.Navigate(address)) }

// until waits for an expression to be true, across any number of page loads.
func (b *browser) until(expression string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	for {
		// An error is a page that went away in the middle.
		if ready, _ := chromedp.Run(ctx, chromedp.Evaluate[bool](`document.readyState === 'complete' && Boolean(`+expression+`)`)); ready {
			return
		}
		if ctx.Err() != nil {
			b.t.Fatalf("gave up waiting for %s on a page that says:\n%s", expression, b.text())
		}
		time.Sleep(25 * time.Millisecond)
	}
}

func (b *browser) see(text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`document.body.innerText.includes(%q)`, text))
}

func (b *browser) text() string { return act(b, chromedp.Evaluate[string](`document.body.innerText`)) }

// press gives the focus to the link or button with a text, and presses Enter, so every path that it takes works by keyboard.
func (b *browser) press(text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`[...document.querySelectorAll('a, button, summary')].some((e) =>
		e.textContent.includes(%q) && (e.focus(), document.activeElement === e))`, text))
	b.key("Enter", "\r", 13)
}

// key is sent as one event, since the page may be gone before a second.
func (b *browser) key(name, text string, code int64) {
	b.t.Helper()
	act(b, func(ctx context.Context, _ *chromedp.Target) (chromedp.Void, error) {
		_, err := chromedp.Call(ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: name, Text: text, WindowsVirtualKeyCode: code})
		return chromedp.Void{}, err
	})
}

func (b *browser) fill(name, value string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`[...document.getElementsByName(%q)].some((e) => (e.type === 'checkbox' ? e.checked = true : e.value = %q, true))`, name, value))
}

func (b *browser) become(width int64, scheme string) {
	b.t.Helper()
	act(b, chromedp.EmulateViewport(width, 800))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	require.NoError(b.t, err)
}

// pageFaults lists what is wrong with a page, whatever it shows.
const pageFaults = `[
	document.documentElement.scrollWidth > innerWidth && 'it scrolls sideways',
	...[...document.querySelectorAll('.card')].map((card) => card.scrollWidth > card.clientWidth + 1 && 'a card is cut off: ' + card.innerText.slice(0, 30)),
	document.getElementById('injected') && 'text became markup',
	document.querySelectorAll('h1').length !== 1 && 'it needs one h1',
	...[...document.querySelectorAll('input:not([type=hidden]), select, textarea')].map((e) => !e.labels.length && !e.ariaLabel && e.name + ' has no label'),
	(getComputedStyle(document.body).backgroundColor === 'rgb(246, 247, 249)') === matchMedia('(prefers-color-scheme: dark)').matches && 'the colours are wrong',
].filter(Boolean)`

// inspect checks the open page on a desk and on a phone. With PIPEPROOF_SCREENSHOTS set to a folder, it keeps pictures.
func (b *browser) inspect(name string) {
	b.t.Helper()
	folder := os.Getenv("PIPEPROOF_SCREENSHOTS")
	for _, look := range []struct {
		width  int64
		scheme string
	}{{320, "dark"}, {360, "light"}, {1280, "dark"}, {1280, "light"}} {
		b.become(look.width, look.scheme)
		b.until(fmt.Sprintf(`innerWidth === %d && matchMedia('(prefers-color-scheme: %s)').matches`, look.width, look.scheme))
		assert.Empty(b.t, act(b, chromedp.Evaluate[[]string](pageFaults)), "%s at %v", name, look)
		if folder != "" {
			file := filepath.Join(folder, fmt.Sprintf("%s-%d-%s.png", name, look.width, look.scheme))
			require.NoError(b.t, os.WriteFile(file, act(b, chromedp.FullScreenshot(100)), 0o644))
		}
	}
}
