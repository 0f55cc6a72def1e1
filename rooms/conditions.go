package rooms

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/play"
)

// conditions are the passing states of a running room. The hub's gauges count them.
type conditions struct {
	degraded, gapped, paused bool
	held                     bool // its seats' timers wait for the server to be reachable
	players, spectators      int
	reported                 []engine.Loss // without their counts

	// These are times since the hub's epoch.
	started, pausedAt, stopBy time.Duration
}

// gauges are what other goroutines may read of a room, as of its last patch.
type gauges struct {
	tick, entities, outputs atomic.Int64
	paused, stuck           atomic.Bool
}

// pauseLimit is how long a paused room keeps its clients, whose commands pile up meanwhile.
const pauseLimit = 30 * time.Second

// setPaused stops and restarts a room whose store takes nothing. Such a room
// cannot know that it still owns its match.
func (r *room) setPaused(paused bool) {
	if paused == r.paused {
		return
	}
	r.countPaused(paused)
	r.pausedAt = r.now
	r.door.Load().Shut(r.refusal())
	if paused {
		r.log.Warn("the room is paused until the store takes its log again", "tick", r.match.Tick())
	} else {
		r.log.Info("the store is back, and the room plays on")
	}
	for _, c := range r.clients {
		c.tellPaused()
	}
}

// idle is a paused room's tick.
func (r *room) idle() {
	r.release()
	switch {
	case r.stopping.Load():
		r.end(suspended, "")
	case r.hub.dir.CutOff() || r.now-r.pausedAt >= pauseLimit:
		r.sendOn("", wire.CodeUnavailable+": the room is paused until its store is back")
	}
}

func (r *room) countPaused(paused bool) {
	move(&r.hub.count.paused, &r.paused, paused)
	r.gauges.paused.Store(paused)
}

func (r *room) setDegraded(degraded bool) { move(&r.hub.count.degraded, &r.degraded, degraded) }

// move sets a flag, and keeps a gauge of how many such flags are set.
func move(gauge *atomic.Int64, flag *bool, to bool) {
	if to && !*flag {
		gauge.Add(1)
	} else if *flag && !to {
		gauge.Add(-1)
	}
	*flag = to
}

func (r *room) setGapped(gapped bool) {
	if gapped && !r.gapped {
		r.hub.count.logGaps.Add(1)
	}
	r.gapped = gapped
}

// relist shows a change at the door at once, and in the directory soon.
func (r *room) relist() {
	status := r.play.Status()
	r.door.Load().Show(status)
	r.tallySeats(status)
	r.entry.Relist()
}

func (r *room) tallySeats(s play.Status) {
	r.hub.count.players.Add(int64(s.Players - r.players))
	r.hub.count.spectators.Add(int64(s.Spectators - r.spectators))
	r.players, r.spectators = s.Players, s.Spectators
}

// measure passes on what the core has counted.
func (r *room) measure() {
	r.gauges.tick.Store(int64(r.match.Tick()))
	r.gauges.entities.Store(int64(len(r.match.Store().All())))
	if n := int64(r.rec.Undelivered()); n != r.gauges.outputs.Load() {
		r.gauges.outputs.Store(n)
	}
	c := r.play.TakeCounts()
	r.tally[commands] += c.Commands
	r.tally[refusals] += c.Refusals
	r.tally[skipped] += c.Skipped
	if count := &r.hub.count; c.Rare != (play.Rare{}) {
		count.desyncs.Add(c.Desyncs)
		count.joins.Add(c.Joins)
		count.drops.Add(c.Drops)
		count.reconnects.Add(c.Reconnects)
	}
}

// report counts what a step could not keep. That may recur on every tick, so each cause is logged once.
func (r *room) report(l engine.Loss) {
	if l.Kind == engine.LostSpawn {
		r.hub.count.spawnsRefused.Add(int64(l.Count))
	} else {
		r.hub.count.stringsChanged.Add(int64(l.Count))
	}
	cause := l
	if cause.Count = 0; !slices.Contains(r.reported, cause) {
		r.reported = append(r.reported, cause)
		r.log.Warn(l.String(), "game", r.match.Info().Name)
	}
}

// retire takes a room that has no clients left out of the gauges, and frees its poller.
func (r *room) retire() {
	r.door.Store(nil)
	r.setDegraded(false)
	r.countPaused(false)
	r.tallySeats(play.Status{})
	r.hub.count.rooms.Add(-1)
	r.close()
}

// reviveBots asks for the built-in bots whose seats are empty.
func (r *room) reviveBots() {
	if revive := r.hub.cfg.ReviveBot; revive != nil && !r.stopping.Load() {
		for _, s := range r.play.AbsentBots() {
			revive(r.info(r.door.Load()), Seat(s))
		}
	}
}
