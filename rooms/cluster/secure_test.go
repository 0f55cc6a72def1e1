package cluster_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nkeys"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/rooms/cluster"
)

func writeFile(t testing.TB, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

// works opens a store and uses both the bucket and a stream.
func works(t *testing.T, cfg cluster.Config) {
	t.Helper()
	s := open(t, cfg)
	try(s.PutRoom(t.Context(), storage.Room{ID: "r"})).must(t)
	check(t, try(s.Claim(t.Context(), "r", 1)).must(t).Append(t.Context(), storage.Chunk{Kind: storage.Segment, Data: []byte("head")}))
	wantLog(t, s.Read, "r", []byte("head"))
}

func refused(t *testing.T, cfg cluster.Config, want string) {
	t.Helper()
	if _, err := cluster.Open(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "test"
	cert := writeFile(t, pem.EncodeToMemory(&pem.Block{
		Type: "CERTIFICATE", Bytes: try(x509.CreateCertificate(rand.Reader, template, template, public, private)).must(t),
	}))
	key := writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: try(x509.MarshalPKCS8PrivateKey(private)).must(t)}))
	server := testbed.StartNATS(t, 1, fmt.Sprintf("tls { cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true, timeout: 30 }", cert, key))
	url := "tls://" + server.Addrs[0]

	works(t, cluster.Config{URL: url, CA: cert, Cert: cert, Key: key})
	refused(t, cluster.Config{URL: url, Cert: cert, Key: key}, "certificate")
	refused(t, cluster.Config{URL: url, CA: cert}, "connect to NATS")
	refused(t, cluster.Config{URL: "tls://" + testbed.StartNATS(t, 1).Addrs[0]}, "secure connection not available")
}

// The user has only the permissions that the manual lists.
func TestPassword(t *testing.T) {
	t.Parallel()
	addr := testbed.StartNATS(t, 1, `authorization { timeout: 30, users: [{ user: game, password: secret, permissions: {
		publish: ["tickhall.>", "$KV.tickhall.>", "$JS.API.>", "$JS.FC.>", "_INBOX.>"], subscribe: ["tickhall.>", "_INBOX.>"]
	}}]}`).Addrs[0]
	works(t, cluster.Config{URL: "nats://game:secret@" + addr})
	refused(t, cluster.Config{URL: "nats://game:wrong@" + addr}, "Authorization Violation")
}

// A signer is an operator, an account or a user in NATS's chain of trust.
type signer struct {
	nkeys.KeyPair
	id string
}

func newSigner(t *testing.T, create func() (nkeys.KeyPair, error)) signer {
	pair := try(create()).must(t)
	return signer{pair, try(pair.PublicKey()).must(t)}
}

func (s signer) issue(t *testing.T, to signer, claims string) string {
	encode := base64.RawURLEncoding.EncodeToString
	body := try(json.Marshal(map[string]any{"iss": s.id, "sub": to.id, "nats": json.RawMessage(claims)})).must(t)
	signed := encode([]byte(`{"typ":"JWT","alg":"ed25519-nkey"}`)) + "." + encode(body)
	return signed + "." + encode(try(s.Sign([]byte(signed))).must(t))
}

func TestCredentialsFile(t *testing.T) {
	t.Parallel()
	const unlimited = `"subs": -1, "data": -1, "payload": -1`
	operator, system, account := newSigner(t, nkeys.CreateOperator), newSigner(t, nkeys.CreateAccount), newSigner(t, nkeys.CreateAccount)
	url := testbed.StartNATS(t, 1, fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload { %[2]s: %q, %s: %q }",
		operator.issue(t, operator, `{"type": "operator", "version": 2}`),
		system.id, operator.issue(t, system, `{"type": "account", "version": 2}`),
		account.id, operator.issue(t, account, `{"type": "account", "version": 2, "limits": {`+unlimited+
			`, "conn": -1, "disk_storage": -1, "mem_storage": -1, "streams": -1, "consumer": -1}}`),
	)).URL()
	credentials := func(issuer signer) string {
		user := newSigner(t, nkeys.CreateUser)
		return writeFile(t, fmt.Appendf(nil,
			"-----BEGIN NATS USER JWT-----\n%s\n------END NATS USER JWT------\n\n-----BEGIN USER NKEY SEED-----\n%s\n------END USER NKEY SEED------\n",
			issuer.issue(t, user, `{"type": "user", "version": 2, `+unlimited+`}`), try(user.Seed()).must(t)))
	}

	works(t, cluster.Config{URL: url, Credentials: credentials(account)})
	refused(t, cluster.Config{URL: url, Credentials: credentials(newSigner(t, nkeys.CreateAccount))}, "Authorization Violation")
	refused(t, cluster.Config{URL: url}, "Authorization Violation")
}
