package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/time/rate"

	"github.com/tickhall/tickhall/internal/wire"
)

const (
	// jwksRefresh bounds how long a key that the provider has withdrawn stays good.
	jwksRefresh = 10 * time.Minute
	// jwksPause is the least time between the fetches that unknown key IDs cause. Anyone can send those.
	jwksPause   = 2 * time.Second
	jwksTimeout = 5 * time.Second
	maxJWKS     = 1 << 20 // bytes
)

// A jwks follows the keys that an identity provider publishes.
type jwks struct {
	keys     keyfunc.Keyfunc
	failures atomic.Int64 // of fetches
	close    func()
}

// checkJWKSAddress refuses an address at which anyone on the way could slip in a key.
func checkJWKSAddress(address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && (u.Scheme != "http" || !isLoopback(u.Hostname())) {
		return fmt.Errorf("the JWKS address is %q: give an https address, such as https://login.example/.well-known/jwks.json (http is for loopback only)", address)
	}
	return nil
}

// openJWKS succeeds while the provider is down, since the server has rooms to resume. Hellos then fetch again.
func openJWKS(ctx context.Context, address string, log *slog.Logger) (*jwks, error) {
	// Hellos that need a fetch are few, so no connection is kept for them.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	life, stop := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, stop)()
	j := &jwks{close: stop}
	var err error
	j.keys, err = keyfunc.NewDefaultOverrideCtx(life, []string{address}, keyfunc.Override{
		Client:      &http.Client{Transport: jwksTransport{transport}},
		HTTPTimeout: jwksTimeout, RateLimitWaitMax: jwksTimeout,
		RefreshInterval: jwksRefresh, RefreshUnknownKID: rate.NewLimiter(rate.Every(jwksPause), 1),
		// The trust comes from TLS. Some providers publish thumbprints that do not match their certificates.
		ValidationSkipAll: true,
		RefreshErrorHandlerFunc: func(string) func(context.Context, error) {
			return func(_ context.Context, err error) {
				j.failures.Add(1)
				log.Error("cannot fetch the JWKS, so only the keys that it last held are known", "address", address, "error", err)
			}
		},
	})
	if err != nil {
		stop()
		return nil, err
	}
	if all, _ := j.keys.Storage().KeyReadAll(ctx); len(all) == 0 && j.failures.Load() == 0 {
		log.Error(`the JWKS address holds no keys: give the one that the provider calls "jwks_uri"`, "address", address)
	}
	return j, nil
}

// keysFor gives the published keys that may verify t. An error that a later try may cure is a
// refusal with the code "unavailable", so that a client keeps trying for its seat.
func (j *jwks) keysFor(ctx context.Context, t *jwt.Token) ([]jwt.VerificationKey, error) {
	failures := j.failures.Load()
	id, _ := t.Header["kid"].(string)
	// The library fetches for an unknown ID. A token with no ID needs that only while no key is known.
	if known, _ := j.keys.Storage().KeyReadAll(ctx); id != "" || len(known) == 0 {
		_, err := j.keys.Storage().KeyRead(ctx, id)
		if err != nil && (!errors.Is(err, jwkset.ErrKeyNotFound) || j.failures.Load() != failures) {
			return nil, refusal(wire.CodeUnavailable, "the JWT's key is not known, and the identity provider cannot be asked just now: try again")
		}
		if err != nil && id != "" {
			return nil, fmt.Errorf("the JWKS has no key with the ID %.100q", id)
		}
	}
	found, err := j.keys.KeyfuncCtx(ctx)(t)
	if err != nil {
		return nil, err
	}
	set, isSet := found.(jwt.VerificationKeySet)
	if !isSet {
		set.Keys = []jwt.VerificationKey{found}
	}
	usable := keyRing{}
	for _, key := range set.Keys {
		_ = usable.addPublic(key) // it leaves out weak keys, and secrets, which all who read the JWKS would know
	}
	return usable[t.Method.Alg()], nil
}

// jwksTransport holds redirects to the rule for the address, and bounds the answer.
type jwksTransport struct{ http.RoundTripper }

func (t jwksTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := checkJWKSAddress(r.URL.String()); err != nil {
		return nil, err
	}
	response, err := t.RoundTripper.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxJWKS)
	}
	return response, err
}
