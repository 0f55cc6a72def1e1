extends RefCounted
## What a message says of one entity, or an event, or cells of the grid.
## It is never changed once its message is read, so the past can share it with the present.

const Field := preload("field.gd")
const Layout := preload("layout.gd")
const State := preload("state.gd")

enum Kind { ADD, CHANGE, REMOVE, EVENT, CELLS }

const LOW_BITS := 0xffffffff
## The checksum's factor less 2^32, which gives the same low bits and cannot overflow.
const FACTOR := 0x9e3779b1 - 0x100000000

var kind: Kind
## When it happened.
var tick: int
var id: int
var layout: Layout
var player: int
var team: int
var level: int
var values: Array
## Counts the entity's teleports.
var jumps: int
## Whether the entity was spawned or destroyed, and did not just enter or leave the view.
var in_game: bool

var _hash := -1


func followed_by(next_kind: Kind, next_tick: int) -> State:
	var next := State.new()
	next.kind = next_kind
	next.tick = next_tick
	next.id = id
	next.layout = layout
	next.player = player
	next.team = team
	next.level = level
	next.values = values
	next.jumps = jumps
	return next


## The entity's share of the checksum.
func digest() -> int:
	if _hash >= 0:
		return _hash
	_hash = 0x811c9dc5
	_mix_int(id)
	_mix(layout.index)
	_mix(player)
	_mix(team)
	for field: Field in layout.fields:
		if field.level > level:
			continue
		for i: int in range(field.first, field.end):
			if values[i] is PackedByteArray:
				var bytes: PackedByteArray = values[i]
				_mix(bytes.size())
				for byte: int in bytes:
					_mix(byte)
			else:
				var number: int = values[i]
				_mix_int(number)
	return _hash


func _mix(word: int) -> void:
	_hash = (((_hash ^ word) & LOW_BITS) * FACTOR) & LOW_BITS
	_hash ^= _hash >> 15


func _mix_int(number: int) -> void:
	_mix(number)
	# GDScript does not define a shift of a negative number.
	@warning_ignore("integer_division")
	_mix((number - (number & LOW_BITS)) / 0x100000000)
