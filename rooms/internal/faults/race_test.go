//go:build race

package faults

// The race detector makes each seed about ten times as dear.
const defaultSeeds = 12
