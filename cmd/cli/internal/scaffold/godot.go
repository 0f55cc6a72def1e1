package scaffold

import (
	"embed"
	"os"
	"path/filepath"

	"github.com/tickhall/tickhall/net/godot"
)

//go:embed godot
var godotProject embed.FS

const godotHint = "Then open godot/project.godot in Godot 4.6 and press Play. After a change to the game's types, run:\n\n" +
	"  go run . types --lang gdscript > godot/coins_game.gd\n\n"

func writeGodot(dir string) error {
	if err := os.CopyFS(dir, godotProject); err != nil {
		return err
	}
	project := filepath.Join(dir, "godot")
	if err := os.WriteFile(filepath.Join(project, ".gitignore"), []byte(".godot/\n"), 0o666); err != nil {
		return err
	}
	return os.CopyFS(project, godot.Files)
}
