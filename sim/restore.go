package sim

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
)

// Old is the state that an older rules version saved.
//
// By the time Game.OnUpgrade runs, types and fields have been loaded by name. An integer has become
// any integer that holds it, or a fixed.Num; other fields that changed their kind, and new ones, are zero.
// A list or a map whose bound is lower keeps its first items.
type Old struct {
	// Version is the rules version that saved it.
	Version int

	keyframe *engine.Keyframe
}

// OldEntities reads the saved entities of the named type, in ID order, into a struct that the game
// keeps for the purpose. It is how an upgrade gets at a field or a type that was renamed or dropped.
func OldEntities[T any](old Old, typeName string) []T {
	l, err := schema.Of(reflect.TypeFor[T](), schema.AsEntity)
	if err != nil {
		panic(err)
	}
	var out []T
	for i := range old.keyframe.Tables {
		if table := &old.keyframe.Tables[i]; table.Type == typeName {
			out = make([]T, table.Rows)
			if err := loadTable(table, l, false, func(row int) schema.Mem { return schema.MemOf(&out[row]) }); err != nil {
				panic(err)
			}
		}
	}
	return out
}

func (r *rules) Restore(setup engine.Setup, keyframe []byte) (engine.Match, error) {
	k, err := engine.ReadKeyframe(keyframe)
	if err != nil {
		return nil, err
	}
	if err := r.accepts(k); err != nil {
		return nil, err
	}
	m, err := r.newMatch(setup)
	if err != nil {
		return nil, err
	}
	if err := m.load(k); err != nil {
		return nil, fmt.Errorf("keyframe: %w", err)
	}
	m.resume(k)
	if m.failure != nil {
		return nil, m.failure
	}
	return m, nil
}

func (r *rules) accepts(k *engine.Keyframe) error {
	switch {
	case k.Game != r.name:
		return fmt.Errorf("the keyframe is of the game %q, not %q", k.Game, r.name)
	case k.Version > r.version:
		return fmt.Errorf("the keyframe is of %s rules version %d, and this build has the older version %d: run the newer build", k.Game, k.Version, r.version)
	case k.Version < r.version:
		return nil
	}
	sameCell := func(a, b schema.Cell) bool { return a.Path == b.Path && a.Kind == b.Kind }
	for i := range max(len(k.Tables), len(r.entities)) {
		var name string
		switch {
		case i >= len(r.entities):
			name = k.Tables[i].Type
		case i >= len(k.Tables) || k.Tables[i].Type != r.entities[i].Name || !slices.EqualFunc(k.Tables[i].Columns, r.entities[i].Cells, sameCell):
			name = r.entities[i].Name
		default:
			continue
		}
		return fmt.Errorf("the entity type %s is not as %s rules version %d saved it: changed rules need a higher version in NewGame", name, k.Game, k.Version)
	}
	return nil
}

func (m *match) load(k *engine.Keyframe) error {
	m.tick, m.phase, m.rand.state = k.Tick, k.Phase, k.Rand
	m.nextID, m.nextPlayer, m.outbox.result = k.NextID, k.NextPlayer, slices.Clone(k.Result)
	m.physicsMemory = k.Physics
	for i, p := range k.Players {
		if p.ID == 0 || p.ID >= k.NextPlayer || i > 0 && p.ID <= k.Players[i-1].ID {
			return fmt.Errorf("player %d is out of order", p.ID)
		}
		m.roster.add(p)
	}
	if err := m.loadEntities(k); err != nil {
		return err
	}
	for pair := range slices.Chunk(k.Contacts, 2) {
		if c, ok := m.contactOf(m.store.Get(entity.ID(pair[0])), m.store.Get(entity.ID(pair[1]))); ok {
			m.contacts = append(m.contacts, c)
		}
	}
	slices.SortFunc(m.contacts, compareContacts)
	for _, values := range k.History[max(len(k.History)-int(m.room.Rewind), 0):] {
		frame, err := parseFrame(values)
		if err != nil {
			return err
		}
		m.space.history = append(m.space.history, frame)
	}
	return m.loadGrid(k)
}

func (m *match) loadEntities(k *engine.Keyframe) error {
	type saved struct {
		id            entity.ID
		table, goType int
	}
	// The store takes entities in ID order, and the keyframe has them by type.
	var all []saved
	types := make([]int, len(k.Tables))
	for i := range k.Tables {
		types[i] = slices.IndexFunc(m.rules.entities, func(t entityType) bool { return t.Name == k.Tables[i].Type })
		if types[i] < 0 {
			continue
		}
		if err := k.Tables[i].Each(func(row []engine.Value) error {
			all = append(all, saved{entity.ID(row[0].Raw), i, types[i]})
			return nil
		}); err != nil {
			return err
		}
	}
	if len(all) > m.maxEntities {
		return fmt.Errorf("it has %d entities, and the limit is %d", len(all), m.maxEntities)
	}
	slices.SortFunc(all, func(a, b saved) int { return cmp.Compare(a.id, b.id) })
	rows := make([][]schema.Mem, len(k.Tables))
	for i, s := range all {
		if s.id == 0 || s.id >= k.NextID || i > 0 && s.id == all[i-1].id {
			return fmt.Errorf("the entity ID %d is repeated or out of range", s.id)
		}
		rows[s.table] = append(rows[s.table], m.store.Add(s.goType, s.id).Mem)
	}
	for i, t := range types {
		if t < 0 {
			continue
		}
		lenient := k.Version < m.rules.version && m.rules.OnUpgrade != nil
		if err := loadTable(&k.Tables[i], m.rules.entities[t].Layout, lenient, func(row int) schema.Mem { return rows[i][row] }); err != nil {
			return err
		}
	}
	for _, e := range m.store.All() {
		if e.Base.ID != e.ID {
			return fmt.Errorf("the rows of %s are not in ID order", e.Layout.Name)
		}
	}
	return nil
}

// loadTable copies cells by name. A value that its new cell cannot hold is an error unless lenient.
func loadTable(table *engine.Table, l *schema.Layout, lenient bool, memOf func(row int) schema.Mem) error {
	cells := make(map[string]schema.Cell, len(l.Cells))
	for _, c := range l.Cells {
		cells[c.Path] = c
	}
	n := 0
	return table.Each(func(row []engine.Value) error {
		m := memOf(n)
		n++
		for i, was := range table.Columns {
			c, ok := cells[was.Path]
			if held := uint64(row[i].Raw); c.Most > 0 && held > uint64(c.Most) {
				if !lenient {
					return fmt.Errorf("%s.%s was %d, and the most is %d: keep what matters in Game.OnUpgrade", table.Type, c.Path, held, c.Most)
				}
				c.SetRaw(m, c.Most)
			} else if ok && !convert(c, m, was.Kind, row[i]) && !lenient {
				return fmt.Errorf("%s.%s was %s, and its value does not fit in %s: convert it in Game.OnUpgrade", table.Type, c.Path, was.Kind, c.Kind)
			}
		}
		return nil
	})
}

func convert(c schema.Cell, m schema.Mem, was schema.Kind, v engine.Value) bool {
	fits := c.Kind == was
	// A uint64 is held as its bits, so between it and the others a negative value is out of range.
	if !fits && was.Whole() && (v.Raw >= 0 || was != schema.Uint64 && c.Kind != schema.Uint64) {
		if n := fixed.Int(v.Raw); c.Kind == schema.Num {
			fits, v.Raw = n.Floor() == v.Raw, n.Raw()
		} else {
			fits = c.Kind.Whole() && c.Kind.Check(v.Raw) == nil
		}
	}
	if fits && c.Kind == schema.String {
		c.SetText(m, v.Text)
	} else if fits {
		c.SetRaw(m, v.Raw)
	}
	return fits
}

// resume runs the game code that follows a load.
func (m *match) resume(k *engine.Keyframe) {
	defer m.catch()
	m.keepOutbox = true
	m.conclude()
	m.refreshAll()
	if k.Version < m.rules.version && m.rules.OnUpgrade != nil && m.phase != engine.Waiting {
		m.stepping = true
		m.run(func(w *World) { m.rules.OnUpgrade(w, Old{k.Version, k}) })
		m.endRemovedContacts()
		m.conclude()
	}
	m.store.BeginStep()
}
