// Tickhall-vet finds code in a game that would make two runs of the same match
// differ, and so break replay and recovery. Give it the packages that hold the
// game's rules, in either way:
//
//	tickhall-vet ./game/...
//	go vet -vettool=$(which tickhall-vet) ./game/...
//
// It reports, each with its fix: ranging over a map, the clock, global random
// numbers, floating point, goroutines and select, and writes to package
// variables.
//
// It checks what a step can reach. That starts with the functions that take a
// *sim.World, take or return a *sim.Game, or are handed to package sim. From
// there it follows functions, methods, types and the values of variables through
// the game's own module. It does not follow pointers, or look inside other
// modules. So back-end hooks, bots, main and tests may use the clock.
//
// To exempt code that a step does reach, give a reason in a comment on the line,
// above the statement or declaration, or above the package clause for a whole
// file. What only that code calls is exempt too.
//
//	//tickhall:ignore a sum has no order
package main

import "golang.org/x/tools/go/analysis/singlechecker"

func main() { singlechecker.Main(analyzer) }
