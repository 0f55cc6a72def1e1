package patch_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/wire"
)

const vectorDir = "../../testdata/vectors"

var record = flag.Bool("record", false, "write the protocol vectors that are missing")

// A vector is laid out in testdata/vectors/README.md.
type vector struct {
	Schema json.RawMessage   `json:"schema"`
	Player entity.PlayerID   `json:"player"`
	Steps  []json.RawMessage `json:"steps"`
}

type object = map[string]any

func leaves(v patch.Value, level schema.Audience) object {
	out := v.Leaves(level)
	for _, l := range must(v.Type().Leaves()) {
		if value, ok := out[l.Path]; ok && (l.Kind == schema.Int64 || l.Kind == schema.Uint64) {
			out[l.Path] = fmt.Sprint(value)
		}
	}
	return out
}

// describe gives the step of a vector for a message that the mirror has just applied.
func describe(m *patch.Mirror, message []byte, u *patch.Update, whole bool) []byte {
	added, changed, removed, events := []object{}, []object{}, []object{}, []object{}
	for _, a := range u.Added {
		added = append(added, object{"id": a.ID, "spawned": a.Spawned, "tick": a.Tick})
	}
	for _, c := range u.Changed {
		if !u.Snapshot {
			changed = append(changed, object{"id": c.ID, "teleported": c.Teleported})
		}
	}
	for _, r := range u.Removed {
		removed = append(removed, object{"id": r.ID, "destroyed": r.Destroyed, "tick": r.Tick})
	}
	for _, ev := range u.Events {
		events = append(events, object{"type": ev.Type().Name, "tick": ev.Tick, "leaves": leaves(ev.Value, schema.Everyone)})
	}
	step := object{
		"message": hex.EncodeToString(message), "tick": m.Tick(), "ack": m.Ack().Seq, "early": m.Ack().Early, "lost": u.Lost,
		"checksum": m.Checksum().Sum, "added": added, "changed": changed, "removed": removed, "events": events,
	}
	if whole {
		entities := []object{}
		for _, e := range m.Entities() {
			entities = append(entities, object{
				"id": e.ID, "type": e.Type().Name, "player": e.Player, "team": e.Team, "level": int(e.Level), "leaves": leaves(e.Value, e.Level),
			})
		}
		step["entities"] = entities
	}
	return must(json.Marshal(step))
}

func recordVector(t *testing.T, name string, views bool, first uint64, watcherIndex int) {
	path := filepath.Join(vectorDir, name+".json")
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return
	}
	tr := newTrial(t, views, 7, first, 3)
	tr.start()
	var steps [][]byte
	tr.sent = func(w *watcher, message []byte, u *patch.Update) {
		if w == tr.watchers[watcherIndex] {
			steps = append(steps, describe(w.mirror, message, u, u.Snapshot || len(steps)%10 == 9))
		}
	}
	tr.play(360)
	text := fmt.Appendf(nil, "{\"schema\":%s,\n\"player\":%d,\n\"steps\":[\n%s\n]}\n",
		tr.match.Info().SchemaJSON, tr.watchers[watcherIndex].Player, bytes.Join(steps, []byte(",\n")))
	if err := os.WriteFile(path, text, 0o644); err != nil {
		t.Fatal(err)
	}
}

func readVector(name string) (v vector) {
	if err := json.Unmarshal(must(os.ReadFile(filepath.Join(vectorDir, name+".json"))), &v); err != nil {
		panic(err)
	}
	return v
}

func readStep(raw json.RawMessage) (message []byte, whole bool) {
	var step struct {
		Message  string
		Entities json.RawMessage
	}
	if err := json.Unmarshal(raw, &step); err != nil {
		panic(err)
	}
	return must(hex.DecodeString(step.Message)), step.Entities != nil
}

func TestVectors(t *testing.T) {
	for _, c := range []struct {
		name    string
		views   bool
		first   uint64
		watcher int
	}{
		{"player", false, 0, 0},
		{"views-2e32", true, 1<<32 - 30, 0},
		{"spectator-2e16", true, 1<<16 - 30, 1},
		{"all-2e31", false, 1<<31 - 30, 2},
		{"lists-and-maps", false, 0, 0},
	} {
		if *record {
			recordVector(t, c.name, c.views, c.first, c.watcher)
		}
		v := readVector(c.name)
		m := newMirror(v.Schema, v.Player, nil)
		for i, want := range v.Steps {
			message, whole := readStep(want)
			u, err := m.Apply(message)
			if err != nil {
				t.Fatalf("%s, step %d: %v", c.name, i, err)
			}
			if got := describe(m, message, u, whole); !bytes.Equal(got, want) {
				t.Fatalf("%s, step %d:\n got %s\nwant %s", c.name, i, got, want)
			}
		}
	}
}

// flat encodes nested lists of ints, bools and strings.
func flat(values ...any) []byte { return must(pack.Marshal(values)) }

type list = []any

const tinySchema = `{"entities":[{"name":"Tiny","fields":[{"name":"motion","kind":"motion","scale":16},{"name":"hp","kind":"int32"}]}]}`

// Tiny is a client's own idea of the type, with a field more and a narrower integer.
type Tiny struct {
	entity.Base
	Extra  bool          `sync:"extra"`
	HP     int16         `sync:"hp"`
	Motion entity.Motion `sync:"motion"`
}

func tinyMirror() *patch.Mirror {
	m := newMirror([]byte(tinySchema), 2, nil)
	still := list{0, 0, 0, 0, 0, 100}
	must(m.Apply(flat(19, 300, 0, 0, false, append(append(append(append(append(list{4}, still...), 1), still...), 1), still...), list{})))
	return m
}

func TestTheExampleInTheDocs(t *testing.T) {
	const example = "[20, 3, 1, 0, [1, 17, 2, 1600, -800, 6400, 0, 100], [4, 2, -5], [2, 1]]"
	if !bytes.Contains(must(os.ReadFile("../../docs/protocol.md")), []byte(example)) {
		t.Fatal("the example has changed")
	}
	m := tinyMirror()
	u := must(m.Apply(must(pack.AppendJSON(nil, []byte(example)))))
	mine, _ := entity.Mine[Tiny](m)
	hurt, _ := entity.Get[Tiny](m, 4)
	want := Tiny{Base: entity.Base{ID: 7, Player: 2}, HP: 100, Motion: entity.Motion{Pos: fixed.V(100, -50), Vel: fixed.V(200, 0)}}
	if r := u.Removed[0]; mine != want || hurt.HP != 95 || u.Added[0].Tick != 302 || r.ID != 5 || !r.Destroyed || r.Tick != 303 {
		t.Errorf("got %+v, %+v and %+v", mine, hurt, u)
	}
	must(m.Apply(flat(20, 30, 0, 0)))
	if mine, _ = entity.Mine[Tiny](m); mine.Motion.Pos != fixed.V(200, -50) {
		t.Errorf("half a second later it is at %v", mine.Motion.Pos)
	}
	if _, ok := entity.Get[Spark](m, 4); ok {
		t.Error("a Tiny reads as a Spark")
	}
}

func TestBadPatchesAreRefused(t *testing.T) {
	for want, message := range map[string][]byte{
		"entity 3 is not in the view": flat(20, 3, 0, 0, list{}, list{3, 2, 1}),
		"entity 2 is not in the view": flat(20, 3, 0, 0, list{}, list{}, list{4, 0}),
		"0 is not from 1 to 6":        flat(20, 3, 0, 0, list{}, list{}, list{0, 0, 0, 0}),
		"4 is not from 1 to 3":        flat(20, 3, 0, 0, list{}, list{4, 4, 1}),
		"-6 is not from -5":           flat(20, 3, 0, 0, list{-6, 0, 0, 0, 0, 0, 0}),
		"a list ends inside":          flat(20, 3, 0, 0, list{1, 0, 0}, list{}),
		"hp cannot be 4294967396":     flat(20, 3, 0, 0, list{}, list{4, 2, int64(1 << 32)}),
		"no type":                     flat(20, 3, 0, 0, list{}, list{}, list{}, list{0}),
		"999 ticks before":            flat(20, 3, 0, 0, list{}, list{}, list{0, 1000}),
		"-1 is not from 0":            flat(20, -1, 0, 0),
	} {
		m := tinyMirror()
		if _, err := m.Apply(message); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if _, err := m.Apply(flat(20, 3, 0, 0)); !errors.Is(err, patch.ErrNoSnapshot) {
			t.Errorf("after %q, a patch gives %v", want, err)
		}
		if _, err := m.Apply(flat(19, 9, 0, 0, false, list{}, list{})); err != nil || len(m.Entities()) != 0 {
			t.Errorf("after %q, a snapshot gives %v and %d entities", want, err, len(m.Entities()))
		}
	}
}

func TestAFewBytesCannotFillMemory(t *testing.T) {
	m := newMirror([]byte(`{"entities":[{"name":"Big","fields":[{"name":"a","kind":"array","len":60000,"elem":{"kind":"motion","scale":1}}]}]}`), 0, nil)
	var adds list
	for range 10_000 {
		adds = append(adds, 1, 0, 0)
	}
	if _, err := m.Apply(flat(19, 0, 0, 0, false, adds, list{})); err == nil || len(m.Entities()) > 100 {
		t.Errorf("holds %d entities, error %v", len(m.Entities()), err)
	}
}

func TestCommandsAndOptions(t *testing.T) {
	match := newMatch(zoo(false), engine.Setup{})
	m := newMirror(match.Info().SchemaJSON, 1, match.Config().Public)
	poke := Poke{fixed.V(1, -2), fixed.Degrees(fixed.Int(90)), "né", true, 1<<64 - 1, [2]int8{-7, 9}, 1}
	c, _, err := m.Command(nil, "poke", &poke)
	layout := match.Info().Commands[0]
	if want := layout.AppendValues(nil, schema.MemOf(&poke)); err != nil || !bytes.Equal(c.Values, want) || c.N != layout.Values() {
		t.Errorf("got %d values %x, %v; want %x", c.N, c.Values, err, want)
	}
	if _, _, err := m.Command(nil, "prod", &poke); err == nil || !strings.Contains(err.Error(), "[poke]") {
		t.Errorf("an unknown command gives %v", err)
	}
	for range 2 {
		options := zooOptions{Code: 1}
		if err := m.Options(&options); err != nil || options != (zooOptions{Cage: fixed.Ratio(5, 2)}) {
			t.Errorf("options %+v, %v", options, err)
		}
	}
}

func FuzzMirror(f *testing.F) {
	v := readVector("views-2e32")
	var game schema.Game
	if err := json.Unmarshal(v.Schema, &game); err != nil {
		f.Fatal(err)
	}
	var messages [][]byte
	for i, step := range v.Steps[:40] {
		message, _ := readStep(step)
		messages = append(messages, message)
		f.Add(uint8(i), message)
	}
	f.Fuzz(func(t *testing.T, at uint8, hostile []byte) {
		m := must(patch.NewMirror(&game, v.Player, nil))
		for _, message := range messages[:int(at)%len(messages)] {
			must(m.Apply(message))
		}
		for _, message := range [][]byte{hostile, messages[int(at)%len(messages)], hostile} {
			if u, err := m.Apply(message); err == nil {
				describe(m, message, u, false)
			}
			last := entity.ID(0)
			for id := range m.IDs(0) {
				if id <= last || id > wire.MaxInt || !m.Read(id, new(Beast)) && !m.Read(id, new(Spark)) {
					t.Fatalf("cannot read entity %d, after %d", id, last)
				}
				last = id
			}
		}
		u := must(m.Apply(messages[0]))
		if want := fmt.Sprintf(`"checksum":%d,`, m.Checksum().Sum); !u.Snapshot || !bytes.Contains(v.Steps[0], []byte(want)) {
			t.Fatal("a snapshot does not repair the mirror")
		}
	})
}

func FuzzSchema(f *testing.F) {
	v := readVector("player")
	snapshot, _ := readStep(v.Steps[0])
	f.Add([]byte(v.Schema), snapshot)
	f.Add([]byte(tinySchema), flat(19, 1, 0, 0, false, list{1, 4, 1, 2, 3, 4, 1, 5}, list{}))
	f.Fuzz(func(_ *testing.T, text, message []byte) {
		var game schema.Game
		if json.Unmarshal(text, &game) != nil {
			return
		}
		m, err := patch.NewMirror(&game, 1, text)
		if err != nil {
			return
		}
		_, _ = m.Apply(message)
		_, _, _ = m.Command(nil, "poke", new(Poke))
		_ = m.Options(new(zooOptions))
		m.Checksum()
		for id := range m.IDs(0) {
			m.Read(id, new(Beast))
			m.Read(id, new(Tiny))
		}
	})
}
