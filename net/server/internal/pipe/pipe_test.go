package pipe

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/socket"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/net/server/internal/poll"
)

type receiver struct {
	onReceive func(msg []byte)
	codes     []int
}

func (r *receiver) Receive(msg []byte, _ time.Duration) { r.onReceive(msg) }
func (r *receiver) Closed(code int)                     { r.codes = append(r.codes, code) }

func newPoller() *poll.Poller { return poll.New(func() time.Duration { return 0 }, time.Second) }

func open(backlog int) (*poll.Poller, *receiver, socket.Conn, client.Conn) {
	p, r := newPoller(), new(receiver)
	server, far := New(backlog)
	p.Add(server, r)
	return p, r, server, far
}

func TestAHandoverLosesAndReordersNothing(t *testing.T) {
	owner, r, server, far := open(1 << 20)
	other, random := newPoller(), rand.New(rand.NewPCG(1, 2))
	r.onReceive = func(msg []byte) {
		if server.Send(msg); random.IntN(10) == 0 {
			owner.Remove(server)
			owner, other = other, owner
			owner.Add(server, r)
		}
	}
	var sent [][]byte
	for i := range 3000 {
		sent = append(sent, bytes.Repeat([]byte{byte(i)}, random.IntN(40)))
		if err := far.Write(sent[i]); err != nil {
			t.Fatal(err)
		}
		if i%20 == 0 {
			owner.Poll()
		}
	}
	for range sent {
		owner.Poll()
	}
	server.Close(wire.CloseShutdown, "bye")
	for i, want := range sent {
		if got, err := far.Read(); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("message %d came back as %x, %v", i, got, err)
		}
	}
	_, err := far.Read()
	if closed, ok := errors.AsType[*client.CloseError](err); !ok || closed.Code != wire.CloseShutdown || closed.Reason != "bye" || far.Write(nil) == nil {
		t.Errorf("after the last message came %v", err)
	}
}

func TestTheClientsCloseFollowsItsMessagesInBoundedTurns(t *testing.T) {
	p, r, _, far := open(1 << 20)
	got := 0
	r.onReceive = func([]byte) { got++ }
	for range maxPerTurn + 1 {
		_ = far.Write([]byte("x"))
	}
	far.Close(wire.CloseLeft, "")
	if p.Poll(); got != maxPerTurn || r.codes != nil {
		t.Errorf("the first poll gave %d messages and the codes %v", got, r.codes)
	}
	p.Poll()
	if p.Poll(); got != maxPerTurn+1 || !slices.Equal(r.codes, []int{wire.CloseLeft}) {
		t.Errorf("in all there were %d messages and the codes %v", got, r.codes)
	}
}

func TestABacklogEndsThePipeAsALimit(t *testing.T) {
	p, r, server, far := open(100)
	for range 5 {
		server.Send(make([]byte, 60))
	}
	if p.Poll(); server.Unsent() != 120 || !slices.Equal(r.codes, []int{wire.CloseLimit}) {
		t.Errorf("%d bytes wait, and the codes are %v", server.Unsent(), r.codes)
	}
	server.Close(wire.CloseRetry, "")
	_, _ = far.Read()
	_, _ = far.Read()
	if _, err := far.Read(); err == nil || !strings.Contains(err.Error(), "reading too slowly") {
		t.Errorf("the client is told %v", err)
	}
}

func TestARoundTripAllocatesNothing(t *testing.T) {
	p, r, server, far := open(1 << 20)
	r.onReceive = server.Send
	msg := make([]byte, 100)
	n := testing.AllocsPerRun(200, func() {
		_ = far.Write(msg)
		p.Poll()
		if got, _ := far.Read(); len(got) != len(msg) {
			t.Fatalf("%d bytes came back", len(got))
		}
	})
	if n != 0 {
		t.Errorf("%v allocations", n)
	}
}
