package console

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A visit is a tab of headless Chromium on a scene's console.
type visit struct {
	*scene
	ctx    context.Context
	server *httptest.Server
	origin string
}

// startChromium turns the back/forward cache on, as it is for users.
func startChromium(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(clustertest.Find(t, "chromium", "chromium")), chromedp.WSURLReadTimeout(2*time.Minute), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-back-forward-cache", false),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WindowSize(1280, 900))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	check(t, chromedp.Do(ctx))
	return ctx
}

func TestInChromium(t *testing.T) {
	ctx := startChromium(t)
	for _, story := range []struct {
		name string
		run  func(*visit)
	}{
		{"a clerk searches, sells, checks in, exchanges and refunds", serveAtTheCounter},
		{"a refusal is beside the form, keeps it, and goes when untrue", refuseAtTheForm},
		{"an operator blocks, reseats, sets a quota and cancels", operateATrain},
		{"a double click acts once", clickTwice},
		{"a proxy's refusal settles no unknown outcome", doubtAProxy},
		{"a page that stands in shows the trouble that is true now", outliveATrouble},
		{"Back and Reload show pages, and Back sells anew", goBack},
		{"the page follows other sellers, the lock and an outage", followLive},
		{"odd names, a stadium and a large order fit a phone", fitAPhone},
		{"the demo's crowd sells out, and spares real orders", watchCrowd},
		{"two replicas on PostgreSQL behind nginx, with unknown outcomes", sellThroughNginx},
	} {
		t.Run(story.name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := chromedp.NewContext(ctx, chromedp.WithNewBrowserContext(), chromedp.WithNewWindow(true))
			defer cancel()
			v := &visit{scene: newScene(t, map[string]sale.Definition{"train": definition(t, train)}), ctx: ctx}
			v.server = httptest.NewServer(v.Console)
			defer v.server.Close()
			v.origin = v.server.URL
			v.do(chromedp.EmulateViewport(1280, 900))
			story.run(v)
		})
	}
}

func (v *visit) do(steps ...chromedp.Action[chromedp.Void]) {
	v.t.Helper()
	check(v.t, chromedp.Do(v.ctx, steps...))
}

// await waits until a JavaScript expression gives a text that contains want, on a page whose scripts have run.
func (v *visit) await(expression, want string) {
	v.t.Helper()
	ctx, cancel := context.WithTimeout(v.ctx, time.Minute)
	defer cancel()
	check(v.t, cluster.Await(ctx, func(ctx context.Context) error {
		got, err := chromedp.Run(ctx, chromedp.Evaluate[string]("document.readyState == 'complete' ? `[${"+expression+"}]` : 'loading'"))
		if err == nil && !strings.Contains(got, want) {
			err = fmt.Errorf("%s is %.2000q, want %q", expression, got, want)
		}
		return err
	}))
}

func element(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

// run runs a statement once.
func (v *visit) run(script string) {
	v.t.Helper()
	_, err := chromedp.Run(v.ctx, chromedp.Evaluate[bool](script+"; true"))
	check(v.t, err)
}

// see waits until an element is shown, with some text.
func (v *visit) see(selector, want string) {
	v.t.Helper()
	v.await(fmt.Sprintf("%[1]s.checkVisibility() ? %[1]s.textContent : undefined.hidden", element(selector)), want)
}

func (v *visit) seeNo(selector string) {
	v.t.Helper()
	v.await(element(selector)+"?.checkVisibility() ?? false", "[false]")
}

// seeDrawn waits until the map has drawn so many legs of seats in a state. A leg is 6 units long.
func (v *visit) seeDrawn(state string, legs int) {
	v.t.Helper()
	v.await(fmt.Sprintf(`(document.querySelector("#map path.%s")?.getTotalLength() ?? 0) / 6`, state), fmt.Sprintf("[%d]", legs))
}

// press clicks a control once it is shown and takes clicks.
func (v *visit) press(selector string) {
	v.t.Helper()
	v.await(fmt.Sprintf(`%[1]s.checkVisibility() && !%[1]s.disabled && !document.body.matches(".busy")`, element(selector)), "[true]")
	v.run(element(selector) + ".click()")
}

// leave waits for the page that a step leads to.
func (v *visit) leave(step func()) {
	v.t.Helper()
	v.run("window.left = true; addEventListener('pageshow', () => { window.left = false })")
	step()
	v.await("!window.left", "[true]")
}

func (v *visit) follow(selector string) { v.t.Helper(); v.leave(func() { v.press(selector) }) }

func (v *visit) back() { v.t.Helper(); v.leave(func() { v.run("history.back()") }) }

func (v *visit) open(path string) {
	v.t.Helper()
	v.leave(func() { v.run(fmt.Sprintf("location.assign(%q)", v.origin+path)) })
}

// fill gives a field a value, as a user would.
func (v *visit) fill(selector, value string) {
	v.t.Helper()
	v.await(fmt.Sprintf("%s.value = %q, %[1]s.value", element(selector), value), "["+value+"]")
	v.run(`for (const type of ["input", "change"]) ` + element(selector) + `.dispatchEvent(new Event(type, {bubbles: true}))`)
}

func (v *visit) enter(key string) {
	v.t.Helper()
	v.fill("[name=key]", key)
	v.follow("main button")
}
