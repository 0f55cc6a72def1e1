extends SceneTree
## Applies the messages in the file in the argument, and prints the microseconds that a patch takes:
## for a room, and for a room with a smooth world whose entities are all placed once.

const Link := preload("res://addons/tickhall/internal/link.gd")
const Wire := preload("res://addons/tickhall/internal/wire.gd")

## Each patch counts with its quickest round, which leaves out the time of other processes.
const ROUNDS := 4


func _initialize() -> void:
	var input: Dictionary = JSON.parse_string(FileAccess.get_file_as_string(OS.get_cmdline_user_args()[0]))
	var messages: Array[PackedByteArray] = []
	for text: String in input["messages"]:
		messages.append(Marshalls.base64_to_raw(text))
	for drawn: bool in [false, true]:
		var least := PackedFloat64Array()
		least.resize(messages.size() - 1)
		least.fill(INF)
		for i: int in ROUNDS:
			_time(Wire.map(input["schema"]), messages, drawn, least)
		var sum := 0.0
		for took: float in least:
			sum += took
		print("took %f" % (sum / least.size()))
	quit()


func _time(schema: Dictionary, messages: Array[PackedByteArray], drawn: bool, least: PackedFloat64Array) -> void:
	var link := Link.new()
	var room := TickhallRoom.new()
	room._games["arena"] = ArenaGame.new()
	room._attach(link, {"game": "arena", "schema": schema, "player": 1, "patchEvery": 3})
	link.received.connect(room._message)
	link._receive(messages[0])
	var world := room.smooth() if drawn else null
	for i: int in least.size():
		var start := Time.get_ticks_usec()
		link._receive(messages[i + 1])
		if world:
			world._advance(1e15, room.tick - 3.5, INF)
			for entity: TickhallEntity in world.all():
				entity.get_position()
		least[i] = minf(least[i], Time.get_ticks_usec() - start)
	if room.mismatches > 0 or room.of("Fighter").all().size() != 16:
		push_error("FAULT: the patches were not applied")
