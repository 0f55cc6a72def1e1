package server

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const minRSABits = 2048

// A keyRing holds keys by algorithm. Each key serves only the algorithms of its kind, so a public
// key can never be taken for a secret.
type keyRing map[string][]jwt.VerificationKey

func (r keyRing) add(key jwt.VerificationKey, algorithms ...string) {
	for _, a := range algorithms {
		r[a] = append(r[a], key)
	}
}

func (r keyRing) addPublic(key any) error {
	switch key := key.(type) {
	case *rsa.PublicKey:
		if key.N.BitLen() < minRSABits {
			return fmt.Errorf("an RSA key of %d bits is too weak: use at least %d", key.N.BitLen(), minRSABits)
		}
		r.add(key, "RS256", "RS384", "RS512", "PS256", "PS384", "PS512")
	case *ecdsa.PublicKey:
		r.add(key, fmt.Sprint("ES", min(key.Params().BitSize, 512)))
	case ed25519.PublicKey:
		r.add(key, "EdDSA")
	default:
		return fmt.Errorf("a %T cannot verify a JWT: use RSA, ECDSA or Ed25519", key)
	}
	return nil
}

func parsePEM(text []byte) (keyRing, error) {
	ring := keyRing{}
	block, rest := pem.Decode(text)
	if block == nil {
		return nil, errors.New(`it is not PEM, which starts with "-----BEGIN PUBLIC KEY-----"`)
	}
	for ; block != nil; block, rest = pem.Decode(rest) {
		key, err := publicKey(block)
		if err == nil {
			err = ring.addPublic(key)
		}
		if err != nil {
			return nil, err
		}
	}
	return ring, nil
}

func publicKey(block *pem.Block) (any, error) {
	switch block.Type {
	case "PUBLIC KEY":
		return x509.ParsePKIXPublicKey(block.Bytes)
	case "RSA PUBLIC KEY":
		return x509.ParsePKCS1PublicKey(block.Bytes)
	case "CERTIFICATE":
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		return cert.PublicKey, nil
	}
	return nil, fmt.Errorf(`it holds a block of type %q: give the public half, as from "openssl pkey -in KEY -pubout"`, block.Type)
}

// pemKeys follows a source of PEM text, so that a rotation needs no restart.
type pemKeys struct {
	read func() ([]byte, error)

	mu      sync.Mutex
	text    []byte
	ring    keyRing
	checked time.Time
}

// current reads the source again if a second has passed. Text that does not load leaves the keys as they were.
func (p *pemKeys) current(log *slog.Logger) keyRing {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.checked) >= time.Second {
		if err := p.refresh(); err != nil {
			log.Warn("keeping the old JWT public keys, since the new ones do not load", "error", err)
		}
	}
	return p.ring
}

func (p *pemKeys) refresh() error {
	p.checked = time.Now()
	text, err := p.read()
	if err != nil || p.ring != nil && bytes.Equal(text, p.text) {
		return err
	}
	ring, err := parsePEM(text)
	if err == nil {
		p.text, p.ring = bytes.Clone(text), ring
	}
	return err
}
