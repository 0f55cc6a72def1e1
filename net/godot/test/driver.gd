extends SceneTree
## The driver of the conformance suite. Orders come over TCP, because Godot's reads of standard input block.

const Wire := preload("res://addons/tickhall/internal/wire.gd")

var _peer := StreamPeerTCP.new()
var _unread := PackedByteArray()
var _clients: Dictionary[int, TickhallClient] = {}


func _initialize() -> void:
	_peer.connect_to_host("127.0.0.1", OS.get_cmdline_user_args()[0].to_int())


func _process(_delta: float) -> bool:
	_peer.poll()
	if _peer.get_status() != StreamPeerTCP.STATUS_CONNECTED:
		return _peer.get_status() != StreamPeerTCP.STATUS_CONNECTING
	if _peer.get_available_bytes() > 0:
		var bytes: PackedByteArray = _peer.get_data(_peer.get_available_bytes())[1]
		_unread.append_array(bytes)
	while _unread.has(10):
		var line := _unread.slice(0, _unread.find(10))
		_unread = _unread.slice(line.size() + 1)
		_answer(Wire.map(JSON.parse_string(line.get_string_from_utf8())))
	return false


func _report(report: Dictionary) -> void:
	_peer.put_data((JSON.stringify(report) + "\n").to_utf8_buffer())


func _tell(number: int, event: String, value: Dictionary = {}) -> void:
	_report({"client": number, "event": event, "value": value})


func _answer(order: Dictionary) -> void:
	var number := Wire.number(order, "client")
	var result := await _obey(number, order)
	var value: Variant = {"room": result.room.id, "player": result.room.player} if result.room else result.value
	_report({"client": number, "id": Wire.number(order, "id"), "value": value, "error": result.code, "message": result.message})


func _obey(number: int, order: Dictionary) -> TickhallResult:
	var client: TickhallClient = _clients.get(number)
	match order["do"]:
		"connect":
			return await _make(number, order).open()
		"join":
			return _watch(number, await client.join_or_create(Wire.text(order, "game")))
		"joinById":
			return _watch(number, await client.join_by_id(Wire.text(order, "room"), {"spectate": Wire.flag(order, "spectate")}))
		"queue":
			return _watch(number, await client.matchmaking.queue(Wire.text(order, "game"), Wire.text(order, "queue")))
		"cancelQueue":
			return await client.matchmaking.cancel()
		"createParty":
			return await client.matchmaking.create_party()
		"joinParty":
			return await client.matchmaking.join_party(Wire.text(order, "code"))
		"leaveParty":
			return await client.matchmaking.leave_party()
		"call":
			return await client.call_server(Wire.text(order, "name"), order.get("params"))
		"close":
			if client:
				client.close()
				client.queue_free()
				_clients.erase(number)
			return TickhallResult.success()
	if client.room == null:
		return TickhallResult.failure("not_in_room", "the client is in no room")
	return await _obey_in(client.room, order)


func _obey_in(room: TickhallRoom, order: Dictionary) -> TickhallResult:
	match order["do"]:
		"chat":
			return await room.chat(Wire.text(order, "text"))
		"start":
			return await room.start()
		"rematch":
			return await room.rematch()
		"leave":
			await room.leave()
		"send":
			for command: Array in order["commands"]:
				var result := room.send(str(command[0]), Wire.map(_with_vectors(command[1])))
				if not result.ok:
					return result
		"look":
			for entity: TickhallEntity in room.smooth().all():
				assert(entity.get_position().is_finite())
			var counts := {"entities": room.all().size(), "checks": room.checks, "mismatches": room.mismatches}
			return TickhallResult.success(counts.merged({"phase": room.phase, "ack": room.ack}))
		var unknown:
			return TickhallResult.failure("invalid", "the driver has no order %s" % unknown)
	return TickhallResult.success()


func _with_vectors(value: Variant) -> Variant:
	if value is not Dictionary:
		return value
	var fields: Dictionary = value
	if fields.has_all(["x", "y"]):
		var x: float = fields["x"]
		var y: float = fields["y"]
		return Vector2(x, y)
	for key: String in fields:
		fields[key] = _with_vectors(fields[key])
	return fields


func _make(number: int, order: Dictionary) -> TickhallClient:
	var client := TickhallClient.new()
	client.urls = PackedStringArray(Wire.list(order, "urls"))
	client.nickname = Wire.text(order, "name")
	client.token = Wire.text(order, "token")
	client.message_received.connect(func(name: String, value: Variant) -> void:
		_tell(number, "message", {"name": name, "value": value}))
	client.matchmaking.party_changed.connect(func() -> void:
		var party := client.matchmaking.party
		_tell(number, "party", {"code": Wire.text(party, "code"), "members": Wire.list(party, "members").size()}))
	root.add_child(client)
	_clients[number] = client
	return client


func _watch(number: int, result: TickhallResult) -> TickhallResult:
	var room := result.room
	if room == null:
		return result
	room.dropped.connect(func(_reason: String) -> void: _tell(number, "drop"))
	room.reconnected.connect(func() -> void: _tell(number, "reconnect"))
	room.left.connect(func(reason: String, _message: String) -> void: _tell(number, "leave", {"reason": reason}))
	room.server_pause_changed.connect(func(on: bool) -> void: _tell(number, "pause", {"paused": on}))
	room.chat_received.connect(func(line: Dictionary) -> void: _tell(number, "chat", line))
	room.refused.connect(func(seq: int, code: String, _message: String) -> void:
		_tell(number, "refusal", {"seq": seq, "code": code}))
	if room.info["game"] == "script":
		var counted := func(counter: TickhallEntity) -> void:
			_tell(number, "counter", {"id": counter.id, "n": counter.field("n")})
		room.of("Counter").each(counted)
		room.of("Counter").changed.connect(counted)
		room.of("Counter").removed.connect(func(counter: TickhallEntity) -> void: _tell(number, "gone", {"id": counter.id}))
		room.events("Bell").connect(func(bell: TickhallRecord) -> void: _tell(number, "bell", bell.fields))
	return result
