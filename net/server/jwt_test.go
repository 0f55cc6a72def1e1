package server

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"

	"github.com/tickhall/tickhall/internal/wire"
	ws "github.com/tickhall/tickhall/net/server/internal/wstest"
	"github.com/tickhall/tickhall/rooms"
)

// A provider publishes a JWKS on loopback.
type provider struct {
	*httptest.Server
	mu      sync.Mutex
	keys    map[string]any // by ID; nil while it is down
	fetches int
}

func newProvider(t *testing.T, keys map[string]any) *provider {
	p := &provider{keys: keys}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.fetches++; p.keys == nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		var set jwkset.JWKSMarshal
		for id, key := range p.keys {
			options := jwkset.JWKOptions{Marshal: jwkset.JWKMarshalOptions{Private: true}, Metadata: jwkset.JWKMetadataOptions{KID: id}}
			set.Keys = append(set.Keys, must(jwkset.NewJWKFromKey(key, options)).Marshal())
		}
		_ = json.NewEncoder(w).Encode(set)
	}))
	t.Cleanup(p.Close)
	return p
}

func (p *provider) publish(keys map[string]any) (fetches int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.keys = keys
	return p.fetches
}

// issued signs claims under a key ID, after laying the changes over them.
func issued(method jwt.SigningMethod, id string, key any, claims, changes jwt.MapClaims) string {
	all := jwt.MapClaims{"sub": "u1", "exp": 1 << 33}
	maps.Copy(all, claims)
	maps.Copy(all, changes)
	token := jwt.NewWithClaims(method, all)
	token.Header["kid"] = id
	return must(token.SignedString(key))
}

func openVerifier(t *testing.T, cfg JWT) *verifier {
	v := must(newVerifier(cfg, slog.New(slog.DiscardHandler)))
	if err := v.open(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(v.close)
	return v
}

func TestTokensShapedLikeRealProviders(t *testing.T) {
	t.Parallel()
	rsaKey, ecKey := must(rsa.GenerateKey(rand.Reader, 2048)), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	keys := newProvider(t, map[string]any{"r": &rsaKey.PublicKey, "e": &ecKey.PublicKey}).URL
	type claims = jwt.MapClaims
	shape := func(method jwt.SigningMethod, id string, key any, c claims) func(claims) string {
		return func(changes claims) string { return issued(method, id, key, c, changes) }
	}
	const firebaseIss, auth0Iss, cognitoIss = "https://securetoken.example/ours", "https://ours.auth0.example/", "https://cognito-idp.example/pool"
	firebase := shape(jwt.SigningMethodRS256, "r", rsaKey, claims{"iss": firebaseIss, "aud": "ours", "name": "Ada Lovelace", "email": "ada@mail.example"})
	auth0 := shape(jwt.SigningMethodRS256, "r", rsaKey, claims{"iss": auth0Iss, "aud": []string{"https://api.game.example", auth0Iss + "userinfo"},
		"name": "ada@mail.example", "https://game.example/nick": "Countess"})
	cognito := shape(jwt.SigningMethodRS256, "r", rsaKey, claims{"iss": cognitoIss, "client_id": "app1", "token_use": "access", "username": "ada"})
	supabaseClaims := claims{"iss": "https://ours.supabase.example/auth/v1", "aud": "authenticated", "user_metadata": claims{"nick": "Countess"}}
	supabase, supabaseShared := shape(jwt.SigningMethodES256, "e", ecKey, supabaseClaims), shape(jwt.SigningMethodHS256, "s", secret, supabaseClaims)

	for name, c := range map[string]struct {
		cfg                  JWT
		token, name, refusal string
	}{
		"Firebase":                       {JWT{JWKS: keys, Audience: "ours"}, firebase(nil), "Nick", ""},
		"Firebase, with the name claim":  {JWT{JWKS: keys, Audience: "ours", NameClaim: "name"}, firebase(nil), "Ada Lovelace", ""},
		"Firebase, lacking that claim":   {JWT{JWKS: keys, Audience: "ours", NameClaim: "nick"}, firebase(nil), "Nick", ""},
		"Firebase, another project":      {JWT{JWKS: keys, Audience: "ours"}, firebase(claims{"aud": "theirs", "iss": "x"}), "", `audience is "theirs"`},
		"Firebase, another issuer":       {JWT{JWKS: keys, Issuer: firebaseIss, Audience: "ours"}, firebase(claims{"iss": "x"}), "", "issuer"},
		"Firebase, an untold audience":   {JWT{JWKS: keys, Issuer: firebaseIss}, firebase(nil), "", "--jwt-audience"},
		"Auth0":                          {JWT{JWKS: keys, Issuer: auth0Iss, Audience: "https://api.game.example"}, auth0(nil), "Nick", ""},
		"Auth0, a namespaced name":       {JWT{JWKS: keys, Audience: "https://api.game.example", NameClaim: "https://game.example/nick"}, auth0(nil), "Countess", ""},
		"Auth0, another API":             {JWT{JWKS: keys, Issuer: auth0Iss, Audience: "https://shop.example"}, auth0(nil), "", "audience"},
		"Cognito, by its issuer":         {JWT{JWKS: keys, Issuer: cognitoIss}, cognito(nil), "Nick", ""},
		"Cognito, by its client":         {JWT{JWKS: keys, Issuer: cognitoIss, Audience: "app1"}, cognito(nil), "Nick", ""},
		"Cognito, another client":        {JWT{JWKS: keys, Issuer: cognitoIss, Audience: "app2"}, cognito(nil), "", "client_id"},
		"our client, for another API":    {JWT{JWKS: keys, Audience: "app1"}, cognito(claims{"aud": "shop"}), "", "audience"},
		"an empty audience":              {JWT{JWKS: keys, Issuer: cognitoIss}, cognito(claims{"aud": ""}), "", "audience"},
		"a number as audience":           {JWT{JWKS: keys, Issuer: cognitoIss}, cognito(claims{"aud": 7}), "", "audience"},
		"Supabase":                       {JWT{JWKS: keys, Audience: "authenticated", NameClaim: "user_metadata.nick"}, supabase(nil), "Countess", ""},
		"Supabase's secret beside keys":  {JWT{JWKS: keys, Secret: secret, Audience: "authenticated"}, supabaseShared(nil), "Nick", ""},
		"Supabase's secret, no audience": {JWT{Secret: secret}, supabaseShared(nil), "", `audience is "authenticated"`},
	} {
		who, err := openVerifier(t, c.cfg).identify(t.Context(), rooms.Credentials{JWT: c.token, Name: "Nick"})
		if who.Name != c.name || c.refusal == "" && (err != nil || who.Account != "u1") || c.refusal != "" && !isUnauthorized(err, c.refusal) {
			t.Errorf("%s: %+v, %v", name, who, err)
		}
	}
}

func edKey(name string) ed25519.PrivateKey { return ed25519.NewKeyFromSeed(sign(secret, name)) }

// codeFor is the code with which a token signed by the named key is refused, or "".
func codeFor(t *testing.T, v *verifier, key string) string {
	_, err := v.identify(t.Context(), rooms.Credentials{JWT: issued(jwt.SigningMethodEdDSA, key, edKey(key), jwt.MapClaims{"iss": "studio"}, nil)})
	if refused, ok := errors.AsType[*rooms.Error](err); ok {
		return refused.Code
	} else if err != nil {
		t.Error(err)
	}
	return ""
}

func TestAProviderRotatesItsKeys(t *testing.T) {
	t.Parallel()
	p := newProvider(t, map[string]any{"old": edKey("old").Public()})
	v := openVerifier(t, JWT{JWKS: p.URL, Issuer: "studio"})
	before := codeFor(t, v, "old")
	p.publish(map[string]any{"new": edKey("new").Public()})
	if rotated, withdrawn := codeFor(t, v, "new"), codeFor(t, v, "old"); before != "" || rotated != "" || withdrawn != wire.CodeUnauthorized {
		t.Errorf("the old key got %q, then the new one %q and the old one %q", before, rotated, withdrawn)
	}
}

func TestAProviderThatIsDownEndsNoSeat(t *testing.T) {
	t.Parallel()
	p := newProvider(t, nil)
	v := openVerifier(t, JWT{JWKS: p.URL, Issuer: "studio"})
	down := codeFor(t, v, "key")
	p.publish(map[string]any{"key": edKey("key").Public()})
	back := codeFor(t, v, "key")
	p.publish(nil)
	if again := codeFor(t, v, "key"); down != wire.CodeUnavailable || back != "" || again != "" {
		t.Errorf("down: %q, back: %q, down again: %q", down, back, again)
	}
}

func TestATokenWithNoKeyIDFindsAProviderThatCameBack(t *testing.T) {
	t.Parallel()
	p := newProvider(t, nil)
	v := openVerifier(t, JWT{JWKS: p.URL, Audience: "game"})
	p.publish(map[string]any{"key": edKey("key").Public()})
	if who, err := v.identify(t.Context(), rooms.Credentials{JWT: signed(jwt.SigningMethodEdDSA, edKey("key"), nil)}); err != nil {
		t.Errorf("%+v, %v", who, err)
	}
}

func TestUnknownKeysDoNotFloodTheProvider(t *testing.T) {
	t.Parallel()
	p := newProvider(t, map[string]any{"key": edKey("key").Public()})
	v, began := openVerifier(t, JWT{JWKS: p.URL, Issuer: "studio"}), time.Now()
	var hellos sync.WaitGroup
	for range 50 {
		hellos.Go(func() {
			if codeFor(t, v, rand.Text()) == "" || codeFor(t, v, "key") != "" {
				t.Error("a stranger was admitted, or a player was not")
			}
		})
	}
	hellos.Wait()
	if fetches := p.publish(nil); fetches > 2+int(time.Since(began)/jwksPause) {
		t.Errorf("%d fetches in %v", fetches, time.Since(began))
	}
}

func TestAJWKSGivesNoSecretsOrWeakKeys(t *testing.T) {
	t.Parallel()
	weak := must(rsa.GenerateKey(rand.Reader, 1024))
	v := openVerifier(t, JWT{JWKS: newProvider(t, map[string]any{"shared": secret, "weak": &weak.PublicKey}).URL, Issuer: "studio"})
	claims := jwt.MapClaims{"iss": "studio"}
	for _, token := range []string{issued(jwt.SigningMethodHS256, "shared", secret, claims, nil), issued(jwt.SigningMethodRS256, "weak", weak, claims, nil)} {
		if who, err := v.identify(t.Context(), rooms.Credentials{JWT: token}); !isUnauthorized(err, "no key for that") {
			t.Errorf("%+v, %v", who, err)
		}
	}
}

func TestChangedPublicKeysAreReadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := t.TempDir() + "/keys.pem"
		save := func(text []byte) {
			if err := os.WriteFile(path, text, 0o600); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second)
		}
		save(publicPEM(edKey("old").Public()))
		v := openVerifier(t, JWT{ReadPublicKeys: func() ([]byte, error) { return os.ReadFile(path) }, Issuer: "studio"})
		for _, step := range []struct {
			text      []byte
			good, bad string
		}{{[]byte("-----BEGIN PUB"), "old", "new"}, {publicPEM(edKey("new").Public()), "new", "old"}, {nil, "new", "old"}} {
			save(step.text)
			if good, bad := codeFor(t, v, step.good), codeFor(t, v, step.bad); good != "" || bad != wire.CodeUnauthorized {
				t.Errorf("with %q, the %s key got %q and the %s key %q", step.text, step.good, good, step.bad, bad)
			}
		}
	})
}

func TestAHelloHoldsA16KiBToken(t *testing.T) {
	keys := newProvider(t, map[string]any{"key": edKey("key").Public()})
	onEveryPath(t, Config{JWT: JWT{JWKS: keys.URL, Issuer: "studio"}}, func(t *testing.T, r *rig) {
		token := issued(jwt.SigningMethodEdDSA, "key", edKey("key"), jwt.MapClaims{"iss": "studio", "groups": strings.Repeat("g", 12<<10)}, nil)
		p, welcome := r.dial(), wire.Welcome{}
		p.must(wire.MethodHello, wire.Hello{Protocol: wire.Version, Name: "Nick", JWT: token}, &welcome)
		if len(token) < 16<<10 || welcome.Account != "u1" {
			t.Errorf("a token of %d bytes was welcomed as %+v", len(token), welcome)
		}
		p.Send(ws.Message(must(wire.AppendRequest(nil, 2, wire.MethodJoinOrCreate, wire.Join{Name: strings.Repeat("x", 4096)}))))
		p.closedWith(1009, "too_large")
	})
}
