package rooms

import "github.com/tickhall/tickhall/internal/wire"

// lockstep acts on the messages of a client that runs the world itself.
func (c *client) lockstep(m wire.Message) error {
	if m.Op == wire.OpLockstep {
		err := m.ReadBare()
		if err == nil && c.seated() {
			c.member.WantKeyframe()
		}
		return err
	}
	report, err := m.ReadMismatch()
	if err == nil && c.seated() && c.room.play.Mismatch(c.member) {
		c.hub.log.Warn("a lockstep client says that its world differed from the room's",
			"room", c.room.id, "player", c.member.Player(), "tick", report.Tick, "field", report.Field)
	}
	return err
}
