package cli

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/server"
)

// served is a running serve command.
type served struct {
	play, monitor *url.URL
	token         string // the data folder's
	stop          func() (status int, log string)
}

// anyPorts has no spare capacity, so appending copies it.
var anyPorts = []string{"serve", "--addr", "127.0.0.1:0", "--admin-addr", "127.0.0.1:0"}

func startServe(t *testing.T, app App, data string, args ...string) *served {
	ctx, cancel := context.WithCancel(context.Background())
	banner, stdout := io.Pipe()
	var log strings.Builder
	status := make(chan int)
	go func() {
		code := Run(ctx, app, append(append(anyPorts, "--data", data, "--shutdown-timeout", "1m"), args...), stdout, &log)
		stdout.Close()
		status <- code
	}()
	s := &served{stop: sync.OnceValues(func() (int, string) {
		cancel()
		code := <-status
		return code, log.String()
	})}
	t.Cleanup(func() { s.stop() })
	if s.play, s.monitor = readBanner(banner); s.monitor == nil {
		t.Fatal(s.stop())
	}
	s.token, _ = readAdminToken(data)
	return s
}

func readBanner(r io.Reader) (play, monitor *url.URL) {
	lines := bufio.NewScanner(r)
	link := func() *url.URL {
		if !lines.Scan() {
			return nil
		}
		_, text, _ := strings.Cut(lines.Text(), ":")
		u, _ := url.Parse(strings.TrimSpace(text))
		return u
	}
	return link(), link()
}

func fetch(c *http.Client, address string) (status int, body string) {
	defer c.CloseIdleConnections()
	resp, err := c.Get(address)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text)
}

// A visitor makes requests by hand, and does not reconnect.
type visitor struct {
	*websocket.Conn
	t       *testing.T
	welcome wire.Welcome
}

func visit(t *testing.T, play *url.URL, options *websocket.DialOptions, hello wire.Hello) *visitor {
	t.Helper()
	conn, _, err := websocket.Dial(t.Context(), play.JoinPath("ws").String(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.CloseNow() })
	v := &visitor{Conn: conn, t: t}
	hello.Protocol = wire.Version
	v.ask(wire.MethodHello, hello, &v.welcome)
	return v
}

func (v *visitor) ask(method string, params, result any) {
	v.t.Helper()
	ctx, cancel := context.WithTimeout(v.t.Context(), time.Minute)
	defer cancel()
	msg, err := wire.AppendRequest(nil, 1, method, params)
	if err == nil {
		err = v.Write(ctx, websocket.MessageBinary, msg)
	}
	for err == nil {
		_, msg, err = v.Read(ctx)
		switch m, _ := wire.Open(msg); m.Op {
		case wire.OpError:
			_, refusal, _ := m.ReadError()
			err = refusal
		case wire.OpResult:
			_, value, _ := m.ReadResult()
			if err = pack.Unmarshal(value, result); err == nil {
				return
			}
		}
	}
	v.t.Fatalf("%s: %v", method, err)
}

// awaitPage waits until address answers with the status, and a body that holds the text.
func awaitPage(t *testing.T, c *http.Client, address string, status int, text string) {
	t.Helper()
	testbed.Until(t, func() error {
		if got, body := fetch(c, address); got != status || !strings.Contains(body, text) {
			return fmt.Errorf("%s answers %d %s", address, got, body)
		}
		return nil
	})
}

// issue writes a new certificate for 127.0.0.1 into dir, and returns a client that trusts only it.
func issue(t *testing.T, dir string) (certFile, keyFile string, trusting *http.Client) {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	return saveAs(t, filepath.Join(dir, "fullchain.pem"), string(certPEM)),
		saveAs(t, filepath.Join(dir, "privkey.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))),
		&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
}

func TestServeWithItsSettings(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "site"), 0o700); err != nil {
		t.Fatal(err)
	}
	saveAs(t, filepath.Join(dir, "site", "index.html"), "my page")
	saveAs(t, filepath.Join(dir, "site", ".env"), "my secret")
	config := saveAs(t, filepath.Join(dir, "game.toml"),
		"static = 'site'\nlog.format = 'json'\n[games.arena]\nhp = 77\n[games.arena.presets.duel]\nseats = 2")
	app, started := arenaApp(), make(chan *server.Server, 1)
	app.Setup = func(_ context.Context, cfg *server.Config) error {
		cfg.Origins = append(cfg.Origins, "setup.example")
		return nil
	}
	app.Started = func(_ context.Context, s *server.Server) { started <- s }
	s := startServe(t, app, filepath.Join(dir, "data"), "--config", config)

	v := visit(t, s.play, &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {"https://setup.example"}}}, wire.Hello{})
	var joined wire.Joined
	v.ask(wire.MethodCreate, wire.Join{Preset: "duel"}, &joined)
	room, err := (<-started).Hub().Inspect(t.Context(), joined.Room)
	if err != nil || room.Seats != 2 || !strings.Contains(string(room.Options), `"hp":77`) {
		t.Errorf("the room has %d seats and the options %s: %v", room.Seats, room.Options, err)
	}
	if _, page := fetch(http.DefaultClient, s.play.String()); page != "my page" {
		t.Errorf("the page is %q", page)
	}
	if status, _ := fetch(http.DefaultClient, s.play.String()+".env"); status != http.StatusNotFound {
		t.Errorf("a hidden file: status %d", status)
	}

	_ = v.CloseNow()
	status, log := s.stop()
	if status != 0 || strings.Contains(log, s.token) || strings.Contains(log, v.welcome.Token) {
		t.Errorf("status %d, log %s", status, log)
	}
	for line := range strings.Lines(log) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a line of the log is %q", line)
		}
	}
}

func TestServeTLSAndARenewal(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cert, key, trusting := issue(t, dir)
	s := startServe(t, arenaApp(), dir, "--tls-cert", cert, "--tls-key", key, "--admin-token", "a token of my own")
	if s.play.Scheme != "https" || s.monitor.RawQuery != "" {
		t.Errorf("the links are %s and %s", s.play, s.monitor)
	}
	visit(t, s.play, &websocket.DialOptions{HTTPClient: trusting}, wire.Hello{}).ask(wire.MethodJoinOrCreate, wire.Join{}, new(wire.Joined))
	_, _, trusting = issue(t, dir)
	awaitPage(t, trusting, s.play.String()+"healthz", http.StatusOK, "ok")
}

func TestRedirectedOutputHoldsNoAdminToken(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	app := arenaApp()
	app.Started = func(context.Context, *server.Server) { stop() }
	file, err := os.Create(filepath.Join(t.TempDir(), "serve.log"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	Run(ctx, app, append(anyPorts, "--data", data), file, file)
	out, _ := os.ReadFile(file.Name())
	if token, _ := readAdminToken(data); strings.Contains(string(out), token) || !strings.Contains(string(out), filepath.Join(data, adminTokenFile)) {
		t.Errorf("the token is %q, and the output %s", token, out)
	}

	saveAs(t, filepath.Join(data, adminTokenFile), "x\n")
	if status, _, errs := invoke(t, app, append(anyPorts, "--data", data)...); status != 2 || !strings.Contains(errs, "admin.token: the admin token is too short") {
		t.Errorf("with a short token in the data folder: status %d, %s", status, errs)
	}
}

// followBriefly interrupts a follower at its first word of progress.
func followBriefly(t *testing.T, args []string) (status int, stdout, stderr string) {
	ctx, stop := context.WithTimeout(t.Context(), testbed.Patience)
	defer stop()
	var out strings.Builder
	errs := &interrupter{stop: stop}
	return Run(ctx, arenaApp(), args, &out, errs), out.String(), errs.text.String()
}

type interrupter struct {
	stop func()
	text strings.Builder
}

func (i *interrupter) Write(b []byte) (int, error) {
	i.stop()
	return i.text.Write(b)
}

func TestWhatIsTakenIsNamed(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	s := startServe(t, arenaApp(), data)
	for want, args := range map[string][]string{
		"--addr " + s.play.Host + " is already in use":          {"--data", t.TempDir(), "--addr", s.play.Host},
		"--admin-addr " + s.monitor.Host + " is already in use": {"--data", t.TempDir(), "--admin-addr", s.monitor.Host},
		"in use by another server":                              {"--data", data},
		"give --data a folder":                                  {"--data", filepath.Join(data, adminTokenFile)},
	} {
		if status, _, errs := invoke(t, arenaApp(), append(anyPorts, args...)...); status != 1 || !strings.Contains(errs, want) {
			t.Errorf("%q: status %d, %s", args, status, errs)
		}
	}
}

func TestDrainSaysWhyItCannot(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	s := startServe(t, arenaApp(), data)
	drain := func(wantStatus int, want string, args ...string) {
		t.Helper()
		if status, out, errs := invoke(t, arenaApp(), append([]string{"drain"}, args...)...); status != wantStatus || !strings.Contains(out+errs, want) {
			t.Errorf("%q: status %d, %s%s", args, status, out, errs)
		}
	}
	drain(1, "refused the admin token", "--admin-url", s.monitor.Host, "--admin-token", "wrong")
	drain(1, "not as an admin listener does", "--admin-url", s.play.String(), "--data", data)
	drain(1, "not in a cluster", "--admin-url", s.monitor.String()+"?token="+s.token)
	drain(1, "not in a cluster", "--admin-url", s.monitor.Host, "--data", data)
	if status, _ := fetch(http.DefaultClient, s.play.String()+"readyz"); status != http.StatusOK {
		t.Errorf("readyz after a refused drain: %d", status)
	}
}

func TestDrainGivesUpOnAFrozenNode(t *testing.T) {
	t.Parallel()
	frozen, err := net.Listen("tcp", "127.0.0.1:0") // the kernel accepts for it, and nobody answers
	if err != nil {
		t.Fatal(err)
	}
	defer frozen.Close()
	status, _, errs := invoke(t, arenaApp(), "drain", "--admin-url", frozen.Addr().String(), "--admin-token", "any", "--timeout", "10ms")
	if status != 1 || !strings.Contains(errs, "did not answer within --timeout 10ms") {
		t.Errorf("status %d, %s", status, errs)
	}
}

func TestDrainInAClusterOnMutualTLS(t *testing.T) {
	t.Parallel()
	cert, key, _ := issue(t, t.TempDir())
	nats := testbed.StartNATS(t, 1, fmt.Sprintf("tls { cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true, timeout: 60 }", cert, key),
		`authorization { token: "hush", timeout: 60 }`)
	const token = "one token for every node"
	node := func() (*served, *server.Server) {
		app, started, addr := arenaApp(), make(chan *server.Server, 1), testbed.FreeAddr(t)
		app.Started = func(_ context.Context, s *server.Server) { started <- s }
		s := startServe(t, app, t.TempDir(), "--addr", addr, "--public-url", "ws://"+addr+"/ws",
			"--nats", "tls://hush@"+nats.Addrs[0], "--nats-ca", cert, "--nats-cert", cert, "--nats-key", key, "--admin-token", token)
		return s, <-started
	}
	old, _ := node()
	var joined wire.Joined
	visit(t, old.play, nil, wire.Hello{}).ask(wire.MethodJoinOrCreate, wire.Join{}, &joined)
	if status, _, errs := invoke(t, arenaApp(), "drain", "--admin-url", old.monitor.String(), "--admin-token", token); status != 1 || !strings.Contains(errs, "no other node") {
		t.Errorf("draining the only node: status %d, %s", status, errs)
	}
	awaitPage(t, http.DefaultClient, old.play.String()+"readyz", http.StatusServiceUnavailable, "draining")

	second, heir := node()
	testbed.Until(t, func() error {
		status, out, errs := invoke(t, arenaApp(), "drain", "--admin-url", old.monitor.String(), "--admin-token", token)
		if running := heir.Hub().Rooms(); status != 0 || !strings.Contains(out, "Drained") || len(running) != 1 || running[0].ID != joined.Room {
			return fmt.Errorf("status %d, %s%s; the other node runs %+v", status, out, errs, running)
		}
		return nil
	})

	follow := []string{"replay", "follow", joined.Room, "--admin-token", token, "--admin-url", old.monitor.String()}
	if status, _, errs := invoke(t, arenaApp(), follow...); status != 1 || !strings.Contains(errs, second.play.Host+"/ws: add that node's admin listener") {
		t.Errorf("following through the wrong node: status %d, %s", status, errs)
	}
	if status, out, errs := followBriefly(t, append(follow, "--admin-url", second.monitor.String())); status != 0 || !strings.Contains(out, "matched") {
		t.Errorf("following through both nodes: status %d, %s%s", status, out, errs)
	}
	if status, log := old.stop(); status != 0 || strings.Contains(log, "hush") {
		t.Errorf("status %d, log %s", status, log)
	}
}
