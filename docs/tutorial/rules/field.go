package rules

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

const red, blue entity.Team = 1, 2

var field = collide.Rect{Min: fixed.V(-380, -215), Max: fixed.V(380, 215)}

// Options are a room's settings. Its log records them, and its clients are told them.
type Options struct {
	Goal  uint8 `sync:"goal,min=1,max=10,client"`
	Walls [3]Wall
}

// Wall is a box around Pos.
type Wall struct{ Pos, Size fixed.Vec }

var defaults = Options{Goal: 3, Walls: [3]Wall{
	{Pos: fixed.V(0, 0), Size: fixed.V(30, 140)},
	{Pos: fixed.V(-170, -140), Size: fixed.V(30, 120)},
	{Pos: fixed.V(170, 140), Size: fixed.V(30, 120)},
}}

func walls(w *sim.World) (bodies []collide.Body) {
	for _, wall := range sim.Options[Options](w).Walls {
		bodies = append(bodies, collide.Body{Shape: collide.Box(wall.Size.X, wall.Size.Y), Pos: wall.Pos})
	}
	return bodies
}

func base(team entity.Team) fixed.Vec {
	if team == red {
		return fixed.V(-340, 0)
	}
	return fixed.V(340, 0)
}

func enemy(team entity.Team) entity.Team { return red + blue - team }

func inHalf(team entity.Team, pos fixed.Vec) bool { return pos.X.Sign() == base(team).X.Sign() }
