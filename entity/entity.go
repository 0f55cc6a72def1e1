// Package entity holds what a room's state is made of, and the view of it that a client holds.
// It does no I/O and knows nothing of rooms or sockets.
//
// An entity is a struct that embeds [Base]. Its fields may be bool, sized integers, [ID], [Tick],
// [Motion], the types of package fixed, strings, and arrays, structs, [List] and [Map] of these.
// Every field is hashed and saved. A field is sent to clients only if it has a sync tag:
//
//	Motion entity.Motion                  `sync:"motion,threshold=0.5"`
//	Purse  uint32                         `sync:"purse,audience=owner"`
//	Items  entity.List[uint16, [8]uint16] `sync:"items"`
//
// The tag's first part is the field's name on the wire and in keyframes. Options follow:
//
//	threshold=X  how far a client's value may be from the truth: by default 0.1 for a Motion or
//	             a Vec, 0.01 rad for an Angle, and 0 for a Num
//	precision=X  the step of the value on the wire, as 1/n (0.01, 1/16), or in radians for an
//	             Angle; by default it follows from the threshold, or is a millionth if that is 0
//	audience=A   everyone (the default), team or owner, for the field and all within it
//	max=N        a string's length in characters (default 256, which holds any account); a longer one
//	             is cut at the end of the step, which a server counts and logs, and which fails a simtest
//	count=Field  makes an array a list, whose length is that unsigned field of the same struct
//
// The client that predicts an entity is also sent its untagged fields. The tag sync:"-" withholds one.
//
// Commands, events, options and join parameters use the same tag, but all their exported fields
// are sent, tagged or not. There, min=X and max=X declare a number's range, and client marks an
// option that a client may set. An entity can hold such a struct, and does not check its ranges.
package entity

// ID names an entity within its room. IDs rise and are never reused. The zero ID is none.
type ID uint64

// Tick numbers the steps of a room, 60 to the second. It also serves as a duration.
type Tick int64

// Second is one second in ticks.
const Second Tick = 60

// PlayerID numbers a join within its room and is never reused. The zero PlayerID is nobody.
type PlayerID uint32

// Team numbers a side. The zero Team is none, and shares nothing with anyone.
type Team uint8

// Base is embedded in every entity.
type Base struct {
	// ID is set by the world at the spawn, and must not be changed.
	ID ID
	// Player is the owner, who alone gets the fields tagged audience=owner.
	// The entity is removed when its owner leaves.
	Player PlayerID
	// Team is the side whose players get the fields tagged audience=team.
	Team Team
}

// Entity makes a pointer to any struct that embeds Base an [Any].
func (b *Base) Entity() *Base { return b }

// Any is a pointer to an entity of any type.
type Any interface{ Entity() *Base }
