package rooms

import (
	"slices"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/directory"
)

// The lobby owns every connection that is in no room, and knows who is online.
type lobby struct {
	owner
	done chan struct{}

	clients     map[*client]struct{}
	strangers   map[*client]time.Duration // those who have not said hello, and by when they must
	nextHello   time.Duration             // no stranger is due before this
	online      map[*client]wire.Online   // in rooms too
	accounts    map[string][]*client      // the same, by account
	subscribers map[*client]wire.Subscribe
	ticking     bool
}

func newLobby(h *Hub) (*lobby, error) {
	l := &lobby{
		owner: owner{hub: h, mail: newMailbox()}, done: make(chan struct{}),
		clients: map[*client]struct{}{}, strangers: map[*client]time.Duration{},
		online: map[*client]wire.Online{}, accounts: map[string][]*client{}, subscribers: map[*client]wire.Subscribe{},
	}
	return l, l.open()
}

func (l *lobby) run() {
	defer close(l.done)
	for {
		select {
		case <-l.timer.C:
			l.tick()
		case <-l.mail.wake:
			l.mail.run()
		case <-l.hub.ctx.Done():
			l.mail.close()
			for c := range l.clients {
				l.dismiss(c, wire.CloseShutdown, reasonStopping)
			}
			l.close()
			return
		}
	}
}

func (l *lobby) tick() {
	l.readClock()
	l.poller.Poll()
	if len(l.strangers) > 0 && l.now >= l.nextHello {
		l.expireStrangers()
	}
	next := max(slotAt(l.now), l.slot) + 1
	if next/tickRate != l.slot/tickRate {
		for c := range l.clients {
			if !c.keepsUp(l.now) {
				c.ejectSlow()
			}
		}
	}
	l.hub.count.take(&l.tally)
	if l.ticking = len(l.clients) > 0; l.ticking {
		l.aim(next)
	}
}

func (l *lobby) expireStrangers() {
	l.nextHello = l.now + l.hub.limits.Hello
	for c, deadline := range l.strangers {
		if deadline <= l.now {
			c.eject(wire.CloseError, wire.CodeTimeout, "no hello within %v", l.hub.limits.Hello)
		} else {
			l.nextHello = min(l.nextHello, deadline)
		}
	}
}

// greet takes in a new connection.
func (l *lobby) greet(c *client) {
	if l.hub.stopping.Load() {
		c.close(wire.CloseShutdown, reasonStopping)
		return
	}
	l.take(c)
	c.messages.paidUntil, c.heard = l.now, l.now
	l.strangers[c] = l.now + l.hub.limits.Hello
}

// take makes the lobby a client's owner.
func (l *lobby) take(c *client) {
	l.adopt(c)
	if c.closed {
		l.forget(c)
	} else {
		l.clients[c] = struct{}{}
		l.locate(c, "")
	}
	if !l.ticking {
		l.ticking, l.now = true, time.Since(l.hub.epoch)
		l.aim(slotAt(l.now) + 1)
	}
	c.drain(&l.owner)
}

// takeBack is how a room returns a client that it has released.
func (l *lobby) takeBack(c *client) {
	if !l.mail.post(func() { l.take(c) }) {
		c.close(wire.CloseShutdown, reasonStopping)
	}
}

// handOver gives a client to a room, and reports whether the room was there to
// take it. If so, the room runs arrive.
func (l *lobby) handOver(c *client, r *room, private bool, arrive func()) bool {
	if !private {
		l.locate(c, r.id)
	}
	delete(l.clients, c)
	l.disown(c)
	if r.mail.post(arrive) {
		return true
	}
	l.take(c)
	return false
}

// dismiss closes one of the lobby's own clients.
func (l *lobby) dismiss(c *client, code int, reason string) {
	if !c.closed {
		l.poller.Remove(c.conn)
		c.close(code, reason)
		l.forget(c)
	}
}

func (l *lobby) forget(c *client) {
	delete(l.clients, c)
	delete(l.strangers, c)
	l.subscribe(c, wire.Subscribe{})
	if c.caller != nil {
		c.caller.Close(c.quit)
	}
	if _, ok := l.online[c]; ok {
		delete(l.online, c)
		account := c.who.Account
		if l.accounts[account] = slices.DeleteFunc(l.accounts[account], func(other *client) bool { return other == c }); len(l.accounts[account]) == 0 {
			delete(l.accounts, account)
		}
		l.hub.presence.Changed.Store(true)
	}
}

// locate notes where a player is.
func (l *lobby) locate(c *client, room string) {
	if c.who != nil && !c.who.Bot && !c.who.Admin {
		if _, known := l.online[c]; !known {
			l.accounts[c.who.Account] = append(l.accounts[c.who.Account], c)
		}
		l.online[c] = wire.Online{Account: c.who.Account, Name: c.who.Name, Room: room}
		l.hub.presence.Changed.Store(true)
	}
}

// subscribe sets which changes a client hears of. The client may be in a room.
func (l *lobby) subscribe(c *client, s wire.Subscribe) {
	if l.subscribers[c].Players {
		l.hub.presence.Watchers.Add(-1)
	}
	if s.Players {
		l.hub.presence.Watchers.Add(1)
	}
	if s.Rooms || s.Players {
		l.subscribers[c] = s
	} else {
		delete(l.subscribers, c)
	}
}

// publish sends each subscriber its part of a change, encoded once for all who
// made the same choice.
func (l *lobby) publish(change directory.Change) {
	notices := map[wire.Subscribe][]byte{}
	for c, s := range l.subscribers {
		msg, ok := notices[s]
		if !ok {
			msg = change.Notice(s)
			notices[s] = msg
		}
		if msg != nil {
			c.post(func() { c.send(msg) })
		}
	}
}
