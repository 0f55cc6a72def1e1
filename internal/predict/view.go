package predict

import (
	"cmp"
	"iter"
	"reflect"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/schema"
)

// A View lays a frame over a host's mirror, and names every entity by its key. It is an [entity.View].
type View struct {
	*patch.Mirror
	Core *Core
	// Frame is nil for the mirror alone.
	Frame *Frame
	// At is the tick to which the mirror's motions are reckoned.
	At entity.Tick
}

// Tick is At.
func (v View) Tick() entity.Tick { return v.At }

func (v View) predicted(key entity.ID) *Entity {
	if v.Frame == nil {
		return nil
	}
	if i, ok := slices.BinarySearchFunc(v.Frame.Entities, key, func(e Entity, key entity.ID) int { return cmp.Compare(e.Key, key) }); ok {
		return &v.Frame.Entities[i]
	}
	return nil
}

func (v View) hides(id entity.ID) bool { return v.Frame != nil && slices.Contains(v.Frame.Hidden, id) }

// IDs yields the keys of one player's entities, or of all if player is 0.
func (v View) IDs(player entity.PlayerID) iter.Seq[entity.ID] {
	var keys []entity.ID
	for id := range v.Mirror.IDs(player) {
		if key := v.Core.Key(id); !v.hides(id) && v.predicted(key) == nil {
			keys = append(keys, key)
		}
	}
	if v.Frame != nil {
		for _, e := range v.Frame.Entities {
			if player == 0 || e.Value.Entity().Player == player {
				keys = append(keys, e.Key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Values(keys)
}

// Read copies the entity with this key, if dst points to a struct of its type's name.
func (v View) Read(key entity.ID, dst any) bool {
	if e := v.predicted(key); e != nil {
		return e.Read(dst)
	}
	held := v.Get(v.Core.ID(key))
	if held == nil || v.hides(held.ID) || v.Core.Key(held.ID) != key || !v.ReadEntity(held, v.At, dst) {
		return false
	}
	Rename(dst, schema.AsEntity, v.Core.Key)
	return true
}

// Read copies the entity, if dst points to a struct of its type's name.
func (e *Entity) Read(dst any) bool {
	if !assign(dst, schema.AsEntity, e.Layout, e.Mem) {
		return false
	}
	*dst.(entity.Any).Entity() = *e.Value.Entity()
	return true
}

// Read copies the event, if dst points to a struct of its type's name.
func (e *Event) Read(dst any) bool {
	if reflect.TypeOf(dst) == reflect.TypeOf(e.Value) {
		reflect.ValueOf(dst).Elem().Set(reflect.ValueOf(e.Value).Elem())
		return true
	}
	return assign(dst, schema.AsMessage, e.Layout, e.Mem)
}

// assign gives the game's own entity type all of its fields, and a stand-in those that are sent.
func assign(dst any, role schema.Role, from *schema.Layout, src schema.Mem) bool {
	pointer := reflect.TypeOf(dst)
	if pointer == nil || pointer.Kind() != reflect.Pointer || pointer.Elem().Name() != from.Name {
		return false
	}
	mem := schema.MemOf(dst)
	if pointer.Elem() == from.Go {
		from.Overwrite(mem, src)
		return true
	}
	to, err := patch.LayoutOf(pointer.Elem(), role)
	if err != nil {
		panic(err)
	}
	reflect.ValueOf(dst).Elem().SetZero()
	integer := func(k schema.Kind) bool { return k >= schema.Int8 && k <= schema.Uint64 }
	for i := range to.Sent {
		local := &to.Sent[i]
		j := slices.IndexFunc(from.Sent, func(l schema.Leaf) bool { return l.Path == local.Path })
		if j < 0 || local.Kind != from.Sent[j].Kind && (!integer(local.Kind) || !integer(from.Sent[j].Kind)) {
			continue
		}
		if local.Kind == schema.String {
			local.SetText(mem, from.Sent[j].Text(src))
		}
		for c := range local.Kind.Width() {
			if raw := from.Sent[j].Raw(src, c); local.Len > 0 {
				local.SetRaw(mem, c, min(raw, int64(local.Len)))
			} else {
				local.SetRaw(mem, c, raw)
			}
		}
	}
	return true
}

// Rename changes an entity's ID, and the sent references in the struct that value points to.
func Rename(value any, role schema.Role, to func(entity.ID) entity.ID) {
	l, err := patch.LayoutOf(reflect.TypeOf(value).Elem(), role)
	if err != nil {
		return // whoever codes the struct says why it will not do
	}
	if role == schema.AsEntity {
		base := value.(entity.Any).Entity()
		base.ID = to(base.ID)
	}
	mem := schema.MemOf(value)
	for i := range l.Sent {
		if leaf := &l.Sent[i]; leaf.Kind == schema.Ref && leaf.Raw(mem, 0) != 0 {
			leaf.SetRaw(mem, 0, int64(to(entity.ID(leaf.Raw(mem, 0)))))
		}
	}
}
