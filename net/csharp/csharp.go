// Package csharp holds the C# client, which docs/csharp.md describes, so that "tickhall new" can give it to a game.
package csharp

import "embed"

// Package has the folder Tickhall, which is the client laid out as a Unity package.
//
//go:embed Tickhall
var Package embed.FS
