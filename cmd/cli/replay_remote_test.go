package cli_test

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/cmd/cli"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/internal/thlog/thlogtest"
	"github.com/tickhall/tickhall/rooms/cluster"
	"github.com/tickhall/tickhall/rooms/store"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/testdata/tally"
)

func TestReplayReadsACluster(t *testing.T) {
	url := testbed.StartNATS(t, 1).URL()
	r := newReplayer(t)
	data := r.record("file.thlog", 700, thlogtest.Script{5: tally.Add{N: 9}})
	var node store.Store
	testbed.Until(t, func() (err error) {
		node, err = cluster.Open(t.Context(), cluster.Config{URL: url})
		return err
	})
	defer node.Close()
	log, err := node.Claim(t.Context(), "room-1", 1)
	thlogtest.Must(t, err)
	defer log.Close()
	thlogtest.Must(t, log.Append(t.Context(), storage.Chunk{Kind: storage.Segment, Data: data}))

	t.Setenv("TICKHALL_NATS", url)
	r.run("verify", 0, "ok    room-1: tally, 700 ticks")
	r.run("verify room-2", 1, "not found")
	r.run("info room-1", 0, "ticks 0 to 700")
	r.run("dump room-1 --tick 650", 0, `"total": 9`)
	r.run("diff room-1 file.thlog", 0)
	r.run("export room-1", 0, "room-1.thlog")
	if exported, _ := os.ReadFile("room-1.thlog"); !bytes.Equal(exported, data) {
		t.Fatal("the exported file is not the log")
	}
	r.run("export room-1", 1, "exists")
}

func TestReplayViewServesOnlyItsLink(t *testing.T) {
	r := newReplayer(t)
	r.save("letter.thlog", []byte("Dear all"))
	r.run("view letter.thlog", 1, "not a Tickhall log")

	r.record("a.thlog", 10, nil)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stdout, w := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer w.Close()
		status <- cli.Run(ctx, cli.App{Games: []*sim.Game{r.game}}, []string{"replay", "view", "a.thlog"}, w, io.Discard)
	}()
	link, err := bufio.NewReader(stdout).ReadString('\n')
	thlogtest.Must(t, err)
	link = strings.TrimSpace(link)
	root := link[:strings.LastIndex(link[:len(link)-1], "/")+1]
	for url, want := range map[string]int{link: http.StatusOK, root: http.StatusNotFound, root + "ws": http.StatusNotFound} {
		response, err := http.Get(url)
		thlogtest.Must(t, err)
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("%s gives %s", url, response.Status)
		}
	}
	if stop(); <-status != 0 {
		t.Fatal("stopping the viewer is a failure")
	}
}
