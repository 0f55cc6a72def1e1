// Package rooms runs matches: the 60 Hz loop, seats, each client's view, the
// lobby, matchmaking and recovery.
//
// A [Hub] holds one node's rooms. It opens no socket and no file of its own:
// it polls the connections that it is given, and keeps logs and the room
// directory in a store, so one machine and a cluster run the same code. Programs
// get their Hub from package net/server.
//
// One goroutine owns each room, and one owns the lobby. Others talk to them by
// message. Neither ever waits on a socket, a disk or a hook.
package rooms
