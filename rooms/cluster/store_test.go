package cluster_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/rooms/cluster"
)

// result holds what a call returned, until a test insists that it worked.
type result[T any] struct {
	value T
	err   error
}

func try[T any](value T, err error) result[T] { return result[T]{value, err} }

func (r result[T]) must(t testing.TB) T {
	t.Helper()
	check(t, r.err)
	return r.value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func open(t testing.TB, cfg cluster.Config) storage.Store {
	t.Helper()
	cfg.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	s := try(cluster.Open(t.Context(), cfg)).must(t)
	t.Cleanup(func() { s.Close() })
	return s
}

// inspect connects to JetStream as an operator would.
func inspect(t testing.TB, url string) jetstream.JetStream {
	t.Helper()
	conn := try(nats.Connect(url, nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))).must(t)
	t.Cleanup(conn.Close)
	return try(jetstream.New(conn)).must(t)
}

func streamInfo(t testing.TB, js jetstream.JetStream, name string) (info *jetstream.StreamInfo) {
	t.Helper()
	testbed.Until(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		s, err := js.Stream(ctx, name)
		if err != nil {
			return err
		}
		if info = s.CachedInfo(); info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
			return errors.New("no leader")
		}
		return nil
	})
	return info
}

func noise(seed byte, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return b
}

type opener func(context.Context, string) (io.ReadCloser, error)

func wantLog(t testing.TB, open opener, room string, chunks ...[]byte) {
	t.Helper()
	r := try(open(t.Context(), room)).must(t)
	defer r.Close()
	if got, want := try(io.ReadAll(r)).must(t), bytes.Join(chunks, nil); !bytes.Equal(got, want) {
		t.Fatalf("the log of %s has %d bytes that are not the %d appended", room, len(got), len(want))
	}
}

// withoutReply runs a write whose request reaches NATS and whose reply is lost.
// It returns once stored says that NATS has it, with the link still broken.
func withoutReply(t *testing.T, p *testbed.Proxy, write func(context.Context) error, stored func() error) (abandon context.CancelFunc, done <-chan error) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error, 1)
	p.Deafen()
	go func() { result <- write(ctx) }()
	testbed.Until(t, stored)
	return cancel, result
}

func grown(t *testing.T, js jetstream.JetStream) func() error {
	before := streamInfo(t, js, "tickhall_logs_0").State.LastSeq
	return func() error {
		if streamInfo(t, js, "tickhall_logs_0").State.LastSeq == before {
			return errors.New("nothing was stored")
		}
		return nil
	}
}

func TestWriteWithLostReplyHappensOnce(t *testing.T) {
	t.Parallel()
	server := testbed.StartNATS(t, 1)
	proxy := testbed.StartProxy(t, server.Addrs[0])
	s, js := open(t, cluster.Config{URL: proxy.Addr}), inspect(t, server.URL())
	other := open(t, cluster.Config{URL: server.URL()})
	succeeds := func(write func(context.Context) error, stored func() error) {
		t.Helper()
		abandon, done := withoutReply(t, proxy, write, stored)
		defer abandon()
		proxy.Mend()
		check(t, <-done)
	}

	log := try(s.Claim(t.Context(), "r", 1)).must(t)
	head, big := []byte("head"), noise(1, 700_000)
	succeeds(func(ctx context.Context) error {
		return log.Append(ctx, storage.Chunk{Kind: storage.Segment, Data: head})
	}, grown(t, js))

	// Here the caller gives up between two parts, and comes back with the same chunk.
	appendBig := func(ctx context.Context) error {
		return log.Append(ctx, storage.Chunk{Kind: storage.Checkpoint, Data: big})
	}
	abandon, done := withoutReply(t, proxy, appendBig, grown(t, js))
	abandon()
	wantError(t, <-done, context.Canceled)
	wantLog(t, other.Read, "r", head)
	proxy.Mend()
	check(t, appendBig(t.Context()))

	// A caller that missed the answer to a claim must not be fenced by it.
	try(s.Claim(t.Context(), "r", 2)).must(t)
	wantError(t, try(other.Claim(t.Context(), "r", 2)).err, storage.ErrFenced)
	log = try(s.Claim(t.Context(), "r", 2)).must(t)

	succeeds(log.Finish, grown(t, js))
	wantLog(t, other.Read, "r", head, big)

	succeeds(func(ctx context.Context) error {
		_, err := s.PutKey(ctx, "k", "v", 0)
		return err
	}, func() error {
		_, _, err := other.Key(t.Context(), "k")
		return err
	})
}

func TestClaimDropsHalfAKeyframe(t *testing.T) {
	t.Parallel()
	server := testbed.StartNATS(t, 1)
	proxy := testbed.StartProxy(t, server.Addrs[0])
	old, heir := open(t, cluster.Config{URL: proxy.Addr}), open(t, cluster.Config{URL: server.URL()})
	head, first, inputs, second := noise(1, 300_000), noise(2, 1_800_000), []byte("inputs"), noise(3, 1_800_000)

	log := try(old.Claim(t.Context(), "r", 1)).must(t)
	for _, c := range []storage.Chunk{
		{Kind: storage.Segment, Data: head}, {Data: inputs}, {Kind: storage.Checkpoint, Data: first}, {Data: inputs},
	} {
		check(t, log.Append(t.Context(), c))
	}
	appendSecond := func(ctx context.Context) error {
		return log.Append(ctx, storage.Chunk{Kind: storage.Checkpoint, Data: second})
	}
	abandon, done := withoutReply(t, proxy, appendSecond, grown(t, inspect(t, server.URL())))
	abandon()
	wantError(t, <-done, context.Canceled)

	next := try(heir.Claim(t.Context(), "r", 2)).must(t)
	wantLog(t, heir.Tail, "r", head, first, inputs)
	proxy.Mend()
	wantError(t, appendSecond(t.Context()), storage.ErrFenced)
	check(t, next.Append(t.Context(), storage.Chunk{Data: []byte("more")}))
	wantLog(t, heir.Read, "r", head, inputs, first, inputs, []byte("more"))
	if got, want := try(heir.List(t.Context())).must(t)[0].Size, int64(2_100_016); got != want {
		t.Errorf("size %d, want %d", got, want)
	}
}

func TestClaimBeatsABusyWriter(t *testing.T) {
	t.Parallel()
	cfg := cluster.Config{URL: testbed.StartNATS(t, 1).URL()}
	old, heir := open(t, cfg), open(t, cfg)
	log := try(old.Claim(t.Context(), "r", 1)).must(t)
	check(t, log.Append(t.Context(), storage.Chunk{Kind: storage.Segment, Data: []byte("head")}))

	acknowledged := [][]byte{[]byte("head")}
	busy, ended := make(chan struct{}), make(chan error)
	go func() {
		for i := 0; ; i++ {
			if i == 600 { // More than a reader fetches at once.
				close(busy)
			}
			data := fmt.Appendf(nil, "%d,", i)
			if err := log.Append(t.Context(), storage.Chunk{Data: data}); err != nil {
				ended <- err
				return
			}
			acknowledged = append(acknowledged, data)
		}
	}()
	select {
	case <-busy:
	case err := <-ended:
		t.Fatal(err)
	}
	try(heir.Claim(t.Context(), "r", 2)).must(t)
	wantError(t, <-ended, storage.ErrFenced)
	wantLog(t, heir.Read, "r", acknowledged...)
}

func TestSmallPayloadLimitAndManyStreams(t *testing.T) {
	t.Parallel()
	server := testbed.StartNATS(t, 1, "max_payload: 16384")
	a, b := open(t, cluster.Config{URL: server.URL(), Streams: 3}), open(t, cluster.Config{URL: server.URL()})
	for i := range 12 {
		room, data := fmt.Sprint("room", i), noise(byte(i), 50_000)
		check(t, try(a.Claim(t.Context(), room, 1)).must(t).Append(t.Context(), storage.Chunk{Kind: storage.Segment, Data: data}))
		wantLog(t, b.Read, room, data)
	}
	if n := len(try(b.List(t.Context())).must(t)); n != 12 {
		t.Errorf("%d logs are listed, want 12", n)
	}
	js := inspect(t, server.URL())
	for i := range 3 {
		if info := streamInfo(t, js, fmt.Sprint("tickhall_logs_", i)); info.State.Msgs == 0 || info.Config.Replicas != 1 {
			t.Errorf("stream %d has %d messages and %d replicas", i, info.State.Msgs, info.Config.Replicas)
		}
	}

	var players []storage.Player
	for i := range 10_000 {
		players = append(players, storage.Player{Account: fmt.Sprint("account", i), Name: "名前"})
	}
	check(t, a.Announce(t.Context(), storage.Node{}))
	check(t, a.SetPlayers(t.Context(), players))
	testbed.Until(t, func() error {
		if got, err := b.Players(t.Context()); err != nil || !slices.Equal(got, players) {
			return fmt.Errorf("%d players, %v", len(got), err) //nolint:errorlint // It may be nil.
		}
		return nil
	})
}

func TestNodesThatStartTogetherShareOneKey(t *testing.T) {
	t.Parallel()
	url := testbed.StartNATS(t, 1).URL()
	opened := make([]result[storage.Store], 6)
	var starting sync.WaitGroup
	for i := range opened {
		starting.Go(func() { opened[i] = try(cluster.Open(t.Context(), cluster.Config{URL: url})) })
	}
	starting.Wait()
	stranger := open(t, cluster.Config{URL: url, Name: "other"}).SigningKey()
	for _, o := range opened {
		s := o.must(t)
		defer s.Close()
		if key := s.SigningKey(); !bytes.Equal(key, opened[0].value.SigningKey()) || bytes.Equal(key, stranger) {
			t.Error("a key must be the same within a service, and differ between services")
		}
	}
}

func TestOpenNamesTheProblem(t *testing.T) {
	t.Parallel()
	url := testbed.StartNATS(t, 1).URL()
	open(t, cluster.Config{URL: url, Streams: 2})
	bucket := try(inspect(t, url).CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "later"})).must(t)
	try(bucket.PutString(t.Context(), "settings", `{"layout":2}`)).must(t)

	for want, cfg := range map[string]cluster.Config{
		"no NATS URL":            {},
		"malformed":              {URL: "nats://me:hunter2%zz@127.0.0.1:1"},
		"connect to NATS at":     {URL: "nats://me:hunter2@" + testbed.FreeAddr(t)},
		"service name":           {URL: url, Name: "a.b"},
		"1 to 5 replicas":        {URL: url, Replicas: 7},
		"too few servers for 3":  {URL: url, Replicas: 3, Name: "three"},
		"began with 2 streams":   {URL: url, Streams: 4},
		"has layout 2":           {URL: url, Name: "later"},
		"missing.pem":            {URL: url, CA: "missing.pem"},
		"missing.creds":          {URL: url, Credentials: "missing.creds"},
		"runs without JetStream": {URL: testbed.StartNATS(t, 1, "jetstream: false").URL()},
	} {
		if _, err := cluster.Open(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no password", err, want)
		}
	}
	if _, _, err := cluster.OpenLogs(t.Context(), cluster.Config{URL: url, Name: "typo"}); err == nil || !strings.Contains(err.Error(), `no service named "typo"`) {
		t.Errorf("got %v for a service that does not exist", err)
	}
}
