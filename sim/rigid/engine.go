package rigid

import (
	"cmp"
	"slices"

	"github.com/ByteArena/box2d"
	"github.com/tickhall/tickhall/entity"
	driver "github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

const (
	stepSeconds                            = 1.0 / float64(sim.Second)
	velocityIterations, positionIterations = 8, 3
	// A world with no memory of the forces that hold its stacks up needs longer to find them.
	coldIterations = 64
)

// An engine is one room's box2d world.
//
// box2d remembers more than a keyframe holds: contact order, last step's forces, a tree of bounds.
// So the world is thrown away after each tick on which a keyframe may fall, in live rooms too. A
// restored room then builds the same world from the same fields and the same memory.
type engine struct {
	units
	config Config
	types  []Type
	walls  func(*sim.World) []collide.Body
	// plain is set under engine revision 1, which is box2d's own step with no memory, joints or touches.
	plain bool
	level *level

	world *box2d.B2World
	// ground stands for the world in a joint.
	ground *part
	// parts is in ID order, and spare is the memory for the next step's.
	parts, spare []*part
	// links is in the order of entities and their lists.
	links, spareLinks []*link

	entities []Entity
	rebounds []rebound
	fast     []*part
}

func newWorld(gravity box2d.B2Vec2) *box2d.B2World {
	world := box2d.MakeB2World(gravity)
	// Continuous physics writes to global counters, which rooms would race on. So do box2d's sensors.
	world.M_continuousPhysics = false
	world.SetContactFilter(byLayers{})
	return &world
}

// byLayers stands in for box2d's own filter, which has only 16 layers.
type byLayers struct{}

func (byLayers) ShouldCollide(a, b *box2d.B2Fixture) bool { return partOf(a).blocks(partOf(b)) }

func partOf(f *box2d.B2Fixture) *part { return f.GetBody().GetUserData().(*part) }

// part returns nil for an entity that has no body.
func (e *engine) part(id entity.ID) *part {
	if i, ok := slices.BinarySearchFunc(e.parts, id, func(p *part, id entity.ID) int { return cmp.Compare(p.id, id) }); ok {
		return e.parts[i]
	}
	return nil
}

func (e *engine) step(w *sim.World, touch func(a, b entity.ID)) {
	iterations, memory := velocityIterations, driver.PhysicsMemoryOf(w)
	if e.world == nil || (w.Tick()-1)%sim.Second == 0 {
		if len(*memory) == 0 {
			iterations = coldIterations
		}
		e.rebuild(w, *memory)
		*memory = (*memory)[:0]
	} else {
		e.follow(w)
	}
	for _, l := range e.links {
		if e.creeps(l) {
			l.own.body.SetAwake(true)
			l.other.body.SetAwake(true)
		}
	}
	awake := e.world.M_flags&box2d.B2World_Flags.E_newFixture != 0
	for _, p := range e.parts {
		e.drive(p)
		awake = awake || p.Kind != Static && p.body.IsAwake()
	}
	switch {
	case !awake:
		e.noteTouches()
	case e.plain:
		e.world.Step(stepSeconds, iterations, positionIterations)
	default:
		e.advance(iterations)
	}
	for _, p := range e.parts {
		e.record(p)
	}
	for _, p := range e.parts {
		if p.body.IsAwake() || p.Kind == Static {
			p.State.bed = 0
		} else if p.State.bed == 0 || w.Tick()%sim.Second == 0 {
			p.State.bed = p.bed()
		}
	}
	for c := e.world.GetContactList(); c != nil; c = c.GetNext() {
		if a, b := partOf(c.GetFixtureA()).id, partOf(c.GetFixtureB()).id; c.IsTouching() && a != 0 && b != 0 {
			touch(a, b)
		}
	}
	e.tellTouches(w)
	if w.Tick()%sim.Second == 0 && !e.plain {
		*memory = e.remember(*memory)
	}
}

func (e *engine) rebuild(w *sim.World, memory []int64) {
	if e.level == nil {
		var walls []collide.Body
		if e.walls != nil {
			walls = e.walls(w)
		}
		e.level, e.plain = newLevel(walls, e.config.Metre.MulInt(4)), driver.RevisionOf(w) < driver.Revision2
	}
	e.world, e.parts, e.links = newWorld(e.toVec(e.config.Gravity)), e.parts[:0], e.links[:0]
	if e.plain {
		for _, wall := range e.level.walls {
			e.build(&part{collider: wall, Body: wallBody})
		}
	} else {
		e.level.forget()
		e.ground = &part{Body: wallBody}
		e.ground.body = e.world.CreateBody(&box2d.B2BodyDef{Active: true, UserData: e.ground})
	}
	e.follow(w)

	// Finding a contact wakes both its bodies, so all are found before any is put back to sleep.
	e.findContacts()
	e.world.M_contactManager.Collide()
	for _, p := range e.parts {
		if p.Kind == Dynamic && !e.plain {
			p.smoothSeams()
		}
	}
	e.recall(memory)
	for _, p := range e.parts {
		// If its bed is not as it was, the game has just moved the body or what it lay on.
		if p.State.Resting() && p.State.bed == p.bed() {
			p.body.SetAwake(false)
		} else {
			p.body.M_sleepTime = float64(p.State.still) * stepSeconds
		}
	}
}

// follow adds, replaces and removes bodies to match what game code has done to the entities.
func (e *engine) follow(w *sim.World) {
	e.entities = e.entities[:0]
	for _, t := range e.types {
		e.entities = t.collect(w, e.entities)
	}
	slices.SortFunc(e.entities, func(a, b Entity) int { return cmp.Compare(a.Entity().ID, b.Entity().ID) })
	old, next := e.parts, e.spare[:0]
	for _, it := range slices.Compact(e.entities) {
		now, present := describe(w, it)
		if !present {
			continue
		}
		if !e.plain {
			now.jointed, _ = it.(Jointed)
			_, now.listens = it.(Toucher)
		}
		for ; len(old) > 0 && old[0].id < now.id; old = old[1:] {
			e.destroy(old[0])
		}
		if len(old) > 0 && old[0].matches(&now) {
			old[0].Body, old[0].jointed = now.Body, now.jointed
			next, old = append(next, old[0]), old[1:]
			continue
		}
		p := new(part)
		*p = now
		if len(old) > 0 && old[0].id == p.id {
			p.touched = old[0].touched
		}
		e.build(p)
		next = append(next, p)
	}
	for _, p := range old {
		e.destroy(p)
	}
	e.parts, e.spare = next, e.parts
	if !e.plain {
		e.followJoints(w)
		e.followGrid(w)
		for _, p := range e.parts {
			e.cover(p)
		}
	}
}

func (e *engine) destroy(p *part) {
	e.world.DestroyBody(p.body)
	p.gone = true
}
