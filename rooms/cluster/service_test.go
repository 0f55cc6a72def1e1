//go:build unix && !race

package cluster_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickhall/tickhall/cmd/cli"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/rooms/cluster"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
	"github.com/tickhall/tickhall/sim/games/yard"
	"github.com/tickhall/tickhall/testdata/tally"
)

// Given this as its first argument, and a tally.Variant in JSON as its second,
// the test binary is a tickhall binary.
const asTickhall = "tickhall"

const adminToken = "a-token-for-the-tests-of-a-cluster"

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == asTickhall {
		var build tally.Variant
		if err := json.Unmarshal([]byte(os.Args[2]), &build); err != nil {
			panic(err)
		}
		debug.SetMaxStack(16 << 20) // An overflow need not take a gigabyte.
		os.Args = slices.Delete(os.Args, 1, 3)
		cli.Main(cli.App{Games: []*sim.Game{arena.Game(), yard.Game(), tally.Game(build)}, Hooks: rooms.Hooks{
			Join: func(_ context.Context, j rooms.Join) (any, error) {
				if j.Player.Name == slowName {
					time.Sleep(30 * time.Millisecond)
				}
				return nil, nil
			},
			Output: func(_ context.Context, o rooms.Output) error {
				_, err := fmt.Printf("output %s %s\n", o.ID, o.Value)
				return err
			},
		}})
		return
	}
	// These tests mostly wait for time-outs, so they need not take turns at the cores.
	if err := flag.Set("test.parallel", "5"); err != nil {
		panic(err)
	}
	m.Run()
}

// slowName is the name of players for whom the join hook takes its time.
const slowName = "slow"

// A service is NATS and some tickhall processes.
type service struct {
	t     testing.TB
	nats  *testbed.NATS
	store storage.Store // for the test to look into; it is offered no rooms
	nodes []*node
}

type node struct {
	*testbed.Process
	id, addr, url, admin, data string
}

func startService(t testing.TB, servers, nodes int, args ...string) *service {
	t.Helper()
	s := &service{t: t, nats: testbed.StartNATS(t, servers)}
	s.store = open(t, cluster.Config{URL: s.nats.URL()})
	for range nodes {
		s.add(tally.Variant{}, args...)
	}
	return s
}

func tickhall(t testing.TB, build tally.Variant, args ...string) (program string, _ []string) {
	return try(os.Executable()).must(t), append([]string{asTickhall, string(try(json.Marshal(build)).must(t))}, args...)
}

// run runs a command that must succeed, and returns its standard output.
func run(t testing.TB, args ...string) []byte {
	t.Helper()
	program, args := tickhall(t, tally.Variant{}, args...)
	cmd := exec.CommandContext(t.Context(), program, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", args[2:], err, out, &stderr)
	}
	return out
}

var servingLine = regexp.MustCompile(`msg=serving addr=(\S+) data="?(.+?)"? node=(\S+)`)

func wsURL(addr string) string { return "ws://" + addr + "/ws" }

// at gives the arguments that put a node at an address.
func at(addr string) []string { return []string{"--addr", addr, "--public-url", wsURL(addr)} }

// serve starts a server. Later arguments override earlier ones.
func serve(t testing.TB, build tally.Variant, args ...string) *node {
	t.Helper()
	program, first := tickhall(t, build)
	return serveWith(t, program, first, args...)
}

// serveWith is serve for any program, which gets some arguments first.
func serveWith(t testing.TB, program string, first []string, args ...string) *node {
	t.Helper()
	addr, admin := testbed.FreeAddr(t), testbed.FreeAddr(t)
	n := &node{admin: "http://" + admin}
	args = slices.Concat(first, []string{
		"serve", "--addr", addr, "--public-url", wsURL(addr), "--admin-addr", admin, "--admin-token", adminToken, "--data", t.TempDir(),
		// A busy machine must not cost a seat, a connection or a save.
		"--limits-seat-kept", "5m", "--limits-hello", "1m", "--shutdown-timeout", "1m",
	}, args)
	n.Process = testbed.Start(t, "a node", program, args...)
	testbed.Until(t, func() error {
		m := servingLine.FindStringSubmatch(n.Output())
		if m == nil {
			return errors.New("the node has not started")
		}
		n.addr, n.url, n.data, n.id = m[1], wsURL(m[1]), m[2], m[3]
		return nil
	})
	return n
}

// add starts a node, and waits until it is listed.
func (s *service) add(build tally.Variant, args ...string) *node {
	s.t.Helper()
	n := serve(s.t, build, append([]string{"--nats", s.nats.URL()}, args...)...)
	s.nodes = append(s.nodes, n)
	testbed.Until(s.t, func() error {
		if !slices.ContainsFunc(try(s.store.Nodes(s.t.Context())).must(s.t), func(l storage.Node) bool { return l.ID == n.id }) {
			return fmt.Errorf("%s is not listed", n.url)
		}
		return nil
	})
	return n
}

// seeds lists the nodes' addresses, starting from the i-th.
func (s *service) seeds(i int) []string {
	urls := make([]string, len(s.nodes))
	for j := range urls {
		urls[j] = s.nodes[(i+j)%len(urls)].url
	}
	return urls
}

func (n *node) get(t testing.TB, path string) []byte {
	t.Helper()
	return n.call(t, http.MethodGet, path)
}

// call makes a request of the admin API, which must succeed.
func (n *node) call(t testing.TB, method, path string) []byte {
	t.Helper()
	req := try(http.NewRequestWithContext(t.Context(), method, n.admin+path, nil)).must(t)
	req.Header.Set("Authorization", "Bearer "+adminToken)
	resp := try(http.DefaultClient.Do(req)).must(t)
	defer resp.Body.Close()
	body := try(io.ReadAll(resp.Body)).must(t)
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s: %s", path, resp.Status, body)
	}
	return body
}

// rooms lists what runs on the node.
func (n *node) rooms(t testing.TB) (infos []rooms.Info) {
	t.Helper()
	check(t, json.Unmarshal(n.get(t, "/api/rooms"), &infos))
	return infos
}

// runs waits until the nodes run so many rooms between them.
func runs(t testing.TB, want int, nodes ...*node) {
	t.Helper()
	testbed.Until(t, func() error {
		got := 0
		for _, n := range nodes {
			got += len(n.rooms(t))
		}
		if got != want {
			return fmt.Errorf("%d rooms run, want %d", got, want)
		}
		return nil
	})
}

func (n *node) drain(t testing.TB) string {
	t.Helper()
	return string(run(t, "drain", "--admin-url", n.admin, "--admin-token", adminToken))
}

var outputLine = regexp.MustCompile(`(?m)^output (\S+) (.*)$`)

// outputs gives the values that reached the node's hook, by ID.
func (n *node) outputs() map[string]string {
	values := map[string]string{}
	for _, m := range outputLine.FindAllStringSubmatch(n.Output(), -1) {
		values[m[1]] = m[2]
	}
	return values
}

// A tenure is who has a room, and since which claim.
type tenure struct {
	node  string
	epoch uint64
}

func (s *service) tenures() map[string]tenure {
	byRoom := map[string]tenure{}
	for _, r := range try(s.store.Rooms(s.t.Context())).must(s.t) {
		byRoom[r.ID] = tenure{r.Node, r.Epoch}
	}
	return byRoom
}

// unmoved returns a check that every room still has the owner that it has now.
func (s *service) unmoved(rooms int) func() {
	var before map[string]tenure
	testbed.Until(s.t, func() error {
		if before = s.tenures(); len(before) != rooms {
			return fmt.Errorf("the directory has %d rooms, want %d", len(before), rooms)
		}
		return nil
	})
	return func() {
		s.t.Helper()
		// A new node's copy of the directory cannot date from before an outage.
		fresh := service{t: s.t, store: open(s.t, cluster.Config{URL: s.nats.URL()})}
		// Rooms that were made and left during an outage may still be ending. A move cannot be waited out: epochs only grow.
		testbed.Until(s.t, func() error {
			if after := fresh.tenures(); !maps.Equal(before, after) {
				return fmt.Errorf("rooms have changed owner:\nbefore %v\nafter  %v", before, after)
			}
			return nil
		})
	}
}

func dial(t testing.TB, name string, urls ...string) *client.Client {
	t.Helper()
	c := try(client.Dial(t.Context(), client.Config{URLs: urls, Name: name})).must(t)
	t.Cleanup(c.Close)
	return c
}

// lists waits until a node's lobby shows exactly these rooms.
func lists(t testing.TB, n *node, want ...string) {
	t.Helper()
	c := dial(t, "", n.url)
	defer c.Close()
	want = slices.Sorted(slices.Values(want))
	testbed.Until(t, func() error {
		var got []string
		for l, err := range c.Rooms(t.Context(), "") {
			if err != nil {
				return err
			}
			got = append(got, l.ID)
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("%s lists %v, want %v", n.url, got, want)
		}
		return nil
	})
}

// says waits until the node has printed some text.
func (n *node) says(t testing.TB, text string) {
	t.Helper()
	testbed.Until(t, func() error {
		if !strings.Contains(n.Output(), text) {
			return fmt.Errorf("%s has not said %q", n.url, text)
		}
		return nil
	})
}
