class_name TickhallEntity
extends TickhallRecord
## An entity. It is one object for its whole life, and its fields are worked out when they are read.

const _Field := preload("internal/field.gd")
const _State := preload("internal/state.gd")
const _Track := preload("internal/track.gd")

var id: int:
	get:
		return _state.id
## Its owner, or 0.
var player: int:
	get:
		return _state.player
var team: int:
	get:
		return _state.team
## True if it was spawned within this client's view, and false if it came into view.
var spawned := false
## True once it has been destroyed. It stays false for one that only left the view.
var destroyed := false

var _state: _State
var _before: _State
var _moment: Moment
var _track: _Track


## What the entities of one world share.
class Moment:
	var tick := 0.0
	## The IDs that references may have.
	var ids: Dictionary[int, bool] = {}


static func _make(state: _State, moment: Moment) -> TickhallEntity:
	var made: GDScript = state.layout.object_class
	var entity: TickhallEntity = made.new() if made else TickhallEntity.new()
	entity.type = state.layout.name
	entity.spawned = state.in_game
	entity._state = state
	entity._before = state
	entity._moment = moment
	return entity


## A field's value, by its name in the schema. One outside this client's audience is zero.
func field(field_name: String) -> Variant:
	var found: _Field = _state.layout.by_name.get(field_name)
	if found == null or fields.has(field_name):
		return super(field_name)
	var moves := _track and found.kind >= _Field.Kind.ANGLE
	return found.read(_track.pose(_moment.tick) if moves else _state.values, _moment.tick, _moment.ids)


## A field's value before the entity's latest change.
func previous(field_name: String) -> Variant:
	var found: _Field = _state.layout.by_name.get(field_name)
	return found.read(_before.values, _moment.tick, _moment.ids) if found else field(field_name)


## Whether the entity's latest change touched this field. Steady motion is no change.
func has_changed(field_name: String) -> bool:
	var found: _Field = _state.layout.by_name.get(field_name)
	if found == null:
		return field(field_name) != null
	return _before.values.slice(found.first, found.end) != _state.values.slice(found.first, found.end)


## Where its first motion or vector is, or zero if it has none.
func get_position() -> Vector2:
	var place := _state.layout.place
	if place == null:
		return Vector2.ZERO
	var predicted: Variant = fields.get(place.name) if place == _state.layout.by_name.get(place.name) else null
	if predicted is TickhallMotion:
		var motion: TickhallMotion = predicted
		return motion.position
	if predicted is Vector2:
		return predicted
	return place.point(_track.pose(_moment.tick) if _track else _state.values, _moment.tick)
