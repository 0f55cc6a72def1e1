package server

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
)

// Prefixes of the accounts that the server makes up.
const (
	guestPrefix = "guest:"
	botPrefix   = wire.BuiltInBot
	adminPrefix = "admin:"
)

// identity turns hellos into players.
type identity struct {
	hook       func(context.Context, *http.Request, rooms.Credentials) (rooms.Identity, error)
	jwt        *verifier // nil if JWTs are not set up
	guests     bool
	signingKey func() []byte // asked each time, since a cluster's key can change
}

// authenticator is for one connection, and keeps the request only if a hook will want it.
func (id *identity) authenticator(r *http.Request, addr netip.AddrPort) rooms.Authenticator {
	if id.hook == nil {
		return func(ctx context.Context, c rooms.Credentials) (rooms.Identity, error) {
			return id.identify(ctx, nil, c)
		}
	}
	kept := &http.Request{
		Method: r.Method, URL: r.URL, Proto: r.Proto, ProtoMajor: r.ProtoMajor, ProtoMinor: r.ProtoMinor,
		Header: r.Header, Body: http.NoBody, Host: r.Host, RemoteAddr: addr.String(), RequestURI: r.RequestURI, TLS: r.TLS,
	}
	// The request's context ends with the handshake, but holds what a user's middleware found out.
	values := context.WithoutCancel(r.Context())
	return func(ctx context.Context, c rooms.Credentials) (rooms.Identity, error) {
		return id.identify(ctx, kept.WithContext(values), c)
	}
}

func (id *identity) identify(ctx context.Context, r *http.Request, c rooms.Credentials) (rooms.Identity, error) {
	switch {
	case c.Admin != "":
		// The token is not compared, so that this port cannot be used to guess it.
		return rooms.Identity{}, unauthorized("the admin token is good only on the admin listener: connect to its /ws, by default ws://127.0.0.1:7361/ws")
	case id.hook != nil:
		return id.hook(ctx, r, c)
	case c.JWT != "" && id.jwt == nil:
		return rooms.Identity{}, unauthorized("this server takes no JWTs: start it with a JWT secret, public key or JWKS address, or say hello without one")
	case c.JWT != "":
		return id.jwt.identify(ctx, c)
	case !id.guests:
		return rooms.Identity{}, unauthorized("this server takes no guests: say hello with a JWT")
	}
	return id.guest(c)
}

// guest admits a new guest, or the one whose token is given. A token is "ID.name.signature", in
// which the last two are in base64url. It does not expire, since it is a guest's only key.
func (id *identity) guest(c rooms.Credentials) (rooms.Identity, error) {
	guest, name := randomID(), ""
	if c.Token != "" {
		var encoded string
		guest, encoded, _ = strings.Cut(c.Token, ".")
		encoded, _, _ = strings.Cut(encoded, ".")
		decoded, _ := base64.RawURLEncoding.DecodeString(encoded)
		if name = string(decoded); !sameSecret(c.Token, id.guestToken(guest, name)) {
			return rooms.Identity{}, unauthorized("the guest token is damaged, or from another server: say hello without it to get a new one")
		}
	}
	name = cmp.Or(c.Name, name, "Guest "+guest[:4])
	return rooms.Identity{Account: guestPrefix + guest, Name: name, Token: id.guestToken(guest, name)}, nil
}

func (id *identity) guestToken(guest, name string) string {
	body := guest + "." + base64.RawURLEncoding.EncodeToString([]byte(name))
	// The key is derived, so that no other token signed by the store's key can pass for a guest's.
	key := sign(id.signingKey(), "guest token")
	return body + "." + base64.RawURLEncoding.EncodeToString(sign(key, body))
}

// randomID has 80 bits. Accounts are public, so it need only be unique.
func randomID() string { return rand.Text()[:16] }

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// sameSecret compares in a time that reveals neither the secret nor its length. An empty secret matches nothing.
func sameSecret(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return secret != "" && hmac.Equal(a[:], b[:])
}

func unauthorized(message string) error { return refusal(wire.CodeUnauthorized, "%s", message) }

func refusal(code, format string, args ...any) error {
	return &rooms.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
