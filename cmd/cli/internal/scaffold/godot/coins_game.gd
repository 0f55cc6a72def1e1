class_name CoinsGame
extends TickhallGame
## The types of the game "coins", rules version 1. Written by the "types" command: do not edit.

@warning_ignore_start("shadowed_global_identifier", "shadowed_variable", "shadowed_variable_base_class")


func _init() -> void:
	_game = "coins"
	_kinds = {
		"entity Runner": "type",
		"entity Runner.name": "string",
		"entity Runner.motion": "motion",
		"entity Runner.score": "uint32",
		"entity Coin": "type",
		"entity Coin.pos": "vec",
		"command move": "type",
		"command move.dir": "vec",
	}
	_classes = {
		"entity Runner": RunnerEntity,
		"entity Coin": CoinEntity,
		"command move": MoveCommand,
	}


class RunnerEntity:
	extends TickhallEntity

	## At most 256 characters.
	var name: String:
		get:
			return field("name")
		set(value):
			fields["name"] = value

	var motion: TickhallMotion:
		get:
			return field("motion")
		set(value):
			fields["motion"] = value

	var score: int:
		get:
			return field("score")
		set(value):
			fields["score"] = value

	static func of(world: TickhallWorld) -> TickhallEntities:
		return world.of("Runner")

	static func all(world: TickhallWorld) -> Array[RunnerEntity]:
		return Array(of(world).all(), TYPE_OBJECT, &"RefCounted", RunnerEntity)

	static func mine(world: TickhallWorld) -> RunnerEntity:
		return world.mine("Runner")


class CoinEntity:
	extends TickhallEntity

	var pos: Vector2:
		get:
			return field("pos")
		set(value):
			fields["pos"] = value

	static func of(world: TickhallWorld) -> TickhallEntities:
		return world.of("Coin")

	static func all(world: TickhallWorld) -> Array[CoinEntity]:
		return Array(of(world).all(), TYPE_OBJECT, &"RefCounted", CoinEntity)

	static func mine(world: TickhallWorld) -> CoinEntity:
		return world.mine("Coin")


class MoveCommand:
	extends TickhallRecord

	var dir: Vector2:
		get:
			return field("dir")
		set(value):
			fields["dir"] = value

	## Held input: send it on every frame, and it goes when it changes.
	static func send(room: TickhallRoom, dir: Vector2) -> TickhallResult:
		return room.send("move", {"dir": dir})
