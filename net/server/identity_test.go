package server

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
)

var secret = []byte("a secret of thirty-two bytes....")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func publicPEM(key any) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(key))})
}

// signed makes a good token, but for the claims that are changed. A nil claim is left out.
func signed(method jwt.SigningMethod, key any, changes jwt.MapClaims) string {
	claims := jwt.MapClaims{"sub": "u1", "exp": 1 << 33, "iss": "studio", "aud": "game"}
	for name, value := range changes {
		if claims[name] = value; value == nil {
			delete(claims, name)
		}
	}
	return must(jwt.NewWithClaims(method, claims).SignedString(key))
}

func isUnauthorized(err error, cause string) bool {
	refused, ok := errors.AsType[*rooms.Error](err)
	return ok && refused.Code == wire.CodeUnauthorized && strings.Contains(refused.Message, cause)
}

func TestGuestTokens(t *testing.T) {
	id := &identity{guests: true, signingKey: func() []byte { return secret }}
	hello := func(c rooms.Credentials) (rooms.Identity, error) { return id.identify(t.Context(), nil, c) }
	first, other := must(hello(rooms.Credentials{Name: "小龍 🐉"})), must(hello(rooms.Credentials{}))
	if first.Account == other.Account || other.Name == "" {
		t.Errorf("two guests: %+v and %+v", first, other)
	}
	if back := must(hello(rooms.Credentials{Token: first.Token})); back.Account != first.Account || back.Name != "小龍 🐉" {
		t.Errorf("%+v came back as %+v", first, back)
	}
	renamed := must(hello(rooms.Credentials{Token: first.Token, Name: "a.b"}))
	if back := must(hello(rooms.Credentials{Token: renamed.Token})); back.Account != first.Account || back.Name != "a.b" {
		t.Errorf("after a new name, %+v came back as %+v", first, back)
	}
	foreign := must((&identity{signingKey: func() []byte { return []byte("another") }}).guest(rooms.Credentials{}))
	for _, token := range []string{
		first.Account, strings.TrimPrefix(first.Account, guestPrefix), first.Token[:16] + other.Token[16:],
		first.Token + "A", first.Token[:len(first.Token)-1], foreign.Token, "..", ".",
	} {
		if who, err := hello(rooms.Credentials{Token: token}); !isUnauthorized(err, "guest token") {
			t.Errorf("the token %q gave %+v, %v", token, who, err)
		}
	}
	for _, c := range []rooms.Credentials{{JWT: "x"}, {Admin: "x"}} {
		if who, err := hello(c); !isUnauthorized(err, "") {
			t.Errorf("%+v gave %+v, %v", c, who, err)
		}
	}
}

func TestJWTs(t *testing.T) {
	rsaKey, ecKey := must(rsa.GenerateKey(rand.Reader, 2048)), must(ecdsa.GenerateKey(elliptic.P521(), rand.Reader))
	edKey, oldKey, strangerKey := ed25519.NewKeyFromSeed(secret), ed25519.NewKeyFromSeed(sign(secret, "old")), ed25519.NewKeyFromSeed(sign(secret, "x"))
	keys := slices.Concat(publicPEM(&rsaKey.PublicKey), publicPEM(&ecKey.PublicKey), publicPEM(edKey.Public()), publicPEM(oldKey.Public()))
	bySecret := must(newVerifier(JWT{Secret: secret, Issuer: "studio", Audience: "game"}, nil))
	byKey := must(newVerifier(JWT{PublicKeys: keys, Audience: "game"}, nil))
	hs256 := func(changes jwt.MapClaims) string { return signed(jwt.SigningMethodHS256, secret, changes) }

	for name, c := range map[string]struct {
		verifier       *verifier
		token, refusal string
	}{
		"a secret":                 {bySecret, hs256(nil), ""},
		"copied with its scheme":   {bySecret, "Bearer " + hs256(nil), ""},
		"RSA":                      {byKey, signed(jwt.SigningMethodRS256, rsaKey, nil), ""},
		"RSA-PSS":                  {byKey, signed(jwt.SigningMethodPS384, rsaKey, nil), ""},
		"ECDSA":                    {byKey, signed(jwt.SigningMethodES512, ecKey, nil), ""},
		"Ed25519":                  {byKey, signed(jwt.SigningMethodEdDSA, edKey, nil), ""},
		"a second key of one kind": {byKey, signed(jwt.SigningMethodEdDSA, oldKey, nil), ""},
		"a stranger's key":         {byKey, signed(jwt.SigningMethodEdDSA, strangerKey, nil), "signature is invalid"},
		"another secret":           {bySecret, signed(jwt.SigningMethodHS256, []byte("other"), nil), "signature is invalid"},
		"a public key as a secret": {byKey, signed(jwt.SigningMethodHS256, keys, nil), "its algorithm is HS256"},
		"no signature":             {bySecret, signed(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, nil), "its algorithm is none"},
		"expired":                  {bySecret, hs256(jwt.MapClaims{"exp": time.Now().Unix() - 6}), "expired"},
		"no expiry":                {bySecret, hs256(jwt.MapClaims{"exp": nil}), "exp claim is required"},
		"not yet valid":            {bySecret, hs256(jwt.MapClaims{"nbf": time.Now().Unix() + 3600}), "not valid yet"},
		"another issuer":           {bySecret, hs256(jwt.MapClaims{"iss": "x"}), "issuer"},
		"another audience":         {bySecret, hs256(jwt.MapClaims{"aud": "x"}), "audience"},
		"no subject":               {bySecret, hs256(jwt.MapClaims{"sub": nil}), `"sub"`},
		"a number as subject":      {bySecret, hs256(jwt.MapClaims{"sub": 7}), `"sub"`},
		"not a token":              {bySecret, "hello", "malformed"},
	} {
		who, err := c.verifier.identify(t.Context(), rooms.Credentials{JWT: c.token, Name: "Asked"})
		if c.refusal == "" && (err != nil || who.Account != "u1" || who.Name != "Asked") || c.refusal != "" && !isUnauthorized(err, c.refusal) {
			t.Errorf("%s: %+v, %v", name, who, err)
		}
	}
	who := must(bySecret.identify(t.Context(), rooms.Credentials{JWT: hs256(jwt.MapClaims{"rank": "gold"})}))
	if who.Claims["rank"] != "gold" || who.Token != "" {
		t.Errorf("a token with a rank gave %+v", who)
	}
}

func TestMistakesInTheConfig(t *testing.T) {
	private := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(secret)))})
	for want, cfg := range map[string]Config{
		"use at least 32":          {JWT: JWT{Secret: secret[:31]}},
		"as the JWT public":        {JWT: JWT{Secret: private}},
		"the public half":          {JWT: JWT{PublicKeys: private}},
		"not PEM":                  {JWT: JWT{PublicKeys: secret}},
		"too weak":                 {JWT: JWT{PublicKeys: publicPEM(&must(rsa.GenerateKey(rand.Reader, 1024)).PublicKey)}},
		"nothing to verify":        {JWT: JWT{Issuer: "studio"}},
		"an issuer or an audience": {JWT: JWT{PublicKeys: publicPEM(ed25519.NewKeyFromSeed(secret).Public())}},
		"set --jwt-issuer":         {JWT: JWT{JWKS: "https://127.0.0.1:1/keys"}},
		"give an https address":    {JWT: JWT{JWKS: "http://login.example/keys", Issuer: "studio"}},
		"name claim is set":        {JWT: JWT{NameClaim: "name"}},
		"at least 16 characters":   {AdminToken: "fifteen letters"},
		`"https://" is`:            {Origins: []string{"https://"}},
		"without a path":           {Origins: []string{"https://game.example/play"}},
		`"*example.com" is`:        {Origins: []string{"*example.com"}},
		"negative":                 {Limits: Limits{Connections: -1}},
		"longer than the pin":      {Limits: Limits{Ping: time.Minute}},
	} {
		if err := cfg.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzCredentials checks that no token but those issued admits anyone.
func FuzzCredentials(f *testing.F) {
	key := ed25519.NewKeyFromSeed(secret)
	id := &identity{guests: true, signingKey: func() []byte { return secret },
		jwt: must(newVerifier(JWT{Secret: secret, PublicKeys: publicPEM(key.Public()), Audience: "game"}, nil))}
	guest := id.guestToken("AAAAAAAAAAAAAAAA", "Name")
	for _, seed := range []string{
		guest, signed(jwt.SigningMethodHS256, secret, nil), signed(jwt.SigningMethodEdDSA, key, nil),
		signed(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, jwt.MapClaims{"sub": "u2"}), "e30.e30.", "bnVsbA.bnVsbA.",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, token string) {
		if token == "" {
			return
		}
		if who, err := id.identify(t.Context(), nil, rooms.Credentials{Token: token}); token != guest && !isUnauthorized(err, "") {
			t.Errorf("as a guest token: %+v, %v", who, err)
		}
		if who, err := id.identify(t.Context(), nil, rooms.Credentials{JWT: token}); who.Account != "u1" && !isUnauthorized(err, "") {
			t.Errorf("as a JWT: %+v, %v", who, err)
		}
	})
}
