package server

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"unicode/utf8"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
)

// minAdminToken is in characters. That many random hex digits hold 64 bits, which is past guessing over a network.
const minAdminToken = 16

func checkAdminToken(token string) error {
	if n := utf8.RuneCountInString(strings.TrimSpace(token)); token != "" && n < minAdminToken {
		return fmt.Errorf(`the admin token is too short, and could be guessed: use at least %d characters, as from "openssl rand -hex 16"`, minAdminToken)
	}
	return nil
}

// adminOnly lets through requests with the admin token, or with the cookie that a browser gets
// for it at "/?token=...". Loopback is no exception: behind a proxy everyone looks local.
func (s *Server) adminOnly(next http.Handler) http.Handler {
	token := s.cfg.AdminToken
	// Browsers share cookies between ports, so each token has its own name for nodes on one host.
	name := "tickhall-admin-" + hex.EncodeToString(sign([]byte(token), "cookie name")[:4])
	value := base64.RawURLEncoding.EncodeToString(sign([]byte(token), "cookie"))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("X-Frame-Options", "DENY")
		scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		cookie, err := r.Cookie(name)
		browser := token != "" && err == nil && sameSecret(cookie.Value, value)
		switch {
		case r.URL.Path == "/" && sameSecret(r.URL.Query().Get("token"), token):
			// With no Path, the cookie covers the prefix that the handler is mounted under.
			http.SetCookie(w, &http.Cookie{Name: name, Value: value, HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteStrictMode})
			redirect(w, "./")
		case strings.EqualFold(scheme, "Bearer") && sameSecret(strings.TrimSpace(bearer), token), browser && sameOrigin(r):
			next.ServeHTTP(w, r)
		case r.URL.Path == "/ws" && isUpgrade(r):
			// A page cannot give a WebSocket a header, so its hello may hold the token.
			if s.admitOrigin(w, r) {
				s.acceptAdmin(w, r, false)
			}
		case browser:
			writeError(w, refusal(wire.CodeForbidden, "a page from another origin may not use the admin's cookie"))
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="tickhall admin"`)
			if wantsPage(r) {
				askForToken(w, r)
				return
			}
			writeError(w, unauthorized(`the admin token is missing or wrong: send "Authorization: Bearer TOKEN", or open /?token=TOKEN in a browser. `+
				"Unless the server was given a token, it is in the file admin.token in the data folder"))
		}
	})
}

// acceptAdmin takes a WebSocket that admits only an admin. Unless the request has proved the token, the hello must.
func (s *Server) acceptAdmin(w http.ResponseWriter, r *http.Request, proved bool) {
	identify := func(_ context.Context, c rooms.Credentials) (rooms.Identity, error) {
		if !proved && !sameSecret(c.Admin, s.cfg.AdminToken) {
			return rooms.Identity{}, unauthorized("this is the admin listener, and the hello's admin token is missing or wrong")
		}
		return rooms.Identity{Account: adminPrefix + randomID(), Name: cmp.Or(c.Name, "Admin"), Admin: true}, nil
	}
	s.accept(w, r, func(*http.Request, netip.AddrPort) rooms.Authenticator { return identify })
}

// sameOrigin is false for a request that another page made. SameSite is not enough, since it
// takes every port of a host for one site.
func sameOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site == "same-origin" || site == "none"
	}
	origin := r.Header.Get("Origin")
	_, host, _ := strings.Cut(origin, "://")
	return origin == "" || strings.EqualFold(host, r.Host)
}

// redirect keeps the location relative, where http.Redirect would lose a stripped prefix.
func redirect(w http.ResponseWriter, location string) {
	w.Header().Set("Location", location)
	w.WriteHeader(http.StatusSeeOther)
}
