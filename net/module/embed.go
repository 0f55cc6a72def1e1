//go:build !tickhall_module

package module

import (
	"io/fs"

	"github.com/tickhall/tickhall/internal/modules"
)

// Embed gives the program's servers the modules that were built with it. It returns true, so that it can initialise a variable.
func Embed(files fs.FS) bool {
	modules.Embedded = files
	return true
}
