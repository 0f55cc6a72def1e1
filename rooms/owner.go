package rooms

import (
	"fmt"
	"time"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/socket"
)

// An owner is the goroutine that holds some connections: the lobby or a room.
// All owners tick on one grid, so the process wakes at most 60 times a second
// however many rooms it has.
type owner struct {
	hub    *Hub
	mail   *mailbox
	poller socket.Poller
	timer  *time.Timer

	// Times are durations since the hub's epoch.
	now  time.Duration // when the current turn began
	slot int64         // on the grid, of the next turn

	tally   tally
	scratch []byte // for a message that is sent at once
}

const (
	tickRate = int64(engine.TickRate)
	tickTime = time.Second / time.Duration(tickRate)
)

// due is when a slot's tick should run.
func due(slot int64) time.Duration {
	return time.Duration(slot/tickRate)*time.Second + time.Duration((slot%tickRate*int64(time.Second)+tickRate-1)/tickRate)
}

// slotAt is the last slot that is due by t.
func slotAt(t time.Duration) int64 {
	return int64(t/time.Second)*tickRate + int64(t%time.Second)*tickRate/int64(time.Second)
}

func (o *owner) open() error {
	poller, err := o.hub.cfg.NewPoller()
	if err != nil {
		return fmt.Errorf("making a poller: %w", err)
	}
	o.poller, o.timer = poller, time.NewTimer(time.Hour)
	o.timer.Stop()
	return nil
}

// readClock is a turn's look at the time.
func (o *owner) readClock() { o.now = time.Since(o.hub.epoch) }

// aim sets the timer for a slot.
func (o *owner) aim(slot int64) {
	o.slot = slot
	o.timer.Reset(due(slot) - o.now)
}

// adopt makes o the owner of a client that has none.
func (o *owner) adopt(c *client) {
	c.at.Store(o)
	if !c.closed {
		o.poller.Add(c.conn, c)
	}
}

// disown leaves a client with no owner. The caller must post it to the next
// one, and may not touch it after that.
func (o *owner) disown(c *client) {
	if !c.closed {
		o.poller.Remove(c.conn)
	}
	c.at.Store(nil)
}

func (o *owner) close() {
	o.timer.Stop()
	o.poller.Close()
	o.hub.count.take(&o.tally)
}
