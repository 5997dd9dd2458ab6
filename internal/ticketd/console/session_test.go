package console

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func TestOnlyTheAdminKeySignsIn(t *testing.T) {
	s := newScene(t, nil)
	for _, key := range []string{"", shopKey, adminKey + "x"} {
		if w := s.send("/console/sign-in", url.Values{"key": {key}}); w.Code != 401 || w.Header().Get("Set-Cookie") != "" {
			t.Errorf("key %q: %d, %v", key, w.Code, w.Header())
		}
	}
	w := s.send("/console/sign-in", url.Values{"key": {" " + adminKey + "\n"}, "sale": {`../../\other.example`}}, "X-Forwarded-Proto", "https")
	cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
	check(t, err)
	if !cookie.HttpOnly || !cookie.Secure || cookie.SameSite != http.SameSiteLaxMode || cookie.Path != Root || strings.Contains(cookie.Value, adminKey) {
		t.Errorf("the cookie is %v", cookie)
	}
	if next := w.Header().Get("Location"); !strings.HasPrefix(next, "/console/sales/") {
		t.Errorf("signing in leads to %s", next)
	}
}

func TestSessionEndsWithItsTimeOrItsKey(t *testing.T) {
	s := newScene(t, nil)
	good, later := s.signIn(), time.Now().Add(time.Hour).Unix()
	_, signature, _ := strings.Cut(good, ".")
	for name, cookie := range map[string]string{
		"absent":    "",
		"expired":   cookieName + "=" + session(adminKey, time.Now().Unix()-1),
		"prolonged": cookieName + "=9999999999." + signature,
		"a shop's":  cookieName + "=" + session(shopKey, later),
	} {
		for _, form := range []url.Values{nil, {"action": {"buy"}, "quantity": {"1"}}} {
			if w := s.send(trainPage, form, "Cookie", cookie); w.Code != 401 || strings.Contains(w.Body.String(), "Night train") {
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
	buy := url.Values{"action": {"buy"}, "quantity": {"1"}}
	for _, header := range [][2]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://example.com:8081"}} {
		if w := s.send(trainPage, buy, "Cookie", s.signIn(), header[0], header[1]); w.Code != 403 {
			t.Errorf("%v: status %d", header, w.Code)
		}
	}
	s.expect(400, trainPage+"?"+buy.Encode(), nil) // a link is no form
	if orders := s.orders(); len(orders) > 0 {
		t.Errorf("another site bought %v", orders)
	}
}

func TestLinkAndCrowdAreOnlyForADemoAndItsSamples(t *testing.T) {
	crowd := url.Values{"action": {"crowd"}}
	plain := newScene(t, nil)
	plain.expect(404, "/console/demo/pass/train", nil)
	plain.expect(409, trainPage, crowd, "only to a sample")

	demo := newScene(t, map[string]sale.Definition{"train": definition(t, `{"classes":[{"name":"other","stock":5}]}`)})
	if page := demo.expect(409, trainPage, crowd, "only to a sample"); strings.Contains(page, "Send a crowd") {
		t.Error("a real sale with a sample's name offers a crowd")
	}
	if w := demo.send("/console/demo/guess/train", nil); w.Code != 401 || w.Header().Get("Set-Cookie") != "" {
		t.Errorf("a wrong link: %d, %v", w.Code, w.Header())
	}
}
