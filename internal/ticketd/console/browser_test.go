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
	"github.com/chromedp/chromedp/kb"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A visit is a tab of headless Chromium on a scene's console.
type visit struct {
	*scene
	ctx    context.Context
	server *httptest.Server
}

func TestInChromium(t *testing.T) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(clustertest.Find(t, "chromium", "chromium")), chromedp.WSURLReadTimeout(2*time.Minute), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WindowSize(1280, 900))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()

	for _, story := range []struct {
		name string
		run  func(*visit)
	}{
		{"sign in by keyboard, sell, cancel and refund", sellByHand},
		{"the page follows other sellers, the lock and an outage", followLive},
		{"hostile names are text, and fit a phone", showHostileNames},
		{"the demo's crowd sells out, and spares real orders", watchCrowd},
	} {
		t.Run(story.name, func(t *testing.T) {
			v := &visit{scene: newScene(t, map[string]sale.Definition{"train": definition(t, train)}), ctx: ctx}
			v.server = httptest.NewServer(v.Console)
			defer v.server.Close()
			v.do(chromedp.EmulateViewport(1280, 900))
			story.run(v)
		})
	}
}

func (v *visit) do(steps ...chromedp.Action[chromedp.Void]) {
	v.t.Helper()
	check(v.t, chromedp.Do(v.ctx, steps...))
}

// load takes steps that lead to another page, and waits for it.
func (v *visit) load(steps ...chromedp.Action[chromedp.Void]) {
	v.t.Helper()
	_, err := chromedp.RunResponse(v.ctx, steps...)
	check(v.t, err)
}

func (v *visit) open(path string) { v.t.Helper(); v.load(chromedp.Navigate(v.server.URL + path)) }

func (v *visit) press(selector string) { v.t.Helper(); v.load(chromedp.Click(chromedp.CSS(selector))) }

// await waits until a JavaScript expression gives a text that contains want.
func (v *visit) await(expression, want string) {
	v.t.Helper()
	check(v.t, cluster.Await(v.ctx, func(ctx context.Context) error {
		got, err := chromedp.Run(ctx, chromedp.Evaluate[string]("`[${"+expression+"}]`"))
		if err == nil && !strings.Contains(got, want) {
			err = fmt.Errorf("%s is %q, want %q", expression, got, want)
		}
		return err
	}))
}

func (v *visit) see(selector, want string) {
	v.t.Helper()
	v.await(fmt.Sprintf("document.querySelector(%q).textContent", selector), want)
}

// seeDrawn waits until the map has drawn so many legs of seats in a state. A leg is 6 units long.
func (v *visit) seeDrawn(state string, legs int) {
	v.t.Helper()
	v.await(fmt.Sprintf(`(document.querySelector("#map path.%s")?.getTotalLength() ?? 0) / 6`, state), fmt.Sprintf("[%d]", legs))
}

func sellByHand(v *visit) {
	v.open(Root)
	v.await("document.activeElement.name", "[key]")
	v.load(chromedp.KeyEvent("wrong" + kb.Enter))
	v.see("[role=alert]", "not the admin key")
	v.await("document.activeElement.name", "[key]")
	v.load(chromedp.KeyEvent(adminKey + kb.Enter))
	v.press(".sales a")

	// Buyer, from, to, class, and then tickets, whose 1 the tab selects.
	v.do(chromedp.Focus(chromedp.CSS("[name=buyer]")))
	v.load(chromedp.KeyEvent("Li" + strings.Repeat(kb.Tab, 4) + "3" + kb.Enter))
	v.see("#order", "3 × second")
	v.seeDrawn("held", 6)
	v.press("[value=cancel]")
	v.see("#order .badge", "cancelled")
	v.seeDrawn("free", 20)

	v.press(".cars a")
	v.press(`.seat[title^="2D"]`)
	v.do(chromedp.SetValue(chromedp.CSS("[name=from]"), "南京"))
	v.press("[value=buy]")
	v.press("[value=confirm]")
	v.await(`document.querySelector('.seat[title^="2D"]').title`, "free from 北京 to 南京, sold from 南京 to 上海")
	v.do(chromedp.Click(chromedp.CSS("[name=ticket]")))
	v.press("[value=refund]")
	if orders := v.orders(); len(orders) != 2 || orders[0].Buyer != "Li" || orders[0].State != sale.Cancelled || orders[1].State != sale.Refunded {
		v.t.Errorf("orders: %v", orders)
	}

	v.press("[value=pause]")
	v.press("[value=buy]")
	v.see("#trouble", "the sale is paused")
	v.press("[value=resume]")
	v.press("[value=audit]")
	v.see("#audit", "The audit is clean")
	v.press(".bar button")
	v.open(trainPage)
	v.see("h1", "Sign in")
}

func followLive(v *visit) {
	v.open(v.Link("train"))
	v.seeDrawn("free", 20)
	v.do(chromedp.SendKeys(chromedp.CSS("[name=buyer]"), "half typed"))
	v.buy(sale.Purchase{Buyer: "Wang", Quantity: new(4), To: "南京"})
	v.seeDrawn("held", 4)
	v.see("#free", "[6]")
	v.see("#rows", "Wang")
	v.await("document.activeElement.value", "[half typed]")

	hold, err := v.Office.Locks().Mutex(office.LockName("train")).Lock(v.ctx)
	check(v.t, err)
	v.see("#lock .claims", fmt.Sprint("process ", os.Getpid()))
	check(v.t, hold.Unlock())
	v.see("#lock", "Nobody holds")

	v.server.Close()
	v.see("#pulse", "Not live")
}

func showHostileNames(v *visit) {
	name := `"'><img src=x id=injected>{{.}}&lt;` + strings.Repeat("W", 150)
	v.define("odd", fmt.Sprintf(`{"title":%[1]q,"stops":[{"name":%[1]q},{"name":"b"},{"name":"c"}],
		"classes":[{"name":%[1]q,"cars":[{"name":%[1]q,"seats":40,"row":"10|10"}]}]}`, name))
	inspect := func(selectors ...string) {
		v.t.Helper()
		for _, selector := range selectors {
			v.see(selector, name)
		}
		v.await(`document.querySelectorAll("#injected").length`, "[0]")
		v.await("document.documentElement.scrollWidth <= 360", "[true]")
	}
	v.do(chromedp.EmulateViewport(360, 740))
	v.open(v.Link("odd"))
	v.do(chromedp.SetValue(chromedp.CSS("[name=buyer]"), name))
	v.press("[value=buy]")
	inspect("title", "h1", ".route", "#classes", "#order dd", "#rows", ".cars")
	v.press(".cars a")
	inspect("#map h2")
	v.open(Root)
	inspect(".sales")
}

func watchCrowd(v *visit) {
	mine := v.buy(sale.Purchase{Buyer: "Li"})
	v.open(v.Link("train"))
	v.press("[value=crowd]")
	v.see("#crowd", "The audit is clean")
	v.see("h1", "sold out")
	v.seeDrawn("sold", 18)

	// The next crowd takes the place of the first, and goes home when the sale is paused.
	first := len(v.orders())
	v.press("[value=crowd]")
	v.await(fmt.Sprintf(`document.querySelectorAll("#counts dd")[2].textContent > %d`, first), "[true]")
	v.press("[value=pause]")
	v.see("#crowd", "went home")
	if order := v.orders()[0]; order.Number != mine.Number || order.State != sale.Held {
		v.t.Errorf("the crowd touched another buyer's order: %v", order)
	}
}
