package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
)

// A lease is a key that its node keeps rewriting. It never expires by itself,
// for when NATS elects a leader nobody can write, and every node would seem
// dead. Another node deletes it, by compare-and-swap, once it has stood still
// for leaseTime during which that node's own renewals went through.
//
// A wrong verdict costs a move and never a twin: the log's fence sees to that.
const (
	renewEvery = 500 * time.Millisecond
	leaseTime  = 3 * time.Second
	// A longer time between two renewals means that NATS or this node had trouble.
	steadyGap = 3 * renewEvery
	// After trouble the others get this much longer to find their way back.
	troubleGrace = 4 * time.Second
)

// A lease is what this node has heard of another's.
type lease struct {
	entry
	node storage.Node // without an ID until the node has announced itself
}

func (d *directory) leaseChanged(id string, e entry) {
	if e.value == nil {
		delete(d.leases, id)
		return
	}
	l := lease{entry: e}
	if err := json.Unmarshal(e.value, &l.node); err != nil {
		d.bucket.log.Warn("a node's lease cannot be read", "node", id, "error", err)
	}
	d.leases[id] = l
}

// join takes out a lease and waits until the copy of the directory is whole.
func (d *directory) join(ctx context.Context) error {
	if err := persist(ctx, func(ctx context.Context) error { return retry(ctx, d.renew) }); err != nil {
		return err
	}
	select {
	case <-d.bucket.loaded:
	case <-ctx.Done():
		return ctx.Err()
	}
	rooms, _ := d.Rooms(ctx)
	for _, r := range rooms {
		d.Gone(r.Node)
	}
	d.lookUpUnheard(ctx)
	return nil
}

func (d *directory) renew(ctx context.Context) error {
	d.bucket.mu.Lock()
	value, err := json.Marshal(d.self)
	d.bucket.mu.Unlock()
	if err != nil {
		return err
	}
	return d.bucket.put(ctx, nodePrefix+d.id, value)
}

// resign gives up the lease. If NATS is away, the others end it later.
func (d *directory) resign() {
	ctx, cancel := context.WithTimeout(context.Background(), renewEvery)
	defer cancel()
	if err := d.bucket.put(ctx, nodePrefix+d.id, nil); err != nil {
		d.bucket.log.Warn("could not give up the lease", "error", err)
	}
}

// keepLease renews this node's lease and judges the others' until ctx ends.
func (d *directory) keepLease(ctx context.Context) {
	tick := time.NewTicker(renewEvery)
	defer tick.Stop()
	renewed := time.Now()
	steadySince, connected := renewed, renewed
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		limited, cancel := context.WithTimeout(ctx, attemptWait)
		err := d.renew(limited)
		cancel()
		now := time.Now()
		if err != nil {
			if !d.bucket.conn.IsConnected() {
				connected = now
			} else if now.Sub(renewed) >= steadyGap && now.Sub(connected) > leaseTime && d.tryAnotherServer() {
				connected = now
			}
			continue
		}
		if now.Sub(renewed) > steadyGap {
			steadySince = now.Add(troubleGrace)
		}
		renewed = now
		limited, cancel = context.WithTimeout(ctx, renewEvery)
		d.lookUpUnheard(limited)
		if now.Sub(steadySince) >= leaseTime {
			d.endLeases(limited, now.Add(-leaseTime))
		}
		cancel()
	}
}

// tryAnotherServer leaves a server that answers pings and brings no news, for it
// may be cut off from the rest of NATS. It reports whether it did.
func (d *directory) tryAnotherServer() bool {
	b := d.bucket
	if b.silence() < 2*renewEvery || len(b.conn.Servers()) < 2 {
		return false
	}
	b.log.Warn("the lease cannot be renewed; trying another NATS server", "server", b.conn.ConnectedAddr())
	return b.conn.ForceReconnect() == nil
}

// endLeases ends those that have not changed since the given time.
func (d *directory) endLeases(ctx context.Context, since time.Time) {
	d.bucket.mu.Lock()
	still := maps.Clone(d.leases)
	d.bucket.mu.Unlock()
	for id, l := range still {
		if id == d.id || l.heard.After(since) {
			continue
		}
		if _, err := d.bucket.swap(ctx, nodePrefix+id, nil, l.revision); err == nil {
			d.bucket.log.Warn("a node has stopped renewing its lease", "node", id, "url", l.node.URL)
		}
	}
}

// lookUpUnheard settles whether the nodes that the copy does not mention are
// new, or so long gone that no trace is left.
func (d *directory) lookUpUnheard(ctx context.Context) {
	b := d.bucket
	b.mu.Lock()
	unheard := d.unheard
	d.unheard = map[string]bool{}
	b.mu.Unlock()
	for id := range unheard {
		if _, err := b.read(ctx, nodePrefix+id); errors.Is(err, storage.ErrNotFound) {
			b.note(nodePrefix+id, nil, 0)
		}
	}
}

func (d *directory) Gone(node string) bool {
	if node == d.id {
		return false
	}
	if !validToken.MatchString(node) {
		return true
	}
	d.bucket.mu.Lock()
	defer d.bucket.mu.Unlock()
	e, known := d.bucket.entries[nodePrefix+node]
	if !known {
		d.unheard[node] = true
	}
	return known && e.value == nil
}

func (d *directory) CutOff() bool { return d.bucket.silence() > steadyGap }

func (d *directory) Announce(ctx context.Context, n storage.Node) error {
	n.ID, n.Games = d.id, slices.Clone(n.Games)
	d.bucket.mu.Lock()
	d.self = n
	d.bucket.mu.Unlock()
	return retry(ctx, d.renew)
}

func (d *directory) Nodes(context.Context) ([]storage.Node, error) {
	d.bucket.mu.Lock()
	defer d.bucket.mu.Unlock()
	var nodes []storage.Node
	if d.self.ID != "" {
		nodes = append(nodes, d.self)
	}
	for id, l := range d.leases {
		if id != d.id && l.node.ID == id {
			nodes = append(nodes, l.node)
		}
	}
	slices.SortFunc(nodes, func(a, b storage.Node) int { return cmp.Compare(a.ID, b.ID) })
	return nodes, nil
}
