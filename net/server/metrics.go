package server

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tickhall/tickhall/internal/build"
	"github.com/tickhall/tickhall/net/server/internal/ws"
	"github.com/tickhall/tickhall/rooms"
)

// A figure is one gauge, or a counter if its name ends in "_total".
type figure struct {
	name, help string
	value      int64
}

// figures is the one table behind both /metrics and /api/stats.
func (s *Server) figures(h rooms.Stats) []figure {
	var queued int64
	for _, q := range s.hub.Queues() {
		queued += int64(q.Waiting)
	}
	return []figure{
		{"rooms", "Rooms running on this node.", h.Rooms},
		{"rooms_degraded", "Rooms whose patches are not waiting for the log.", h.Degraded},
		{"rooms_paused", "Rooms that stand still until their store takes their log again.", h.Paused},
		{"rooms_stuck", "Steps that have not returned, of rooms that are set aside by now too.", h.Stuck},
		{"rooms_aside", "Rooms that are set aside, in the whole cluster.", h.Aside},
		{"rooms_asleep", "Persistent rooms that sleep, in the whole cluster.", h.Asleep},
		{"rooms_ended", "Ended rooms whose last outputs wait for their hook.", h.Ended},
		{"outputs_waiting", "Outputs that their hook has not yet taken.", h.Outputs},
		{"clients", "Connections in the lobby or in a room, built-in bots included.", h.Clients},
		{"players", "Seats taken, by dropped players too.", h.Players},
		{"players_queued", "Players who wait in a queue. One node counts the whole cluster's.", queued},
		{"spectators", "Spectators in rooms.", h.Spectators},
		{"sockets", "WebSockets held, those that are closing included.", int64(s.transport.Open())},
		{"bots", "Built-in bots running in this process.", int64(s.bots.count())},
		{"ticks_total", "Ticks stepped.", h.Ticks},
		{"ticks_late_total", "Ticks run more than a tick after their deadline.", h.TicksLate},
		{"ticks_dropped_total", "Ticks given up after a stall.", h.TicksDropped},
		{"received_messages_total", "Messages from clients.", h.MessagesIn},
		{"received_bytes_total", "Payload bytes from clients.", h.BytesIn},
		{"sent_messages_total", "Messages to clients.", h.MessagesOut},
		{"sent_bytes_total", "Payload bytes to clients.", h.BytesOut},
		{"commands_total", "Commands given to a game.", h.Commands},
		{"commands_refused_total", "Commands refused by a limit or by the game.", h.Refusals},
		{"patches_skipped_total", "Patches not sent to a slow reader.", h.Skipped},
		{"desyncs_total", "Checksum mismatches that clients reported.", h.Desyncs},
		{"joins_total", "Players seated.", h.Joins},
		{"drops_total", "Seated players who lost their link.", h.Drops},
		{"reconnects_total", "Seats resumed.", h.Reconnects},
		{"clients_ejected_total", "Clients that the lobby or a room closed for breaking the protocol or a limit.", h.Ejected},
		{"room_panics_total", "Rooms ended by a panic in their game.", h.Panics},
		{"rooms_resumed_total", "Rooms loaded from a log.", h.Resumed},
		{"rooms_set_aside_total", "Times that this node set a room aside.", h.SetAside},
		{"log_gaps_total", "Stretches of play that were not recorded.", h.LogGaps},
		{"strings_changed_total", "Strings that a game wrote, and that were cut or were not UTF-8.", h.StringsChanged},
		{"spawns_refused_total", "Spawns that the limit on entities turned away.", h.SpawnsRefused},
	}
}

// stats gives the monitor the metrics as one JSON object.
func (s *Server) stats(context.Context, *http.Request) (any, error) {
	h := s.hub.Stats()
	out := map[string]any{
		"node": s.cfg.Store.NodeID(), "version": build.Version(), "time_ms": time.Now().UnixMilli(), "ready": s.hub.Ready() == nil,
		"tick_seconds_count": h.TickTime.Count, "tick_seconds_sum": h.TickTime.Sum,
	}
	for _, f := range s.figures(h) {
		out[f.name] = f.value
	}
	return out, nil
}

// metricsHandler has a registry of its own, so that several servers can share a process.
func (s *Server) metricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		prometheus.CollectorFunc(s.collect),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	// A compressor would hold more memory than a hundred connections do.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
}

// collect reads the counts when they are scraped, so no tick touches a Prometheus type.
func (s *Server) collect(out chan<- prometheus.Metric) {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("tickhall_"+name, help, labels, nil)
	}
	h := s.hub.Stats()
	for _, f := range s.figures(h) {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(f.name, "_total") {
			kind = prometheus.CounterValue
		}
		out <- prometheus.MustNewConstMetric(describe(f.name, f.help), kind, float64(f.value))
	}
	cut := describe("sockets_cut_total", "WebSockets refused or closed by the transport.", "cause")
	for cause := range ws.Causes {
		out <- prometheus.MustNewConstMetric(cut, prometheus.CounterValue, float64(s.transport.Cut(cause)), cause.String())
	}
	out <- prometheus.MustNewConstHistogram(describe("tick_seconds", "How long ticks took, reading and sending included."),
		h.TickTime.Count, h.TickTime.Sum, h.TickTime.Buckets)
	out <- prometheus.MustNewConstMetric(describe("build_info", "Always 1.", "version"), prometheus.GaugeValue, 1, build.Version())
}
