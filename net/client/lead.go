package client

import (
	"slices"
	"sync"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/wire"
)

const (
	// leadWindow is how long a sample counts, and leadSamples how many are kept.
	leadWindow  = 10 * time.Second
	leadSamples = 128
	// firstPings are sent pingGap apart on a new link, so that they fall on all parts of a patch interval.
	firstPings = 8
	pingGap    = 19 * time.Millisecond
	// enoughSamples is as many as a window gets from pings alone.
	enoughSamples = int(leadWindow / beatEvery)
	// slipTicks is a fall in the samples that no network explains: the room has stood still, or has lost time.
	slipTicks = 20
)

// A lead estimates the tick on which a command sent now will reach the room. Each pong and each acknowledgement
// says which step was next when a message arrived, so it never has to guess how a round trip splits.
type lead struct {
	epoch time.Time

	mu      sync.Mutex
	samples []leadSample
	sent    []stamped
	// acks counts those that were timed since the last call of wantsPing.
	acks int
	// target and offset are in ticks, to be added to the time since the epoch. offset follows target gently.
	target, offset float64
	followed       time.Duration
}

type leadSample struct {
	at     time.Duration
	offset float64
}

type stamped struct {
	seq  uint64
	tick entity.Tick
	at   time.Duration
}

func inTicks(d time.Duration) float64 { return d.Seconds() * float64(entity.Second) }

func (l *lead) now() time.Duration { return time.Since(l.epoch) }

// reset is for a new link, which may lead to another machine.
func (l *lead) reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.samples, l.sent = nil, nil
}

// stamp notes a command that names its tick.
func (l *lead) stamp(seq uint64, tick entity.Tick) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sent = slices.DeleteFunc(l.sent, func(s stamped) bool { return s.seq == seq || s.seq+leadSamples < seq })
	l.sent = append(l.sent, stamped{seq, tick, l.now()})
}

// acked takes by how many ticks a command came early.
func (l *lead) acked(seq uint64, early int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.sent, func(s stamped) bool { return s.seq == seq }); i >= 0 {
		l.add(l.sent[i].at, float64(l.sent[i].tick)-float64(early))
		l.sent, l.acks = slices.Delete(l.sent, 0, i+1), l.acks+1
	}
}

// wantsPing is asked on each beat. It reports whether acknowledgements have left the link without enough samples.
func (l *lead) wantsPing() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	acks := l.acks
	l.acks = 0
	return acks == 0 || len(l.samples) < enoughSamples
}

// ponged takes the answer to a ping that was sent with the time in milliseconds.
func (l *lead) ponged(p wire.Pong) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(time.Duration(p.Time)*time.Millisecond, float64(p.Tick+1)+float64(p.Thousandths-p.Waited)/1000)
}

func (l *lead) add(sentAt time.Duration, next float64) {
	s := leadSample{sentAt, next - inTicks(sentAt)}
	if !slices.ContainsFunc(l.samples, func(old leadSample) bool { return old.offset < s.offset+slipTicks }) {
		l.samples = l.samples[:0]
	}
	l.samples = slices.DeleteFunc(l.samples, func(old leadSample) bool { return old.at < sentAt-leadWindow })
	l.samples = append(slices.Delete(l.samples, 0, max(len(l.samples)+1-leadSamples, 0)), s)

	var room [leadSamples]float64
	sorted := room[:0]
	for _, s := range l.samples {
		sorted = append(sorted, s.offset)
	}
	slices.Sort(sorted)
	// One hiccup must not hold the lead up for a whole window. The margin covers what few samples have not yet shown.
	n := len(sorted)
	usual := sorted[(n-1)*7/8]
	l.target = min(sorted[n-1], usual+(usual-sorted[0])/2+1) + 12/float64(max(n, firstPings))
	if n <= firstPings {
		l.offset = l.target
	}
}

// ahead is the time in ticks to predict to. A command sent now is meant for the first tick after it.
func (l *lead) ahead() (at float64, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now()
	passed := inTicks(now - l.followed)
	// Coming late costs a correction and coming early only a little delay, so the lead rises faster than it falls.
	l.offset += min(max(l.target-l.offset, -passed/20), passed/4)
	l.followed = now
	return inTicks(now) + l.offset, len(l.samples) > 0
}
