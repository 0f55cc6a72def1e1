package cluster_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/rooms/cluster"
)

// account configures NATS with one account that has the given JetStream limits.
func account(limits string) string {
	return fmt.Sprintf("accounts { game { jetstream { %s }, users: [{ user: game, password: game }] } }\nno_auth_user: game", limits)
}

func finishLog(t *testing.T, s storage.Store, room string, chunks, size int) {
	t.Helper()
	log, kind := try(s.Claim(t.Context(), room, 1)).must(t), storage.Segment
	for range chunks {
		check(t, add(t, log, kind, string(noise(1, size))))
		kind = storage.Plain
	}
	check(t, answer(t, func() error { return log.Finish(t.Context()) }))
}

func TestLimitCountsWhatNATSHolds(t *testing.T) {
	t.Parallel()
	url := testbed.StartNATS(t, 1).URL()
	s, js := open(t, cluster.Config{URL: url}), inspect(t, url)
	held := func() int64 { return int64(streamInfo(t, js, "tickhall_logs_0").State.Bytes) }
	for i := range 10 {
		finishLog(t, s, fmt.Sprint("quiet", i), 100, 25)
	}
	var counted int64
	for _, info := range try(s.List(t.Context())).must(t) {
		counted += info.Stored
	}
	if all := held(); counted < all || counted > all*21/20 {
		t.Errorf("%d bytes are counted, and NATS holds %d", counted, all)
	}
	const keep = 50_000 // twice the logs' own bytes
	check(t, s.Prune(t.Context(), keep))
	if left := held(); left > keep || left < keep-counted/10*21/20 {
		t.Errorf("NATS holds %d bytes under a limit of %d", left, keep)
	}
}

func TestNodeStartsOnAFullNATSAndPrunes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		servers int
		config  string
	}{
		"server":           {1, "jetstream { max_file_store: 4MB }"},
		"account on three": {3, account("max_file: 12MB")},
		"account":          {1, account("max_file: 4MB")},
		"stream":           {1, account("max_file: 8MB, max_bytes_required: true")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testbed.StartNATS(t, c.servers, c.config)
			cfg := cluster.Config{URL: server.URL()}
			first := open(t, cfg)
			for i := range 6 {
				finishLog(t, first, fmt.Sprint("old", i), 2, 250_000)
			}
			check(t, add(t, own(t, first, "live", 1), storage.Segment, "head"))
			check(t, first.Close())
			js := inspect(t, cfg.URL)
			for _, size := range []int{100_000, 1000, 0} {
				testbed.Until(t, func() error {
					for range 200 {
						// Servers learn late of each other's use of an account, and would let it be overfilled by several logs.
						if c.servers > 1 && streamInfo(t, js, "tickhall_logs_0").State.Bytes >= 4<<20 {
							size = 0
						}
						if _, err := js.Publish(t.Context(), "tickhall.log.0.other", make([]byte, size)); errors.As(err, new(*jetstream.APIError)) {
							return nil
						}
					}
					return errors.New("NATS is not full")
				})
			}

			s := open(t, cfg)
			check(t, s.Announce(t.Context(), storage.Node{}))
			check(t, add(t, own(t, s, "live", 2), storage.Plain, "more"))
			wantLog(t, s.Read, "live", []byte("headmore"))
			wantError(t, try(s.Read(t.Context(), "old0")).err, storage.ErrNotFound)
			wantLog(t, s.Read, "old5", noise(1, 250_000), noise(1, 250_000))
		})
	}
}

func TestAccountThatRequiresMaxBytes(t *testing.T) {
	t.Parallel()
	const mb = 1 << 20
	for name, c := range map[string]struct {
		servers     int
		config      string
		least, most int64 // of each log stream
	}{
		"a limit":           {1, account("max_file: 64MB, max_bytes_required: true"), 15 * mb, 15 * mb},
		"three replicas":    {3, account("max_file: 192MB, max_bytes_required: true"), 15 * mb, 15 * mb},
		"a limit on stream": {1, account("max_bytes_required: true, disk_max_stream_bytes: 5MB"), 5 * mb, 5 * mb},
		"a small server":    {1, account("max_bytes_required: true") + "\njetstream { max_file_store: 100MB }", mb, 50 * mb},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := testbed.StartNATS(t, c.servers, c.config).URL()
			works(t, cluster.Config{URL: url, Streams: 2})
			for i := range 2 {
				if got := streamInfo(t, inspect(t, url), fmt.Sprint("tickhall_logs_", i)).Config.MaxBytes; got < c.least || got > c.most {
					t.Errorf("stream %d may hold %d bytes", i, got)
				}
			}
		})
	}
}

func TestPruningKeepsALimitedStreamFromFillingUp(t *testing.T) {
	t.Parallel()
	url := testbed.StartNATS(t, 1, account("max_bytes_required: true, disk_max_stream_bytes: 2MB")).URL()
	s := open(t, cluster.Config{URL: url})
	for i := range 9 {
		finishLog(t, s, fmt.Sprint("old", i), 1, 200_000)
	}
	check(t, s.Prune(t.Context(), 10<<30))
	if left := len(try(s.List(t.Context())).must(t)); left != 7 {
		t.Errorf("%d logs of 200 KB are left in a stream of 2 MiB", left)
	}
}

// NATS cannot be made to lose power here, so this checks that it reads the manual's settings as they are meant.
func TestManualsConfiguration(t *testing.T) {
	t.Parallel()
	_, rest, _ := strings.Cut(string(try(os.ReadFile("../../docs/cluster.md")).must(t)), "```conf\n")
	config, _, _ := strings.Cut(rest, "```")
	// The sizes shrink to fit any machine, and the test has its own folder.
	config = strings.NewReplacer("GB", "MB", "store_dir:", "#").Replace(config)
	monitor := testbed.FreeAddr(t)
	server := testbed.StartNATS(t, 1, config, fmt.Sprintf("http: %q", monitor))
	url := "nats://tickhall:PASSWORD@" + server.Addrs[0]
	works(t, cluster.Config{URL: url})

	response := try(http.Get("http://" + monitor + "/jsz")).must(t)
	defer response.Body.Close()
	var status struct {
		Config struct {
			SyncAlways bool  `json:"sync_always"`
			MaxStorage int64 `json:"max_storage"`
		}
	}
	check(t, json.NewDecoder(response.Body).Decode(&status))
	limit := try(inspect(t, url).AccountInfo(t.Context())).must(t).Limits.MaxStore
	if !status.Config.SyncAlways || limit <= 0 || limit >= status.Config.MaxStorage {
		t.Errorf("the server has %+v, and the account a limit of %d", status.Config, limit)
	}
}
