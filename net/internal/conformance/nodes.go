package conformance

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
)

// nodes are the scripted servers. They answer hellos and pings by themselves, so that a script does not depend on how
// many attempts a busy machine needs to connect, and leave all else to the script.
type nodes struct {
	url      string
	messages mailbox[message]

	mu      sync.Mutex
	welcome object
	down    map[string]bool
	conns   []*conn
}

type conn struct {
	*websocket.Conn
	node   string
	hello  any
	base   *wire.CommandBase // nil unless short commands were offered
	frozen atomic.Bool
	closed atomic.Int32 // the client's close code, or -1 for none, once the connection has ended
}

type message struct {
	conn  *conn
	at    time.Time
	parts []any // with a short command in full
	sent  []any // as they came
}

func startNodes(t *testing.T) *nodes {
	n := &nodes{down: map[string]bool{}, welcome: object{}}
	server := httptest.NewServer(n)
	n.url = "ws" + strings.TrimPrefix(server.URL, "http") + "/"
	t.Cleanup(func() {
		server.Close()
		n.mu.Lock()
		defer n.mu.Unlock()
		for _, c := range n.conns {
			_ = c.CloseNow() // Most are closed already.
		}
	})
	return n
}

func (n *nodes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	node, _, _ := strings.Cut(r.URL.Path[1:], "/")
	n.mu.Lock()
	down := n.down[node]
	n.mu.Unlock()
	if down {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	c := &conn{Conn: socket, node: node}
	n.mu.Lock()
	n.conns = append(n.conns, c)
	n.mu.Unlock()
	for {
		_, data, err := c.Read(context.Background())
		if err != nil {
			c.closed.Store(int32(websocket.CloseStatus(err)))
			return
		}
		if !c.frozen.Load() {
			n.receive(c, data)
		}
	}
}

func elements(data []byte) (parts []any) {
	var text json.RawMessage
	if pack.Unmarshal(data, &text) != nil || json.Unmarshal(text, &parts) != nil || len(parts) == 0 {
		return []any{"not a message", data}
	}
	return parts
}

// expand gives a command in full, and leaves any other message as it is.
func (c *conn) expand(data []byte) []byte {
	if m, err := wire.Open(data); err == nil && c.base != nil && (m.Op == wire.OpCommand || m.Op == wire.OpShortCommand) {
		if command, err := c.base.Read(&m); err == nil {
			return wire.AppendCommand(nil, command)
		}
	}
	return data
}

func (n *nodes) receive(c *conn, data []byte) {
	parts := elements(c.expand(data))
	switch {
	case matches([]any{float64(wire.OpCheck)}, parts):
	case matches([]any{float64(wire.OpPing), "*"}, parts):
		c.send([]any{wire.OpPong, parts[1], 0, 0})
	case c.hello == nil && matches([]any{float64(wire.OpRequest), "*", wire.MethodHello, "*"}, parts):
		c.hello = parts[3]
		n.mu.Lock()
		welcome := maps.Clone(n.welcome)
		n.mu.Unlock()
		if welcome["shortCommands"] == true {
			c.base = new(wire.CommandBase)
		}
		c.send([]any{wire.OpResult, parts[1], welcome})
	default:
		n.messages.add(message{c, time.Now(), parts, elements(data)})
	}
}

// send loses a message for a client that has gone, which the script then finds by what it misses.
func (c *conn) send(parts any) {
	if data, err := pack.MarshalJSON(parts); err == nil {
		_ = c.Write(context.Background(), websocket.MessageBinary, data)
	}
}

// matches compares JSON values. In the pattern, "*" stands for anything, an object need not have every key, and null
// also stands for a key that is absent.
func matches(pattern, value any) bool {
	switch pattern := pattern.(type) {
	case object:
		got, ok := value.(object)
		for key, want := range pattern {
			ok = ok && matches(want, got[key])
		}
		return ok
	case []any:
		got, ok := value.([]any)
		ok = ok && len(got) == len(pattern)
		for i, want := range pattern {
			ok = ok && matches(want, got[i])
		}
		return ok
	}
	return pattern == "*" || pattern == value
}
