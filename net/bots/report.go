package bots

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Report is what a run saw. Counts cover the whole run. Rates and times cover the Seconds from when every bot had
// arrived until the time was up, and bytes are those of messages, without WebSocket and TCP framing.
type Report struct {
	Clients int `json:"clients"`
	Joined  int `json:"joined"`
	Rooms   int `json:"rooms"`
	// Errors counts bots that did not get a seat, or lost it. Failures says why, most common first.
	Errors   int       `json:"errors"`
	Failures []Failure `json:"failures,omitempty"`

	Checks     int64 `json:"checks"`  // checksums compared
	Desyncs    int64 `json:"desyncs"` // those that differed, and patches that did not fit
	Reconnects int64 `json:"reconnects"`
	Refusals   int64 `json:"refusals"` // commands refused, as for a cooldown; no error
	// LostTicks is the furthest that any bot saw its room's tick go back, as it can after a crash.
	LostTicks int64 `json:"lost_ticks"`

	Seconds float64 `json:"seconds"`
	// For one client in one second.
	Patches    float64 `json:"patches_per_client_s"`
	DownBytes  float64 `json:"down_bytes_per_client_s"`
	UpBytes    float64 `json:"up_bytes_per_client_s"`
	UpMessages float64 `json:"up_messages_per_client_s"`

	// Milliseconds between two patches during play, across a lost link too. A room with nothing to say sends none.
	PatchGapP50 float64 `json:"patch_gap_ms_p50"`
	PatchGapP99 float64 `json:"patch_gap_ms_p99"`
	PatchGapMax float64 `json:"patch_gap_ms_max"`
	// Milliseconds from sending a command to getting the patch that acknowledges it.
	InputLatencyP50 float64 `json:"input_latency_ms_p50"`
	InputLatencyP99 float64 `json:"input_latency_ms_p99"`

	// Prediction is nil unless the bots predict.
	*Prediction
}

// Prediction is how well the bots' clients foresaw their own entities.
type Prediction struct {
	// PredictedTicks counts the ticks that were run ahead of a room, each once for each bot.
	PredictedTicks int64 `json:"predicted_ticks"`
	// In units, how far a patch moved a bot's predicted entities at most. Teleports are left out.
	PredictionErrorP99 float64 `json:"prediction_error_p99"`
	PredictionErrorMax float64 `json:"prediction_error_max"`
}

// A Failure is one cause, and the number of bots that it ended.
type Failure struct {
	Bots  int    `json:"bots"`
	Cause string `json:"cause"`
}

// Err is nil if every bot got a seat, kept it and saw no mismatch.
func (r Report) Err() error {
	var errs []error
	for _, f := range r.Failures {
		errs = append(errs, fmt.Errorf("%d of %d bots: %s", f.Bots, r.Clients, f.Cause))
	}
	if r.Desyncs > 0 {
		errs = append(errs, fmt.Errorf("a bot's view did not match the server's, %d times", r.Desyncs))
	}
	return errors.Join(errs...)
}

// maxCauses bounds a report, since a cause may hold something of one bot's own.
const maxCauses = 8

// ownPort matches the local address in a socket's error, which would make each bot's cause a different one.
var ownPort = regexp.MustCompile(`\S+:\d+->`)

// A tally is where all the bots of a run count.
type tally struct {
	clients   int
	predicts  bool
	measuring atomic.Bool

	checks, desyncs, reconnects, refusals, lostTicks atomic.Int64
	patches, bytesDown, bytesUp, messagesUp          atomic.Int64
	gaps, latencies                                  histogram
	predictedTicks                                   atomic.Int64
	misses                                           histogram // with a unit as a second

	mu             sync.Mutex
	joined, seated int
	rooms          map[string]bool
	causes         map[string]int
	counted        time.Time // up to when the next two are
	seconds        float64
	clientSeconds  float64
}

// change counts the time so far, and then calls f.
func (t *tally) change(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if passed := now.Sub(t.counted).Seconds(); t.measuring.Load() {
		t.seconds += passed
		t.clientSeconds += passed * float64(t.seated)
	}
	if t.counted = now; t.rooms == nil {
		t.rooms, t.causes = map[string]bool{}, map[string]int{}
	}
	f()
}

func (t *tally) start()  { t.change(func() { t.measuring.Store(true) }) }
func (t *tally) stop()   { t.change(func() { t.measuring.Store(false) }) }
func (t *tally) unseat() { t.change(func() { t.seated-- }) }

func (t *tally) seat(room string) {
	t.change(func() { t.joined, t.seated, t.rooms[room] = t.joined+1, t.seated+1, true })
}

// enter counts the room of a bot that has had a seat before.
func (t *tally) enter(room string) { t.change(func() { t.rooms[room] = true }) }

func (t *tally) fail(how string, err error) {
	cause := how + ": " + ownPort.ReplaceAllString(err.Error(), "")
	t.change(func() {
		if t.causes[cause] == 0 && len(t.causes) >= maxCauses {
			cause = how + ", for other causes"
		}
		t.causes[cause]++
	})
}

func (t *tally) report() (r Report) {
	t.change(func() {
		rate := func(n *atomic.Int64) float64 {
			if t.clientSeconds == 0 {
				return 0
			}
			return rounded(float64(n.Load()) / t.clientSeconds)
		}
		r = Report{
			Clients: t.clients, Joined: t.joined, Rooms: len(t.rooms), Seconds: rounded(t.seconds),
			Checks: t.checks.Load(), Desyncs: t.desyncs.Load(), Reconnects: t.reconnects.Load(),
			Refusals: t.refusals.Load(), LostTicks: t.lostTicks.Load(),
			Patches: rate(&t.patches), DownBytes: rate(&t.bytesDown), UpBytes: rate(&t.bytesUp), UpMessages: rate(&t.messagesUp),
			PatchGapP50: t.gaps.quantile(0.5), PatchGapP99: t.gaps.quantile(0.99), PatchGapMax: t.gaps.quantile(1),
			InputLatencyP50: t.latencies.quantile(0.5), InputLatencyP99: t.latencies.quantile(0.99),
		}
		if t.predicts {
			r.Prediction = &Prediction{t.predictedTicks.Load(), t.miss(0.99), t.miss(1)}
		}
		for _, cause := range slices.Sorted(maps.Keys(t.causes)) {
			r.Errors += t.causes[cause]
			r.Failures = append(r.Failures, Failure{t.causes[cause], cause})
		}
	})
	slices.SortStableFunc(r.Failures, func(a, b Failure) int { return cmp.Compare(b.Bots, a.Bots) })
	return r
}

func rounded(x float64) float64 { return math.Round(x*100) / 100 }

func raise(highest *atomic.Int64, n int64) {
	for old := highest.Load(); n > old && !highest.CompareAndSwap(old, n); {
		old = highest.Load()
	}
}

// A histogram's buckets grow by half a percent, from a tenth of a millisecond to over two minutes.
const (
	shortest     = 100 * time.Microsecond
	bucketGrowth = 1.005
	buckets      = 2850
)

type histogram struct {
	counts  [buckets]atomic.Uint64
	longest atomic.Int64
}

func (h *histogram) add(d time.Duration) {
	i := math.Ceil(math.Log(float64(max(d, shortest))/float64(shortest)) / math.Log(bucketGrowth))
	h.counts[min(int(i), buckets-1)].Add(1)
	raise(&h.longest, int64(d))
}

// quantile is in milliseconds, and errs upwards.
func (h *histogram) quantile(q float64) float64 {
	total := uint64(0)
	for i := range h.counts {
		total += h.counts[i].Load()
	}
	d, seen := float64(h.longest.Load()), uint64(0)
	for i := range buckets - 1 {
		if seen += h.counts[i].Load(); float64(seen) >= q*float64(total) {
			d = min(d, float64(shortest)*math.Pow(bucketGrowth, float64(i)))
			break
		}
	}
	return rounded(d / float64(time.Millisecond))
}
