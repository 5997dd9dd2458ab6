package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/sqlledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func serveAtTheCounter(v *visit) {
	v.defineLine()
	v.open(Root)
	v.await("document.activeElement.name", "[key]")
	v.do(chromedp.KeyEvent("wrong" + kb.Enter))
	v.see("#answer", "neither the admin key")
	v.leave(func() { v.do(chromedp.KeyEvent(adminKey + kb.Enter)) })

	v.fill("[name=from]", "bray")
	v.fill("[name=to]", "Cole")
	v.fill("[name=date]", "2999-01-15")
	v.follow("#ask button")
	v.see("[data-key=n1] .times", "21:30")
	v.see("[data-key=n1] .times", "06:00+1")
	v.see("[data-key=n1] .offers", "15 left")
	v.follow("[data-key=n1] .offer:last-child")
	v.fill("[name=buyer]", "Li")
	v.fill("[name=passengers]", "p1\np2\np3")
	v.follow("#buyer button")
	v.see("#order", "Bray → Cole")
	v.press("[value=confirm]")
	v.see("h1", "confirmed")
	old := v.ordersOf("n1")[0]
	v.see(".tickets li:nth-child(3)", old.Tickets[2].ID)
	v.see(".tickets li:nth-child(3)", "p3")
	v.press(`button[form=check-in][value="1"]`)
	v.see(".tickets li", "checked in")

	v.press(`input[name=ticket][value="2"]`)
	v.follow("#exchange")
	v.follow("#other-trains")
	v.see("#exchanging", "1 ticket")
	v.follow("[data-key=n2] .offer")
	v.follow("#buyer button")
	v.see("#order", "1 × first")
	v.see(".tickets", "p2")

	// Enter on a ticket only asks.
	v.follow("#order a[href*=orders]")
	v.do(chromedp.Focus(chromedp.CSS(`input[name=ticket][value="3"]`)))
	v.leave(func() { v.do(chromedp.KeyEvent(kb.Enter)) })
	v.see("h1", "Refund all 2 tickets?")
	v.see(".items", "already checked in")
	if state := v.ordersOf("n1")[0].State; state != sale.Confirmed {
		v.t.Fatalf("before the answer, the order is %s", state)
	}
	v.follow("#question button")
	v.await(`[...document.querySelectorAll(".history b")].map(b => b.textContent)`, "[held,confirmed,checked in,exchanged,refunded]")

	v.fill("#find input", "2/1-3")
	v.leave(func() { v.run(element("#find") + ".requestSubmit()") })
	v.see("#found h2", "Ticket 2/1-3refunded")
	if bought := v.ordersOf("n2"); len(bought) != 1 || bought[0].Buyer != "Li" || bought[0].From != "Bray" || bought[0].State != sale.Confirmed {
		v.t.Errorf("the exchange gave %+v", bought)
	}
}

func refuseAtTheForm(v *visit) {
	v.defineLine()
	v.command("n1", &sale.Purchase{Buyer: "Earlier", Class: "second", From: "Bray", Seats: []sale.Seat{{Car: "2", Seat: "1A"}}})
	v.open(v.Link("n1"))
	v.follow("#to-sell")
	v.fill("[name=buyer]", "Wang")
	v.press("[name=class][value=second]")
	v.fill("[name=car]", "2")
	v.press(`.taken [value="1A 2"]`)
	v.press("#buyer button")
	v.see("#buyer .answer", "seat 1A in car 2 is held or sold from Bray to Cole")

	v.fill("[name=to]", "Bray")
	v.seeNo("#buyer .answer")
	v.seeNo(".seat.taken")
	v.command("n1", sale.Pause{})
	v.press("#buyer button")
	v.see("#buyer .answer", "the sale is paused")
	v.see("h1", "paused")
	v.command("n1", sale.Resume{})
	v.seeNo("#buyer .answer")
	v.follow("#buyer button")
	if o := v.ordersOf("n1")[1]; o.Buyer != "Wang" || o.To != "Bray" || o.Tickets[0].Seat != "1A" {
		v.t.Errorf("what was typed became %+v", o)
	}
	v.follow("#cancel")
	v.follow("#question button")
	v.see("h1", "cancelled")

	// Another class takes the open car away.
	v.open(salePath("n1") + "/sell?class=second&car=2")
	v.press("[name=class][value=first]")
	v.seeNo(".seat")
}

func operateATrain(v *visit) {
	v.defineLine()
	v.confirm(v.command("n1", &sale.Purchase{Class: "first", Seats: []sale.Seat{{Car: "1", Seat: "1A"}, {Car: "1", Seat: "1F"}}}))
	v.open(v.Link("n1"))
	v.follow(".cars a")
	v.press(`[value="1A 1"]`)
	v.press("[value=block]")
	v.see("#seats-answer", "seat 1A in car 1 is held or sold")
	v.press(`[value="1A 1"]`)
	v.press(`[value="2A 1"]`)
	v.press("[value=block]")
	v.see(`.seat[title=blocked]`, "2A")
	v.press(`[value="1A 1"]`)
	v.press(`[value="1F 1"]`)
	v.follow("#withdraw")
	v.see("h1", "Withdraw 2 seats in car 1?")
	v.follow("#question button")
	v.see("#moved", "moved 1 ticket")
	v.see("#stranded", "1 ticket with no other seat")

	v.press("#quotas summary")
	v.fill("#quota [name=class]", "second")
	v.fill("#quota [name=keep]", "4")
	v.press("#quota button")
	v.see("#quota-list", "4 second for Avon → Cole")
	v.press("#quota-list button")
	v.see("#quota-list", "None")

	v.follow("#ending a")
	v.fill("[name=reason]", "Snow")
	v.press("#question [type=checkbox]")
	v.follow("#question button")
	v.see("#title", "cancelled: Snow")
	v.see("#rows", "refunded")
}

func clickTwice(v *visit) {
	middleOf := func(selector string) chromedp.Action[chromedp.Void] {
		at, err := chromedp.Run(v.ctx, chromedp.Evaluate[[]float64](`(r => [r.x + r.width/2, r.y + r.height/2])(`+element(selector)+`.getBoundingClientRect())`))
		check(v.t, err)
		return chromedp.MouseClickXY(at[0], at[1])
	}
	v.open(v.Link("train"))
	click := middleOf("[value=pause]")
	v.do(click)
	v.see("h1", "paused")
	v.run("sessionStorage.clear()") // however late the second click is
	v.do(click)
	v.await(`document.body.matches(".busy")`, "[false]")
	v.expect(200, trainPage, nil, `data-state="paused"`)
	v.press("[value=resume]")
	v.see("h1", "open")

	// On a phone, Refund and Exchange take the place of Confirm. The clock stands, so that the clicks are a double one on any machine.
	v.do(chromedp.EmulateViewport(400, 900))
	v.open(orderPath(v.buy(sale.Purchase{}).Number))
	v.run("Date.now = () => 1; addEventListener('click', e => { window.last = [e.target.closest('form')?.id, e.defaultPrevented] })")
	click = middleOf("[value=confirm]")
	v.do(click)
	v.see("#refund", "Refund")
	v.do(click)
	v.await("window.last", "[choice,true]")

	// The first half may be on a link, with a button of the next page beneath it.
	v.run(`sessionStorage.clear(); ` + element("#order a") + `.onclick = e => e.preventDefault()`)
	v.do(middleOf("#order a"))
	v.await(`"click" in sessionStorage`, "[true]")
}

func doubtAProxy(v *visit) {
	var posts atomic.Int32
	statuses := []int{http.StatusBadGateway, http.StatusTooManyRequests, http.StatusNotFound}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && int(posts.Load()) < len(statuses) {
			v.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(statuses[posts.Add(1)-1])
			return
		}
		v.ServeHTTP(w, r)
	}))
	defer proxy.Close()
	v.origin = proxy.URL
	v.open(v.Link("train"))
	v.follow("#to-sell")
	v.follow("#buyer button")
	v.see("h1", "Order 1/1")
}

func outliveATrouble(v *visit) {
	var ahead atomic.Int64
	replica := newReplica(v.t, v.Store, shiftedBy(&ahead), nil)
	server := httptest.NewServer(replica.Console)
	defer server.Close()
	v.origin = server.URL
	v.open(Root)
	v.enter(adminKey)
	replica.expect(200, Root+"status", nil, "Nothing needs an operator")
	ahead.Store(int64(time.Hour))
	v.open(salePath("absent"))
	v.see("#trouble", "clock")
	ahead.Store(0)
	v.see("#trouble", "absent")
}

// keepable drops a response's no-store, which not every browser's back/forward cache heeds.
type keepable struct{ http.ResponseWriter }

func (w keepable) WriteHeader(status int) {
	w.Header().Set("Cache-Control", "no-cache")
	w.ResponseWriter.WriteHeader(status)
}

func goBack(v *visit) {
	v.open(Root + "sign-in")
	v.enter(readKey)

	// A second ticketd on this host has its own session.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { v.ServeHTTP(keepable{w}, r) }))
	defer other.Close()
	v.origin = other.URL
	v.open(trainPage)
	v.enter(adminKey)
	v.origin = v.server.URL
	v.open(trainPage)
	v.see(".role", "Read only")
	v.origin = other.URL
	v.open(trainPage)
	v.follow("#to-audit")
	v.follow("#audit a")
	v.back()
	v.see("#audit", "The audit is clean")

	// The browser may drop a page from its cache at will, so sell until it has kept one.
	v.open(sellPath)
	for sold, kept := 1, false; ; sold++ {
		v.run("window.kept = true")
		v.follow("#buyer button")
		v.see("h1", fmt.Sprint("Order 1/", sold))
		if kept {
			break
		}
		v.back()
		v.see("#offer", fmt.Sprint(10-sold, " left"))
		var err error
		kept, err = chromedp.Run(v.ctx, chromedp.Evaluate[bool]("window.kept ?? false"))
		check(v.t, err)
	}

	v.follow("#sign-out button")
	v.leave(func() { v.run("location.reload()") })
	v.see("h1", "Sign in")
	v.back()
	v.see("h1", "Sign in")
}

func followLive(v *visit) {
	v.open(v.Link("train"))
	v.seeDrawn("free", 20)
	v.do(chromedp.SendKeys(chromedp.CSS("#orders [name=q]"), "half typed"))
	hold, err := v.Office.Locks().Mutex(office.LockName("train")).Lock(v.ctx)
	check(v.t, err)
	v.buy(sale.Purchase{Buyer: "Wang", Quantity: new(4), To: "南京"})
	v.seeDrawn("held", 4)
	v.see("#free", "[6]")
	v.see("#rows", "Wang")
	v.await("document.activeElement.value", "[half typed]")

	v.open(trainPage + "?span=day") // while its lock is stuck
	v.see("#lock .claims", fmt.Sprint("process ", os.Getpid()))
	v.see("#rate", "1 order in the last day")
	check(v.t, hold.Unlock())
	v.see("#lock", "Nobody holds")

	v.do(chromedp.EmulateViewport(1280, 400))
	v.run("scrollTo(0, 400)")
	v.server.Close()
	v.see("#outage", "the server is not answering")
	v.await("scrollY > 300 && "+element("#outage")+".getBoundingClientRect().top", "[0]")
	v.await(`document.querySelectorAll("main button:enabled").length`, "[0]")
}

func fitAPhone(v *visit) {
	name := `"'><img src=x id=injected>{{.}}&lt;` + strings.Repeat("W", 150)
	v.define("odd", fmt.Sprintf(`{"title":%[1]q,"stops":[{"name":%[1]q},{"name":"b"},{"name":"c"}],
		"classes":[{"name":%[1]q,"cars":[{"name":%[1]q,"seats":40,"row":"10|10"}]}]}`, name))
	inspect := func(selectors ...string) {
		v.t.Helper()
		for _, selector := range selectors {
			v.see(selector, name)
		}
		v.await(`document.querySelectorAll("#injected").length`, "[0]")
		v.await("document.documentElement.scrollWidth", "[360]")
	}
	v.do(chromedp.EmulateViewport(360, 740))
	v.open(v.Link("odd"))
	v.follow("#to-sell")
	inspect("h1", "#offer")
	v.fill("[name=buyer]", name)
	v.fill("[name=quantity]", "8")
	v.fill("[name=to]", "b")
	v.follow("#buyer button")
	inspect("#order", ".tickets", "#history")
	v.await(`(list => [list.children.length, list.scrollHeight <= list.clientHeight])(`+element(".tickets")+`)`, "[8,true]")
	v.follow("#cancel")
	inspect("#question")
	v.open(salePath("odd"))
	inspect("h1", ".route", "#classes", "#rows", ".cars")
	v.follow(".cars a")
	v.press(".mixed summary")
	inspect("#map h2", ".mixed li")
	v.open(Root + "sales")
	inspect(".sales")

	var sections []string
	for i := range 40 {
		sections = append(sections, fmt.Sprintf(`{"name":"Section %d","seats":500}`, 101+i))
	}
	v.define("cup", `{"classes":[{"name":"stand","cars":[`+strings.Join(sections, ",")+`]}]}`)
	v.open(salePath("cup"))
	v.await(`[...document.querySelectorAll(".cars .spread > *")].filter(e => e.scrollWidth > e.clientWidth || e.clientHeight > 20).length`, "[0]")
	const inReach = ".getBoundingClientRect().bottom < innerHeight"
	v.await(element("#to-sell")+inReach, "[true]")
	v.follow("#to-sell")
	v.await(element("#buyer button")+inReach, "[true]")
}

func watchCrowd(v *visit) {
	mine := v.buy(sale.Purchase{Buyer: "crowd-1"})
	v.open(v.Link("train"))
	v.press("#send-crowd")
	v.see("#crowd", "The audit is clean")
	v.see("h1", "sold out")
	v.seeDrawn("sold", 18)

	v.press("[value=pause]")
	v.see("h1", "paused")
	before := fmt.Sprint(v.orders())
	v.expect(422, trainPage+"/crowd", url.Values{"key": {"k"}}, "takes no crowd")
	if after := fmt.Sprint(v.orders()); after != before {
		v.t.Errorf("a refused crowd changed the orders")
	}

	// The next crowd takes the place of the first, and goes home when the sale is paused.
	first := len(v.orders())
	v.press("[value=resume]")
	v.press("#send-crowd")
	v.await(fmt.Sprintf(`document.querySelectorAll("#counts dd")[2].textContent > %d`, first), "[true]")
	v.press("[value=pause]")
	v.see("#crowd", "went home")
	v.press("[value=resume]")
	v.seeNo("#crowd .notice")
	if order := v.orders()[0]; order.Number != mine.Number || order.State != sale.Held {
		v.t.Errorf("the crowd touched another buyer's order: %v", order)
	}
}

func sellThroughNginx(v *visit) {
	server := clustertest.Postgres(v.t, cluster.PostgresOptions{})
	link := clustertest.Link(v.t, server.Addr)
	var dies atomic.Bool // the next replica that acts, before it answers
	var replicas []*scene
	var addresses []string
	for range 2 {
		store, err := sqlledger.OpenPostgres(v.t.Context(), strings.Replace(server.URL(), server.Addr, link.Addr, 1), false)
		check(v.t, err)
		v.t.Cleanup(func() { store.Close() })
		replica := newReplica(v.t, store, office.Options{}, nil)
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost && dies.Swap(false) {
				replica.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			replica.ServeHTTP(w, r)
		}))
		v.t.Cleanup(front.Close)
		replicas, addresses = append(replicas, replica), append(addresses, front.Listener.Addr().String())
	}
	v.scene, v.origin = replicas[0], clustertest.Nginx(v.t, addresses...).URL()
	v.define("train", train)
	serveAtTheCounter(v)

	sellOnce := func(nth int, notice string, fault, cure func()) {
		for _, replica := range replicas {
			replica.orders() // so that it appends without reading first
		}
		v.open(sellPath)
		v.run(fmt.Sprintf(`new MutationObserver(() => sessionStorage.said += %s.textContent).observe(%[1]s, {childList: true})`, element("#sell-answer")))
		v.leave(func() {
			fault()
			v.press("#buyer button")
			v.await("sessionStorage.said", "not yet known whether this went through: "+notice)
			cure()
		})
		v.see("h1", fmt.Sprint("Order 1/", nth))
		v.open(trainPage)
		v.see("#counts div:nth-child(3) dd", fmt.Sprintf("[%d]", nth))
	}
	heal := func() { link.Reset(); check(v.t, link.Heal()) }
	sellOnce(1, "the server answered 502", func() { dies.Store(true) }, func() {})
	sellOnce(2, "the store did not say", link.DropReplies, heal)

	link.Refuse()
	v.open(trainPage)
	v.see("#trouble", "the store is not answering")
	heal()
	v.see("h1", "Night train")
}
