class_name ArenaGame
extends TickhallGame
## The types of the game "arena", rules version 1. Written by the "types" command: do not edit.

@warning_ignore_start("shadowed_global_identifier", "shadowed_variable", "shadowed_variable_base_class")


func _init() -> void:
	_game = "arena"
	_kinds = {
		"entity Fighter": "type",
		"entity Fighter.name": "string",
		"entity Fighter.motion": "motion",
		"entity Fighter.aim": "angle",
		"entity Fighter.hp": "uint16",
		"entity Fighter.score": "uint32",
		"entity Bullet": "type",
		"entity Bullet.motion": "motion",
		"entity Bullet.owner": "ref",
		"command steer": "type",
		"command steer.move": "vec",
		"command steer.aim": "angle",
		"command fire": "type",
		"command fire.aim": "angle",
		"event Hit": "type",
		"event Hit.target": "ref",
		"event Hit.by": "ref",
		"event Hit.damage": "uint16",
		"event Hit.crit": "bool",
		"event Death": "type",
		"event Death.victim": "ref",
		"event Death.by": "ref",
	}
	_classes = {
		"entity Fighter": FighterEntity,
		"entity Bullet": BulletEntity,
		"command steer": SteerCommand,
		"command fire": FireCommand,
		"event Hit": HitEvent,
		"event Death": DeathEvent,
	}


class FighterEntity:
	extends TickhallEntity

	## At most 32 characters.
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

	## In radians.
	var aim: float:
		get:
			return field("aim")
		set(value):
			fields["aim"] = value

	var hp: int:
		get:
			return field("hp")
		set(value):
			fields["hp"] = value

	var score: int:
		get:
			return field("score")
		set(value):
			fields["score"] = value

	static func of(world: TickhallWorld) -> TickhallEntities:
		return world.of("Fighter")

	static func all(world: TickhallWorld) -> Array[FighterEntity]:
		return Array(of(world).all(), TYPE_OBJECT, &"RefCounted", FighterEntity)

	static func mine(world: TickhallWorld) -> FighterEntity:
		return world.mine("Fighter")


class BulletEntity:
	extends TickhallEntity

	var motion: TickhallMotion:
		get:
			return field("motion")
		set(value):
			fields["motion"] = value

	## An entity's ID, or 0 for none in view.
	var owner: int:
		get:
			return field("owner")
		set(value):
			fields["owner"] = value

	static func of(world: TickhallWorld) -> TickhallEntities:
		return world.of("Bullet")

	static func all(world: TickhallWorld) -> Array[BulletEntity]:
		return Array(of(world).all(), TYPE_OBJECT, &"RefCounted", BulletEntity)

	static func mine(world: TickhallWorld) -> BulletEntity:
		return world.mine("Bullet")


class SteerCommand:
	extends TickhallRecord

	## At least -1. At most 1.
	var move: Vector2:
		get:
			return field("move")
		set(value):
			fields["move"] = value

	## In radians.
	var aim: float:
		get:
			return field("aim")
		set(value):
			fields["aim"] = value

	## Held input: send it on every frame, and it goes when it changes.
	static func send(room: TickhallRoom, move: Vector2, aim: float) -> TickhallResult:
		return room.send("steer", {"move": move, "aim": aim})


class FireCommand:
	extends TickhallRecord

	## In radians.
	var aim: float:
		get:
			return field("aim")
		set(value):
			fields["aim"] = value

	static func send(room: TickhallRoom, aim: float) -> TickhallResult:
		return room.send("fire", {"aim": aim})


class HitEvent:
	extends TickhallRecord

	## An entity's ID, or 0 for none in view.
	var target: int:
		get:
			return field("target")
		set(value):
			fields["target"] = value

	## An entity's ID, or 0 for none in view.
	var by: int:
		get:
			return field("by")
		set(value):
			fields["by"] = value

	var damage: int:
		get:
			return field("damage")
		set(value):
			fields["damage"] = value

	var crit: bool:
		get:
			return field("crit")
		set(value):
			fields["crit"] = value

	static func on(world: TickhallWorld) -> Signal:
		return world.events("Hit")


class DeathEvent:
	extends TickhallRecord

	## An entity's ID, or 0 for none in view.
	var victim: int:
		get:
			return field("victim")
		set(value):
			fields["victim"] = value

	## An entity's ID, or 0 for none in view.
	var by: int:
		get:
			return field("by")
		set(value):
			fields["by"] = value

	static func on(world: TickhallWorld) -> Signal:
		return world.events("Death")
