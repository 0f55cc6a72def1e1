package testbed

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// NATS is one nats-server or a cluster of them, with JetStream.
type NATS struct {
	// Servers are the processes. The one at index i is named "n" followed by i.
	Servers []*Process
	// Addrs are where the servers listen for clients.
	Addrs []string

	t       testing.TB
	program string
	configs []string
}

// StartNATS starts n servers, each with the extra lines in its configuration.
// They accept connections when it returns, but may not have a leader yet.
func StartNATS(t testing.TB, n int, extra ...string) *NATS {
	t.Helper()
	program, err := exec.LookPath("nats-server")
	if err != nil {
		t.Skip("needs nats-server on PATH: go install github.com/nats-io/nats-server/v2@v2.15.3")
	}
	c := &NATS{t: t, program: program, Servers: make([]*Process, n)}
	var routes []string
	for range n {
		c.Addrs = append(c.Addrs, FreeAddr(t))
		routes = append(routes, FreeAddr(t))
	}
	for i := range n {
		dir := t.TempDir()
		config := fmt.Sprintf("server_name: n%d\nlisten: %q\nstore_dir: %q\njetstream: true\n", i, c.Addrs[i], dir)
		if n > 1 {
			config += fmt.Sprintf("cluster { name: test, listen: %q, routes: [\"nats://%s\"] }\n",
				routes[i], strings.Join(routes, `", "nats://`))
		}
		file := filepath.Join(dir, "nats.conf")
		if err := os.WriteFile(file, []byte(config+strings.Join(extra, "\n")), 0o600); err != nil {
			t.Fatal(err)
		}
		c.configs = append(c.configs, file)
		c.Start(i)
	}
	return c
}

// Start starts server i again, with the data that it had.
func (c *NATS) Start(i int) {
	c.t.Helper()
	c.Servers[i] = Start(c.t, fmt.Sprintf("nats-server n%d", i), c.program, "-c", c.configs[i])
	Until(c.t, func() error {
		conn, err := net.DialTimeout("tcp", c.Addrs[i], time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// Dir is the folder with server i's streams. A test may replace or delete it while the server is down.
func (c *NATS) Dir(i int) string { return filepath.Join(filepath.Dir(c.configs[i]), "jetstream") }

// URL names all the servers.
func (c *NATS) URL() string { return "nats://" + strings.Join(c.Addrs, ",nats://") }
