package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tickhall/tickhall/internal/storage"
)

// A lease is a key that its node keeps rewriting. It never expires by itself,
// for when NATS elects a leader nobody can write, and every node would seem
// dead. Another node deletes it, by compare-and-swap, once its holder has neither
// renewed it nor answered a ping for its term, during which that other node's own
// renewals went through. Pings do not pass through JetStream, so they are
// answered during an election too.
//
// A wrong verdict costs a move and never a twin: the log's fence sees to that.
const (
	checkEvery = 125 * time.Millisecond
	renewEvery = 2 * checkEvery
	// leaseTerm is the term that this node asks for. A lease that names none has defaultTerm.
	leaseTerm   = 1500 * time.Millisecond
	defaultTerm = 3 * time.Second
	// A node that NATS has had no connection from for absentTerm gets only two thirds of its term.
	absentTerm = 500 * time.Millisecond
	// A node that answers pings and does not renew is cut off from JetStream alone, and gets this long.
	answeringTerm = 10 * time.Second
	// A longer time between two renewals means that NATS or this node had trouble.
	steadyGap = 3 * renewEvery
	// After trouble the others get as long again to find their way back, up to this much.
	troubleGrace = 2 * time.Second
	// switchEvery is how often a node that cannot renew tries another NATS server.
	switchEvery = 3 * time.Second

	// pingRequest goes to a node's subject for players, where any answer will do.
	pingRequest = "ping"
)

// leaseValue is a lease as NATS holds it.
type leaseValue struct {
	storage.Node       // without an ID until the node has announced itself
	TermMillis   int64 `json:"termMs,omitempty"`
}

// A lease is what this node has heard of another's, or of its own.
type lease struct {
	entry
	leaseValue
	answered    time.Time // when the node last answered a ping
	absentSince time.Time // since when NATS has had nobody to give the pings to
	pinging     bool
	ending      bool
}

func (l *lease) term() time.Duration {
	return cmp.Or(time.Duration(l.TermMillis)*time.Millisecond, defaultTerm)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// silence is how long the lease's node has given no sign of life.
func (l *lease) silence(now time.Time) time.Duration { return now.Sub(latest(l.heard, l.answered)) }

// expired judges a lease, counting only the time from steadySince on.
func (l *lease) expired(now, steadySince time.Time) bool {
	// A node that names no term is also slower to leave a NATS server that has failed.
	if l.TermMillis == 0 {
		steadySince = steadySince.Add(troubleGrace)
	}
	term := l.term()
	if l.TermMillis != 0 && !l.absentSince.IsZero() && now.Sub(l.absentSince) >= absentTerm {
		term = term * 2 / 3
	}
	unrenewed := now.Sub(latest(l.heard, steadySince))
	return unrenewed >= term && l.silence(now) >= term || unrenewed >= max(term, answeringTerm)
}

func (d *directory) leaseChanged(id string, e entry) {
	if e.value == nil {
		delete(d.leases, id)
		return
	}
	l := &lease{entry: e}
	if err := json.Unmarshal(e.value, &l.leaseValue); err != nil {
		d.bucket.log.Warn("a node's lease cannot be read", "node", id, "error", err)
	}
	d.leases[id] = l
}

// join takes out a lease and waits until the copy of the directory is whole.
func (d *directory) join(ctx context.Context) error {
	if err := persist(ctx, d.publishLease); err != nil {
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

// publishLease renews the lease, or leaves that to keepLease if NATS is full: a
// node must be able to start then, or nobody would prune.
func (d *directory) publishLease(ctx context.Context) error {
	return retry(ctx, func(ctx context.Context) error {
		if err := d.renew(ctx); !errors.Is(err, errFull) {
			return err
		}
		return nil
	})
}

// renew makes one attempt.
func (d *directory) renew(ctx context.Context) error {
	b := d.bucket
	b.mu.Lock()
	value, err := json.Marshal(leaseValue{d.self, leaseTerm.Milliseconds()})
	b.mu.Unlock()
	if err == nil {
		err = b.put(ctx, nodePrefix+d.id, value)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil {
		d.renewalFailed = d.renewalFailed || !errors.Is(err, errFull)
		return err
	}
	now := time.Now()
	gap := now.Sub(d.renewed)
	if d.renewed.IsZero() {
		d.steadySince = now
	} else if gap > steadyGap {
		d.steadySince = latest(d.steadySince, now.Add(min(gap, troubleGrace)))
	}
	// A bucket that was away may be an older one, which only a fresh load would show.
	if d.renewalFailed && gap > renewEvery+checkEvery {
		signal(b.reload, struct{}{})
	}
	d.renewed, d.renewalFailed = now, false
	return nil
}

// resign gives up the lease. If NATS is away, the others end it later.
func (d *directory) resign() {
	ctx, cancel := context.WithTimeout(context.Background(), attemptWait/2)
	defer cancel()
	if err := d.bucket.put(ctx, nodePrefix+d.id, nil); err != nil {
		d.bucket.log.Warn("could not give up the lease", "error", err)
	}
}

// keepLease renews this node's lease and judges the others' until ctx ends. Each
// request has a goroutine, so that one that is never answered delays no other.
func (d *directory) keepLease(ctx context.Context) {
	var requests sync.WaitGroup
	defer requests.Wait()
	request := func(f func(context.Context)) {
		requests.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, attemptWait)
			defer cancel()
			f(ctx)
		})
	}
	tick := time.NewTicker(checkEvery)
	defer tick.Stop()
	var failover failover
	for n := 1; ; n++ {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		if n%int(renewEvery/checkEvery) == 0 {
			request(func(ctx context.Context) {
				if d.renew(ctx) == nil {
					d.lookUpUnheard(ctx)
				}
			})
		}
		d.checkLeases(request)
		failover.check(d)
	}
}

// checkLeases pings the nodes whose leases are late, and ends those that have expired.
func (d *directory) checkLeases(request func(func(context.Context))) {
	b := d.bucket
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	judging := now.Sub(d.renewed) <= renewEvery+checkEvery && !b.restoring()
	for id, l := range d.leases {
		if !l.pinging && l.silence(now) > l.term()/4 {
			l.pinging = true
			request(func(ctx context.Context) { d.ping(ctx, id, l) })
		}
		if judging && id != d.id && !l.ending && l.expired(now, d.steadySince) {
			l.ending = true
			request(func(ctx context.Context) { d.endLease(ctx, id, l) })
		}
	}
}

func (d *directory) ping(ctx context.Context, id string, l *lease) {
	// A ping that was lost must leave time for another within the term.
	ctx, cancel := context.WithTimeout(ctx, l.term()/4)
	defer cancel()
	_, err := d.bucket.conn.RequestWithContext(ctx, d.playersSubject(id), []byte(pingRequest))
	d.bucket.mu.Lock()
	defer d.bucket.mu.Unlock()
	if l.pinging = false; err == nil {
		l.answered = time.Now()
	}
	if !errors.Is(err, nats.ErrNoResponders) {
		l.absentSince = time.Time{}
	} else if l.absentSince.IsZero() {
		l.absentSince = time.Now()
	}
}

func (d *directory) endLease(ctx context.Context, id string, l *lease) {
	if _, err := d.bucket.swap(ctx, nodePrefix+id, nil, l.revision); err == nil {
		d.bucket.log.Warn("a node has stopped renewing its lease", "node", id, "url", l.URL)
	}
	d.bucket.mu.Lock()
	defer d.bucket.mu.Unlock()
	l.ending = false
}

// hearsPeers reports whether at least half of the other nodes have given a sign of
// life within the given time. A node that is alone must hear itself. The caller
// holds bucket.mu.
func (d *directory) hearsPeers(within time.Duration) bool {
	now := time.Now()
	var peers, heard int
	for id, l := range d.leases {
		if id == d.id && len(d.leases) > 1 {
			continue
		}
		if peers++; l.silence(now) <= within {
			heard++
		}
	}
	return heard > 0 && 2*heard >= peers
}

func (d *directory) CutOff() bool {
	d.bucket.mu.Lock()
	defer d.bucket.mu.Unlock()
	return time.Since(d.renewed) > leaseTerm && !d.hearsPeers(leaseTerm)
}

// A failover leaves a NATS server that has frozen or is cut off from the rest,
// soon enough for the lease to be renewed on another.
type failover struct {
	deaf     int // checks in a row at which nothing was heard
	switched time.Time
}

func (f *failover) check(d *directory) {
	b := d.bucket
	b.mu.Lock()
	unrenewed, failed := time.Since(d.renewed), d.renewalFailed
	if f.deaf++; unrenewed < 2*renewEvery || d.hearsPeers(2*renewEvery+checkEvery) {
		f.deaf = 0
	}
	b.mu.Unlock()
	if failed {
		b.askForRepair()
	}
	// One check is not enough, since it may be this process that has just stood still.
	if f.deaf < 2 && (!failed || unrenewed < switchEvery) || time.Since(f.switched) < switchEvery {
		return
	}
	if b.conn.IsConnected() && len(b.conn.Servers()) > 1 {
		b.log.Warn("the lease cannot be renewed; trying another NATS server", "server", b.conn.ConnectedAddr())
		f.switched = time.Now()
		_ = b.conn.ForceReconnect() // It fails only on a closed connection.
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
		before := b.baseline(nodePrefix + id)
		if _, err := b.read(ctx, before.key); errors.Is(err, storage.ErrNotFound) {
			b.note(before, nil, 0, false)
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
	return known && e.value == nil && !d.bucket.restoring()
}

func (d *directory) Announce(ctx context.Context, n storage.Node) error {
	n.ID, n.Games = d.id, slices.Clone(n.Games)
	d.bucket.mu.Lock()
	d.self = n
	d.bucket.mu.Unlock()
	return d.publishLease(ctx)
}

func (d *directory) Nodes(context.Context) ([]storage.Node, error) {
	d.bucket.mu.Lock()
	defer d.bucket.mu.Unlock()
	var nodes []storage.Node
	if d.self.ID != "" {
		nodes = append(nodes, d.self)
	}
	for id, l := range d.leases {
		if id != d.id && l.ID == id {
			nodes = append(nodes, l.Node)
		}
	}
	slices.SortFunc(nodes, func(a, b storage.Node) int { return cmp.Compare(a.ID, b.ID) })
	return nodes, nil
}
