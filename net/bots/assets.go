package bots

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/net/client"
)

// roomAssets lists a room's public assets, and fetches those that this build does not have.
func roomAssets(ctx context.Context, room *client.Room, have []engine.Asset) (assets []engine.Asset, err error) {
	hashes := room.Assets()
	for _, name := range slices.Sorted(maps.Keys(hashes)) {
		a := engine.Asset{Name: name, Hash: hashes[name], Public: true}
		if !slices.ContainsFunc(have, func(o engine.Asset) bool { return o.Hash == a.Hash }) {
			if a.Data, err = room.Asset(ctx, name); err != nil {
				return nil, fmt.Errorf("fetch the asset %q: %w", name, err)
			}
		}
		assets = append(assets, a)
	}
	return assets, nil
}
