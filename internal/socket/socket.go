// Package socket declares the connections that rooms poll. Package net/server
// implements them on WebSockets and on pipes.
package socket

import "time"

// A Conn is one client's link, carrying whole messages. It has one owner at a
// time, the goroutine whose [Poller] holds it, and only that goroutine calls
// its methods. None of them may block.
type Conn interface {
	// Send queues one message, and does not keep msg. After a close it does
	// nothing.
	Send(msg []byte)
	// Unsent is the number of bytes queued that the operating system has not
	// yet taken. It is called before every patch, so it must be cheap.
	Unsent() int
	// Close sends what is queued if it can, then the code and the reason, and
	// frees the link within a bounded time whatever the peer does. The owner
	// removes the Conn from its Poller first and never uses it again. Every
	// accepted Conn is closed exactly once, even one that reported its own end.
	Close(code int, reason string)
}

// A Receiver gets what a [Poller] reads from one [Conn]. Its methods are
// called only from within Poll, and may call Add, Remove, Send and Close.
type Receiver interface {
	// Receive gets one message, which is valid until it returns. It arrived
	// about age before this Poll, and no earlier than the Poll before.
	Receive(msg []byte, age time.Duration)
	// Closed reports, after the last message, that the link has ended. The
	// code is the peer's close code, wire.CloseLimit if the transport ended the
	// link for a limit, or else 0.
	Closed(code int)
}

// A Poller reads the connections of one owner: the lobby, or a room. Only the
// owner calls its methods, and none of them may block.
type Poller interface {
	// Add makes the caller the owner of c. What c received while it had no
	// owner, its end included, is delivered by the next Poll.
	Add(c Conn, r Receiver)
	// Remove gives c up. From then on, even within the current Poll, its
	// Receiver is not called. Messages already read and bytes not yet sent
	// stay with c, in order, for its next owner.
	Remove(c Conn)
	// Poll delivers what has arrived, a bounded amount for each Conn, and
	// sends what is queued. The owner calls it at least 20 times a second for
	// as long as it holds any Conn.
	Poll()
	// Cork lets the Poller hold back what is sent until Uncork, so that many
	// messages leave for the price of one. Poll does so by itself.
	Cork()
	Uncork()
	// Close frees the Poller, which by then holds no Conn.
	Close()
}
