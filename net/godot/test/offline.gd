extends "suite.gd"
## Feeds rooms by hand. The argument is the schema from which OddGame was generated.

const CommandBase := preload("res://addons/tickhall/internal/command_base.gd")
const Link := preload("res://addons/tickhall/internal/link.gd")
const MessagePack := preload("res://addons/tickhall/internal/msgpack.gd")
const Wire := preload("res://addons/tickhall/internal/wire.gd")

const SHIPS := {
	"entities": [{"name": "Ship", "fields": [
		{"name": "motion", "kind": "motion", "scale": 1},
		{"name": "aim", "kind": "angle", "scale": 360},
		{"name": "hp", "kind": "num", "scale": 4},
		{"name": "foe", "kind": "ref"},
	]}],
	"commands": [{"name": "steer", "held": true, "fields": [{"name": "move", "kind": "vec", "scale": 1}]}],
	"events": [{"name": "Sunk", "fields": [{"name": "ship", "kind": "ref"}]}],
}
## On tick 100, player 1's ship 1 is at rest at (10, 20), aims at 350 degrees, and has 2.5 hp and the foe 2.
const SNAPSHOT := [19, 100, 0, 0, false, [1, 1, 1, 10, 20, 0, 0, 350, 10, 2], []]


func test_values_and_changes() -> void:
	var room := _room(SHIPS, SNAPSHOT)
	var ship := room.mine("Ship")
	check("hp", ship.field("hp"), 2.5)
	check("a reference to what is out of view", ship.field("foe"), 0)
	room._message([20, 3, 0, 0, [1, 0, 0, 0, 120, 0, 0, 0, 0], [1, 4, -2]])
	check("the reference", ship.field("foe"), 2)
	check("what changed", [ship.has_changed("hp"), ship.has_changed("aim"), ship.previous("hp")], [true, false, 2.5])
	var other := room.find(2)
	var sunk: Array[int] = []
	room.events("Sunk").connect(func(event: TickhallRecord) -> void: sunk.append(event.field("ship")))
	room._message([20, 6, 0, 0, [], [], [0, 3], [0, 2]])
	room._message([20, 6, 0, 0])
	check("the event's reference to what its patch removes", sunk, [2])
	check("where a destroyed ship stays", other.get_position(), Vector2(4, 0))


func test_short_commands() -> void:
	var base := CommandBase.new()
	check("a number that does not follow", base.shorten(41, 9000, 0, 0, [256, 0, 700], []), [])
	check("a later tick", base.shorten(42, 9003, 0, 0, [256, 0, 712], []), [6, 3, null, 0, null, null, 712])
	check("no tick", base.shorten(43, 0, 8990, 1, [-1], []), [6, null, 8990, 1, -1])
	check("a uint64 with the same bits", base.shorten(44, 9002, 8999, 2, [-1], [0]), [6, -1, 9, 2, -1])
	check("a tick that is far back", base.shorten(45, 5, 0, 0, [], []), [])


func test_a_change_is_spread_over_the_interval_before_it() -> void:
	var room := _room(SHIPS, SNAPSHOT)
	var world := room.smooth()
	var ship := world.mine("Ship")
	room._message([20, 6, 0, 0, [], [1, 7, 30, 0, 0, 0, 40, -2]])
	for moment: Array in [[103.0, 10.0, 350.0, 2.5], [104.5, 25.0, 10.0, 2.5], [106.0, 40.0, 30.0, 2.0]]:
		var numbers := PackedFloat64Array(moment)
		world._advance(1e15, numbers[0], INF)
		check("x", ship.get_position().x, numbers[1])
		check("the aim", ship.field("aim"), deg_to_rad(numbers[2]))
		check("hp", ship.field("hp"), numbers[3])
	room._message([20, 3, 0, 0, [], [1, 1, true, 500, 0, 0, 0]])
	world._advance(1e15, 108.9, INF)
	check("x before a teleport", ship.get_position().x, 40.0)
	world._advance(1e15, 109.0, INF)
	check("x after it", ship.get_position().x, 540.0)


func test_a_late_change_is_eased_in() -> void:
	var room := _room(SHIPS, SNAPSHOT)
	var world := room.smooth()
	world._advance(1e15, 110.0, INF)
	room._message([20, 6, 0, 0, [], [1, 1, 30, 0, 0, 0]])
	for moment: Vector2 in [Vector2(110, 10), Vector2(116, 40 - 30 / exp(1.0)), Vector2(200, 40)]:
		world._advance(1e15, moment.x, INF)
		check("x", world.mine("Ship").get_position().x, moment.y)


func test_prediction_answers_at_once_and_eases_a_correction() -> void:
	var room := _room(SHIPS, SNAPSHOT)
	var world := room.smooth()
	var ship := world.mine("Ship")
	world.predict("Ship", "steer", _sail)
	room.send("steer", {"move": Vector2(60, 0)})
	world._advance(1e15, 100.0, 110.5)
	check("the predicted place", ship.get_position(), Vector2(20.5, 20))
	room._message([20, 3, 1, 0, [], [1, 1, 3, 0, 120, 0]])
	check("the error where the server agrees", world.prediction_error, 0.0)
	room._message([20, 3, 0, 0, [], [1, 1, 0, 8, 120, 0]])
	check("the error where it does not", world.prediction_error, 8.0)
	world._advance(1e15, 100.0, 116.5)
	check("the place while that fades", ship.get_position(), Vector2(26.5, 28 - 8 / exp(1.0)))
	world.stop_predicting()
	check("the place without prediction", ship.get_position(), Vector2(10, 20))


func test_the_grid() -> void:
	var unit := 1 << 32
	var room := _room(SHIPS, SNAPSHOT + [[[4, 3, -unit, 0, 2 * unit, 2 * unit], -2, 7, -5, -10, 9]])
	check("the tiles", room.grid.tiles, PackedInt32Array([0, 7, 7, 7, 7, 0, 0, 0, 0, 0, 9, 0]))
	check("a cell", room.grid.cell_at(Vector2(3.5, 4.5)), Vector2i(2, 2))
	var world := room.smooth()
	var told: Array = []
	world.cell_changed.connect(func(cell: Vector2i, tile: int, was: int) -> void: told.append([cell, tile, was]))
	room._message([20, 3, 0, 0, [], [], [], [], [-8, 3]])
	check("the tile, now and as drawn", [room.grid.at(Vector2i(0, 1)), world.grid.at(Vector2i(0, 1))], [3, 7])
	world._advance(1e15, 103.0, INF)
	check("the cells told", told, [[Vector2i(0, 1), 3, 7]])
	room._message([20, 3, 0, 0, [], [], [], [], [-24, 3]])
	check("the repairs after cells past the end", room.mismatches, 1)


func test_the_spawner() -> void:
	var room := _room(SHIPS, SNAPSHOT)
	var spawner := TickhallSpawner.new()
	var model := Node3D.new()
	spawner.scenes["Ship"] = PackedScene.new()
	spawner.scenes["Ship"].pack(model)
	model.free()
	spawner.unit = 0.5
	root.add_child(spawner)
	spawner.follow(room)
	var node: Node3D = spawner.node_of(room.find(1))
	check("the place", node.position, Vector3(5, 0, 10))
	room._message([20, 3, 0, 0, [1, 0, 0, 0, 0, 0, 0, 0, 0], [], [1, 1]])
	await until("the removed ship's node to go", func() -> bool: return spawner.get_child_count() == 1)
	spawner.get_child(0).free()
	await process_frame
	check("the node that the game freed", spawner.node_of(room.find(2)), null)
	spawner.free()


func test_a_typed_command_of_every_kind() -> void:
	var room := _room(_odd(), [19, 1, 0, 0, false, [], []], OddGame.new())
	var cargo := OddGame.LoadCargoStruct.new()
	cargo.class_ = "é"
	cargo.sizes.append(-1)
	var motion := TickhallMotion.new(Vector2(1, 2), Vector2(3, 4))
	check("the result", OddGame.LoadCommand.send(room, true, -PI / 2, motion, [cargo], {"b": 0.5}).ok, true)
	var bytes: PackedByteArray = room._link._unsent[-1]
	check("the values", MessagePack.new().decode(bytes), [2, 1, 0, 0, 0, true, 6, 2, 4, 12, 16, 1, "é", -1, 0, 1, "b", 5, "", 0])
	check("whether a uint64 goes unsigned", "cfffffffffffffffff" in bytes.hex_encode(), true)
	for wrong: Array in [
		[{"room": 1}, "load.room must be true or false"],
		[{"min": NAN}, "load.min is out of range at nan"],
		[{"cargo": [{"sizes": [1.5]}]}, "load.cargo[0].sizes[0] must be a whole number"],
		[{"cargo": [{}, {}]}, "load.cargo must be an Array of at most 1"],
		[{"cargo": [{"size": 1}]}, 'load.cargo[0] has no field "size": it has ["class", "sizes"]'],
	]:
		check("the message", room.send("load", Wire.map(wrong[0])).message, wrong[1])


func test_another_schema_is_named() -> void:
	var advice := ' on the server: run "tickhall types --lang gdscript" again'
	for change: Array in [
		['"kind":"uint64"', '"kind":"int32"', "command load.cargo[].sizes[] is uint64 in this client and int32"],
		['"name":"script"', '"name":"text"', "entity Node.script is string in this client and missing"],
		['"name":"Input","fields":[', '"name":"Input","fields":[{"name":"n","kind":"tick"}', "event Input.n is missing in this client and tick"],
	]:
		check("the message", OddGame.new()._mismatch(_odd(str(change[0]), str(change[1]))), change[2] + advice)


func _odd(from: String = "", to: String = "") -> Dictionary:
	return JSON.parse_string(FileAccess.get_file_as_string(argument).replace(from, to))


func _room(schema: Dictionary, snapshot: Array, game: TickhallGame = TickhallGame.new()) -> TickhallRoom:
	var room := TickhallRoom.new()
	room._games[game._game] = game
	room._attach(Link.new(), {"game": game._game, "schema": schema, "player": 1, "patchEvery": 3})
	room._message(snapshot)
	return room


func _sail(ship: TickhallEntity, steer: TickhallRecord, delta: float) -> void:
	var motion: TickhallMotion = ship.field("motion")
	if steer:
		motion.position += steer.field("move") * delta
