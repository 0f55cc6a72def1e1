// Package poll reads all of one owner's connections in one go, without ever blocking. It knows
// nothing of what carries their messages: that is the job of a [Source].
package poll

import (
	"time"

	"github.com/tickhall/tickhall/internal/prefetch"
	"github.com/tickhall/tickhall/internal/socket"
	"github.com/tickhall/tickhall/net/server/internal/sock"
)

// A Source is a connection that a [Poller] can read. It embeds an [Entry]. Only the goroutine of
// its poller calls these methods, and none of them may block.
type Source interface {
	socket.Conn
	Place() *Entry

	// Socket is what carries its bytes, or nil if the source must be asked on every Poll.
	Socket() *sock.Socket
	// Next returns the turn's next message, and must end the turn after a bounded amount. The
	// message must lie in t.Buffer or be a copy, since the source may change hands while it is in use.
	Next(t *Turn) (msg []byte, ok bool)
	// Interrupt ends a turn early. The source keeps what it has not delivered for its next owner.
	Interrupt(t *Turn)
	// Ended reports whether the last message has been given, and the code for [socket.Receiver.Closed].
	Ended() (code int, ended bool)
	// Watch is called at the poller's interval, for the source to check its timers.
	Watch(now time.Duration)
	// Prefetch asks the processor for the source's memory.
	Prefetch()
}

// A Turn is one source's part of a Poll. The poller holds it so that idle sources hold no buffer.
type Turn struct {
	Now    time.Duration
	Wall   int64         // the same moment in Unix nanoseconds, which is how the kernel dates a packet
	Window time.Duration // since the Poll before
	Buffer []byte        // scratch, kept from turn to turn

	// Age is that of the message that Next has just returned. It is Window unless the source sets it.
	Age time.Duration

	// These are the source's to use. Reads, Rest and More are zero when a turn starts.
	Reads int
	Rest  []byte // read and not yet delivered
	More  bool   // another read may find more
	// Youngest is the age of the last byte read, and PerByte how much older each one before it is taken to be.
	Youngest, PerByte time.Duration
}

// An Entry is a source's place in a poller.
type Entry struct {
	poller *Poller // nil between owners
	slot   int32
}

// Place gives a poller the entry that a source embeds.
func (e *Entry) Place() *Entry { return e }

// Wake has the next Poll give the source a turn even if nothing arrives.
func (e *Entry) Wake() {
	if e.poller != nil {
		e.poller.schedule(e.slot)
	}
}

// Leave takes the source out of its poller, if it is in one.
func (e *Entry) Leave() {
	if e.poller != nil {
		e.poller.remove(e)
	}
}

// Scratch is a buffer for writing that all of a poller's sources share, or nil between owners.
func (e *Entry) Scratch() *[]byte {
	if e.poller == nil {
		return nil
	}
	return &e.poller.scratch
}

// Poller is a [socket.Poller]. Only its owner's goroutine may use it.
//
// It refers to sources by slot, never by pointer: once removed, a source may already be in
// another goroutine's hands.
type Poller struct {
	epoll   epoll
	batch   sock.Batch
	slots   []slot
	free    []int32
	watched int     // slots that epoll watches
	scanned int     // slots from direct on that it cannot
	due     []int32 // slots for the next Poll to visit
	spare   []int32
	// backward changes with each Poll, so that no source is always heard first.
	backward bool

	clock      func() time.Duration
	watchEvery time.Duration
	watchAt    time.Duration

	turn    Turn
	current *Entry // whose turn it is
	scratch []byte
}

// direct is how many of a poller's slots are simply read on every Poll. Being watched costs a socket
// more for each packet than an empty read does, so epoll pays only for a crowd that is mostly silent.
const direct = 32

type slot struct {
	source   Source
	receiver socket.Receiver
	socket   *sock.Socket
	watched  bool
	due      bool
	reported bool // its end
}

// New returns a poller that reads the time from clock, and has its sources watch their timers at the interval.
func New(clock func() time.Duration, watchEvery time.Duration) *Poller {
	return &Poller{clock: clock, watchEvery: watchEvery, turn: Turn{Now: clock()}}
}

// Add takes a connection, which must be a [Source].
func (p *Poller) Add(conn socket.Conn, r socket.Receiver) {
	source := conn.(Source)
	e := source.Place()
	if n := len(p.free); n > 0 {
		e.slot, p.free = p.free[n-1], p.free[:n-1]
	} else {
		e.slot, p.slots = int32(len(p.slots)), append(p.slots, slot{})
	}
	e.poller = p
	s := &p.slots[e.slot]
	*s = slot{source: source, receiver: r, socket: source.Socket(), due: s.due}
	if s.socket != nil {
		p.batch.Add(s.socket)
		s.watched = e.slot >= direct && p.epoll.add(s.socket.Descriptor(), e.slot)
	}
	p.count(e.slot, 1)
	p.schedule(e.slot)
}

// Remove gives conn up, with whatever was read from it and not yet delivered.
func (p *Poller) Remove(conn socket.Conn) {
	if e := conn.(Source).Place(); e.poller == p {
		p.remove(e)
	}
}

func (p *Poller) remove(e *Entry) {
	s := &p.slots[e.slot]
	if p.current == e {
		s.source.Interrupt(&p.turn)
		p.current = nil
	}
	if s.watched {
		p.epoll.remove(s.socket.Descriptor())
	}
	if s.socket != nil {
		p.batch.Remove(s.socket)
	}
	p.count(e.slot, -1)
	*s = slot{due: s.due}
	p.free = append(p.free, e.slot)
	e.poller = nil
}

func (p *Poller) count(i int32, n int) {
	if p.slots[i].watched {
		p.watched += n
	} else if i >= direct {
		p.scanned += n
	}
}

// Cork holds back what is sent until Uncork.
func (p *Poller) Cork() { p.batch.Cork() }

// Uncork sends what was held back, and what the kernel had no room for.
func (p *Poller) Uncork() { p.batch.Uncork() }

// Close frees the poller.
func (p *Poller) Close() { p.epoll.close() }

func (p *Poller) schedule(i int32) {
	if s := &p.slots[i]; !s.due {
		s.due = true
		p.due = append(p.due, i)
	}
}

// Poll gives each source that has news a turn, and delivers its messages.
func (p *Poller) Poll() {
	now := p.clock()
	p.turn.Now, p.turn.Window, p.turn.Wall = now, now-p.turn.Now, time.Now().UnixNano()
	if len(p.slots) <= prefetch.Most {
		for i := range p.slots {
			if s := &p.slots[i]; s.source != nil {
				s.source.Prefetch()
				s.socket.Prefetch()
			}
		}
	}
	if p.watched > 0 {
		p.epoll.ready(p)
	}
	scan := p.slots
	if p.scanned == 0 {
		scan = scan[:min(len(scan), direct)]
	}
	p.backward = !p.backward
	for i := range scan {
		if p.backward {
			i = len(scan) - 1 - i
		}
		if !scan[i].watched {
			p.schedule(int32(i))
		}
	}
	due := p.due
	p.due = p.spare[:0]
	for _, i := range due {
		if s := p.slots[i].socket; s != nil {
			p.batch.Expect(s)
		}
	}
	p.batch.ReadAhead()
	p.Cork()
	defer p.Uncork()
	for _, i := range due {
		p.slots[i].due = false
		p.visit(i)
	}
	p.spare = due

	if now >= p.watchAt {
		p.watchAt = now + p.watchEvery
		for i := range p.slots {
			if source := p.slots[i].source; source != nil {
				source.Watch(now)
			}
		}
	}
}

func (p *Poller) visit(i int32) {
	source, r, t := p.slots[i].source, p.slots[i].receiver, &p.turn
	if source == nil {
		return
	}
	p.current, t.Age, t.Reads, t.Rest, t.More = source.Place(), t.Window, 0, nil, false
	for msg, ok := source.Next(t); ok; msg, ok = source.Next(t) {
		if r.Receive(msg, t.Age); p.current == nil {
			return
		}
	}
	p.current = nil
	if code, ended := source.Ended(); ended && !p.slots[i].reported {
		p.slots[i].reported = true
		r.Closed(code)
	}
}
