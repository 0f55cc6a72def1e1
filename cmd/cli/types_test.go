package cli

import (
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/sim"
)

func TestTypesOfListsAndMaps(t *testing.T) {
	type Slot struct {
		Left uint8 `sync:"left,audience=team"`
	}
	type Tank struct {
		entity.Base
		Bag  entity.List[string, [4]string]                        `sync:"bag"`
		Ammo entity.Map[uint8, Slot, [8]entity.Entry[uint8, Slot]] `sync:"ammo"`
	}
	type Options struct{ Waves map[string][]int32 }
	g := sim.NewGame("war", 1)
	sim.RegisterEntity[Tank](g)
	sim.RegisterOptions(g, Options{})
	_, stdout, stderr := runWith(t, g, "types")
	for _, want := range []string{
		"  bag: string[];\n",
		"  /** At most 8 entries. */\n  ammo: globalThis.Map<number, {\n    /** Zero or empty for all but its team and its owner. */\n    left: number;\n  }>;\n",
		"  waves: { [key: string]: number[] };\n",
	} {
		if !strings.Contains(stdout, want) {
			t.Errorf("no %q in %s%s", want, stdout, stderr)
		}
	}
}
