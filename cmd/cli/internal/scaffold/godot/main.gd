extends Node2D
## Plays coins with the arrow keys. The server's address is a property of the Client node.

var room: TickhallRoom
var world: TickhallSmoothWorld

@onready var client: TickhallClient = $Client


func _ready() -> void:
	client.nickname = "Guest %d" % randi_range(0, 99)
	client.use(CoinsGame.new())
	var joined := await client.join_or_create("coins")
	if not joined.ok:
		push_error(joined.message)
		return
	room = joined.room
	world = room.smooth()
	print("Joined room ", room.id)


func _process(_delta: float) -> void:
	if room:
		CoinsGame.MoveCommand.send(room, Input.get_vector("ui_left", "ui_right", "ui_up", "ui_down"))
		queue_redraw()


func _draw() -> void:
	if world == null:
		return
	for coin: CoinsGame.CoinEntity in CoinsGame.CoinEntity.all(world):
		draw_circle(coin.pos, 8.0, Color.GOLD)
	for runner: CoinsGame.RunnerEntity in CoinsGame.RunnerEntity.all(world):
		var at := runner.motion.position
		draw_circle(at, 16.0, Color.DEEP_SKY_BLUE if runner.player == room.player else Color.TOMATO)
		var label := "%s: %d" % [runner.name, runner.score]
		draw_string(ThemeDB.fallback_font, at + Vector2(-100.0, -24.0), label, HORIZONTAL_ALIGNMENT_CENTER, 200.0)
