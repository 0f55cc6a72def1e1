// Package godot holds the files of the client add-on for Godot 4, which is written in GDScript.
package godot

import "embed"

// Files has the folder addons/tickhall, as it goes into a project.
//
//go:embed addons/tickhall/*.gd addons/tickhall/internal/*.gd
var Files embed.FS
