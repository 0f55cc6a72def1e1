//go:build !linux || !(amd64 || arm64)

package sock

import (
	"context"
	"net"
)

// Detach returns nil, so nothing below is ever called for a socket.
func Detach(net.Conn) (*Socket, error) { return nil, nil }

// Finish frees the socket.
func (*Socket) Finish(context.Context) {}

func (*Socket) receive([]byte) (int, int64, bool) { return 0, 0, false }
func (*Socket) send([]byte) (int, bool)           { return 0, false }
func (*Batch) receiveAll([]*Socket)               {}
func (*Batch) sendAll([]*Socket) int              { return 0 }
