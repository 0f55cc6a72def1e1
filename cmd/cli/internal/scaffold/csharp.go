package scaffold

import (
	"embed"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tickhall/tickhall/net/csharp"
)

//go:embed all:csharp
var csharpTemplate embed.FS

var csharpClient = Client{
	Write: func(dir string) error {
		program, err := fs.Sub(csharpTemplate, "csharp")
		if err == nil {
			err = os.CopyFS(filepath.Join(dir, "client"), program)
		}
		if err != nil {
			return err
		}
		return os.CopyFS(filepath.Join(dir, "client"), csharp.Package)
	},
	Hint: "And beside it, with .NET 8 or later, the C# client:\n\n  dotnet run --project client\n\n",
}
