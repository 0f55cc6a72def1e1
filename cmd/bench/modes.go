//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/tickhall/tickhall/cmd/bench/internal/load"
)

// checks show whether a run was fair: that the server did all its work, and had its core to itself.
var checks = []measure{tickRate, patches, sent, taken, loadCore, restCore}

func (b *bench) title() string { return fmt.Sprintf("%d rooms of %d", b.Rooms, roomSize) }

func (b *bench) compare(ctx context.Context) (report, error) {
	all, err := b.alternate(ctx, b.colyseus("idiomatic"), b.colyseus("tuned"), b.tickhall("Tickhall"), b.floor())
	if err != nil {
		return report{}, err
	}
	if b.Chart != "" {
		if err := os.WriteFile(b.Chart, drawChart(b.title(), all, "Tickhall"), 0o666); err != nil {
			return report{}, err
		}
	}
	idiomatic, tuned, tickhall, floor := all[0], all[1], all[2], all[3]
	return newReport(all,
		tabulate(b.title(), all, slices.Concat([]measure{cpu, memory, ownMemory, down, up, gapP99, ackP50, ackP99, core, refusals}, checks)...),
		ratio{"cpu_ratio_tuned", "CPU: tuned Colyseus ÷ Tickhall", tuned.over(tickhall, cpu)},
		ratio{"cpu_ratio_idiomatic", "CPU: idiomatic Colyseus ÷ Tickhall", idiomatic.over(tickhall, cpu)},
		ratio{"cpu_over_floor", "CPU: Tickhall ÷ floor", tickhall.over(floor, cpu)},
		ratio{"rss_ratio_tuned", "Memory: tuned Colyseus ÷ Tickhall", tuned.over(tickhall, memory)},
		ratio{"rss_ratio_idiomatic", "Memory: idiomatic Colyseus ÷ Tickhall", idiomatic.over(tickhall, memory)},
		ratio{"bytes_ratio_tuned", "Bytes down: tuned Colyseus ÷ Tickhall", tuned.over(tickhall, down)},
		ratio{"bytes_ratio_idiomatic", "Bytes down: idiomatic Colyseus ÷ Tickhall", idiomatic.over(tickhall, down)},
	), nil
}

func (b *bench) tls(ctx context.Context) (report, error) {
	secure, peer := b.tickhall("Tickhall, TLS"), b.colyseus("tuned")
	secure.start, peer.name, peer.start = b.serveTLS, "Colyseus, tuned, TLS", b.colyseusTLS
	all, err := b.alternate(ctx, b.tickhall("Tickhall"), secure, peer)
	if err != nil {
		return report{}, err
	}
	return newReport(all,
		tabulate(b.title(), all, slices.Concat([]measure{cpu, memory, down, up, gapP99, ackP99, core}, checks)...),
		ratio{"cpu_tls_over_plain", "CPU: Tickhall with TLS ÷ without", all[1].over(all[0], cpu)},
		ratio{"cpu_ratio_tuned_tls", "CPU with TLS: tuned Colyseus ÷ Tickhall", all[2].over(all[1], cpu)},
	), nil
}

// tenthOfHuge is blobs' preset huge with a tenth of its players, food and area.
const tenthOfHuge = `[games.blobs.presets.tenth]
size = {x = 6325, y = 6325}
view = {x = 1600, y = 900}
seats = 100
food = 1000
`

// scale sets a load beside one ten times its size, in rooms and in entities.
func (b *bench) scale(ctx context.Context) (report, error) {
	config := filepath.Join(b.dir, "tenth.toml")
	if err := os.WriteFile(config, []byte(tenthOfHuge), 0o600); err != nil {
		return report{}, err
	}
	arena := func(rooms int) trial {
		t := b.tickhall(fmt.Sprintf("arena, %d rooms", rooms))
		t.rooms = rooms
		return t
	}
	blobs := func(preset string, players int) trial {
		t := b.tickhall(fmt.Sprintf("blobs, %s players", number(float64(players))), "--config="+config)
		t.protocol, t.rooms, t.players = load.Tickhall{Game: "blobs", Preset: preset, OnChange: true}, 1, players
		return t
	}
	all, err := b.alternate(ctx, arena(8), arena(80), blobs("tenth", 100), blobs("huge", 1000))
	if err != nil {
		return report{}, err
	}
	return newReport(all,
		tabulate("Tickhall", all, slices.Concat([]measure{core, cpu, memory, down, gapP99, ackP99}, checks)...),
		ratio{"cpu_ratio_rooms", "CPU: ten times the rooms", all[1].over(all[0], core)},
		ratio{"rss_ratio_rooms", "Memory: ten times the rooms", all[1].over(all[0], memory)},
		ratio{"cpu_ratio_entities", "CPU: ten times the entities", all[3].over(all[2], core)},
		ratio{"rss_ratio_entities", "Memory: ten times the entities", all[3].over(all[2], memory)},
	), nil
}

// variants changes one thing at a time about Tickhall's run.
func (b *bench) variants(ctx context.Context) (report, error) {
	four, onChange := b.tickhall("Four rooms"), b.tickhall("Sent on change")
	four.rooms, onChange.protocol = 4, load.Tickhall{Game: "arena", OnChange: true}
	return b.beside(ctx, four, onChange, b.tickhall("Portable reader", "--portable-reader"))
}

func (b *bench) nats(ctx context.Context) (report, error) {
	t := b.tickhall("With --nats")
	t.start = b.serveNATS
	return b.beside(ctx, t)
}

func (b *bench) against(ctx context.Context) (report, error) {
	var trials []trial
	for _, binary := range b.Against {
		t := b.tickhall(binary)
		t.start = func(context.Context) (*server, error) { return b.serve(binary) }
		trials = append(trials, t)
	}
	return b.beside(ctx, trials...)
}

// beside runs some trials in turn with the usual one, and divides their CPU per client by its.
func (b *bench) beside(ctx context.Context, trials ...trial) (report, error) {
	all, err := b.alternate(ctx, append([]trial{b.tickhall("Default")}, trials...)...)
	if err != nil {
		return report{}, err
	}
	measures := []measure{cpu, core, memory, down, up, gapP99, ackP99}
	var ratios []ratio
	for _, s := range all[1:] {
		ratios = append(ratios, ratio{"cpu_over_default: " + s.name, "CPU per client: " + s.name + " ÷ default", s.over(all[0], cpu)})
		if len(s.of(natsCPU)) > 0 {
			measures = slices.Insert(measures, 1, natsCPU)
		}
	}
	return newReport(all, tabulate(b.title(), all, append(measures, checks...)...), ratios...), nil
}
