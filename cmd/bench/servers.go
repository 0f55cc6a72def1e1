//go:build linux

package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/tickhall/tickhall/cmd/bench/internal/load"
)

// A server is a process on the server's core that is ready for clients.
type server struct {
	*process
	addr string
	tls  *tls.Config // for its clients

	// Only Tickhall has the rest.
	admin, token string
	data         string
	beside       *process // nats-server
}

// counters are a server's own. They show that it did the work.
type counters struct{ Ticks, Inputs float64 }

func (s *server) stop() {
	s.kill()
	if s.beside != nil {
		s.beside.kill()
	}
	os.RemoveAll(s.data)
}

func (s *server) counters(ctx context.Context) (c counters, err error) {
	if s.admin != "" {
		values, err := s.metrics(ctx, "tickhall_ticks_total", "tickhall_received_messages_total")
		return counters{values[0], values[1]}, err
	}
	if _, err := io.WriteString(s.stdin, "\n"); err != nil {
		return c, err
	}
	line, err := s.line("{")
	if err != nil {
		return c, err
	}
	return c, json.Unmarshal([]byte("{"+line), &c)
}

// metrics scrapes Tickhall.
func (s *server) metrics(ctx context.Context, names ...string) ([]float64, error) {
	values := make([]float64, len(names))
	text, err := s.get(ctx, "/metrics")
	for i := 0; i < len(names) && err == nil; i++ {
		if values[i], err = strconv.ParseFloat(field(text, names[i]), 64); err != nil {
			err = fmt.Errorf("the metric %s: %w", names[i], err)
		}
	}
	return values, err
}

func (s *server) saveProfile(ctx context.Context, file string, d time.Duration) error {
	profile, err := s.get(ctx, fmt.Sprint("/debug/pprof/profile?seconds=", d.Seconds()))
	if err != nil {
		return err
	}
	return os.WriteFile(file, profile, 0o666)
}

var adminClient = &http.Client{Transport: &http.Transport{}, Timeout: 6 * time.Minute}

func (s *server) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.admin+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	response, err := adminClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// arena16 is the main workload on a server.
func (b *bench) arena16(name string, p load.Protocol, start func(context.Context) (*server, error)) trial {
	return trial{name: name, start: start, protocol: p, rooms: b.Rooms, players: roomSize}
}

func (b *bench) colyseus(layout string) trial {
	return b.arena16("Colyseus, "+layout, load.Colyseus{Tuned: layout == "tuned"}, func(context.Context) (*server, error) {
		return b.startPlain(b.peer.node, b.peer.script, layout)
	})
}

func (b *bench) floor() trial {
	return b.arena16("Floor", load.Floor{}, func(context.Context) (*server, error) { return b.startPlain(filepath.Join(b.dir, "floor")) })
}

func (b *bench) tickhall(name string, flags ...string) trial {
	return b.arena16(name, load.Tickhall{Game: "arena"}, func(context.Context) (*server, error) { return b.serve(b.binary(), flags...) })
}

func (b *bench) binary() string { return filepath.Join(b.dir, "tickhall") }

// startPlain starts the peer or the floor, which print an object once they listen.
func (b *bench) startPlain(program string, args ...string) (*server, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	p, err := b.spawn(b.cores.server, []string{"PORT=" + port, "NODE_ENV=production"}, program, args...)
	if err != nil {
		return nil, err
	}
	if _, err := p.line("{"); err != nil {
		p.kill()
		return nil, p.explain(err)
	}
	return &server{process: p, addr: "127.0.0.1:" + port}, nil
}

// serve starts Tickhall with its defaults: recording, limits and metrics are on.
func (b *bench) serve(binary string, flags ...string) (*server, error) {
	s := &server{token: rand.Text(), data: filepath.Join(b.dir, "data-"+rand.Text())}
	args := append([]string{"serve", "--addr=127.0.0.1:0", "--admin-addr=127.0.0.1:0", "--data=" + s.data}, flags...)
	var err error
	if s.process, err = b.spawn(b.cores.server, []string{"TICKHALL_ADMIN_TOKEN=" + s.token}, binary, args...); err != nil {
		return nil, err
	}
	if s.addr, err = s.printedHost("Play:"); err == nil {
		s.admin, err = s.printedHost("Monitor:")
	}
	if err != nil {
		s.stop()
		return nil, s.explain(err)
	}
	return s, nil
}

func (s *server) printedHost(label string) (string, error) {
	line, err := s.line(label)
	if err != nil {
		return "", err
	}
	u, err := url.Parse(line)
	if err != nil {
		return "", err
	}
	return u.Host, nil
}

func (b *bench) serveTLS(context.Context) (*server, error) {
	return b.withTLS(func(pem string) (*server, error) { return b.serve(b.binary(), "--tls-cert="+pem, "--tls-key="+pem) })
}

func (b *bench) colyseusTLS(context.Context) (*server, error) {
	return b.withTLS(func(pem string) (*server, error) { return b.startPlain(b.peer.node, b.peer.script, "tuned", pem) })
}

// withTLS starts a server with a file that holds a key and a certificate, made for the occasion.
func (b *bench) withTLS(start func(pem string) (*server, error)) (*server, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(24 * time.Hour)}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	file := filepath.Join(b.dir, "tls.pem")
	if err := errors.Join(certErr, keyErr, os.WriteFile(file, both, 0o600)); err != nil {
		return nil, err
	}
	s, err := start(file)
	if err != nil {
		return nil, err
	}
	s.tls = &tls.Config{ServerName: "localhost", RootCAs: x509.NewCertPool()}
	s.tls.RootCAs.AppendCertsFromPEM(both)
	return s, nil
}

// serveNATS starts a cluster of one node. Its nats-server shares the load's core.
func (b *bench) serveNATS(ctx context.Context) (s *server, err error) {
	program, err := exec.LookPath("nats-server")
	if err != nil {
		return nil, fmt.Errorf("%w: go install github.com/nats-io/nats-server/v2@latest", err)
	}
	natsPort, natsErr := freePort()
	port, portErr := freePort()
	store, err := os.MkdirTemp(b.dir, "nats-")
	if err = errors.Join(natsErr, portErr, err); err != nil {
		return nil, err
	}
	nats, err := b.spawn(b.cores.load, nil, program, "--jetstream", "--store_dir", store, "--addr", "127.0.0.1", "--port", natsPort)
	if err != nil {
		return nil, err
	}
	if err = awaitPort(ctx, natsPort); err != nil {
		err = nats.explain(err)
	} else {
		s, err = b.serve(b.binary(), "--nats=nats://127.0.0.1:"+natsPort, "--addr=127.0.0.1:"+port, "--public-url=ws://127.0.0.1:"+port+"/ws")
	}
	if err != nil {
		nats.kill()
		return nil, err
	}
	s.beside = nats
	return s, nil
}

func awaitPort(ctx context.Context, port string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err == nil {
			return conn.Close()
		}
		if sleep(ctx, 20*time.Millisecond) != nil {
			return err
		}
	}
}
