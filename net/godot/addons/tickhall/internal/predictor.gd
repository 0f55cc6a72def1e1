extends RefCounted
## Replays the commands that the server has not yet applied on top of its latest word.

const Field := preload("field.gd")
const Outbox := preload("outbox.gd")
const State := preload("state.gd")
const Track := preload("track.gd")
const Wire := preload("wire.gd")

## Far more than a prediction reaches over. They pile up only while the server is silent.
const MAX_INPUTS := 1024
const MAX_TICKS := 2 * Wire.TICK_RATE

var type: String
var command: String
var step: Callable
## The server's latest word on the player's entity, or null.
var base: State
## How far the server's latest patch moved the predicted position, in world units.
var error := 0.0

var _base_tick := 0
var _ack := 0
var _commands: Array[Outbox.Command] = []
var _inputs: Array[TickhallRecord] = []
var _shown := NAN
## What is left of past corrections, by field.
var _offsets: Dictionary[String, Vector2] = {}


func input(sent: Outbox.Command) -> void:
	if sent.layout.name != command:
		return
	if not _commands.is_empty() and _commands[-1] == sent:
		_forget(_commands.size() - 1)
	if _commands.size() == MAX_INPUTS:
		_forget(0)
	var values := sent.values.map(func(value: Variant) -> Variant:
		return str(value).to_utf8_buffer() if value is String else value)
	var ids: Dictionary = {}
	for leaf: Field in sent.layout.leaves:
		if leaf.kind == Field.Kind.REF:
			ids[values[leaf.first]] = true
	_commands.append(sent)
	_inputs.append(sent.layout.record(values, 0, ids))


## Takes the server's word: [param own] is the player's entity at [param tick], or null.
func reconcile(own: State, tick: int, ack: int, snapshot: bool) -> void:
	var continues := own and base and own.id == base.id and own.jumps == base.jumps
	var before: Dictionary = _simulate(_shown) if continues and not snapshot and not is_nan(_shown) else {}
	base = own
	_base_tick = tick
	_ack = ack
	while _commands.size() > 1 and _commands[1].seq <= ack:
		_forget(0)
	error = 0.0
	if before.is_empty():
		_offsets.clear()
		_shown = NAN
		return
	var after := _simulate(_shown)
	for name: String in before:
		var moved := _place(before[name]) - _place(after[name])
		_offsets[name] = _offsets.get(name, Vector2.ZERO) + moved
		error = maxf(error, moved.length())


## The entity's motions, vectors and angles as they will be at [param tick].
func predict(tick: float) -> Dictionary:
	var kept := 1.0 if is_nan(_shown) else exp(-maxf(tick - _shown, 0.0) / Track.CORRECTION_TICKS)
	var fields := _simulate(tick)
	_shown = tick
	for name: String in _offsets:
		_offsets[name] *= kept
		fields[name] = _moved(fields[name], _offsets[name])
	return fields


func _forget(index: int) -> void:
	_commands.remove_at(index)
	_inputs.remove_at(index)


## Steps to the tick after [param tick], where a command sent now lands, then draws positions back to the fraction.
func _simulate(tick: float) -> Dictionary:
	var moment := TickhallEntity.Moment.new()
	moment.tick = _base_tick
	var entity := TickhallEntity._make(base, moment)
	var fields: Dictionary = {}
	for field: Field in base.layout.fields:
		if field in base.layout.smooth:
			fields[field.name] = entity.field(field.name)
	entity.fields = fields.duplicate()
	var until := clampf(tick, _base_tick, _base_tick + MAX_TICKS)
	var last := floori(until) + 1
	var starts: Dictionary[String, Vector2] = {}
	var next := 0
	for stepped: int in range(_base_tick + 1, last + 1):
		while next < _commands.size() and (_commands[next].seq <= _ack or _commands[next].tick <= stepped):
			next += 1
		if stepped == last:
			for name: String in fields:
				starts[name] = _place(entity.fields[name])
		step.call(entity, _inputs[next - 1] if next > 0 else null, 1.0 / Wire.TICK_RATE)
	for name: String in fields:
		var end: Variant = entity.fields[name]
		fields[name] = _moved(end, (starts[name] - _place(end)) * (last - until))
	return fields


## An angle has no place, and is not moved.
static func _place(value: Variant) -> Vector2:
	if value is TickhallMotion:
		var motion: TickhallMotion = value
		return motion.position
	return value if value is Vector2 else Vector2.ZERO


static func _moved(value: Variant, by: Vector2) -> Variant:
	if value is TickhallMotion:
		var motion: TickhallMotion = value
		return TickhallMotion.new(motion.position + by, motion.velocity)
	return value + by if value is Vector2 else value
