extends RefCounted
## What a short command is relative to: the commands before it on its link, in whichever room they were sent.

const Wire := preload("wire.gd")

## How far a tick may go back in a short command. One byte holds that, so the short form is never the longer.
const MAX_BACK := 32

var _seq := 0
## These two are the last that were not 0.
var _tick := 0
var _seen := 0
## Null stands for a value that cannot be repeated.
var _values: Array = []


## Takes the link's next command. Returns its short form, or an empty array if it must go in full.
## [param unsigned] has the places of the values that are [code]uint64[/code].
func shorten(seq: int, tick: int, seen: int, type: int, values: Array, unsigned: PackedInt32Array) -> Array:
	var follows := seq == _seq + 1 and _is_near(tick, _tick) and _is_near(seen, _seen)
	var message: Array = [Wire.Op.SHORT_COMMAND, _difference(tick, _tick), _difference(seen, _seen), type]
	_values.resize(values.size())
	for i: int in values.size():
		var value: Variant = values[i]
		# A uint64 with its top bit set looks like a negative integer, which on the wire it is not.
		var repeatable: bool = value is int and (value >= 0 or i not in unsigned)
		message.append(value)
		if repeatable and _values[i] == value:
			message[-1] = null
		_values[i] = value if repeatable else null
	_seq = seq
	_tick = tick if tick else _tick
	_seen = seen if seen else _seen
	return message if follows else []


static func _is_near(next: int, last: int) -> bool:
	return next == 0 or next >= last - MAX_BACK


static func _difference(next: int, last: int) -> Variant:
	if next == 0:
		return null
	return next - last
