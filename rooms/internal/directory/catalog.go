package directory

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
)

// A Catalog is this node's copy of all entries. It answers from memory.
type Catalog struct {
	mu     sync.Mutex
	cards  map[string]*Card    // a card is replaced, never changed
	order  []*Card             // the same by ID, so that no request for a page sorts them
	seated map[uint64][]string // the rooms of each account's digest
	states map[storage.RoomState]int
	dirty  map[string]string // the games of rooms that subscribers have yet to hear of, by ID
	// promised says which node each room was promised on, in the last few
	// seconds. Its listing may not show those players yet, or may not exist.
	promised map[string]Promise
}

func newCatalog() *Catalog {
	return &Catalog{
		cards: map[string]*Card{}, seated: map[uint64][]string{}, states: map[storage.RoomState]int{},
		dirty: map[string]string{}, promised: map[string]Promise{},
	}
}

func (t *Catalog) put(c *Card) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.replace(c.Entry.ID, c)
}

func (t *Catalog) remove(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.replace(id, nil)
}

func (t *Catalog) replace(id string, c *Card) {
	if old := t.cards[id]; old != nil {
		t.count(old, -1)
		for _, a := range old.Accounts {
			if t.seated[a] = slices.DeleteFunc(t.seated[a], func(room string) bool { return room == id }); len(t.seated[a]) == 0 {
				delete(t.seated, a)
			}
		}
	}
	if c != nil {
		t.count(c, 1)
		for _, a := range c.Accounts {
			t.seated[a] = append(t.seated[a], id)
		}
	}
	i, known := slices.BinarySearchFunc(t.order, id, func(c *Card, id string) int { return cmp.Compare(c.Entry.ID, id) })
	switch {
	case c != nil && known:
		t.cards[id], t.order[i] = c, c
	case c != nil:
		t.cards[id], t.order = c, slices.Insert(t.order, i, c)
	case known:
		delete(t.cards, id)
		t.order = slices.Delete(t.order, i, i+1)
	}
}

func (t *Catalog) count(c *Card, n int) {
	t.states[c.Entry.State] += n
	if c.Shown() {
		t.dirty[c.Entry.ID] = c.Game
	}
}

// Card is a room's, or nil.
func (t *Catalog) Card(id string) *Card {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.cards[id]
}

// Count is how many rooms are in a state, on all nodes.
func (t *Catalog) Count(state storage.RoomState) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.states[state]
}

// Filter lists cards in order of ID.
func (t *Catalog) Filter(keep func(*Card) bool) (cards []*Card) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.order {
		if keep(c) {
			cards = append(cards, c)
		}
	}
	return cards
}

// RoomsOf lists the rooms in which an account seems to have a seat.
func (t *Catalog) RoomsOf(account string) (cards []*Card) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, id := range t.seated[DigestOf(account)] {
		cards = append(cards, t.cards[id])
	}
	return cards
}

// review judges again which rooms are orphans, and forgets stale promises.
func (t *Catalog) review(orphaned func(storage.Room) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, c := range t.cards {
		if orphaned(c.Entry) != c.Orphan {
			changed := *c
			changed.Orphan = !c.Orphan
			t.replace(id, &changed)
		}
	}
	maps.DeleteFunc(t.promised, func(_ string, p Promise) bool { return !p.Fresh(PromiseLasts) })
}

// NotePromise keeps matchmaking from giving a room's promised seats to others.
func (t *Catalog) NotePromise(p Promise) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.promised[p.Room] = p
}

// ForgetPromise is for a room that will not be made after all.
func (t *Catalog) ForgetPromise(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.promised, id)
}

// IsPromised reports whether joiners are on their way to a room.
func (t *Catalog) IsPromised(id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.promised[id]
	return p.Fresh(PromiseLasts) && !p.placed
}

// lightest picks the node with the fewest rooms, the first on a tie, and counts
// the room to it from now on. With favour, the first may have a quarter more, and a few.
func (t *Catalog) lightest(room string, nodes []storage.Node, favour bool) storage.Node {
	t.mu.Lock()
	defer t.mu.Unlock()
	load := map[string]int{}
	for id, c := range t.cards {
		if _, ok := t.promised[id]; !ok && live(c.Entry) && !c.Ended {
			load[c.Entry.Node]++
		}
	}
	for id, p := range t.promised {
		if id != room {
			load[p.Node]++
		}
	}
	best := slices.MinFunc(nodes, func(a, b storage.Node) int { return cmp.Compare(load[a.ID], load[b.ID]) })
	if least := load[best.ID]; favour && load[nodes[0].ID] < least+least/4+8 {
		best = nodes[0]
	}
	t.promised[room] = Promise{Room: room, Node: best.ID, At: time.Now().UnixMilli(), placed: true}
	return best
}

// Page is part of the lobby's list of rooms.
func (t *Catalog) Page(p wire.Page) wire.RoomPage {
	all := t.Filter(func(c *Card) bool { return c.Shown() && (p.Game == "" || c.Game == p.Game) })
	cards, next := wire.Paginate(all, p.After, p.Limit, func(c *Card) string { return c.Entry.ID })
	page := wire.RoomPage{Rooms: make([]wire.Listing, len(cards)), Next: next, Total: len(all)}
	for i, c := range cards {
		page.Rooms[i] = c.Listing.Listing
	}
	return page
}

// A Change is news for the lobby's subscribers, before it is cut to each one's choice.
type Change struct {
	wire.LobbyChange
	gameOf map[string]string // for each of RoomsGone
}

// TakeChange takes the news of rooms since the last call.
func (t *Catalog) TakeChange() (change Change, some bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.dirty) == 0 {
		return change, false
	}
	change.gameOf, t.dirty = t.dirty, map[string]string{}
	for id := range change.gameOf {
		if c := t.cards[id]; c != nil && c.Shown() {
			change.Rooms = append(change.Rooms, c.Listing.Listing)
		} else {
			change.RoomsGone = append(change.RoomsGone, id)
		}
	}
	return change, true
}

// Notice encodes what a subscriber wants of the change, or gives nil.
func (c Change) Notice(s wire.Subscribe) []byte {
	var part wire.LobbyChange
	if s.Players {
		part.Players, part.PlayersGone = c.Players, c.PlayersGone
	}
	if s.Rooms {
		other := func(game string) bool { return s.Game != "" && game != s.Game }
		part.Rooms = slices.DeleteFunc(slices.Clone(c.Rooms), func(l wire.Listing) bool { return other(l.Game) })
		part.RoomsGone = slices.DeleteFunc(slices.Clone(c.RoomsGone), func(id string) bool { return other(c.gameOf[id]) })
	}
	if len(part.Players)+len(part.PlayersGone)+len(part.Rooms)+len(part.RoomsGone) == 0 {
		return nil
	}
	return wire.Notice(wire.NoticeLobby, part)
}
