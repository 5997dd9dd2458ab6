package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
)

const sessionLength = 12 * time.Hour

// cookieName has the port in it, because a browser shares cookies between the ports of a host.
func cookieName(r *http.Request) string {
	_, port, _ := net.SplitHostPort(r.Host)
	return "ticketd_console" + port
}

// session returns the cookie that stands for a key until a time. No replica
// stores it, so all accept it, and removing the key ends it.
func session(key string, until int64) string {
	text := strconv.FormatInt(until, 10)
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte("ticketd console session " + text))
	return text + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// role returns that of the key which signed a request's session.
func (c *Console) role(r *http.Request) access.Role {
	cookie, err := r.Cookie(cookieName(r))
	if err != nil {
		return access.Nobody
	}
	text, _, _ := strings.Cut(cookie.Value, ".")
	until, err := strconv.ParseInt(text, 10, 64)
	signed := func(key string) bool { return hmac.Equal([]byte(cookie.Value), []byte(session(key, until))) }
	switch keys := c.Keys.Keys(); {
	case err != nil || time.Now().Unix() >= until:
	case slices.ContainsFunc(keys.Admin, signed):
		return access.Admin
	case slices.ContainsFunc(keys.Read, signed):
		return access.Reader
	}
	return access.Nobody
}

// authorize answers a request that lacks a role, and then returns false.
func (c *Console) authorize(w http.ResponseWriter, r *http.Request, needs access.Role) bool {
	switch role := c.role(r); {
	case role >= needs:
		return true
	case role != access.Nobody:
		c.fail(w, r, trouble{Status: http.StatusForbidden, Text: "you signed in with the read key, which can only look"})
	case r.Method == http.MethodPost:
		c.askForKey(w, r, Root, "your session has ended")
	default:
		c.askForKey(w, r, r.URL.RequestURI(), "")
	}
	return false
}

type signInPage struct {
	frame
	Next, Refusal string
}

func (c *Console) askForKey(w http.ResponseWriter, r *http.Request, next, refusal string) {
	if wantsAnswer(r) {
		answer{Refusal: refusal}.send(w, http.StatusUnauthorized)
		return
	}
	c.render(w, http.StatusUnauthorized, "sign-in", signInPage{frame{Heading: "Sign in"}, next, refusal})
}

func (c *Console) showSignIn(w http.ResponseWriter, _ *http.Request, _ struct{}) {
	c.render(w, http.StatusOK, "sign-in", signInPage{frame: frame{Heading: "Sign in"}, Next: Root})
}

type signInForm struct {
	Key  string `form:"key" empty:"ok"`
	Next string `form:"next" empty:"ok"`
}

func (c *Console) signIn(w http.ResponseWriter, r *http.Request, form signInForm) {
	key, refusal := strings.TrimSpace(form.Key), "that is neither the admin key nor the read key"
	switch c.Keys.Role(key) {
	case access.Admin, access.Reader:
		c.admit(w, r, key, form.Next)
		return
	case access.Shop:
		refusal = "that is the shop key; the console takes the admin key or the read key"
	case access.Nobody:
	}
	c.Log.Warn("console sign-in refused", "peer", r.RemoteAddr)
	c.askForKey(w, r, form.Next, refusal)
}

// admit starts a session, and leads to next if that is a page of the console.
func (c *Console) admit(w http.ResponseWriter, r *http.Request, key, next string) {
	c.Log.Info("console sign-in", "key", c.Keys.Role(key).String(), "peer", r.RemoteAddr)
	setCookie(w, r, session(key, time.Now().Add(sessionLength).Unix()), int(sessionLength.Seconds()))
	if page, _, _ := strings.Cut(next, "?"); !strings.HasPrefix(path.Clean(page)+"/", Root) || !strings.HasPrefix(page, Root) || strings.Contains(page, `\`) {
		next = Root
	}
	lead(w, r, next)
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request, _ struct{}) {
	setCookie(w, r, "", -1)
	lead(w, r, Root+"sign-in")
}

// setCookie uses Lax, so that a link to a sale works from another site. No GET changes a sale.
func setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r), Value: value, Path: Root, MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}
