//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A measure is a kind of figure. Its value is its key in JSON.
type measure string

const (
	roomCount measure = "rooms"
	cpu       measure = "cpu_us_per_client_s"
	natsCPU   measure = "nats_cpu_us_per_client_s"
	botCPU    measure = "bot_cpu_us_per_bot_s"
	botCount  measure = "bots_per_core"
	core      measure = "server_core_percent"
	loadCore  measure = "load_core_percent"
	restCore  measure = "other_processes_core_percent"
	memory    measure = "rss_mib"
	ownMemory measure = "anonymous_mib"
	down      measure = "down_bytes_per_client_s"
	up        measure = "up_bytes_per_client_s"
	patches   measure = "patches_per_client_s"
	sent      measure = "sent_per_client_s"
	taken     measure = "taken_per_client_s"
	refusals  measure = "refusals_per_client_s"
	tickRate  measure = "ticks_per_room_s"
	gapP99    measure = "patch_gap_ms_p99"
	ackP50    measure = "ack_ms_p50"
	ackP99    measure = "ack_ms_p99"

	heap        measure = "heap_mib"
	goroutines  measure = "goroutines"
	descriptors measure = "descriptors"
)

var titles = map[measure]string{
	roomCount: "Rooms", cpu: "CPU µs per client-second", natsCPU: "nats-server's CPU µs per client-second",
	botCPU: "CPU µs per bot-second", botCount: "Bots per core",
	core: "Server's core, %", loadCore: "Load's core, %", restCore: "Other processes, % of a core", memory: "Resident MiB",
	ownMemory: "Of that, not pages of files",
	down:      "Bytes down per client-second", up: "Bytes up per client-second", patches: "Patches a second",
	sent: "Messages sent a second", taken: "Messages taken a second", refusals: "Refusals a second", tickRate: "Ticks a second",
	gapP99: "Patch gap p99, ms", ackP50: "Command to ack p50, ms", ackP99: "Command to ack p99, ms",
	heap: "Live heap MiB", goroutines: "Goroutines", descriptors: "Descriptors",
}

// A reading is one run's figures.
type reading map[measure]float64

func (r reading) String() string {
	var parts []string
	for _, m := range []measure{roomCount, cpu, natsCPU, botCPU, core, memory, down, tickRate, gapP99, ackP99, loadCore, restCore, heap, goroutines, descriptors} {
		if v, ok := r[m]; ok {
			parts = append(parts, string(m)+"="+number(v))
		}
	}
	return strings.Join(parts, " ")
}

// A series is one server's readings, by round.
type series struct {
	name     string
	readings []reading
}

func (s series) of(m measure) (values sample) {
	for _, r := range s.readings {
		if v, ok := r[m]; ok {
			values = append(values, v)
		}
	}
	return values
}

// over divides round by round, since rounds differ more than neighbouring runs do.
func (s series) over(base series, m measure) sample {
	ratios := s.of(m)
	for i, v := range base.of(m) {
		ratios[i] /= v
	}
	return ratios
}

// A sample is one figure from each round.
type sample []float64

func (s sample) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// String gives the median, and the range if there is one.
func (s sample) String() string {
	if len(s) == 0 {
		return ""
	}
	lo, hi := number(slices.Min(s)), number(slices.Max(s))
	if lo == hi {
		return lo
	}
	return fmt.Sprintf("%s (%s to %s)", number(s.median()), lo, hi)
}

// number shows three digits, or all those before the point.
func number(v float64) string {
	switch size := math.Abs(v); {
	case size >= 999.5:
		digits := strconv.FormatFloat(v, 'f', 0, 64)
		for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
			digits = digits[:i] + "," + digits[i:]
		}
		return digits
	case size >= 99.95 || v == math.Trunc(v):
		return fmt.Sprintf("%.0f", v)
	case size >= 9.995:
		return fmt.Sprintf("%.1f", v)
	}
	return fmt.Sprintf("%.2f", v)
}

// A table is rows of cells, the heading first. It prints as Markdown that lines up.
type table [][]string

// tabulate gives each series a column and each measure a row.
func tabulate(title string, all []series, measures ...measure) table {
	t := table{{title}}
	for _, s := range all {
		t[0] = append(t[0], s.name)
	}
	for _, m := range measures {
		row := []string{titles[m]}
		for _, s := range all {
			row = append(row, s.of(m).String())
		}
		t = append(t, row)
	}
	return t
}

func (t table) String() string {
	widths := make([]int, len(t[0]))
	for _, row := range t {
		for i, cell := range row {
			widths[i] = max(widths[i], len([]rune(cell)))
		}
	}
	var b strings.Builder
	for n, row := range t {
		for i, cell := range row {
			fmt.Fprintf(&b, "| %-*s ", widths[i], cell)
		}
		b.WriteString("|\n")
		if n == 0 {
			for _, w := range widths {
				b.WriteString("|" + strings.Repeat("-", w+2))
			}
			b.WriteString("|\n")
		}
	}
	return b.String()
}

// A ratio is a headline figure.
type ratio struct {
	key, title string
	values     sample
}

func newReport(runs []series, details table, ratios ...ratio) report {
	r := report{tables: []table{details}, runs: runs, figures: map[string]float64{}}
	if len(ratios) > 0 {
		t := table{{"Ratio", "Median (range)"}}
		for _, x := range ratios {
			t, r.figures[x.key] = append(t, []string{x.title, x.values.String()}), x.values.median()
		}
		r.tables = append(r.tables, t)
	}
	return r
}
