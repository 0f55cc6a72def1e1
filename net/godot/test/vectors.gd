extends "suite.gd"
## Decodes the protocol's vectors, from the folder in the argument, into the classes generated for each.

const MessagePack := preload("res://addons/tickhall/internal/msgpack.gd")
const Mirror := preload("res://addons/tickhall/internal/mirror.gd")
const Link := preload("res://addons/tickhall/internal/link.gd")
const Wire := preload("res://addons/tickhall/internal/wire.gd")

var _codec := MessagePack.new()
var _told: Dictionary[String, Array] = {}


func test_vectors() -> void:
	var files := Array(DirAccess.get_files_at(argument)).filter(func(file: String) -> bool: return file.ends_with(".json"))
	check("whether there are vectors", files.is_empty(), false)
	for file: String in files:
		_replay(file)


## Whatever a message has become, it is refused or applied without an error in a script.
func test_damaged_messages() -> void:
	var vector := _read("lists-and-maps.json")
	var steps := Wire.maps(vector, "steps")
	var mirror := Mirror.new()
	var refused := 0
	mirror.learn(Wire.map(vector["schema"]), {})
	seed(1)
	for i: int in 600:
		var first: Array = _codec.decode(Wire.text(steps[0], "message").hex_decode(), true)
		mirror.apply(first)
		var bytes := Wire.text(steps[i % 4], "message").hex_decode()
		bytes[randi() % bytes.size()] = randi() % 256
		var decoded: Variant = _codec.decode(bytes.slice(0, -1) if i % 10 == 0 else bytes, true)
		var message: Array = decoded if decoded is Array else []
		if _codec.fault or message.is_empty() or message[0] is not int or not mirror.apply(message):
			refused += 1
		else:
			mirror.checksum()
	check("whether many were refused", refused > 100, true)


func _read(file: String) -> Dictionary:
	return JSON.parse_string(FileAccess.get_file_as_string(argument.path_join(file)))


func _replay(file: String) -> void:
	var vector := _read(file)
	var types: GDScript = load("res://test/types/%s.gd" % file.get_basename())
	var game: TickhallGame = types.new()
	var room := TickhallRoom.new()
	room._games[game._game] = game
	room._attach(Link.new(), {"game": game._game, "schema": vector["schema"], "player": vector["player"], "patchEvery": 3})
	check(file + ": the join's failure", room._departure, null)
	room._loaded = true
	room.entity_added.connect(func(entity: TickhallEntity) -> void: _told["added"].append([entity.id, entity.spawned]))
	room.entity_removed.connect(func(entity: TickhallEntity) -> void: _told["removed"].append([entity.id, entity.destroyed]))
	room.event_received.connect(func(event: TickhallRecord, tick: int) -> void:
		_read_properties(event)
		_told["events"].append([event.type, tick]))
	var smooth := room.smooth()
	for step: Dictionary in Wire.maps(vector, "steps"):
		var where := "%s, tick %d: " % [file, Wire.number(step, "tick")]
		var message: Array = _codec.decode(Wire.text(step, "message").hex_decode(), true)
		_told = {"added": [], "removed": [], "events": []}
		room._message(message)
		_compare(where, room, step)
		smooth._advance(1e15, room.tick - 1.5, INF)
		if step.has("entities"):
			check(where + "the count of entities", room.all().size(), Wire.list(step, "entities").size())
			for entity: TickhallEntity in room.all() + smooth.all():
				_read_properties(entity)
	smooth._advance(1e15, room.tick, INF)
	check(file + ": the count of smooth entities", smooth.all().size(), room.all().size())
	for entity: TickhallEntity in room.all():
		check(file + ": a smooth entity's values", smooth.find(entity.id)._state.values, entity._state.values)


func _compare(where: String, room: TickhallRoom, step: Dictionary) -> void:
	var mirror := room._mirror
	var got := {"tick": mirror.tick, "ack": room.ack, "early": mirror.early, "checksum": mirror.checksum()}
	for key: String in got:
		check(where + key, got[key], Wire.number(step, key))
	var want: Dictionary[String, Array] = {"added": [], "removed": [], "events": []}
	for added: Dictionary in Wire.maps(step, "added"):
		want["added"].append([Wire.number(added, "id"), Wire.flag(added, "spawned")])
	for removed: Dictionary in Wire.maps(step, "removed"):
		want["removed"].append([Wire.number(removed, "id"), Wire.flag(removed, "destroyed")])
	for event: Dictionary in Wire.maps(step, "events"):
		want["events"].append([Wire.text(event, "type"), Wire.number(event, "tick")])
	_told["added"].sort()
	_told["removed"].sort()
	check(where + "what was told", _told, want)


## A getter fails if its value is not of the type that it declares.
func _read_properties(value: Variant) -> void:
	if value is Array or value is Dictionary:
		for item: Variant in value:
			_read_properties(value[item] if value is Dictionary else item)
	elif value is TickhallRecord:
		var record: TickhallRecord = value
		for property: Dictionary in record.get_property_list():
			var name: String = property["name"]
			if property["usage"] & PROPERTY_USAGE_SCRIPT_VARIABLE and not name.begins_with("_") and name != "fields":
				check("the type of " + name, typeof(record.get(name)), property["type"])
				_read_properties(record.get(name))
