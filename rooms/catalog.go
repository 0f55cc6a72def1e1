package rooms

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
)

// A listing is what a room tells other nodes, through its directory entry.
type listing struct {
	wire.Listing
	Kind       string `json:"kind"`
	Private    bool   `json:"private,omitempty"`
	Persistent bool   `json:"persistent,omitempty"`
	Free       int    `json:"free"` // seats that matchmaking may fill
	Created    int64  `json:"created"`
}

// A card is a directory entry, with its listing read.
type card struct {
	entry storage.Room
	listing
	orphan bool // it should be running, and no node is seeing to that
}

func readCard(e storage.Room) card {
	c := card{entry: e}
	if json.Unmarshal(e.Listing, &c.listing) != nil {
		c.listing = listing{Private: true} // a room is not shown or matched until it lists itself again
	}
	return c
}

func (c *card) shown() bool { return !c.Private && !c.orphan && c.entry.State != storage.SetAside }

// The catalog is this node's copy of the whole directory of rooms.
type catalog struct {
	mu    sync.Mutex
	cards map[string]*card  // a card is replaced, never changed
	order []*card           // the same by ID, so that no request for a page sorts them
	dirty map[string]string // the games of rooms that subscribers have yet to hear of, by ID
	// promised says which node each room was promised on, in the last few
	// seconds. Its listing may not show those players yet, or may not exist.
	promised map[string]promise
}

func newCatalog() *catalog {
	return &catalog{cards: map[string]*card{}, dirty: map[string]string{}, promised: map[string]promise{}}
}

func (t *catalog) put(e storage.Room, orphan bool) {
	c := readCard(e)
	c.orphan = orphan
	t.mu.Lock()
	defer t.mu.Unlock()
	t.replace(e.ID, &c)
}

// remove forgets a room.
func (t *catalog) remove(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.replace(id, nil)
}

func (t *catalog) replace(id string, c *card) {
	for _, c := range []*card{t.cards[id], c} {
		if c != nil && c.shown() {
			t.dirty[id] = c.Game
		}
	}
	i, known := slices.BinarySearchFunc(t.order, id, func(c *card, id string) int { return cmp.Compare(c.entry.ID, id) })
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

func (t *catalog) has(id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.cards[id] != nil
}

// review judges again which rooms are orphans.
func (t *catalog) review(orphaned func(storage.Room) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, c := range t.cards {
		if orphaned(c.entry) != c.orphan {
			changed := *c
			changed.orphan = !c.orphan
			t.replace(id, &changed)
		}
	}
	for id, p := range t.promised {
		if !p.fresh(promiseLasts) {
			delete(t.promised, id)
		}
	}
}

// filter lists cards in order of ID.
func (t *catalog) filter(keep func(*card) bool) []*card {
	var cards []*card
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.order {
		if keep(c) {
			cards = append(cards, c)
		}
	}
	return cards
}

func (t *catalog) promise(p promise) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.promised[p.Room] = p
}

func (t *catalog) unpromise(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.promised, id)
}

func (t *catalog) isPromised(id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.promised[id]
	return p.fresh(promiseLasts) && !p.placed
}

// lightest picks the node with the fewest rooms, the first on a tie, and counts
// the room to it from now on.
func (t *catalog) lightest(room string, nodes []storage.Node) storage.Node {
	t.mu.Lock()
	defer t.mu.Unlock()
	load := map[string]int{}
	for id, c := range t.cards {
		if _, ok := t.promised[id]; !ok && (c.entry.State == storage.Running || c.entry.State == storage.Moving) {
			load[c.entry.Node]++
		}
	}
	for id, p := range t.promised {
		if id != room {
			load[p.Node]++
		}
	}
	best := slices.MinFunc(nodes, func(a, b storage.Node) int { return cmp.Compare(load[a.ID], load[b.ID]) })
	t.promised[room] = promise{Room: room, Node: best.ID, At: time.Now().UnixMilli(), placed: true}
	return best
}

func (t *catalog) page(p wire.Page) wire.RoomPage {
	all := t.filter(func(c *card) bool { return c.shown() && (p.Game == "" || c.Game == p.Game) })
	cards, next := paginate(all, p.After, p.Limit, func(c *card) string { return c.entry.ID })
	page := wire.RoomPage{Rooms: make([]wire.Listing, len(cards)), Next: next, Total: len(all)}
	for i, c := range cards {
		page.Rooms[i] = c.Listing
	}
	return page
}

// paginate cuts a page from a list that is sorted by key.
func paginate[T any, K cmp.Ordered](all []T, after K, limit int, key func(T) K) (page []T, next K) {
	from, found := slices.BinarySearchFunc(all, after, func(v T, k K) int { return cmp.Compare(key(v), k) })
	if found {
		from++
	}
	if limit <= 0 {
		limit = wire.DefaultPage
	}
	to := min(from+min(limit, wire.MaxPage), len(all))
	if to < len(all) {
		next = key(all[to-1])
	}
	return all[from:to], next
}

// A lobbyChange is news for subscribers, before it is cut to each one's choice.
type lobbyChange struct {
	wire.LobbyChange
	gameOf map[string]string // for each of RoomsGone
}

// changes takes the news of rooms since the last call.
func (t *catalog) changes() (change lobbyChange, some bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.dirty) == 0 {
		return change, false
	}
	change.gameOf, t.dirty = t.dirty, map[string]string{}
	for id := range change.gameOf {
		if c := t.cards[id]; c != nil && c.shown() {
			change.Rooms = append(change.Rooms, c.Listing)
		} else {
			change.RoomsGone = append(change.RoomsGone, id)
		}
	}
	return change, true
}

// notice encodes what a subscriber wants of the change, or gives nil.
func (c lobbyChange) notice(s wire.Subscribe) []byte {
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
	return notice(wire.NoticeLobby, part)
}

// listEvery is how often subscribers hear of changes.
const listEvery = 250 * time.Millisecond

func (h *Hub) keepLists() {
	h.every(listEvery, func(ctx context.Context) {
		if change, some := h.catalog.changes(); some {
			h.lobby.mail.post(func() { h.lobby.publish(change) })
		}
		h.keepPresence(ctx)
	})
}
