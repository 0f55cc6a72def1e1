package ws

import (
	"strings"
	"testing"
	"time"

	"github.com/tickhall/tickhall/net/server/internal/wstest"
)

func TestAMessageIsDatedByItsArrival(t *testing.T) {
	onEveryPath(t, roomy, func(t *testing.T, r *rig) {
		peer, e := r.dial()
		// The kernel takes a moment to start dating packets.
		wstest.Eventually(t, "a message with an age", func() bool {
			r.Poll()
			time.Sleep(20 * time.Millisecond)
			sent, had := time.Now(), len(e.ages)
			if _, err := peer.Write(wstest.Message([]byte("now"))); err != nil {
				t.Fatal(err)
			}
			time.Sleep(20 * time.Millisecond)
			if r.Poll(); len(e.ages) != had+1 {
				return false
			}
			if age := e.ages[had]; age > time.Since(sent)+time.Millisecond {
				t.Fatalf("a message that was sent %v ago is %v old", time.Since(sent), age)
			}
			return e.ages[had] >= 15*time.Millisecond
		})
	})
}

func TestMessagesOfOneReadAreSpreadOverItsWindow(t *testing.T) {
	r := newRig(t, roomy, "native")
	e := r.own(&Conn{t: r.Transport, link: &dripping{[]byte(strings.Repeat(string(wstest.Message([]byte("one"))), 3)), 100}, greeted: true})
	time.Sleep(30 * time.Millisecond)
	r.Poll()
	if a := e.ages; len(a) != 3 || a[2] != 0 || a[1] < 9*time.Millisecond || a[0] != 2*a[1] {
		t.Errorf("ages: %v", a)
	}
}
