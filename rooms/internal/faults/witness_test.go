package faults

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/rooms"
)

// A fact is something about a room that a player or the back end can learn, and
// that the room's log can bear out.
type fact struct {
	room   string
	kind   kind
	detail string
}

type kind string

const (
	kindState   kind = "state"
	kindCommand kind = "command"
	kindGrant   kind = "grant"
	kindChat    kind = "chat"
	kindLock    kind = "lock"
	kindJoin    kind = "join"
	kindLeave   kind = "leave"
	kindOutput  kind = "output"
	kindEnd     kind = "end"
	// A room exists once it has a log, and its farewell is the call of the End hook.
	kindRoom     kind = "room"
	kindFarewell kind = "farewell"
	// A gap is play that a log lacks. Nobody is shown one.
	kindGap kind = "gap"
)

var kinds = []kind{kindState, kindCommand, kindGrant, kindChat, kindLock, kindJoin, kindLeave, kindOutput, kindEnd, kindRoom, kindFarewell}

func (f fact) String() string { return fmt.Sprintf("room %s: %s %s", f.room, f.kind, f.detail) }

func stateFact(room string, tick entity.Tick, b Book) fact {
	return fact{room, kindState, fmt.Sprintf("on tick %d with age %d and digest %d", tick, b.Age, b.Digest)}
}

func appliedFact(room string, a Applied) fact {
	if a.Player == 0 {
		return fact{room, kindGrant, fmt.Sprint(a.Serial)}
	}
	return fact{room, kindCommand, fmt.Sprintf("%d of player %d", a.Serial, a.Player)}
}

func joinFact(room string, p entity.PlayerID, account string) fact {
	return fact{room, kindJoin, fmt.Sprintf("of %s as player %d", account, p)}
}

func leaveFact(room string, p entity.PlayerID) fact {
	return fact{room, kindLeave, fmt.Sprint("of player ", p)}
}

func lockFact(room string, host entity.PlayerID) fact {
	return fact{room, kindLock, fmt.Sprint("by player ", host)}
}

func chatFact(room, text string) fact { return fact{room, kindChat, text} }

func outputFact(room string, tick entity.Tick, value []byte) fact {
	return fact{room, kindOutput, fmt.Sprintf("%s on tick %d", value, tick)}
}

func endFact(room string) fact { return fact{room, kindEnd, "of the room"} }

func roomFact(room string) fact     { return fact{room, kindRoom, "exists"} }
func farewellFact(room string) fact { return fact{room, kindFarewell, "to the hook"} }

// A witness writes down what players and the back end learn. It is safe for concurrent use.
type witness struct {
	began time.Time

	mu       sync.Mutex
	facts    map[fact]source
	live     []string                // the rooms that were entered and are not known to have ended
	asked    map[fact]bool           // the leaves and ends that somebody has tried to bring about
	outputs  map[string]rooms.Output // by ID
	ids      map[fact]string         // the reverse
	waiting  map[kind]chan struct{}
	problems []string
}

// A source says how a fact first came to be known.
type source struct {
	how string
	at  time.Duration
}

func newWitness() *witness {
	return &witness{
		began: time.Now(), facts: map[fact]source{}, asked: map[fact]bool{},
		outputs: map[string]rooms.Output{}, ids: map[fact]string{}, waiting: map[kind]chan struct{}{},
	}
}

func (w *witness) learn(how string, f fact) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, known := w.facts[f]; known {
		return
	}
	w.facts[f] = source{how, time.Since(w.began)}
	if _, ended := w.facts[endFact(f.room)]; ended {
		w.live = slices.DeleteFunc(w.live, func(room string) bool { return room == f.room })
	} else if (f.kind == kindJoin || f.kind == kindRoom) && !slices.Contains(w.live, f.room) {
		w.live = append(w.live, f.room)
	}
	if c := w.waiting[f.kind]; c != nil {
		delete(w.waiting, f.kind)
		close(c)
	}
}

// when says how long after the start a fact was learnt.
func (w *witness) when(f fact) (at time.Duration, known bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s, known := w.facts[f]
	return s.at, known
}

func (w *witness) knows(f fact) bool {
	_, known := w.when(f)
	return known
}

// next gives a channel that is closed when a new fact of that kind is learnt.
// A fault that strikes just then has the best chance to undo it.
func (w *witness) next(k kind) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting[k] == nil {
		w.waiting[k] = make(chan struct{})
	}
	return w.waiting[k]
}

func (w *witness) liveRooms() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.live)
}

func (w *witness) ask(f fact) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.asked[f] = true
}

func (w *witness) wasAsked(f fact) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.asked[f]
}

// output is the back end's output hook.
func (w *witness) output(o rooms.Output) {
	f := outputFact(o.Room, o.Tick, o.Value)
	w.mu.Lock()
	before, repeat := w.outputs[o.ID]
	id := cmp.Or(w.ids[f], o.ID)
	w.outputs[o.ID], w.ids[f] = o, o.ID
	w.mu.Unlock()
	if other := outputFact(before.Room, before.Tick, before.Value); repeat && other != f {
		w.problem("the ID %s stood for %v and then for %v", o.ID, other, f)
	}
	if id != o.ID {
		w.problem("%v came as %s and then as %s", f, id, o.ID)
	}
	w.learn("given to the hook", f)
}

// delivered lists the outputs, without repeats.
func (w *witness) delivered() []rooms.Output {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.outputs))
}

// ended is the back end's End hook.
func (w *witness) ended(e rooms.RoomEnd) { w.learn("given to the hook", farewellFact(e.Room)) }

// problem notes a breach that needs no log to be seen.
func (w *witness) problem(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.problems = append(w.problems, fmt.Sprintf("at %v: ", time.Since(w.began))+fmt.Sprintf(format, args...))
}

// testimony is a copy of all that has been noted so far.
func (w *witness) testimony() (map[fact]source, []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.facts), slices.Clone(w.problems)
}
