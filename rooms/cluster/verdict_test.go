package cluster

import (
	"testing"
	"time"
)

func TestVerdictOnALease(t *testing.T) {
	now := time.Now()
	ago := func(ms int) time.Time {
		if ms == 0 {
			return time.Time{}
		}
		return now.Add(-time.Duration(ms) * time.Millisecond)
	}
	// Each time is in milliseconds before now, and 0 means never.
	for _, c := range []struct {
		name                                    string
		term, renewed, answered, absent, steady int
		want                                    bool
	}{
		{name: "silent within its term", term: 1500, renewed: 1499},
		{name: "silent for its term", term: 1500, renewed: 1500, want: true},
		{name: "answers pings", term: 1500, renewed: 9999, answered: 400},
		{name: "answers pings and never renews", term: 1500, renewed: 10000, answered: 400, want: true},
		{name: "has stopped answering", term: 1500, renewed: 5000, answered: 1500, want: true},
		{name: "disconnected", term: 1500, renewed: 1000, absent: 500, want: true},
		{name: "between two servers", term: 1500, renewed: 1400, absent: 499},
		{name: "the judge had trouble", term: 1500, renewed: 60000, steady: 1499},
		{name: "the judge has recovered", term: 1500, renewed: 60000, steady: 1500, want: true},
		{name: "no term, and disconnected", renewed: 2999, absent: 2000},
		{name: "no term, and silent", renewed: 3000, want: true},
		{name: "no term, after the judge's trouble", renewed: 60000, steady: 4999},
	} {
		l := lease{answered: ago(c.answered), absentSince: ago(c.absent)}
		l.heard, l.TermMillis = ago(c.renewed), int64(c.term)
		if got := l.expired(now, ago(c.steady)); got != c.want {
			t.Errorf("%s: expired is %v", c.name, got)
		}
	}
}
