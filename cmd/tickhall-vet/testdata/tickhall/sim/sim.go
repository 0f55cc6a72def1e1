package sim

type World struct{}

type Game struct {
	NewBot func() any
}

type Levels struct {
	Choose func() string
}

func RegisterAsset[T any](g *Game, parse func([]byte) T) {}
