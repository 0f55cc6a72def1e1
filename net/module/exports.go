//go:build tickhall_module

package module

import (
	"unsafe"

	"github.com/tickhall/tickhall/net/module/internal/host"
	"github.com/tickhall/tickhall/sim"
)

var running *host.Host

// Host makes a game the one that the module runs.
func Host(game *sim.Game) { running = host.New(game) }

// The page reads and writes the module's memory, so these two give addresses. The host keeps both buffers alive.

//go:wasmexport input
func input(size int32) unsafe.Pointer {
	return unsafe.Pointer(unsafe.SliceData(running.Input(int(size))))
}

//go:wasmexport call
func call(method int32) unsafe.Pointer {
	return unsafe.Pointer(unsafe.SliceData(running.Call(host.Method(method))))
}
