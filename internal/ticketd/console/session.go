package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
)

const (
	cookieName    = "ticketd_console"
	sessionLength = 12 * time.Hour
)

// session returns the cookie that stands for an admin key until a time. No
// replica stores it, so all accept it, and removing the key ends it.
func session(key string, until int64) string {
	text := strconv.FormatInt(until, 10)
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte("ticketd console session " + text))
	return text + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (c *Console) signedIn(r *http.Request) bool {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return false
	}
	text, _, _ := strings.Cut(cookie.Value, ".")
	until, err := strconv.ParseInt(text, 10, 64)
	return err == nil && time.Now().Unix() < until && slices.ContainsFunc(c.Keys.Keys().Admin, func(key string) bool {
		return hmac.Equal([]byte(cookie.Value), []byte(session(key, until)))
	})
}

type signInPage struct {
	Sale  string // where to go next
	Error string
}

func (c *Console) private(handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if c.signedIn(r) {
			handle(w, r)
			return
		}
		page := signInPage{Sale: r.PathValue("sale")}
		if r.Method == http.MethodPost {
			page.Error = "Your session has ended, so nothing was changed."
		}
		c.render(w, http.StatusUnauthorized, "sign-in", page)
	}
}

type signInForm struct {
	Key  string `form:"key" empty:"ok"`
	Sale string `form:"sale" empty:"ok"`
}

func (c *Console) signIn(w http.ResponseWriter, r *http.Request, form signInForm) {
	key, page := strings.TrimSpace(form.Key), signInPage{Sale: form.Sale}
	switch role := c.Keys.Role(key); role {
	case access.Admin:
		c.admit(w, r, key, page.Sale)
		return
	case access.Shop, access.Reader:
		page.Error = "That is the " + role.String() + " key. The console needs the admin key."
	case access.Nobody:
		page.Error = "That is not the admin key."
	}
	c.Log.Warn("console sign-in refused", "peer", r.RemoteAddr)
	c.render(w, http.StatusUnauthorized, "sign-in", page)
}

// admit starts a session, and leads to a sale if one is named.
func (c *Console) admit(w http.ResponseWriter, r *http.Request, key, sale string) {
	c.Log.Info("console sign-in", "peer", r.RemoteAddr)
	setCookie(w, r, session(key, time.Now().Add(sessionLength).Unix()), int(sessionLength.Seconds()))
	next := Root
	if sale != "" {
		next = salePath(sale)
	}
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request, _ struct{}) {
	setCookie(w, r, "", -1)
	http.Redirect(w, r, Root, http.StatusSeeOther)
}

// setCookie uses Lax, so that a link to a sale works from another site. No GET changes a sale.
func setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, Path: Root, MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}
