package rooms_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/internal/socket"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/rooms/store"
)

type arrival struct {
	msg []byte
	at  time.Time
}

// A pipe is a connection in memory. It panics when a hub breaks the transport's contract.
type pipe struct {
	peer *peer

	// The race detector watches these, which only the owner may touch.
	poller   *poller
	receiver socket.Receiver
	done     bool
	reported bool

	mu      sync.Mutex
	up      []arrival
	hungUp  bool
	code    int
	deaf    bool // the peer has stopped reading
	backlog [][]byte
	unsent  int
}

func (p *pipe) Send(msg []byte) {
	if p.done || p.poller == nil {
		panic("Send by one who is not the owner")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.hungUp:
	case p.deaf:
		p.backlog, p.unsent = append(p.backlog, bytes.Clone(msg)), p.unsent+len(msg)
	default:
		p.peer.receive(msg)
	}
}

func (p *pipe) Unsent() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.unsent
}

func (p *pipe) Close(code int, reason string) {
	if p.done || p.poller != nil {
		panic("Close twice, or before Remove")
	}
	p.done = true
	p.peer.closed(code, reason)
}

func (p *pipe) write(msg []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.hungUp {
		p.up = append(p.up, arrival{msg, time.Now()})
	}
}

func (p *pipe) hangUp(code int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hungUp, p.code = true, code
}

func (p *pipe) setDeaf(deaf bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.deaf = deaf; !deaf {
		for _, msg := range p.backlog {
			p.peer.receive(msg)
		}
		p.backlog, p.unsent = nil, 0
	}
}

func (p *pipe) next() (msg arrival, ok, hungUp bool, code int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.up) == 0 {
		return msg, false, p.hungUp, p.code
	}
	msg, p.up = p.up[0], p.up[1:]
	return msg, true, false, 0
}

type poller struct {
	pipes []*pipe
	open  *atomic.Int64
}

func (o *poller) Add(c socket.Conn, r socket.Receiver) {
	p := c.(*pipe)
	if p.poller != nil || p.done {
		panic("Add of a connection that has an owner, or is closed")
	}
	p.poller, p.receiver, o.pipes = o, r, append(o.pipes, p)
}

func (o *poller) Remove(c socket.Conn) {
	i := slices.Index(o.pipes, c.(*pipe))
	o.pipes[i].poller = nil
	o.pipes = slices.Delete(o.pipes, i, i+1)
}

func (o *poller) Poll() {
	for _, p := range slices.Clone(o.pipes) {
		for slices.Contains(o.pipes, p) && !p.reported {
			msg, ok, hungUp, code := p.next()
			if p.reported = hungUp; hungUp {
				p.receiver.Closed(code)
			}
			if !ok {
				break
			}
			p.receiver.Receive(msg.msg, time.Since(msg.at))
		}
	}
}

func (*poller) Cork()   {}
func (*poller) Uncork() {}

func (o *poller) Close() {
	if len(o.pipes) > 0 {
		panic("Close of a poller that holds connections")
	}
	o.open.Add(-1)
}

// A fleet lets several nodes, one after another or at once, use one disk store.
type fleet struct {
	disk   store.Store
	shared bool

	mu      sync.Mutex
	nodes   map[string]storage.Node
	players map[string][]storage.Player
	gone    map[string]bool
	views   map[string]*view
}

// A view is one node's access to its fleet's store.
type view struct {
	store.Store
	fleet   *fleet
	id      string
	keyLag  atomic.Int64 // how long deleting a key takes, in nanoseconds
	cut     atomic.Bool  // every write fails
	mailbox storage.Mailbox
	alone   atomic.Bool  // it hears no other node
	delay   atomic.Int64 // that an append takes
}

var errCut = errors.New("the store is out of reach")

func (v *view) check() error {
	if v.cut.Load() {
		return errCut
	}
	return nil
}

func (v *view) NodeID() string { return v.id }
func (v *view) Shared() bool   { return v.fleet.shared }

func (v *view) CutOff() bool { return v.alone.Load() }

func (v *view) Receive(h storage.Handler) {
	v.mailbox.Receive(h)
	v.fleet.mu.Lock()
	defer v.fleet.mu.Unlock()
	v.fleet.views[v.id] = v
}

func (v *view) Send(ctx context.Context, node string, msg []byte) ([]byte, error) {
	v.fleet.mu.Lock()
	to := v.fleet.views[node]
	v.fleet.mu.Unlock()
	if err := errors.Join(v.reach(), to.check()); err != nil {
		return nil, err
	}
	reply, err := to.mailbox.Deliver(ctx, msg)
	return reply, errors.Join(err, v.reach(), to.check())
}

func (v *view) Gone(node string) bool {
	v.fleet.mu.Lock()
	defer v.fleet.mu.Unlock()
	return v.fleet.gone[node] && !v.cut.Load()
}

func (f *fleet) setGone(node string, gone bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.gone[node] = gone
}

func (v *view) Announce(_ context.Context, n storage.Node) error {
	v.fleet.mu.Lock()
	defer v.fleet.mu.Unlock()
	v.fleet.nodes[v.id] = n
	return v.check()
}

func (v *view) Nodes(context.Context) ([]storage.Node, error) {
	v.fleet.mu.Lock()
	defer v.fleet.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(v.fleet.nodes)), func(n storage.Node) bool { return v.fleet.gone[n.ID] }), nil
}

func (v *view) SetPlayers(_ context.Context, players []storage.Player) error {
	v.fleet.mu.Lock()
	defer v.fleet.mu.Unlock()
	v.fleet.players[v.id] = players
	return nil
}

func (v *view) Players(context.Context) (all []storage.Player, err error) {
	v.fleet.mu.Lock()
	defer v.fleet.mu.Unlock()
	for node, players := range v.fleet.players {
		if !v.fleet.gone[node] {
			all = append(all, players...)
		}
	}
	return all, v.check()
}

// reach is the way to a shared directory, which gives nodes time to race.
func (v *view) reach() error {
	if v.fleet.shared {
		time.Sleep(time.Millisecond)
	}
	return v.check()
}

func (v *view) PutRoom(ctx context.Context, r storage.Room) (uint64, error) {
	if err := v.reach(); err != nil {
		return 0, err
	}
	return v.Store.PutRoom(ctx, r)
}

func (v *view) DeleteRoom(ctx context.Context, id string, revision uint64) error {
	if err := v.reach(); err != nil {
		return err
	}
	return v.Store.DeleteRoom(ctx, id, revision)
}

func (v *view) PutKey(ctx context.Context, key, value string, revision uint64) (uint64, error) {
	if err := v.reach(); err != nil {
		return 0, err
	}
	return v.Store.PutKey(ctx, key, value, revision)
}

func (v *view) DeleteKey(ctx context.Context, key string, revision uint64) error {
	time.Sleep(time.Duration(v.keyLag.Load()))
	return v.Store.DeleteKey(ctx, key, revision)
}

// WatchRooms holds changes back while the node is cut off.
func (v *view) WatchRooms(ctx context.Context) (<-chan storage.RoomChange, error) {
	in, err := v.Store.WatchRooms(ctx)
	out := make(chan storage.RoomChange)
	go func() {
		defer close(out)
		for change := range in {
			for v.cut.Load() && ctx.Err() == nil {
				time.Sleep(50 * time.Millisecond)
			}
			out <- change
		}
	}()
	return out, err
}

func (v *view) Tail(ctx context.Context, room string) (io.ReadCloser, error) {
	if err := v.check(); err != nil {
		return nil, err
	}
	return v.Store.Tail(ctx, room)
}

func (v *view) Claim(ctx context.Context, room string, epoch uint64) (storage.Log, error) {
	if err := v.check(); err != nil {
		return nil, err
	}
	log, err := v.Store.Claim(ctx, room, epoch)
	return &viewLog{log, v}, err
}

type viewLog struct {
	storage.Log
	view *view
}

func (l *viewLog) Append(ctx context.Context, c storage.Chunk) error {
	if delay := time.Duration(l.view.delay.Load()); delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err := l.view.check(); err != nil {
		return err
	}
	return l.Log.Append(ctx, c)
}

// Sync is left out: no test cuts the power, and fake seconds pass by the thousand.
func (l *viewLog) Sync(context.Context) error { return l.view.check() }

func (l *viewLog) Finish(ctx context.Context) error {
	if err := l.view.check(); err != nil {
		return err
	}
	return l.Log.Finish(ctx)
}
