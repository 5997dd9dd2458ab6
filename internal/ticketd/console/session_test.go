package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func TestSigningInTakesAKeyAndStaysInTheConsole(t *testing.T) {
	s := newScene(t, nil)
	for _, key := range []string{"", shopKey, adminKey + "x"} {
		if w := s.send("/console/sign-in", url.Values{"key": {key}}); w.Code != 401 || w.Header().Get("Set-Cookie") != "" {
			t.Errorf("key %q: %d, %v", key, w.Code, w.Header())
		}
	}
	w := s.send("/console/sign-in", url.Values{"key": {" " + adminKey + "\n"}, "next": {trainPage + "?span=day"}}, "X-Forwarded-Proto", "https")
	cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
	check(t, err)
	if !cookie.HttpOnly || !cookie.Secure || cookie.SameSite != http.SameSiteLaxMode || cookie.Path != Root || strings.Contains(cookie.Value, adminKey) {
		t.Errorf("the cookie is %v", cookie)
	}
	if next := w.Header().Get("Location"); next != trainPage+"?span=day" {
		t.Errorf("signing in leads to %s", next)
	}
	for _, next := range []string{"", "//other.example/console/", "/console/../v1/sales", `/console/..\..\x`} {
		if got := s.send("/console/sign-in", url.Values{"key": {adminKey}, "next": {next}}).Header().Get("Location"); got != Root {
			t.Errorf("next=%s leads to %s", next, got)
		}
	}
}

func TestTheReadKeyLooksAndCannotAct(t *testing.T) {
	s := newScene(t, nil)
	s.defineLine()
	held, sold := orderPath(s.buy(sale.Purchase{}).Number), orderPath(s.confirm(s.buy(sale.Purchase{})).Number)
	cookie := s.signIn(readKey)
	for _, path := range []string{Root, Root + "sales", Root + "status", Root + "sales/n1", trainPage + "?class=second&car=2", sellPath, held, sold, sold + "/refund"} {
		w := s.send(path, nil, "Cookie", cookie)
		_, main, _ := strings.Cut(w.Body.String(), "<main")
		if buttons := found(`<button[^>]*>([^<]+)`, main); w.Code != 200 || !slices.Contains([]string{"", "Search", "Filter", "Find trains"}, buttons) {
			t.Errorf("%s: status %d, buttons %q", path, w.Code, buttons)
		}
	}
	if w := s.send(trainPage+"/audit", nil, "Cookie", cookie); w.Code != 403 {
		t.Errorf("an audit: status %d", w.Code)
	}
	for _, path := range []string{
		Root + "reset-clocks", trainPage, sellPath, trainPage + "/exchange", trainPage + "/seats", trainPage + "/quota", trainPage + "/crowd", trainPage + "/cancel",
		held, sold + "/refund", sold + "/check-in",
	} {
		if w := s.send(path, url.Values{}, "Cookie", cookie); w.Code != 403 {
			t.Errorf("POST %s: status %d", path, w.Code)
		}
	}
}

func TestSessionEndsWithItsTimeOrItsKey(t *testing.T) {
	s := newScene(t, nil)
	good, later := s.signIn(adminKey), time.Now().Add(time.Hour).Unix()
	_, signature, _ := strings.Cut(good, ".")
	for name, cookie := range map[string]string{
		"absent":    "",
		"expired":   "ticketd_console=" + session(adminKey, time.Now().Unix()-1),
		"prolonged": "ticketd_console=9999999999." + signature,
		"a shop's":  "ticketd_console=" + session(shopKey, later),
	} {
		for _, form := range []url.Values{nil, {"key": {"k"}}} {
			if w := s.send(sellPath, form, "Cookie", cookie); w.Code != 401 || strings.Contains(w.Body.String(), "Night train") {
				t.Errorf("%s cookie, form %v: status %d", name, form, w.Code)
			}
		}
	}
	if orders := s.orders(); len(orders) > 0 {
		t.Errorf("a stranger bought %v", orders)
	}

	// Another replica, while the key is being rotated and afterwards.
	other := newScene(t, nil)
	other.Keys.Replace(access.Keys{Admin: []string{"new", adminKey}})
	during := other.send(Root, nil, "Cookie", good).Code
	other.Keys.Replace(access.Keys{Admin: []string{"new"}})
	if after := other.send(Root, nil, "Cookie", good).Code; during != 200 || after != 401 {
		t.Errorf("status %d during the rotation and %d after it", during, after)
	}
}

func TestFormsOfOtherOriginsAreRefused(t *testing.T) {
	s := newScene(t, nil)
	buy := url.Values{"key": {"k"}}
	for _, header := range [][2]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://example.com:8081"}} {
		if w := s.send(sellPath, buy, "Cookie", s.signIn(adminKey), header[0], header[1]); w.Code != 403 {
			t.Errorf("%v: status %d", header, w.Code)
		}
	}
	s.expect(400, sellPath+"?"+buy.Encode(), nil) // a link is no form
	if orders := s.orders(); len(orders) > 0 {
		t.Errorf("another site bought %v", orders)
	}
}

func TestLinkAndCrowdAreOnlyForADemoAndItsSamples(t *testing.T) {
	crowd := url.Values{"key": {"k"}}
	plain := newScene(t, nil)
	plain.expect(404, "/console/demo/pass/train", nil)
	plain.expect(422, trainPage+"/crowd", crowd, "only to a sample")

	demo := newScene(t, map[string]sale.Definition{"train": definition(t, `{"classes":[{"name":"other","stock":5}]}`)})
	demo.expect(422, trainPage+"/crowd", crowd, "only to a sample")
	if page := demo.expect(200, trainPage, nil); strings.Contains(page, "Send a crowd") {
		t.Error("a real sale with a sample's name offers a crowd")
	}
	if w := demo.send("/console/demo/guess/train", nil); w.Code != 401 || w.Header().Get("Set-Cookie") != "" {
		t.Errorf("a wrong link: %d, %v", w.Code, w.Header())
	}
}
