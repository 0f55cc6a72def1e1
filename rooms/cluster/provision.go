package cluster

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tickhall/tickhall/internal/storage"
)

const (
	// layout is the version of the keys, subjects and envelopes in NATS.
	layout = 1

	settingsKey = "settings"
	maxStreams  = 256
)

// settings is what the first node decides for all.
type settings struct {
	Layout     int    `json:"layout"`
	Streams    int    `json:"streams"`
	SigningKey []byte `json:"signingKey"`
	// Created is in Unix milliseconds. Settings without it count as the oldest.
	Created int64 `json:"created,omitempty"`

	encoded []byte // with any fields that this build does not know
}

func newSettings(streams int) *settings {
	set := &settings{Layout: layout, Streams: streams, SigningKey: make([]byte, 32), Created: time.Now().UnixMilli()}
	rand.Read(set.SigningKey)
	set.encoded, _ = json.Marshal(set) // Numbers and bytes always encode.
	return set
}

func decodeSettings(service string, encoded []byte) (*settings, error) {
	set := &settings{encoded: encoded}
	if err := json.Unmarshal(encoded, set); err == nil && set.Layout > layout {
		return nil, fmt.Errorf("the service %q has layout %d and this build knows only %d: upgrade it", service, set.Layout, layout)
	} else if err != nil || set.Streams < 1 || set.Streams > maxStreams || len(set.SigningKey) == 0 {
		return nil, fmt.Errorf("the key %q in the bucket %q is not a service's settings: choose another name", settingsKey, service)
	}
	return set, nil
}

// older gives all nodes the same choice between two settings. The older have
// signed the tokens that players hold.
func (s *settings) older(other *settings) bool {
	return cmp.Or(cmp.Compare(s.Created, other.Created), bytes.Compare(s.encoded, other.encoded)) < 0
}

// keepProvisioned puts back what NATS may have lost, until ctx ends.
func (n *node) keepProvisioned(ctx context.Context, cfg Config) {
	var reported time.Time
	for sleep(ctx, 100*time.Millisecond) {
		select {
		case <-ctx.Done():
			return
		case <-n.server.needsRepair:
		}
		if err := n.provision(ctx, cfg); err != nil && ctx.Err() == nil {
			if time.Since(reported) > time.Minute {
				reported = time.Now()
				n.server.log.Error("cannot put back what NATS has lost; retrying", "error", err)
			}
			sleep(ctx, attemptWait)
			n.server.askForRepair()
		}
	}
}

// provision creates whatever is missing. What exists is left as it is, so an
// operator's changes to replicas or placement last. The log streams come last, so
// that all the rest is in place when a writer learns that its log is lost.
func (n *node) provision(ctx context.Context, cfg Config) error {
	c, starting := n.server, n.settings.Load() == nil
	ensure := func(s streamSpec) (int, error) {
		s.replicas, s.insist, s.starting = n.replicas, cfg.Replicas != 0, starting
		return c.ensure(ctx, s)
	}
	replicas, err := ensure(streamSpec{name: n.bucket.stream, create: n.bucket.create, share: bucketShare})
	if err != nil {
		return err
	}
	n.replicas = replicas
	if err := persist(ctx, func(ctx context.Context) error { return n.agreeOnSettings(ctx, cmp.Or(cfg.Streams, 1)) }); err != nil {
		return err
	}
	streams := n.streams()
	if !starting {
		err = n.publishLease(ctx)
	} else if cfg.Streams != 0 && cfg.Streams != len(streams) {
		err = fmt.Errorf("the service %q began with %d streams and cannot change to %d: leave the number out, or start a service under another name",
			c.name, len(streams), cfg.Streams)
	}
	for i := 0; i < len(streams) && err == nil; i++ {
		// These shares come out equal, and together take half of what the bucket left.
		_, err = ensure(streamSpec{name: streams[i].name, create: streams[i].create, share: int64(2*len(streams) - i)})
	}
	return err
}

// agreeOnSettings leaves this node and the bucket with the same settings. A node
// that starts takes the bucket's, and one that runs keeps its own if they are older.
func (n *node) agreeOnSettings(ctx context.Context, streams int) error {
	return retry(ctx, func(ctx context.Context) error {
		e, _, err := n.bucket.refresh(ctx, settingsKey)
		if err != nil {
			return err
		}
		own := n.settings.Load()
		var stored *settings
		if e.value != nil {
			if stored, err = decodeSettings(n.server.name, e.value); err != nil {
				return err
			}
		}
		chosen := stored
		if stored == nil || own != nil && own.older(stored) {
			chosen = cmp.Or(own, newSettings(streams))
			if _, err := n.bucket.swap(ctx, settingsKey, chosen.encoded, e.revision); errors.Is(err, storage.ErrConflict) {
				return errAgain
			} else if err != nil {
				return err
			}
		}
		if own != nil && !bytes.Equal(own.SigningKey, chosen.SigningKey) {
			n.server.log.Warn("this node takes the service's older signing key, and the tokens that it has given out are void")
		}
		n.count.Store(uint32(chosen.Streams))
		n.settings.Store(chosen)
		return nil
	})
}

// A streamSpec says how to create a stream that is missing.
type streamSpec struct {
	name   string
	create func(ctx context.Context, replicas int, maxBytes int64) error
	// replicas is 3 if zero. Without insist, a server that is not in a cluster gets 1.
	replicas int
	insist   bool
	// Where the account requires max_bytes, the stream takes one part in share of its free space.
	share int64
	// starting says that the node is not yet running.
	starting bool
}

// ensure creates a stream unless it exists, and returns its number of replicas.
func (c *connection) ensure(ctx context.Context, spec streamSpec) (int, error) {
	want := cmp.Or(spec.replicas, 3)
	err := persist(ctx, func(ctx context.Context) error {
		return retry(ctx, func(ctx context.Context) error {
			s, err := c.js.Stream(ctx, spec.name)
			if err == nil {
				want = s.CachedInfo().Config.Replicas
			}
			if !errors.Is(err, jetstream.ErrStreamNotFound) {
				return err
			}
			err = c.create(ctx, spec, want)
			if !spec.insist && hasCode(err, codeNotClustered) {
				want = 1
				err = c.create(ctx, spec, want)
			}
			if err == nil && !spec.starting {
				c.log.Error("NATS has lost a stream, which was created again", "stream", spec.name)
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
		return 0, fmt.Errorf("set up the stream %s: %w", spec.name, err)
	case !spec.starting:
	case spec.replicas != 0 && want != spec.replicas, spec.replicas == 0 && want == 1 && c.conn.ConnectedClusterName() != "":
		c.log.Warn("a NATS stream keeps the replicas that it was created with; change them with `nats stream edit`",
			"stream", spec.name, "replicas", want)
	}
	return want, nil
}

// These size the streams of an account that requires max_bytes.
const (
	bucketShare = 16
	// assumedSpace stands for the free space of an account that has no limit.
	assumedSpace = 16 << 30
	minMaxBytes  = 1 << 20
)

// create makes a stream, with a limit on its size only if the account requires one.
func (c *connection) create(ctx context.Context, spec streamSpec, replicas int) error {
	err := spec.create(ctx, replicas, 0)
	if !hasCode(err, codeMaxBytesRequired) {
		return err
	}
	account, err := c.js.AccountInfo(ctx)
	if err != nil {
		return err
	}
	// A tier's limit is for each replica, and a plain account's for all together.
	tier, copies := account.Tier, int64(replicas)
	if t, ok := account.Tiers[fmt.Sprint("R", replicas)]; ok {
		tier, copies = t, 1
	}
	free := int64(assumedSpace)
	if tier.Limits.MaxStore >= 0 {
		free = tier.Limits.MaxStore/copies - int64(tier.ReservedStore)
	}
	size := max(free/spec.share, minMaxBytes)
	if most := tier.Limits.StoreMaxStreamBytes; most > 0 {
		size = min(size, most)
	}
	// The servers may have less than the account may use, and do not say how much.
	for ; ; size /= 2 {
		err := spec.create(ctx, replicas, size)
		if err == nil {
			c.log.Info("the NATS account requires max_bytes, so a stream was given one; change it with `nats stream edit`", "stream", spec.name, "bytes", size)
		}
		if !hasCode(err, codeCannotReserve, codeNoPeers) || size/2 < minMaxBytes {
			return err
		}
		if hasCode(err, codeNoPeers) && !strings.Contains(err.Error(), "storage") {
			return err
		}
	}
}
