package viewer

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/state"
	"github.com/tickhall/tickhall/internal/wire"
)

const (
	// lookBack is how far before a moment its players' commands are looked for.
	lookBack = 10 * entity.Second
	// These bound the lists of a moment, which a page must draw.
	maxEntities = 300
	maxRemoved  = 8
	// searchTime is how long a search for a change may keep the page's pings waiting.
	searchTime = 300 * time.Millisecond
)

// A probe replays up to one tick, and sends a player's patches to a client of its own on the way.
// It always starts from the same keyframe for a tick, so what it tells does not depend on how the page got there.
type probe struct {
	player *playback.Player
	// origin is that keyframe's tick, and who the player. They count only while match is set.
	origin entity.Tick
	who    entity.PlayerID
	match  engine.Match
	lines  []wire.ReplayLine

	encoder *patch.Encoder
	view    *patch.Viewer
	mirror  *patch.Mirror
}

func (p *probe) goTo(tick entity.Tick, who entity.PlayerID) (err error) {
	defer func() {
		if err != nil {
			p.match = nil
		}
	}()
	if origin := p.player.KeyframeAt(tick - entity.Second); p.match == nil || origin != p.origin || who != p.who || tick < p.match.Tick() {
		if err := p.player.Seek(origin); err != nil {
			return err
		}
		p.origin, p.who, p.lines = origin, who, nil
		if err := p.send(); err != nil {
			return err
		}
	}
	for p.match.Tick() < tick {
		step, err := p.player.Advance()
		if err != nil {
			return err
		}
		if p.lines = nil; step != nil && step.Tick == tick {
			p.lines = linesOf(p.player, step, momentChars)
		}
		if err := p.send(); err != nil {
			return err
		}
	}
	return nil
}

// send gives the client what a room would after the last step, or a snapshot if the match is a new one.
func (p *probe) send() (err error) {
	m, fresh := p.player.Match, p.match != p.player.Match
	switch p.match = m; {
	case p.who == 0:
		return nil
	case fresh:
		p.encoder = patch.NewEncoder(m)
		p.view = p.encoder.NewViewer(engine.Viewer{Player: p.who})
		if p.mirror, err = patch.NewMirror(m.Info().Schema, p.who, m.Config().Public); err != nil {
			return err
		}
	default:
		if p.encoder.Observe(); m.Tick()%entity.Tick(m.Config().PatchEvery) != 0 {
			return nil
		}
		p.encoder.Diff()
	}
	if message := p.view.AppendPatch(nil, wire.Ack{}); len(message) > 0 {
		_, err = p.mirror.Apply(message)
	}
	return err
}

func (p *probe) inspect(e *state.Entity) *wire.Inspection {
	found := &wire.Inspection{Name: nameOf(e)}
	var held *patch.Entity
	believed := reflect.New(e.Layout.Go).Interface()
	if p.who != 0 {
		held, found.Patch = p.mirror.Get(e.ID), p.encoder.Tick()
		found.Seen = held != nil && p.mirror.ReadEntity(held, p.match.Tick(), believed)
	}
	const baseCells = 3 // id, player and team
	for i, cell := range e.Layout.Cells {
		field := wire.InspectedField{Path: cell.Path, Value: cellText(cell, e.Mem)}
		if found.Seen && (i < baseCells || reaches(e.Layout, cell.Path, held.Level)) {
			field.Believed = cellText(cell, schema.MemOf(believed))
		}
		found.Fields = append(found.Fields, field)
	}
	return found
}

// reaches reports whether a cell is part of a value that is sent to an audience.
func reaches(layout *schema.Layout, path string, level schema.Audience) bool {
	return slices.ContainsFunc(layout.Sent, func(leaf schema.Leaf) bool {
		rest, within := strings.CutPrefix(path, leaf.Path)
		if leaf.Kind == schema.Motion && rest == ".jumps" {
			return false // A client hears of each teleport, but not of their count.
		}
		return within && (rest == "" || rest[0] == '.') && leaf.Audience <= level
	})
}

func cellText(cell schema.Cell, mem schema.Mem) string {
	if cell.Kind == schema.String {
		return jsonText(cell.Text(mem), momentChars)
	}
	return jsonText(cell.Kind.Value(cell.Raw(mem)), momentChars)
}

func nameOf(e *state.Entity) wire.EntityName {
	return wire.EntityName{ID: e.ID, Type: e.Layout.Name, Player: e.Base.Player}
}

func (s *session) moment(want wire.MomentRequest) (*wire.Moment, error) {
	tick := s.player.Nearest(want.Tick)
	if err := s.probe.goTo(tick, s.state.Player); err != nil {
		return nil, err
	}
	store := s.probe.match.Store()
	m := &wire.Moment{Tick: tick, Lines: append([]wire.ReplayLine{}, s.probe.lines...), Count: len(store.All()), Entities: listEntities(store)}
	if e := store.Get(want.Entity); e != nil {
		m.Entity = s.probe.inspect(e)
	}
	if tick == s.state.Last {
		m.Lines = append(m.Lines, s.panicLines()...)
	}
	var err error
	if m.Earlier, err = s.earlier(m); err != nil {
		return nil, err
	}
	m.Removed, err = s.removed(store, m)
	return m, err
}

// panicLines has the inputs of the tick on which the game panicked, which has no state to go to.
func (s *session) panicLines() (lines []wire.ReplayLine) {
	if !s.panicked {
		return nil
	}
	// Where they cannot be read, the page has been told of the damage.
	_ = s.scout.Commands(s.probe.match.Info(), s.state.Last+1, s.state.Last+1, func(line playback.Line) {
		lines = append(lines, shownLine(line, momentChars))
	})
	return append(lines, wire.ReplayLine{Tick: s.state.Last + 1, Kind: "panic"})
}

// listEntities puts each player's oldest entity first, since that is most often their body.
func listEntities(store *state.Store) []wire.EntityName {
	bodies, others := []wire.EntityName{}, []wire.EntityName{}
	listed := map[entity.PlayerID]bool{0: true}
	for _, e := range store.All() {
		if !listed[e.Base.Player] {
			bodies, listed[e.Base.Player] = append(bodies, nameOf(e)), true
		} else if len(others) < maxEntities {
			others = append(others, nameOf(e))
		}
	}
	return append(bodies, others...)
}

func (s *session) earlier(m *wire.Moment) ([]wire.ReplayLine, error) {
	involved := map[entity.PlayerID]bool{s.state.Player: s.state.Player != 0}
	for _, line := range m.Lines {
		for _, role := range line.Who {
			involved[role.Player] = involved[role.Player] || line.Kind != "command"
		}
	}
	type key struct {
		player entity.PlayerID
		name   string
	}
	latest := map[key]playback.Line{}
	err := s.scout.Commands(s.probe.match.Info(), m.Tick-lookBack, m.Tick-1, func(line playback.Line) {
		if involved[line.Player] {
			latest[key{line.Player, line.Name}] = line
		}
	})
	lines := []wire.ReplayLine{}
	for _, line := range latest {
		lines = append(lines, shownLine(line, momentChars))
	}
	slices.SortFunc(lines, func(a, b wire.ReplayLine) int {
		return cmp.Or(cmp.Compare(b.Tick, a.Tick), cmp.Compare(a.Who[0].Player, b.Who[0].Player), strings.Compare(a.Name, b.Name))
	})
	return lines, err
}

// removed traces what a tick removed, such as a bullet that hit, back to the commands that came with its spawning.
func (s *session) removed(store *state.Store, m *wire.Moment) ([]wire.Removed, error) {
	rank := func(e *state.Entity) int {
		player := responsible(s.probe.match, e)
		if slices.ContainsFunc(m.Lines, func(line wire.ReplayLine) bool { return line.Kind == "event" && concerns(&line, player) }) {
			return 0
		}
		return 1
	}
	gone := slices.SortedStableFunc(slices.Values(store.Removed()), func(a, b *state.Entity) int { return rank(a) - rank(b) })
	all := []wire.Removed{}
	for _, e := range gone[:min(len(gone), maxRemoved)] {
		r := wire.Removed{Entity: nameOf(e), Spawned: s.timeline.spawned(e.ID)}
		if r.Entity.Player = responsible(s.probe.match, e); r.Spawned != 0 && r.Entity.Player != 0 {
			err := s.scout.Commands(s.probe.match.Info(), r.Spawned, r.Spawned, func(line playback.Line) {
				if line.Player == r.Entity.Player {
					r.Commands = append(r.Commands, shownLine(line, momentChars))
				}
			})
			if err != nil {
				return nil, err
			}
		}
		all = append(all, r)
	}
	return all, nil
}

// responsible is an entity's player or, as for a bullet that names its shooter, that of the first entity it refers to.
func responsible(m engine.Match, e *state.Entity) entity.PlayerID {
	player := e.Base.Player
	for _, cell := range e.Layout.Cells {
		if player == 0 && cell.Kind == schema.Ref {
			player = ownerOf(m, entity.ID(cell.Raw(e.Mem)))
		}
	}
	return player
}

func (s *session) change(want wire.ChangeRequest) (wire.Change, error) {
	p := s.scout
	if err := p.Seek(p.Nearest(want.After)); err != nil {
		return wire.Change{}, err
	}
	read := func() string {
		if e := p.Match.Store().Get(want.Entity); e != nil {
			if i := slices.IndexFunc(e.Layout.Cells, func(c schema.Cell) bool { return c.Path == want.Path }); i >= 0 {
				return cellText(e.Layout.Cells[i], e.Mem)
			}
		}
		return ""
	}
	before := read()
	if before == "" {
		return wire.Change{}, fmt.Errorf("on tick %d there is no entity %d with a field %.64q", p.Match.Tick(), want.Entity, want.Path)
	}
	for deadline := time.Now().Add(searchTime); p.Match.Tick() < s.state.Last; {
		if _, err := p.Advance(); err != nil {
			return wire.Change{}, err
		}
		if read() != before {
			return wire.Change{Tick: p.Match.Tick(), Found: true}, nil
		} else if time.Now().After(deadline) {
			break
		}
	}
	return wire.Change{Tick: p.Match.Tick()}, nil
}
