extends RefCounted
## The protocol's numbers, and readers for its maps, in which an absent key stands for zero.

enum Op {
	REQUEST = 1,
	COMMAND,
	CHECK,
	RESYNC,
	PING,
	SHORT_COMMAND,
	RESULT = 16,
	ERROR,
	NOTICE,
	SNAPSHOT,
	PATCH,
	CHECKSUM,
	PONG,
	REFUSAL,
}
enum Close { LOST = 1006, TOO_BIG = 1009, LEFT = 4000, SHUTDOWN, ERROR, REFUSED, RETRY = 4010 }

const PROTOCOL := 1
const TICK_RATE := 60
const TICK_MS := 1000.0 / TICK_RATE
## A velocity times a number of ticks, over this, is a distance in wire steps.
const VELOCITY_DIVISOR := 2 * TICK_RATE


## Milliseconds on a steady clock.
static func now() -> float:
	return Time.get_ticks_usec() / 1000.0


static func text(from: Dictionary, key: String) -> String:
	var value: Variant = from.get(key)
	return value if value is String else ""


static func number(from: Dictionary, key: String) -> int:
	var value: Variant = from.get(key)
	return value if value is int or value is float else 0


static func flag(from: Dictionary, key: String) -> bool:
	var value: Variant = from.get(key)
	return value is bool and value


static func map(value: Variant) -> Dictionary:
	return value if value is Dictionary else {}


static func maps(from: Dictionary, key: String) -> Array[Dictionary]:
	var found: Array[Dictionary] = []
	for item: Variant in list(from, key):
		found.append(map(item))
	return found


static func list(from: Dictionary, key: String) -> Array:
	var value: Variant = from.get(key)
	return value if value is Array else []


## Whether the elements after a message's opcode start with these types.
static func fits(message: Array, types: Array[int]) -> bool:
	if message.size() <= types.size():
		return false
	for i: int in types.size():
		if typeof(message[i + 1]) != types[i]:
			return false
	return true
