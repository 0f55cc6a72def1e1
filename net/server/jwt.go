package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tickhall/tickhall/rooms"
)

const (
	minSecret  = 32  // bytes: RFC 7518 wants a key as long as the hash
	maxSubject = 128 // bytes
	// clockSkew is how far the issuer's clock may be from the server's.
	clockSkew = 5 * time.Second
)

// verifier checks JWTs.
type verifier struct {
	cfg       JWT
	log       *slog.Logger
	validator *jwt.Validator

	secret keyRing
	pem    *pemKeys // nil without public keys
	jwks   *jwks    // nil without an address, and until open
}

// newVerifier checks cfg and fetches nothing. It returns nil if cfg has no key.
func newVerifier(cfg JWT, log *slog.Logger) (*verifier, error) {
	v := &verifier{cfg: cfg, log: log, secret: keyRing{},
		validator: jwt.NewValidator(jwt.WithExpirationRequired(), jwt.WithLeeway(clockSkew), jwt.WithIssuer(cfg.Issuer))}
	if cfg.ReadPublicKeys != nil || len(cfg.PublicKeys) > 0 {
		v.pem = &pemKeys{read: cfg.ReadPublicKeys}
		if len(cfg.PublicKeys) > 0 {
			v.pem.read = func() ([]byte, error) { return cfg.PublicKeys, nil }
		}
		if err := v.pem.refresh(); err != nil {
			return nil, fmt.Errorf("the JWT public key: %w", err)
		}
	}
	if cfg.JWKS != "" {
		if err := checkJWKSAddress(cfg.JWKS); err != nil {
			return nil, err
		}
	}
	switch public, n := v.pem != nil || cfg.JWKS != "", len(cfg.Secret); {
	case !public && n == 0 && cfg.Issuer+cfg.Audience+cfg.NameClaim != "":
		return nil, errors.New("a JWT issuer, audience or name claim is set, but nothing to verify tokens with: give a JWT secret, public key or JWKS address too")
	case !public && n == 0:
		return nil, nil
	case v.pem != nil && cfg.JWKS != "":
		return nil, errors.New("both a JWT public key and a JWKS address are set: keep one of them")
	case public && cfg.Issuer == "" && cfg.Audience == "":
		return nil, errors.New("JWT public keys need an issuer or an audience, since a provider may sign other applications' tokens with the same keys: " +
			`set --jwt-issuer to your tokens' "iss", and --jwt-audience to their "aud" if they have one`)
	case strings.Contains(string(cfg.Secret), "-----BEGIN "):
		return nil, errors.New("the JWT secret is a PEM block, with which anyone who knows it could sign: give it as the JWT public key")
	case n >= minSecret:
		v.secret.add(cfg.Secret, "HS256", "HS384", "HS512")
	case n > 0:
		return nil, fmt.Errorf("the JWT secret has %d bytes, and could be guessed from any token: use at least %d, as from \"openssl rand -hex 32\"", n, minSecret)
	}
	return v, nil
}

// open starts following the JWKS, if there is one. The caller must call close. Both allow a nil verifier.
func (v *verifier) open(ctx context.Context) (err error) {
	if v != nil && v.cfg.JWKS != "" {
		v.jwks, err = openJWKS(ctx, v.cfg.JWKS, v.log)
	}
	return err
}

func (v *verifier) close() {
	if v != nil && v.jwks != nil {
		v.jwks.close()
	}
}

func (v *verifier) identify(ctx context.Context, c rooms.Credentials) (rooms.Identity, error) {
	claims := jwt.MapClaims{}
	var cause error // without the parser's wrapping
	_, err := jwt.ParseWithClaims(strings.TrimPrefix(c.JWT, "Bearer "), claims, func(t *jwt.Token) (any, error) {
		// The claims come first, so that another application's token causes no fetch.
		var set jwt.VerificationKeySet
		if cause = cmp.Or(v.validator.Validate(claims), v.checkAudience(claims)); cause == nil {
			set.Keys, cause = v.keysFor(ctx, t)
		}
		return set, cause
	}, jwt.WithoutClaimsValidation())
	if refused, ok := errors.AsType[*rooms.Error](cause); ok {
		return rooms.Identity{}, refused
	}
	if err != nil {
		return rooms.Identity{}, unauthorized("the JWT is refused: " + cmp.Or(cause, err).Error())
	}
	subject, _ := claims["sub"].(string)
	if subject == "" || len(subject) > maxSubject {
		return rooms.Identity{}, unauthorized(fmt.Sprintf(`the JWT is refused: its "sub" claim must be the player's account, a string of 1 to %d bytes`, maxSubject))
	}
	return rooms.Identity{Account: subject, Name: cmp.Or(textClaim(claims, v.cfg.NameClaim), c.Name, "Player"), Claims: claims}, nil
}

// checkAudience refuses a token that is meant for someone else (RFC 7519, section 4.1.3). Cognito's
// access tokens have no "aud", and name their application in "client_id".
func (v *verifier) checkAudience(claims jwt.MapClaims) error {
	ours := v.cfg.Audience
	if claims["aud"] == nil {
		if client, _ := claims["client_id"].(string); ours != "" && client != ours {
			return errors.New(`it has no "aud" or "client_id" claim that names this server's audience`)
		}
		return nil
	}
	if theirs, _ := claims.GetAudience(); ours == "" || !slices.Contains(theirs, ours) {
		return fmt.Errorf("its audience is %.200q, which is not this server's: if that is yours, give it as --jwt-audience", strings.Join(theirs, ", "))
	}
	return nil
}

func (v *verifier) keysFor(ctx context.Context, t *jwt.Token) (keys []jwt.VerificationKey, err error) {
	algorithm := t.Method.Alg()
	switch _, shared := t.Method.(*jwt.SigningMethodHMAC); {
	case shared || t.Method == jwt.SigningMethodNone:
		keys = v.secret[algorithm]
	case v.pem != nil:
		keys = v.pem.current(v.log)[algorithm]
	case v.jwks != nil:
		if keys, err = v.jwks.keysFor(ctx, t); err != nil {
			return nil, err
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("its algorithm is %s, and this server has no key for that", algorithm)
	}
	return keys, nil
}

// textClaim finds a claim by its name, which may hold dots, or else by a path such as "user_metadata.nickname".
func textClaim(claims map[string]any, name string) string {
	if text, ok := claims[name].(string); ok && name != "" {
		return strings.TrimSpace(text)
	}
	outer, rest, _ := strings.Cut(name, ".")
	if inner, ok := claims[outer].(map[string]any); ok {
		return textClaim(inner, rest)
	}
	return ""
}
