package ws

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tickhall/tickhall/net/server/internal/poll"
	"github.com/tickhall/tickhall/net/server/internal/sock"
	"github.com/tickhall/tickhall/net/server/internal/wstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var roomy = Limits{Message: 4096, Hello: 8192, Backlog: 16 << 20, Ping: time.Minute, Silence: time.Hour, Connections: 1000, PerAddress: 1000}

// A rig is a transport behind a real listener. The test's goroutine owns its poller.
type rig struct {
	*Transport
	*poll.Poller
	ends     []*end
	t        testing.TB
	server   *httptest.Server
	accepted chan *Conn // nil for a refusal
}

// onEveryPath runs a test on polled sockets, on reader goroutines, and on both under TLS. In a
// crowd, polled sockets are read only when epoll reports them.
func onEveryPath(t *testing.T, limits Limits, test func(*testing.T, *rig)) {
	t.Parallel()
	for _, path := range []string{"native", "native crowd", "portable", "tls", "polled tls", "polled tls crowd"} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, limits, path))
		})
	}
}

func newRig(t testing.TB, limits Limits, path string) *rig {
	r := &rig{Transport: New(limits, path == "portable", func(err error) { t.Error(err) }), t: t, accepted: make(chan *Conn, 1)}
	r.Poller = r.NewPoller()
	r.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		addr, _ := netip.ParseAddr(req.URL.Query().Get("from"))
		c, _ := r.Accept(w, req, addr)
		r.accepted <- c
	}))
	if strings.HasSuffix(path, "crowd") {
		for range 100 {
			r.Add(new(bystander), new(counter))
		}
	}
	if strings.HasPrefix(path, "polled") {
		r.server.Listener = underlayListener{r.server.Listener}
	}
	if strings.Contains(path, "tls") {
		r.server.StartTLS()
	} else {
		r.server.Start()
	}
	t.Cleanup(func() {
		for _, e := range r.ends {
			e.Close(1001, "")
		}
		r.Close()
		r.server.Close()
		ctx, cancel := context.WithTimeout(context.Background(), wstest.Patience)
		defer cancel()
		if r.Shutdown(ctx); r.Open() != 0 || len(r.byAddress) != 0 || r.refusing != 0 {
			t.Errorf("left: %d sockets, %d refusals, addresses %v", r.Open(), r.refusing, r.byAddress)
		}
	})
	return r
}

// A bystander takes up a slot of a poller, and never has anything to say.
type bystander struct {
	poll.Source
	entry poll.Entry
}

func (b *bystander) Place() *poll.Entry           { return &b.entry }
func (*bystander) Socket() *sock.Socket           { return nil }
func (*bystander) Next(*poll.Turn) ([]byte, bool) { return nil, false }
func (*bystander) Ended() (int, bool)             { return 0, false }
func (*bystander) Watch(time.Duration)            {}
func (*bystander) Prefetch()                      {}

// An end is the server's side of a connection. Like a room, it closes a connection that has ended.
type end struct {
	*Conn
	got       [][]byte
	ages      []time.Duration
	closed    int // times that Closed was called
	code      int
	onReceive func()
}

func (e *end) Receive(msg []byte, age time.Duration) {
	e.got, e.ages = append(e.got, bytes.Clone(msg)), append(e.ages, age)
	if e.onReceive != nil {
		e.onReceive()
	}
}

func (e *end) Closed(code int) {
	e.closed, e.code = e.closed+1, code
	e.Close(4002, "ended")
}

func (r *rig) dial() (*wstest.Peer, *end) { return r.dialFrom("127.0.0.1") }

// dialFrom gives no end if the connection is refused.
func (r *rig) dialFrom(addr string) (*wstest.Peer, *end) {
	peer := wstest.Dial(r.t, r.server, "/?from="+addr)
	c := <-r.accepted
	if c == nil {
		return peer, nil
	}
	return peer, r.own(c)
}

func (r *rig) own(c *Conn) *end {
	e := &end{Conn: c}
	r.ends = append(r.ends, e)
	r.Add(c, e)
	return e
}

func (r *rig) pollUntil(what string, ok func() bool) {
	r.t.Helper()
	wstest.Eventually(r.t, what, func() bool { r.Poll(); return ok() })
}

// pollDuring polls on another goroutine while f blocks on a peer.
func (r *rig) pollDuring(f func()) {
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				return
			case <-time.After(time.Millisecond):
				r.Poll()
			}
		}
	}()
	defer func() { close(stop); <-stopped }()
	f()
}
