//go:build !linux || !(amd64 || arm64)

package ws

import "net"

// detach leaves every connection in Go's poller here.
func detach(net.Conn) (link, error) { return nil, nil }
