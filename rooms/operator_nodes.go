package rooms

import (
	"context"
	"sync"
	"time"

	"github.com/tickhall/tickhall/internal/build"
)

// NodeInfo is what a node says of itself. Of one that does not answer, only the ID, the URL and the load that it last announced are known.
type NodeInfo struct {
	ID       string `json:"id"`
	URL      string `json:"url,omitempty"` // where clients reach it, in a cluster
	Version  string `json:"version,omitempty"`
	Answered bool   `json:"answered"`
	Draining bool   `json:"draining"`
	Problem  string `json:"problem,omitempty"` // why it is not ready, or did not answer
	TimeMs   int64  `json:"timeMs"`            // its clock when it read the counters, in Unix milliseconds

	Rooms   int64 `json:"rooms"`
	Players int64 `json:"players"`
	Clients int64 `json:"clients"`
	Outputs int64 `json:"outputs"` // that wait for their hook

	// These count from the node's start. TickSeconds is the time that TicksTimed ticks took.
	TicksLate   int64   `json:"ticksLate"`
	Desyncs     int64   `json:"desyncs"`
	Panics      int64   `json:"panics"`
	BytesIn     int64   `json:"bytesIn"`
	BytesOut    int64   `json:"bytesOut"`
	TicksTimed  uint64  `json:"ticksTimed"`
	TickSeconds float64 `json:"tickSeconds"`

	Queues []QueueInfo `json:"queues"`
	// Troubled lists up to 500 of its rooms that are paused, stuck or degraded, or have outputs waiting.
	Troubled []Info `json:"troubled"`
}

const (
	// maxTroubled keeps a report within one message between nodes.
	maxTroubled = 500
	// reportWait is short, so that a frozen node does not make the news of the others old.
	reportWait = time.Second
)

// Nodes asks every node how it is, and lists them in order of ID. It waits a second at most for one that does not answer.
func (o Operator) Nodes(ctx context.Context) ([]NodeInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, reportWait)
	defer cancel()
	nodes, err := o.h.dir.Nodes(ctx)
	if err != nil {
		return nil, public(err)
	}
	infos := make([]NodeInfo, len(nodes))
	var asking sync.WaitGroup
	for i, n := range nodes {
		asking.Go(func() {
			info := NodeInfo{ID: n.ID, Draining: n.Draining, Rooms: int64(n.Rooms), Clients: int64(n.Clients), Queues: []QueueInfo{}, Troubled: []Info{}}
			if n.ID == o.h.dir.Node {
				info = o.h.report()
			} else if result, err := o.forward(ctx, n.ID, operation{Report: true}); err != nil {
				info.Problem = err.Error()
			} else if result.Node != nil {
				info = *result.Node
			}
			info.URL = n.URL
			infos[i] = info
		})
	}
	asking.Wait()
	return infos, nil
}

func (h *Hub) report() NodeInfo {
	s := h.Stats()
	info := NodeInfo{
		ID: h.dir.Node, Version: build.Version(), Answered: true, Draining: h.draining.Load() || h.stopping.Load(), TimeMs: time.Now().UnixMilli(),
		Rooms: s.Rooms, Players: s.Players, Clients: s.Clients, Outputs: s.Outputs,
		TicksLate: s.TicksLate, Desyncs: s.Desyncs, Panics: s.Panics, BytesIn: s.BytesIn, BytesOut: s.BytesOut,
		TicksTimed: s.TickTime.Count, TickSeconds: s.TickTime.Sum,
		Queues: append([]QueueInfo{}, h.Queues()...), Troubled: []Info{},
	}
	if err := h.Ready(); err != nil {
		info.Problem = err.Error()
	}
	for _, r := range h.Rooms() {
		if (r.Status != StatusRunning || r.Degraded || r.Outputs > 0) && len(info.Troubled) < maxTroubled {
			info.Troubled = append(info.Troubled, r)
		}
	}
	return info
}
