// Package cluster is the store that makes several servers one service. It keeps
// the directory in a NATS JetStream key-value bucket and the input logs in
// streams.
//
// JetStream does the consensus and the replication. This package never trusts
// a clock or a read for safety: every decision is a compare-and-swap on the
// server. It needs nats-server 2.11 or later.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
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

// startWait covers the election in a NATS cluster that has just started.
const startWait = 45 * time.Second

// node implements storage.Store.
type node struct {
	*logs
	*directory

	server *connection
	// replicas is what the bucket had when it was last seen, or at first what
	// the Config asks for. It belongs to the goroutine that provisions.
	replicas int
	stop     context.CancelFunc
	running  sync.WaitGroup
	close    func() error
}

// Open joins a service as a new node, and creates the bucket and the streams if
// it is the first. ctx covers only the opening. From then on, until it is closed,
// the store reconnects by itself and puts back what NATS loses.
func Open(ctx context.Context, cfg Config) (_ store.Store, err error) {
	c, err := connect(cfg)
	if err != nil {
		return nil, err
	}
	c.needsRepair, c.needsSpace = make(chan struct{}, 1), make(chan string, 1)
	ctx, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	life, stop := context.WithCancel(context.Background())
	n := &node{logs: &logs{server: c}, server: c, replicas: cfg.Replicas, stop: stop}
	n.close = sync.OnceValue(n.leave)
	defer func() {
		if err != nil {
			stop()
			n.running.Wait()
			c.conn.Close()
		}
	}()

	if n.directory, err = newDirectory(newBucket(c)); err != nil {
		return nil, err
	}
	if err := n.listen(life); err != nil {
		return nil, err
	}
	if err := n.provision(ctx, cfg); err != nil {
		return nil, err
	}
	n.running.Go(func() { n.bucket.follow(life) })
	n.running.Go(func() { n.keepProvisioned(life, cfg) })
	n.running.Go(func() { n.keepSpace(life) })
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
	n.server.conn.Close()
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
	c, err := connect(cfg)
	if err != nil {
		return nil, nil, err
	}
	var set *settings
	e, err := newBucket(c).read(ctx, settingsKey)
	if err == nil {
		set, err = decodeSettings(c.name, e.value)
	} else if errors.Is(err, storage.ErrNotFound) || hasCode(err, jetstream.JSErrCodeStreamNotFound) {
		err = fmt.Errorf("NATS at %s holds no service named %q", c.conn.ConnectedAddr(), c.name)
	}
	if err != nil {
		c.conn.Close()
		return nil, nil, err
	}
	ls := &logs{server: c}
	ls.count.Store(uint32(set.Streams))
	return ls, c.conn.Close, nil
}
