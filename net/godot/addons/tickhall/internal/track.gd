extends RefCounted
## One entity's way through the changes that have come but are not yet due.
##
## The server compares at every patch interval and is silent while clients are right. So a change at tick T
## began no earlier than one interval before T, and is spread over that interval.

const Field := preload("field.gd")
const State := preload("state.gd")
const Wire := preload("wire.gd")

## The ticks in which a correction shrinks to about a third.
const CORRECTION_TICKS := 0.1 * Wire.TICK_RATE

## Null until the entity is on show.
var state: State
var ahead: Array[State] = []

var _interval: int
## What is left at [member _error_tick] of the jumps that late changes would have caused, by wire value.
var _errors: Dictionary[int, float] = {}
var _error_tick := 0.0
var _error_jumps := 0
var _pose: Array = []
var _pose_tick := NAN


func _init(interval: int) -> void:
	_interval = interval


## Adds news. If drawing, which has reached [param shown], has passed its start, the difference is eased out.
func push(next: State, shown: float) -> void:
	_pose_tick = NAN
	var last: State = state if ahead.is_empty() else ahead[-1]
	var late := state and next.kind == State.Kind.CHANGE and shown > next.tick - _interval
	if not late or last.jumps != next.jumps:
		ahead.append(next)
		return
	var before := pose(shown)
	ahead.append(next)
	var after := _exact(shown)
	_error_tick = shown
	_error_jumps = next.jumps
	_pose_tick = NAN
	for leaf: Field in state.layout.smooth:
		for i: int in range(leaf.first, mini(leaf.end, leaf.first + 2)):
			var from: float = after[i]
			var to: float = before[i]
			_errors[i] = _difference(leaf, from, to)


## Makes the first of what is ahead the present.
func advance() -> void:
	var next: State = ahead.pop_front()
	state = null if next.kind == State.Kind.REMOVE else next
	_pose_tick = NAN
	# What was left to ease out belongs to the place before a jump.
	if next.kind != State.Kind.CHANGE or next.jumps != _error_jumps:
		_errors.clear()


## The wire values to draw at [param tick].
func pose(tick: float) -> Array:
	if ahead.is_empty() and _errors.is_empty():
		return state.values
	if tick != _pose_tick:
		_pose_tick = tick
		_pose = _exact(tick)
		var kept := exp(-maxf(tick - _error_tick, 0.0) / CORRECTION_TICKS)
		if kept < 0.001:
			_errors.clear()
		for i: int in _errors:
			_pose[i] += _errors[i] * kept
	return _pose


func _exact(tick: float) -> Array:
	var from := state
	var next: State = null
	for change: State in ahead:
		if change.kind != State.Kind.CHANGE:
			break
		if change.tick > tick:
			next = change
			break
		from = change
	var values := from.values.duplicate()
	# The vectors and angles beside a teleported motion jump with it.
	var part := 1.0 - (next.tick - tick) / _interval if next and next.jumps == from.jumps else 0.0
	for leaf: Field in from.layout.smooth:
		for i: int in range(leaf.first, mini(leaf.end, leaf.first + 2)):
			if part > 0.0:
				var start := _carried(leaf, from, i, next.tick - _interval)
				values[i] = start + part * _difference(leaf, start, _carried(leaf, next, i, next.tick))
			else:
				values[i] = _carried(leaf, from, i, tick)
		if leaf.kind == Field.Kind.MOTION:
			values[leaf.first + 4] = tick
	return values


## One coordinate or angle at [param tick]. Only a motion's moves on by itself.
static func _carried(leaf: Field, of: State, i: int, tick: float) -> float:
	if leaf.kind != Field.Kind.MOTION:
		return of.values[i]
	return of.values[i] + of.values[i + 2] * (tick - of.values[leaf.first + 4]) / Wire.VELOCITY_DIVISOR


## An angle goes the short way round.
static func _difference(leaf: Field, from: float, to: float) -> float:
	return wrapf(to - from, -leaf.scale / 2.0, leaf.scale / 2.0) if leaf.kind == Field.Kind.ANGLE else to - from
