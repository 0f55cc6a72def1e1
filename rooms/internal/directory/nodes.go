package directory

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
)

// ErrNoNode says that a room has nowhere to run.
var ErrNoNode = wire.Errorf(wire.CodeUnavailable, "no node that runs those rules is taking rooms")

// A room must not be given to a node whose engine is too old to read its log. Nodes
// of every version compare Rules whole, so the engine's revision is part of Physics.
const revisionMark = "+engine"

// RulesOf says what a node must offer to run a room that this node has recorded.
func RulesOf(info *engine.Info) storage.Rules {
	return atRevision(storage.Rules{Game: info.Name, Version: info.Version, Physics: info.Physics()}, engine.LatestRevision)
}

func atRevision(rules storage.Rules, revision engine.Revision) storage.Rules {
	rules.Physics, _, _ = strings.Cut(rules.Physics, revisionMark)
	if revision > engine.Revision1 {
		rules.Physics += fmt.Sprint(revisionMark, int(revision))
	}
	return rules
}

func revisionOf(rules storage.Rules) string {
	_, revision, _ := strings.Cut(rules.Physics, revisionMark)
	return revision
}

func offers(games []engine.Rules) (all []storage.Rules) {
	for _, g := range games {
		for revision := engine.Revision1; revision <= engine.LatestRevision; revision++ {
			all = append(all, atRevision(RulesOf(g.Info()), revision))
		}
	}
	return all
}

// A Load is how busy a node is.
type Load struct {
	Rooms, Clients int
	Draining       bool
}

// Announce tells other nodes what this one offers and its load, if that has changed.
func (d *Directory) Announce(ctx context.Context, load func() Load) error {
	if err := take(ctx, d.announcing); err != nil {
		return err
	}
	defer func() { <-d.announcing }()
	l := load()
	if was := d.announced; was.ID != "" && l == (Load{was.Rooms, was.Clients, was.Draining}) {
		return nil
	}
	n := storage.Node{ID: d.Node, URL: d.cfg.URL, Games: d.offers, Rooms: l.Rooms, Clients: l.Clients, Draining: l.Draining}
	if err := d.store.Announce(ctx, n); err != nil {
		return err
	}
	d.announced = n
	return nil
}

// Nodes lists the nodes whose lease stands, this one included.
func (d *Directory) Nodes(ctx context.Context) ([]storage.Node, error) { return d.store.Nodes(ctx) }

// URLOf is where clients reach a node, or "" if that is not known.
func (d *Directory) URLOf(ctx context.Context, node string) string {
	nodes, _ := d.store.Nodes(ctx) // without the list, no address is known
	for _, n := range nodes {
		if n.ID == node {
			return n.URL
		}
	}
	return ""
}

// Gone reports whether a node is known to have stopped or lost its lease.
func (d *Directory) Gone(node string) bool { return d.store.Gone(node) }

// Leads reports whether this node does the work that one node does for all.
func (d *Directory) Leads(ctx context.Context) bool { return storage.Leads(ctx, d.store) }

// takesCalls reports whether a node answers Call. Those of the first release do not.
func takesCalls(n storage.Node) bool {
	return slices.ContainsFunc(n.Games, func(g storage.Rules) bool { return revisionOf(g) != "" })
}

// Callable lists the live nodes that answer Call, this one included, in the order in which they would lead.
func (d *Directory) Callable(ctx context.Context) ([]string, error) {
	return storage.Succession(ctx, d.store, takesCalls)
}

// Call sends another node a value as JSON, and decodes its answer.
func (d *Directory) Call(ctx context.Context, node string, call, answer any) error {
	reply, err := d.store.Send(ctx, node, encode(call))
	if err != nil {
		return err
	}
	return json.Unmarshal(reply, answer)
}

// Answer says what answers other nodes' calls.
func (d *Directory) Answer(f func(context.Context, []byte) []byte) { d.store.Receive(f) }

// A Placement asks for a node to run a room.
type Placement struct {
	Room  string
	Rules storage.Rules
	// Upgrade lets a node with a newer rules version take the room, if none has exactly its rules.
	Upgrade bool
	// AtKeyframe says that the room's log ends on a keyframe, so a node with another physics fingerprint will do too.
	AtKeyframe bool
	// Near prefers this node unless it has clearly more rooms than another.
	Near bool
	// NotHere leaves this node out.
	NotHere bool
}

// Place picks the node with the fewest rooms.
func (d *Directory) Place(ctx context.Context, p Placement) (storage.Node, error) {
	nodes, err := d.store.Nodes(ctx)
	if err != nil {
		return storage.Node{}, err
	}
	upgrades := func(g storage.Rules) bool {
		return g.Game == p.Rules.Game && g.Version > p.Rules.Version && revisionOf(g) == revisionOf(p.Rules)
	}
	// A node that has only engine revision 1 refuses every log of another fingerprint.
	movesOn := func(g storage.Rules) bool {
		return g.Game == p.Rules.Game && g.Version == p.Rules.Version && revisionOf(g) != "" && revisionOf(g) == cmp.Or(revisionOf(p.Rules), revisionOf(g))
	}
	var exact, newer []storage.Node
	for _, n := range nodes {
		switch {
		case n.Draining, n.ID == d.Node && p.NotHere:
		case slices.Contains(n.Games, p.Rules):
			exact = append(exact, n)
		case p.Upgrade && slices.ContainsFunc(n.Games, upgrades), p.AtKeyframe && slices.ContainsFunc(n.Games, movesOn):
			newer = append(newer, n)
		}
	}
	if len(exact) == 0 {
		exact = newer
	}
	if len(exact) == 0 {
		return storage.Node{}, ErrNoNode
	}
	// On a tie this node comes first, which saves a redirect.
	rank := func(n storage.Node) string {
		if n.ID == d.Node {
			return ""
		}
		return n.ID
	}
	slices.SortFunc(exact, func(a, b storage.Node) int { return cmp.Compare(rank(a), rank(b)) })
	return d.lightest(p.Room, exact, p.Near && exact[0].ID == d.Node), nil
}
