package tiled

import "github.com/tickhall/tickhall/entity/fixed"

// space relates three kinds of coordinates: the screen's pixels, the map's pixels, and the game's
// units. The first two differ only on an isometric map, whose cells are diamonds on the screen.
type space struct {
	isometric     bool
	width, height int64 // of a cell on the screen
	unit          int64 // in the map's pixels
}

// cell returns the size of a cell in the map's pixels.
func (s space) cell() fixed.Vec {
	if s.isometric {
		return fixed.V(s.height, s.height)
	}
	return fixed.V(s.width, s.height)
}

func (s space) scaled(pixels fixed.Vec) fixed.Vec {
	return fixed.Vec{X: pixels.X.DivInt(s.unit), Y: pixels.Y.DivInt(s.unit)}
}

func (s space) toScreen(v fixed.Vec) fixed.Vec {
	if !s.isometric {
		return v
	}
	return fixed.Vec{X: mulDiv(v.X.Sub(v.Y), s.width, 2*s.height), Y: v.X.Add(v.Y).DivInt(2)}
}

func (s space) fromScreen(v fixed.Vec) fixed.Vec {
	if !s.isometric {
		return v
	}
	across := mulDiv(v.X, s.height, s.width)
	return fixed.Vec{X: v.Y.Add(across), Y: v.Y.Sub(across)}
}

// turn turns a vector of the map as Tiled does, which is on the screen.
func (s space) turn(v fixed.Vec, a fixed.Angle) fixed.Vec {
	if a.Raw() == 0 {
		return v
	}
	return s.fromScreen(s.toScreen(v).Rotate(a))
}

// mulDiv returns x·n/d. It is exact where that is a whole number, and the product cannot overflow alone.
func mulDiv(x fixed.Num, n, d int64) fixed.Num {
	wholes := x.Floor() / d
	return fixed.Int(wholes * n).Add(x.Sub(fixed.Int(wholes * d)).MulInt(n).DivInt(d))
}

func half(v fixed.Vec) fixed.Vec { return v.Scale(fixed.Ratio(1, 2)) }

func times(v, k fixed.Vec) fixed.Vec { return fixed.Vec{X: v.X.Mul(k.X), Y: v.Y.Mul(k.Y)} }
