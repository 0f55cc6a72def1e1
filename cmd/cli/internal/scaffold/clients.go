package scaffold

// A Client is a program that plays the new game.
type Client struct {
	// Write adds it to the game's folder.
	Write func(dir string) error
	// Hint says how to run it, and ends in an empty line.
	Hint string
}

// Clients has an entry for each value of --client. Every game has the web page.
var Clients = map[string]Client{
	"web":    {Write: func(string) error { return nil }},
	"godot":  {Write: writeGodot, Hint: godotHint},
	"csharp": csharpClient,
}
