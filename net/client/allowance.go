package client

import (
	"cmp"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"
	"golang.org/x/time/rate"

	"github.com/tickhall/tickhall/internal/wire"
)

const (
	closeTooBig = int(websocket.StatusMessageTooBig)
	// leastTooBig keeps a mistaken close from teaching the client a limit under which it could not even resume.
	leastTooBig = 512

	// These are assumed of a server that does not state its own.
	usualRate, usualBurst = 120, 240
	// beatRate is the messages a second that are set aside for pings and checks, which never wait.
	beatRate = 3
)

// An allowance is what the server at the other end of a link lets a client send.
type allowance struct {
	limits wire.Limits
	// pace is for commands and requests. It has half of the server's burst, since a network bunches messages.
	pace *rate.Limiter
}

// newAllowance takes the stated limits, and the size of a message that has proved too big, or 0.
func newAllowance(limits wire.Limits, tooBig int) *allowance {
	if tooBig > 0 {
		limits.Message = min(cmp.Or(limits.Message, tooBig), tooBig-1)
	}
	stated := float64(cmp.Or(max(limits.Rate, 0), usualRate))
	burst := max(cmp.Or(limits.Burst, usualBurst)/2, 1)
	return &allowance{limits, rate.NewLimiter(rate.Limit(max(0.95*stated-beatRate, stated/4)), burst)}
}

// delay is how long it will be until a message may go.
func (a *allowance) delay(now time.Time) time.Duration {
	lack := 1 - a.pace.TokensAt(now)
	if lack <= 0 {
		return 0
	}
	return time.Duration(lack/float64(a.pace.Limit())*float64(time.Second)) + time.Microsecond
}

func (a *allowance) checkSize(size int) error {
	if most := a.limits.Message; most > 0 && size > most {
		return &Error{Code: wire.CodeTooLarge, Message: fmt.Sprintf("the message has %d bytes, and the most that the server takes is %d", size, most)}
	}
	return nil
}

// checkChat refuses a long line as the server would, had it been able to read it.
func checkChat(limits wire.Limits, text string) error {
	if n := utf8.RuneCountInString(text); limits.Chat > 0 && n > limits.Chat {
		return &Error{Code: wire.CodeBadChat, Message: fmt.Sprintf("the line has %d characters, and the most allowed is %d", n, limits.Chat)}
	}
	return nil
}

// learnTooBig is for a link that was closed over a message's size, as by a proxy with a limit of its own. Whichever
// message that was, the largest was too big.
func (c *Client) learnTooBig(l *link) {
	if size := l.largest.Load(); size > leastTooBig {
		c.tooBig.Store(size)
	}
}
