extends "suite.gd"
## Plays on the server whose address is the argument. If TICKHALL_SHOTS names a folder, the demo is pictured there.

const Arena := preload("res://demo/arena.gd")
const Wire := preload("res://addons/tickhall/internal/wire.gd")


func test_the_demo() -> void:
	var scene: PackedScene = load("res://demo/arena.tscn")
	var demo: Arena = scene.instantiate()
	root.add_child(demo)
	await until("eight fighters", func() -> bool: return demo.world and demo.world.of("Fighter").all().size() == 8)
	var me := ArenaGame.FighterEntity.mine(demo.room)
	var key := InputEventKey.new()
	var way := 1.0 if me.motion.position.x < 1000.0 else -1.0
	key.physical_keycode = KEY_D if way > 0.0 else KEY_A
	key.pressed = true
	Input.parse_input_event(key)
	await until("the server's fighter to walk", func() -> bool: return me.motion.velocity.x * way > 0.0)
	var click := InputEventMouseButton.new()
	click.button_index = MOUSE_BUTTON_LEFT
	click.pressed = true
	Input.parse_input_event(click)
	await until("a node for a bullet of the player's", func() -> bool:
		return ArenaGame.BulletEntity.all(demo.world).any(func(bullet: ArenaGame.BulletEntity) -> bool:
			return bullet.owner == me.id and demo.spawner.node_of(bullet) != null))
	await until("a checksum", func() -> bool: return demo.room.checks > 0)
	# Timers fire after all nodes have processed the frame.
	await create_timer(0.0).timeout
	var drawn := ArenaGame.FighterEntity.mine(demo.world)
	var node: Node2D = demo.spawner.node_of(drawn)
	check("the node's place", node.position, drawn.motion.position)
	check("the mismatches", demo.room.mismatches, 0)
	if OS.has_environment("TICKHALL_SHOTS"):
		await create_timer(4.0).timeout
		root.get_texture().get_image().save_png(OS.get_environment("TICKHALL_SHOTS").path_join("godot.png"))
	demo.queue_free()


func test_the_lobby_chat_and_a_client_that_is_freed() -> void:
	var watcher := _client("Watcher")
	var host := _client("Hôte 🎲")
	check("the watch", (await watcher.lobby.watch("brawl", true)).code, "")
	var room := (await host.create("brawl", {"name": "Salle"})).room
	await until("the listing", func() -> bool: return watcher.lobby.rooms.has(room.id))
	await until("the player", func() -> bool: return watcher.lobby.players.has(host.welcome["account"]))
	var guest := (await watcher.join_by_id(room.id)).room
	await room.chat("[b]salut[/b]")
	await until("the line", func() -> bool: return guest.messages.size() == 1)
	check("the line", guest.messages[0], {"player": room.player, "name": "Hôte 🎲", "text": "[b]salut[/b]"})
	check("the roster", Wire.list(guest.status, "roster").size(), 2)
	host.queue_free()
	await until("the seat to be given up", func() -> bool:
		var roster := Wire.maps(guest.status, "roster")
		check("whether the seat is held for a lost link", Wire.flag(roster[0], "connected"), true)
		return roster.size() == 1)
	watcher.queue_free()


func test_a_party_and_a_queue() -> void:
	var clients: Array[TickhallClient] = [_client("Ada"), _client("Bo")]
	var ada := clients[0].matchmaking
	var bo := clients[1].matchmaking
	await ada.create_party()
	check("joining the party", (await bo.join_party(Wire.text(ada.party, "code"))).code, "")
	check("a member's search", (await bo.queue("tanks", "4v4")).code, "not_leader")
	await ada.kick(Wire.text(clients[1].welcome, "account"))
	await until("the kick", func() -> bool: return bo.party.is_empty())
	var rooms: Array[TickhallRoom] = []
	for side: TickhallMatchmaking in [ada, bo]:
		side.search_ended.connect(func(result: TickhallResult) -> void: rooms.append(result.room))
		side.queue("arena", "duel")
	await until("the match", func() -> bool: return rooms.size() == 2)
	check("the rooms", [rooms[0].id, rooms[0].phase], [rooms[1].id, "playing"])
	for client: TickhallClient in clients:
		client.queue_free()


func test_an_asset_and_a_new_process_that_takes_its_seat_back() -> void:
	var first := _client("Ada")
	var room := (await first.create("yard")).room
	var level: PackedByteArray = (await room.asset("yard.tmj")).value
	check("the asset's hash", level.get_string_from_utf8().sha256_text(), room.info["assets"]["yard.tmj"])
	var second := _client("Ada")
	second.token = first.token
	var reasons: Array[String] = []
	room.left.connect(func(reason: String, _message: String) -> void: reasons.append(reason))
	check("the player", (await second.reconnect(room.resume_token)).room.player, room.player)
	await until("the first to be put out", func() -> bool: return reasons == ["resume_refused"])
	first.queue_free()
	second.queue_free()


func test_mistakes_are_named() -> void:
	var client := _client("Ada")
	var stale := ArenaGame.new()
	stale._kinds["entity Fighter.hp"] = "num"
	client.use(stale)
	var result := await client.create("arena")
	check("the error for stale types", [result.code, "Fighter.hp is num" in result.message], ["schema", true])
	check("an option in the wrong place", (await client.create("blobs", {"seats": 2})).code, "invalid")
	check("a value that cannot go", (await client.call_server("bots", {"count": Color.RED})).code, "invalid")
	check("a join after those", (await client.create("blobs")).code, "")
	await process_frame
	root.remove_child(client)
	check("a client outside the tree", (await client.open()).code, "invalid")
	client.queue_free()
	client = _client("Ada")
	client.token = "forged"
	check("a wrong token", (await client.open()).code, "unauthorized")
	client.token = ""
	client.jwt = func() -> String:
		await process_frame
		return "no.such.token"
	check("a wrong JWT", (await client.open()).code, "unauthorized")
	client.jwt = func() -> void: await client.renamed
	client.timeout = 0.05
	check("a JWT that never comes", (await client.open()).message, "the jwt function gave no token within 0.05 s")
	client.renamed.emit()
	client.queue_free()


func _client(nickname: String) -> TickhallClient:
	var client := TickhallClient.new()
	client.urls = [argument]
	client.nickname = nickname
	client.timeout = PATIENCE_MS / 1000.0
	root.add_child(client)
	return client
