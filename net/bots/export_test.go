package bots

import (
	"time"

	"github.com/tickhall/tickhall/net/client"
)

// Delay slows a connection by so much each way.
func Delay(conn client.Conn, lag, jitter time.Duration) client.Conn { return delay(conn, lag, jitter) }
