package rooms

import "time"

// A bucket is a token bucket that is kept as one time: when all that it has been
// charged would be paid off at its rate. It runs on the time that a tick has read
// already, so a message costs neither a lock nor a look at the clock.
type bucket struct {
	paidUntil time.Duration
	// Until creditUntil, charges may be dated back by up to credit.
	credit, creditUntil time.Duration
}

const (
	// maxCredit bounds what a silence can excuse.
	maxCredit = 30 * time.Second
	// creditLasts is long enough to receive and read what piled up.
	creditLasts = 5 * time.Second
)

// debt is how far the charges so far reach beyond now.
func (b *bucket) debt(now time.Duration) time.Duration { return b.paidUntil - now }

func (b *bucket) charge(now, cost time.Duration) {
	if now < b.creditUntil {
		now -= b.credit
	}
	b.paidUntil = max(b.paidUntil, now) + cost
}

// take charges the cost, unless that would leave a debt of more than burst.
func (b *bucket) take(now, cost, burst time.Duration) bool {
	was := b.paidUntil
	if b.charge(now, cost); b.debt(now) > burst {
		b.paidUntil = was
		return false
	}
	return true
}

// allow lets what might have been sent during a silence, which has just ended, come at once.
func (b *bucket) allow(now, silence time.Duration) {
	if silence = min(silence, maxCredit); silence >= b.credit || now >= b.creditUntil {
		b.credit, b.creditUntil = silence, now+creditLasts
	}
}

// excuse is allow for a silence that began on an earlier connection.
func (b *bucket) excuse(now, silence time.Duration) {
	b.allow(now, silence)
	b.paidUntil -= min(silence, maxCredit)
}
