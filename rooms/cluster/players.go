package cluster

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tickhall/tickhall/internal/storage"
)

// playersLife is how long another node's list of players is reused.
const playersLife = time.Second

// presence is who is online. It changes often, is seldom read and dies with its
// node, so nodes ask each other for it and NATS stores none.
type presence struct {
	mu  sync.Mutex
	own []storage.Player

	asking sync.Mutex // one round of questions at a time; guards the rest
	asked  time.Time
	others map[string][]storage.Player
}

func (d *directory) playersSubject(node string) string {
	return d.bucket.name + ".players." + node
}

func (d *directory) SetPlayers(_ context.Context, players []storage.Player) error {
	d.players.mu.Lock()
	defer d.players.mu.Unlock()
	d.players.own = slices.Clone(players)
	return nil
}

func (p *presence) here() []storage.Player {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.own
}

func (d *directory) Players(ctx context.Context) ([]storage.Player, error) {
	nodes, err := d.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	p := &d.players
	p.asking.Lock()
	defer p.asking.Unlock()
	if time.Since(p.asked) > playersLife {
		lists := make([][]storage.Player, len(nodes))
		var asking sync.WaitGroup
		for i, n := range nodes {
			if n.ID == d.id {
				continue
			}
			asking.Go(func() {
				var err error
				if lists[i], err = d.askPlayers(ctx, n.ID); err != nil {
					// While its lease stands, its players are taken to be there.
					lists[i] = p.others[n.ID]
				}
			})
		}
		asking.Wait()
		p.asked, p.others = time.Now(), map[string][]storage.Player{}
		for i, n := range nodes {
			p.others[n.ID] = lists[i]
		}
	}
	all := slices.Clone(p.here())
	for _, id := range slices.Sorted(maps.Keys(p.others)) {
		if !d.Gone(id) {
			all = append(all, p.others[id]...)
		}
	}
	return all, ctx.Err()
}

// answerPeer gives the players as JSON in as many messages as it takes, then an
// empty one. The asker copes with an answer that stops short. A ping gets only
// the empty message.
func (d *directory) answerPeer(request *nats.Msg) {
	if string(request.Data) == pingRequest {
		_ = request.Respond(nil)
		return
	}
	list, err := json.Marshal(d.players.here())
	if err != nil {
		return
	}
	for part := range slices.Chunk(list, d.bucket.partSize()) {
		if request.Respond(part) != nil {
			return
		}
	}
	_ = request.Respond(nil)
}

func (d *directory) askPlayers(ctx context.Context, node string) (players []storage.Player, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptWait)
	defer cancel()
	var list []byte
	err = d.bucket.askForMany(ctx, d.playersSubject(node), nil, func(m *nats.Msg) bool {
		list = append(list, m.Data...)
		return len(m.Data) > 0
	})
	if err == nil {
		err = json.Unmarshal(list, &players)
	}
	return players, err
}
