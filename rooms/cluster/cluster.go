// Package cluster is the store that makes several servers one service. It keeps
// the directory in a NATS JetStream key-value bucket and the input logs in
// streams.
//
// JetStream does the consensus and the replication. This package never trusts
// a clock or a read for safety: every decision is a compare-and-swap on the
// server. It needs nats-server 2.11 or later.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/rooms/store"
)

// Config says how to reach NATS. Only URL is required.
type Config struct {
	// URL names one or more servers, separated by commas. It may hold a token
	// or a user and password. The scheme tls:// insists on TLS.
	URL string
	// Credentials is the path of a .creds file: a user's JWT and seed.
	Credentials string
	// CA is the path of the PEM certificates that sign the servers' own, when
	// the system's do not.
	CA string
	// Cert and Key are the paths of this client's PEM certificate and key.
	Cert, Key string

	// Name keeps apart the services that share a NATS account. The default is
	// "tickhall".
	Name string
	// Replicas is how many copies NATS keeps. The default is 3, or 1 on a
	// server that is not in a cluster. It counts only when a service first starts.
	Replicas int
	// Streams is how many streams the logs are spread over, since one server
	// orders all of a stream's appends. The default is 1. It counts only when a
	// service first starts.
	Streams int

	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

const (
	// layout is the version of the keys, subjects and envelopes in NATS.
	layout = 1

	settingsKey = "settings"
	maxStreams  = 256

	// startWait covers the election in a NATS cluster that has just started.
	startWait = 45 * time.Second
)

// settings is what the first node decides for all.
type settings struct {
	Layout     int    `json:"layout"`
	Streams    int    `json:"streams"`
	SigningKey []byte `json:"signingKey"`
}

// node implements store.Store.
type node struct {
	*logs
	*directory

	link    *link
	stop    context.CancelFunc
	running sync.WaitGroup
	close   func() error
}

// Open joins a service as a new node, and creates the bucket and the streams if
// it is the first. ctx covers only the opening: from then on the store
// reconnects by itself until it is closed.
func Open(ctx context.Context, cfg Config) (_ store.Store, err error) {
	l, err := connect(cfg)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	life, stop := context.WithCancel(context.Background())
	n := &node{link: l, stop: stop}
	n.close = sync.OnceValue(n.leave)
	defer func() {
		if err != nil {
			stop()
			n.running.Wait()
			l.conn.Close()
		}
	}()

	b, set, err := provision(ctx, l, cfg)
	if err != nil {
		return nil, err
	}
	n.logs = newLogs(l, set.Streams)
	if n.directory, err = newDirectory(b, set.SigningKey); err != nil {
		return nil, err
	}
	n.running.Go(func() { b.follow(life) })
	if err := n.join(ctx); err != nil {
		return nil, fmt.Errorf("join the directory: %w", err)
	}
	n.running.Go(func() { n.keepLease(life) })
	return n, nil
}

func (n *node) Shared() bool { return true }

func (n *node) Close() error { return n.close() }

func (n *node) leave() error {
	n.stop()
	n.running.Wait()
	n.resign()
	n.link.conn.Close()
	return nil
}

// Logs reads the logs of a service.
type Logs interface {
	// List describes the logs, most recently written first.
	List(ctx context.Context) ([]LogInfo, error)
	// Read gives all that is kept of a room's log, as a .thlog stream.
	Read(ctx context.Context, room string) (io.ReadCloser, error)
}

// LogInfo gives a log's Room, its Size in bytes, when it was last Modified, and
// whether it is Finished.
type LogInfo = storage.LogInfo

// OpenLogs gives a service's logs to a program that is not one of its nodes.
// It creates nothing. Call done to disconnect.
func OpenLogs(ctx context.Context, cfg Config) (_ Logs, done func(), err error) {
	l, err := connect(cfg)
	if err != nil {
		return nil, nil, err
	}
	set, err := readSettings(ctx, newBucket(l))
	if errors.Is(err, storage.ErrNotFound) || hasCode(err, jetstream.JSErrCodeStreamNotFound) {
		err = fmt.Errorf("NATS at %s holds no service named %q", l.conn.ConnectedAddr(), l.name)
	}
	if err != nil {
		l.conn.Close()
		return nil, nil, err
	}
	return newLogs(l, set.Streams), l.conn.Close, nil
}

// provision creates whatever is missing. What exists is left as it is, so an
// operator's changes to replicas or placement last.
func provision(ctx context.Context, l *link, cfg Config) (*bucket, settings, error) {
	b := newBucket(l)
	replicas, err := l.ensure(ctx, b.stream, cfg.Replicas, b.create)
	if err != nil {
		return nil, settings{}, err
	}

	set := settings{Layout: layout, Streams: cmp.Or(cfg.Streams, 1), SigningKey: make([]byte, 32)}
	rand.Read(set.SigningKey)
	proposal, err := json.Marshal(set)
	if err != nil {
		return nil, set, err
	}
	err = persist(ctx, func(ctx context.Context) (err error) {
		if _, err := b.swap(ctx, settingsKey, proposal, 0); err != nil && !errors.Is(err, storage.ErrConflict) {
			return err
		}
		set, err = readSettings(ctx, b)
		return err
	})
	if err != nil {
		return nil, set, err
	}
	if cfg.Streams != 0 && cfg.Streams != set.Streams {
		return nil, set, fmt.Errorf("the service %q began with %d streams and cannot change to %d: leave the number out, or start a service under another name",
			l.name, set.Streams, cfg.Streams)
	}

	for _, s := range newLogs(l, set.Streams).streams {
		if _, err := l.ensure(ctx, s.name, replicas, s.create); err != nil {
			return nil, set, err
		}
	}
	return b, set, nil
}

func readSettings(ctx context.Context, b *bucket) (settings, error) {
	var set settings
	e, err := b.read(ctx, settingsKey)
	if err != nil {
		return set, err
	}
	if err := json.Unmarshal(e.value, &set); err == nil && set.Layout > layout {
		return set, fmt.Errorf("the service %q has layout %d and this build knows only %d: upgrade it", b.name, set.Layout, layout)
	} else if err != nil || set.Streams < 1 || set.Streams > maxStreams || len(set.SigningKey) == 0 {
		return set, fmt.Errorf("the key %q in the bucket %q is not a service's settings: choose another name", settingsKey, b.name)
	}
	return set, nil
}

// JetStream error codes that the client library does not name.
const (
	codeNoPeers      jetstream.ErrorCode = 10005
	codeNotClustered jetstream.ErrorCode = 10074
)

// ensure creates a stream unless it exists, and returns its number of replicas.
func (l *link) ensure(ctx context.Context, stream string, replicas int, create func(context.Context, int) error) (int, error) {
	want := cmp.Or(replicas, 3)
	err := persist(ctx, func(ctx context.Context) error {
		return retry(ctx, func(ctx context.Context) error {
			s, err := l.js.Stream(ctx, stream)
			if err == nil {
				want = s.CachedInfo().Config.Replicas
			}
			if !errors.Is(err, jetstream.ErrStreamNotFound) {
				return err
			}
			err = create(ctx, want)
			if replicas == 0 && hasCode(err, codeNotClustered) {
				want = 1
				err = create(ctx, want)
			}
			// Another node may be creating it, or servers may still be starting.
			if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) || hasCode(err, codeNoPeers) {
				return fmt.Errorf("%w: %w", errAgain, err)
			}
			return err
		})
	})
	switch {
	case hasCode(err, codeNoPeers, codeNotClustered):
		return 0, fmt.Errorf("NATS has too few servers for %d replicas: start more, or ask for fewer replicas: %w", want, err)
	case err != nil:
		return 0, fmt.Errorf("set up the stream %s: %w", stream, err)
	case replicas != 0 && want != replicas, replicas == 0 && want == 1 && l.conn.ConnectedClusterName() != "":
		l.log.Warn("a NATS stream keeps the replicas that it was created with; change them with `nats stream edit`",
			"stream", stream, "replicas", want)
	}
	return want, nil
}

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode)
}
