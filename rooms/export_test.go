package rooms

import "github.com/tickhall/tickhall/entity"

// StartAt has new rooms count from a tick and an ID.
func (c *Config) StartAt(tick entity.Tick, id entity.ID) { c.firstTick, c.firstID = tick, id }

// AwaitLoaded waits for the rooms that are being resumed.
func (h *Hub) AwaitLoaded() {
	for _, r := range h.rooms.loading() {
		<-r.ready
	}
}
