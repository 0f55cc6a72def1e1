//go:build tickhall_module

package engine

// InModule is true in a game's WebAssembly module, from which the assets that are not public have been erased.
const InModule = true
