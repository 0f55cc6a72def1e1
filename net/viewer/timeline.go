package viewer

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"slices"
	"sort"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/internal/thlog"
	"github.com/tickhall/tickhall/internal/wire"
)

const (
	// maxMarks bounds each type by itself, so that a flood of hits leaves room for every death.
	maxMarks = 50_000
	// nearMarks is how many are listed on either side of a tick, and markSlots how many the bar can tell apart.
	nearMarks = 40
	markSlots = 600
	// These are the most characters of a value that a mark and a moment show.
	markChars   = 120
	momentChars = 2000
)

// A timeline replays the whole log once, between the page's requests, and notes what happens.
type timeline struct {
	player *playback.Player
	marks  []wire.ReplayLine
	types  map[string]*wire.MarkType
	births []birth
	// scanned is the last tick that has been replayed.
	scanned entity.Tick
	over    bool // the round is
	done    bool
}

// A birth is the range of IDs that a tick spawned.
type birth struct {
	tick        entity.Tick
	first, last entity.ID
}

// scan goes on for about as long as it is given. The error is why it cannot reach the end of the log.
func (t *timeline) scan(budget time.Duration) error {
	for deadline := time.Now().Add(budget); time.Now().Before(deadline); {
		step, err := t.player.Advance()
		if t.done = err != nil; errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if t.scanned = t.player.Match.Tick(); step != nil {
			t.note(step)
		}
	}
	return nil
}

func (t *timeline) note(step *thlog.Step) {
	m := t.player.Match
	// Commands are most of a log, and are not marked.
	others := *step
	others.Inputs = slices.DeleteFunc(slices.Clone(step.Inputs), func(in engine.Input) bool { return in.Kind == engine.InputCommand })
	for _, line := range linesOf(t.player, &others, markChars) {
		t.mark(line)
	}
	if step.Failure != nil {
		return
	}
	if spawned := m.Store().Spawned(); len(spawned) > 0 {
		t.births = append(t.births, birth{step.Tick, spawned[0].ID, spawned[len(spawned)-1].ID})
	}
	was := t.over
	if t.over = m.Phase() == engine.Over; t.over && !was {
		t.mark(wire.ReplayLine{Tick: step.Tick, Kind: "result", Value: jsonText(m.Result(), markChars)})
	}
}

func markType(line *wire.ReplayLine) string {
	if line.Kind == "event" {
		return line.Name
	}
	return line.Kind
}

func (t *timeline) mark(line wire.ReplayLine) {
	name := markType(&line)
	if t.types[name] == nil {
		t.types[name] = &wire.MarkType{Name: name}
	}
	kind := t.types[name]
	if kind.Count++; kind.Count <= maxMarks {
		t.marks = append(t.marks, line)
	} else {
		kind.Full = cmp.Or(kind.Full, line.Tick)
	}
}

// spawned is 0 for an entity that the scan has not seen spawn.
func (t *timeline) spawned(id entity.ID) entity.Tick {
	if i := sort.Search(len(t.births), func(i int) bool { return t.births[i].last >= id }); i < len(t.births) && t.births[i].first <= id {
		return t.births[i].tick
	}
	return 0
}

func (t *timeline) find(want wire.MarksRequest, first, last entity.Tick) wire.Marks {
	found := wire.Marks{Types: []wire.MarkType{}, Ticks: []entity.Tick{}, Near: []wire.ReplayLine{}, Scanned: t.scanned, Done: t.done}
	for _, kind := range t.types {
		found.Types = append(found.Types, *kind)
	}
	slices.SortFunc(found.Types, func(a, b wire.MarkType) int { return strings.Compare(a.Name, b.Name) })
	var picked []*wire.ReplayLine
	for i := range t.marks {
		line := &t.marks[i]
		if want.Type != "" && want.Type != markType(line) || want.Player != 0 && !concerns(line, want.Player) {
			continue
		}
		picked = append(picked, line)
		if n := len(found.Ticks); n == 0 || line.Tick-found.Ticks[n-1] > (last-first)/markSlots {
			found.Ticks = append(found.Ticks, line.Tick)
		}
	}
	from := func(tick entity.Tick) int {
		return sort.Search(len(picked), func(i int) bool { return picked[i].Tick >= tick })
	}
	// The run reaches past the tick on both sides, however many marks the tick has, so that the page can go on from it.
	found.Total, found.Skipped = len(picked), max(from(want.Around)-nearMarks, 0)
	for _, line := range picked[found.Skipped:min(from(want.Around+1)+nearMarks, len(picked))] {
		found.Near = append(found.Near, *line)
	}
	return found
}

func concerns(line *wire.ReplayLine, player entity.PlayerID) bool {
	return slices.ContainsFunc(line.Who, func(r wire.Role) bool { return r.Player == player })
}

// linesOf describes the step that p has just taken.
func linesOf(p *playback.Player, step *thlog.Step, chars int) []wire.ReplayLine {
	var lines []wire.ReplayLine
	events := p.Match.Events()
	for _, line := range p.StepLines(step) {
		shown := shownLine(line, chars)
		if line.Kind == "event" {
			shown.Who, events = rolesIn(p.Match, events[0]), events[1:]
		}
		lines = append(lines, shown)
	}
	return lines
}

func shownLine(line playback.Line, chars int) wire.ReplayLine {
	shown := wire.ReplayLine{Tick: line.Tick, Kind: line.Kind, Name: line.Name}
	if line.Value != nil {
		shown.Value = jsonText(line.Value, chars)
	}
	if line.Player != 0 {
		shown.Who = []wire.Role{{Player: line.Player}}
	}
	return shown
}

// rolesIn finds the players whom an event names: by their IDs, by their entities, or as its audience.
func rolesIn(m engine.Match, e engine.Event) (roles []wire.Role) {
	add := func(player entity.PlayerID, as string) {
		if player != 0 {
			initial, size := utf8.DecodeRuneInString(as)
			roles = append(roles, wire.Role{Player: player, As: string(unicode.ToLower(initial)) + as[size:]})
		}
	}
	var walk func(v reflect.Value, name string)
	walk = func(v reflect.Value, name string) {
		switch {
		case v.Type() == reflect.TypeFor[entity.PlayerID]():
			add(entity.PlayerID(v.Uint()), name)
		case v.Type() == reflect.TypeFor[entity.ID]():
			add(ownerOf(m, entity.ID(v.Uint())), name)
		case v.Kind() == reflect.Struct:
			for i := range v.NumField() {
				walk(v.Field(i), v.Type().Field(i).Name)
			}
		case v.Kind() == reflect.Array, v.Kind() == reflect.Slice:
			for i := range v.Len() {
				walk(v.Index(i), name)
			}
		}
	}
	walk(reflect.ValueOf(e.Value).Elem(), "")
	if to := entity.PlayerID(e.To.ID); e.To.Kind == engine.ToPlayer && !concerns(&wire.ReplayLine{Who: roles}, to) {
		add(to, "to")
	}
	return roles
}

func ownerOf(m engine.Match, id entity.ID) entity.PlayerID {
	if e := m.Store().Get(id); e != nil {
		return e.Base.Player
	}
	for _, e := range m.Store().Removed() {
		if e.ID == id {
			return e.Base.Player
		}
	}
	return 0
}

// jsonText is for people to read, so a long value is cut short.
func jsonText(value any, chars int) string {
	var b strings.Builder
	out := json.NewEncoder(&b)
	out.SetEscapeHTML(false)
	_ = out.Encode(value) // What the engine exports always encodes.
	text := []rune(strings.TrimSpace(b.String()))
	if len(text) > chars {
		return string(text[:chars]) + "…"
	}
	return string(text)
}
