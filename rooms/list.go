package rooms

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/rooms/internal/directory"
	"github.com/tickhall/tickhall/rooms/internal/matchmake"
)

// Rooms lists the rooms that run on this node, in order of ID. It waits for none of them.
func (h *Hub) Rooms() []Info {
	var infos []Info
	for _, r := range h.rooms.all() {
		if door := r.door.Load(); door != nil {
			infos = append(infos, r.info(door))
		}
	}
	return byID(infos)
}

// AllRooms is like [Hub.Rooms], but adds the rooms that do not run and those of other nodes.
func (h *Hub) AllRooms() []Info {
	infos := map[string]Info{}
	for _, c := range h.dir.Filter(func(*directory.Card) bool { return true }) {
		info := infoOf(c)
		if info.Status == StatusRunning && (c.Orphan || c.Entry.Node == h.dir.Node) {
			info.Status = StatusLoading
		}
		infos[info.ID] = info
	}
	for _, info := range h.Rooms() {
		infos[info.ID] = info
	}
	for _, e := range h.rooms.allEnding() {
		info := e.info
		if e.rec != nil {
			info.Outputs = e.rec.Undelivered()
		}
		infos[info.ID] = info
	}
	return byID(slices.Collect(maps.Values(infos)))
}

func byID(infos []Info) []Info {
	slices.SortFunc(infos, func(a, b Info) int { return cmp.Compare(a.ID, b.ID) })
	return infos
}

// info describes a running room. Any goroutine may call it.
func (r *room) info(door *matchmake.Door) Info {
	s, game, g := door.Status(), door.Rules.Info(), &r.gauges
	info := Info{
		ID: r.id, Game: game.Name, Version: game.Version, Preset: door.Preset, Name: door.Name, Phase: s.Phase.String(),
		Tick: entity.Tick(g.tick.Load()), Players: s.Players, Seats: door.Config.Seats, Spectators: s.Spectators, Entities: int(g.entities.Load()),
		Private: door.Private, Persistent: door.Config.Persistent, Locked: s.Locked, Degraded: s.Degraded, Created: time.UnixMilli(door.Created).UTC(),
		Status: StatusRunning, Node: r.hub.dir.Node, Outputs: int(g.outputs.Load()),
	}
	if g.stuck.Load() {
		info.Status = StatusStuck
	} else if g.paused.Load() {
		info.Status = StatusPaused
	}
	return info
}

// infoOf describes a room by what the directory says of it.
func infoOf(c *directory.Card) Info {
	e := c.Entry
	info := Info{
		ID: e.ID, Game: e.Rules.Game, Version: e.Rules.Version, Preset: c.Preset, Name: e.Name, Phase: c.Phase,
		Players: c.Players, Seats: c.Seats, Spectators: c.Spectators, Private: c.Private, Persistent: c.Persistent, Locked: c.Locked,
		Created: time.UnixMilli(c.Created).UTC(), Status: StatusRunning, Reason: e.Reason, Node: e.Node,
	}
	switch {
	case c.Ended:
		info.Status = StatusEnded
	case e.State == storage.Moving:
		info.Status = StatusLoading
	case e.State == storage.Asleep:
		info.Status, info.Node = StatusAsleep, ""
	case e.State == storage.SetAside:
		info.Status, info.Node = StatusSetAside, ""
	}
	return info
}
