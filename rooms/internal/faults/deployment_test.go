//go:build unix && !race

package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tickhall/tickhall/cmd/cli"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/rooms"
)

// Given this as its first argument, and the back end's URL as its second, the
// test binary is a tickhall binary with the games of these tests.
const asTickhall = "tickhall"

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == asTickhall {
		backEnd := os.Args[2]
		os.Args = slices.Delete(os.Args, 1, 3)
		cli.Main(cli.App{Games: theGames, Hooks: rooms.Hooks{
			Output: func(ctx context.Context, o rooms.Output) error {
				_, err := request(ctx, http.MethodPost, backEnd+"/output", o)
				return err
			},
			End: func(ctx context.Context, e rooms.RoomEnd) error {
				_, err := request(ctx, http.MethodPost, backEnd+"/end", e)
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

// A deployment is a service of real processes on loopback, and its back end.
type deployment struct {
	t       testing.TB
	nats    *testbed.NATS // nil for one node with a data folder
	witness *witness
	backEnd string

	mu    sync.Mutex
	nodes []*node
}

// A node is an address and a data folder, on which processes come and go.
type node struct {
	*testbed.Process
	adminAPI
	addr, data string
	args       []string
	up         bool // guarded by deployment.mu
}

// deploy starts so many NATS servers, and no node yet.
func deploy(t testing.TB, servers int) *deployment {
	d := &deployment{t: t, witness: newWitness()}
	if servers > 0 {
		d.nats = testbed.StartNATS(t, servers)
	}
	mux := http.NewServeMux()
	mux.Handle("/output", hookHandler(d.witness.output))
	mux.Handle("/end", hookHandler(d.witness.ended))
	hook := httptest.NewServer(mux)
	t.Cleanup(hook.Close)
	d.backEnd = hook.URL
	return d
}

func hookHandler[T any](take func(T)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var value T
		if err := json.NewDecoder(r.Body).Decode(&value); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		take(value)
	}
}

func (d *deployment) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

// plan adds a node without starting it, so that clients can know its address.
func (d *deployment) plan(args ...string) *node {
	n := &node{addr: testbed.FreeAddr(d.t), data: d.t.TempDir()}
	admin := testbed.FreeAddr(d.t)
	n.adminAPI = adminAPI("http://" + admin)
	n.args = []string{
		"serve", "--addr", n.addr, "--admin-addr", admin, "--admin-token", adminToken, "--data", n.data,
		// A busy machine must not cost a seat, a connection or a save.
		"--limits-seat-kept", "5m", "--limits-hello", "1m", "--shutdown-timeout", "1m",
	}
	if d.nats != nil {
		n.args = append(n.args, "--nats", d.nats.URL(), "--public-url", n.url())
	}
	n.args = append(n.args, args...)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.nodes = append(d.nodes, n)
	return n
}

func (n *node) url() string { return "ws://" + n.addr + "/ws" }

func (n *node) ready(ctx context.Context) error {
	_, err := request(ctx, http.MethodGet, "http://"+n.addr+"/readyz", nil)
	return err
}

func (d *deployment) command(args ...string) (program string, _ []string) {
	program, err := os.Executable()
	d.must(err)
	return program, append([]string{asTickhall, d.backEnd}, args...)
}

// launch starts a process for a node, and does not wait for it.
func (d *deployment) launch(n *node) {
	program, args := d.command(n.args...)
	n.Process = testbed.Start(d.t, "the node at "+n.addr, program, args...)
	d.setUp(n, true)
}

func (d *deployment) start(nodes ...*node) {
	d.t.Helper()
	for _, n := range nodes {
		d.launch(n)
		testbed.Until(d.t, func() error {
			if _, err := n.rooms(d.t.Context()); err != nil {
				return err
			}
			return n.ready(d.t.Context())
		})
	}
}

// setUp tells the back end whether to call a node.
func (d *deployment) setUp(n *node, up bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n.up = up
}

func (d *deployment) kill(n *node) {
	n.Kill()
	d.setUp(n, false)
}

func (d *deployment) urls() (urls []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, n := range d.nodes {
		urls = append(urls, n.url())
	}
	return urls
}

func (d *deployment) dialer() client.Dialer { return client.WebSocket(nil) }

func (d *deployment) admins() (admins []admin) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, n := range d.nodes {
		if n.up {
			admins = append(admins, n.adminAPI)
		}
	}
	return admins
}

// gather starts a crowd, and waits until it plays.
func (d *deployment) gather(sc script) *crowd {
	d.t.Helper()
	sc.patience = testbed.Patience
	c := startCrowd(d, d.witness, sc)
	c.excuseDegraded.Store(true)
	d.t.Cleanup(c.close)
	d.must(c.playsOn())
	return c
}

// calmScript seats two players in each of so many rooms.
func calmScript(rooms int) script {
	sc := script{calm: true, pace: 100 * time.Millisecond}
	for i := range 2 * rooms {
		sc.tables = append(sc.tables, client.Match{Name: fmt.Sprint("table ", i/2)})
	}
	return sc
}

// roomsOf lists the IDs of the rooms that a node runs.
func (d *deployment) roomsOf(n *node) (ids []string) {
	d.t.Helper()
	infos, err := n.rooms(d.t.Context())
	d.must(err)
	for _, info := range infos {
		ids = append(ids, info.ID)
	}
	return ids
}

// victim picks a node, and one with rooms if there is any.
func (d *deployment) victim(rng *rand.Rand) (n *node) {
	for _, i := range rng.Perm(len(d.nodes)) {
		if n = d.nodes[i]; len(d.roomsOf(n)) > 0 {
			break
		}
	}
	return n
}

// audit ends the play and applies the rule. It has the command verify the logs too.
func (d *deployment) audit(c *crowd) {
	d.t.Helper()
	v, err := c.finish(d.admins()[0].(adminAPI))
	d.must(err)
	d.t.Log(v)

	args := []string{"replay", "verify", d.nodes[0].data}
	if d.nats != nil {
		args = []string{"replay", "verify", "--nats", d.nats.URL()}
	}
	program, args := d.command(args...)
	if out, err := exec.CommandContext(d.t.Context(), program, args...).CombinedOutput(); err != nil {
		d.t.Fatalf("replay verify: %v\n%s", err, out)
	}
}

const adminToken = "a-token-for-the-tests-of-faults"

// request sends a value as JSON, and gives the body of a 200. A refusal of the admin API is a [*rooms.Error].
func request(ctx context.Context, method, url string, value any) ([]byte, error) {
	var body bytes.Buffer
	if value != nil {
		if err := json.NewEncoder(&body).Encode(value); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, url, &body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+adminToken)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode == http.StatusOK {
		return answer, err
	}
	var refusal struct{ Error *rooms.Error }
	if json.Unmarshal(answer, &refusal) == nil && refusal.Error != nil {
		return nil, refusal.Error
	}
	return nil, &rooms.Error{Code: resp.Status, Message: string(answer)}
}
