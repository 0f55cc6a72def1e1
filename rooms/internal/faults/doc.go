// Package faults holds only tests. They check one rule from outside: no single
// fault undoes anything that a player was shown or a back end was told.
//
// Players and a back end use a service while faults strike it, and a witness
// writes down all that they learn. Afterwards the rooms' logs are replayed, and
// must hold every one of those facts. The service is either a simulation of
// hubs, store and links on a fake clock, or real processes with real sockets.
package faults
