package server

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/matches"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/internal/thlog/thlogtest"
	"github.com/tickhall/tickhall/rooms/cluster"
	"github.com/tickhall/tickhall/rooms/store"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/testdata/tally"
)

const shelfToken = "0123456789abcdef"

// A shelf is a server that is asked only for its logs. It counts how many it reads.
type shelf struct {
	testing.TB
	store.Store
	storage.IndexCache
	server *Server
	reads  atomic.Int64
}

func (s *shelf) Read(ctx context.Context, room string) (io.ReadCloser, error) {
	s.reads.Add(1)
	return s.Store.Read(ctx, room)
}

func openShelf(t testing.TB, open func() (store.Store, error)) *shelf {
	logs, err := open()
	thlogtest.Must(t, err)
	s := &shelf{TB: t, Store: logs}
	s.IndexCache, _ = logs.(storage.IndexCache)
	s.server, err = New(t.Context(), Config{
		Games: []*sim.Game{tally.Game(tally.Variant{})}, Store: s, AdminToken: shelfToken,
		PublicURL: "ws://127.0.0.1:1/ws", Logger: slog.New(slog.DiscardHandler),
	})
	thlogtest.Must(t, err)
	t.Cleanup(s.close)
	return s
}

func (s *shelf) close() {
	if s.server != nil {
		thlogtest.Must(s, s.server.Shutdown(context.Background()))
		thlogtest.Must(s, s.Close())
	}
	s.server = nil
}

func (s *shelf) put(room string, log []byte) {
	w, err := s.Claim(s.Context(), room, 1)
	thlogtest.Must(s, err)
	defer w.Close()
	thlogtest.Must(s, w.Append(s.Context(), storage.Chunk{Kind: storage.Segment, Data: log}))
	thlogtest.Must(s, w.Finish(s.Context()))
}

func (s *shelf) get(path string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodGet, "/api/"+path, nil), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+shelfToken)
	s.server.Admin().ServeHTTP(w, r)
	return w
}

func (s *shelf) rows(path string) (rows []matches.Row, _ http.Header) {
	s.Helper()
	w := s.get(path)
	if err := json.Unmarshal(w.Body.Bytes(), &rows); err != nil {
		s.Fatalf("%s: %d %s", path, w.Code, w.Body)
	}
	return rows, w.Header()
}

// await waits until that many logs are listed, and all have been read.
func (s *shelf) await(total int) {
	testbed.Until(s, func() error {
		h := s.get("logs?limit=1").Header()
		if h.Get("X-Total-Count") != fmt.Sprint(total) || h.Get("X-Unread-Count") != "0" {
			return fmt.Errorf("the list says %v", h)
		}
		return nil
	})
}

func matchOf(t testing.TB, ticks entity.Tick, script thlogtest.Script, names ...string) []byte {
	return thlogtest.Record(t, tally.Game(tally.Variant{}), ticks, func(m engine.Match) (inputs []engine.Input) {
		if m.Tick() > 0 {
			return script.Inputs(m)
		}
		for i, name := range names {
			inputs = append(inputs, engine.Input{Kind: engine.InputJoin, Player: entity.PlayerID(i + 1), Join: &engine.Join{Account: fmt.Sprintf("id-%x", name), Name: name}})
		}
		return inputs
	})
}

func TestMatchesAreSearchedAndPaged(t *testing.T) {
	t.Run("disk", func(t *testing.T) {
		dir := t.TempDir()
		testMatches(t, func() (store.Store, error) { return store.OpenDisk(dir, nil) })
	})
	t.Run("cluster", func(t *testing.T) {
		url := testbed.StartNATS(t, 1).URL()
		testMatches(t, func() (store.Store, error) { return cluster.Open(t.Context(), cluster.Config{URL: url}) })
	})
}

func testMatches(t *testing.T, open func() (store.Store, error)) {
	const total = 105
	s := openShelf(t, open)
	long := matchOf(t, 700, nil, "Bob")
	s.put("won", matchOf(t, 60, thlogtest.Script{5: tally.Add{N: 4321}, 9: tally.End{}}, "Bob", "Zoë"))
	s.put("half", long[:len(long)/2])
	s.put("gap", thlogtest.WithGap(t, long, 99, 600))
	s.put("long", long)
	s.put("panic", matchOf(t, 60, thlogtest.Script{7: tally.Panic{}}, "Eve"))
	plain := matchOf(t, 30, nil, "Ann")
	for i := range total - 5 {
		s.put(fmt.Sprint("plain", i), plain)
	}
	s.await(total)

	for query, want := range map[string]string{
		"player=ZOË": "won", "player=id-457665": "panic", "player=id-45": "", "q=bob+zo": "won", "result=4321": "won",
		"damaged": "gap half panic", "q=cut+off": "half", "min_length=10s": "long", "max_length=200ms": "panic",
		"game=tally&player=eve": "panic", "game=tall": "", "name=x": "",
	} {
		var got []string
		rows, _ := s.rows("logs?" + query)
		for _, row := range rows {
			got = append(got, row.Room)
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%s finds %q, want %q", query, got, want)
		}
	}
	if text := s.get("logs?player=zo").Body.String(); !strings.Contains(text,
		`"finished":true,"game":"tally","players":[{"name":"Zoë","account":"id-5a6fc3ab"},{"name":"Bob","account":"id-426f62"}],"player_count":2,"ticks":60,"result":{"total":4321}}`) {
		t.Errorf("the row is %s", text)
	}
	for _, query := range []string{"limit=0", "limit=x", "after=3", "min_length=30", "damaged=false", "all&limit=3", "q=" + strings.Repeat("x", 600)} {
		if w := s.get("logs?" + query); w.Code != http.StatusBadRequest {
			t.Errorf("%.20s gives %d", query, w.Code)
		}
	}

	// A match that ends between two pages shifts neither.
	seen := map[string]int{}
	for next := "logs?limit=40&game=tally"; next != ""; {
		rows, header := s.rows(next)
		if len(seen) == 0 {
			s.put("late", plain)
			s.await(total + 1)
		}
		for _, row := range rows {
			seen[row.Room]++
		}
		next = strings.TrimPrefix(regexp.MustCompile(`<[^>]*`).FindString(header.Get("Link")), "<")
	}
	all, _ := s.rows("logs")
	for _, row := range all[1:] {
		if seen[row.Room] != 1 || row.Game != "tally" || len(row.Players) == 0 {
			t.Errorf("%+v was on %d pages", row, seen[row.Room])
		}
	}
	if len(all) != total+1 || all[0].Room != "late" || s.reads.Load() != total+1 {
		t.Errorf("the whole list has %d rows from %s, after %d reads", len(all), all[0].Room, s.reads.Load())
	}

	testbed.Until(t, func() error {
		if data, err := s.LoadIndex(t.Context()); len(data) == 0 {
			return fmt.Errorf("the index is not saved: %w", err)
		}
		return nil
	})
	s.close()
	s = openShelf(t, open)
	if s.await(total + 1); s.reads.Load() > 6 {
		t.Errorf("after a restart, %d logs were read again", s.reads.Load())
	}
	thlogtest.Must(t, s.Prune(t.Context(), 0))
	s.await(0)
}

func TestTheFirstReleasesLogsAreListed(t *testing.T) {
	dir := t.TempDir()
	thlogtest.Must(t, os.CopyFS(filepath.Join(dir, "logs"), os.DirFS("../../testdata/stored/d5dc393/disk/logs")))
	thlogtest.Must(t, os.Remove(filepath.Join(dir, "logs", "tw4azfwbm3sairkx.open")))
	s := openShelf(t, func() (store.Store, error) { return store.OpenDisk(dir, nil) })
	s.await(2)
	rows, _ := s.rows("logs?name=ENDED")
	if len(rows) != 1 || rows[0].Game != "tally" || rows[0].Name != "ended" || rows[0].Ticks != 93 || rows[0].Players[0].Name != "ended" || rows[0].Damage != "" {
		t.Errorf("the search finds %+v", rows)
	}
}

// BenchmarkListMatches asks a data folder of 50,000 logs, each with 16 players.
func BenchmarkListMatches(b *testing.B) {
	const logs, lineUps = 50_000, 500
	dir := b.TempDir()
	thlogtest.Must(b, os.Mkdir(filepath.Join(dir, "logs"), 0o700))
	for lineUp := range lineUps {
		names := make([]string, 16)
		for i := range names {
			names[i] = fmt.Sprintf("Player %d of %d", i, lineUp)
		}
		log := matchOf(b, 3, thlogtest.Script{2: tally.End{}}, names...)
		for i := range logs / lineUps {
			thlogtest.Must(b, os.WriteFile(filepath.Join(dir, "logs", fmt.Sprintf("room-%d-%d.thlog", lineUp, i)), log, 0o600))
		}
	}
	s := openShelf(b, func() (store.Store, error) { return store.OpenDisk(dir, nil) })
	s.await(logs)
	for _, query := range []string{"limit=50", "limit=50&player=player+7+of+499", "limit=50&q=tally+499"} {
		b.Run(query, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				began := time.Now()
				w := s.get("logs?" + query)
				if times = append(times, time.Since(began)); bytes.Count(w.Body.Bytes(), []byte(`"room"`)) != 50 {
					b.Fatalf("%d %.200s", w.Code, w.Body)
				}
			}
			b.ReportMetric(slices.Min(times).Seconds()*1000, "best-ms")
			b.ReportMetric(slices.Max(times).Seconds()*1000, "worst-ms")
		})
	}
}
