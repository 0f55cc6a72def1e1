extends Node2D
## Plays arena against the server's bots.

const Fighter := preload("fighter.gd")

const HELP := "WASD to move, mouse to aim, click to fire"
const FLOOR_STEP := 100

var room: TickhallRoom
var world: TickhallSmoothWorld

var _options: Dictionary
var _field: Rect2
var _reloading := 0.0

@onready var client: TickhallClient = $Client
@onready var spawner: TickhallSpawner = $Spawner
@onready var _camera: Camera2D = $Camera
@onready var _scores: Label = $Overlay/Scores
@onready var _status: Label = $Overlay/Status


func _ready() -> void:
	if OS.get_cmdline_user_args():
		client.urls = OS.get_cmdline_user_args()
	client.use(ArenaGame.new())
	var joined := await client.join_or_create("arena")
	if not joined.ok:
		_status.text = joined.message
		return
	room = joined.room
	room.dropped.connect(func(_reason: String) -> void: _status.text = "Reconnecting")
	room.reconnected.connect(func() -> void: _status.text = HELP)
	room.left.connect(func(reason: String, message: String) -> void: _status.text = "%s %s" % [reason, message])
	_status.text = HELP
	_options = room.info["options"]
	_field = Rect2(_corner("min"), _corner("max") - _corner("min"))
	queue_redraw()

	world = room.smooth()
	world.predict("Fighter", "steer", _walk)
	ArenaGame.HitEvent.on(world).connect(_flash)
	spawner.spawned.connect(_size_up)
	spawner.follow(world)
	await client.call_server("bots", {"count": 7})


func _process(delta: float) -> void:
	var me := ArenaGame.FighterEntity.mine(world) if world else null
	if me == null:
		return
	_camera.position = me.motion.position
	var aim := me.motion.position.angle_to_point(get_global_mouse_position())
	ArenaGame.SteerCommand.send(room, Vector2(_axis(KEY_A, KEY_D), _axis(KEY_W, KEY_S)), aim)
	_reloading -= delta
	if Input.is_mouse_button_pressed(MOUSE_BUTTON_LEFT) and _reloading <= 0.0:
		_reloading = (_options["cooldown"] + 1.0) / room.info["tickRate"]
		ArenaGame.FireCommand.send(room, aim)
	var lines := PackedStringArray()
	for fighter: ArenaGame.FighterEntity in ArenaGame.FighterEntity.all(world):
		lines.append("%d  %s" % [fighter.score, fighter.name])
	_scores.text = "\n".join(lines)


func _draw() -> void:
	draw_rect(_field, Color(0.09, 0.11, 0.16))
	for x: float in range(_field.position.x, _field.end.x, FLOOR_STEP):
		draw_line(Vector2(x, _field.position.y), Vector2(x, _field.end.y), Color(1.0, 1.0, 1.0, 0.06))
	for y: float in range(_field.position.y, _field.end.y, FLOOR_STEP):
		draw_line(Vector2(_field.position.x, y), Vector2(_field.end.x, y), Color(1.0, 1.0, 1.0, 0.06))
	draw_rect(_field, Color.SLATE_GRAY, false, 4.0)


## The server's step for a fighter, for prediction.
func _walk(fighter: ArenaGame.FighterEntity, steer: ArenaGame.SteerCommand, delta: float) -> void:
	if steer == null:
		return
	var radius: float = _options["fighterRadius"]
	var inside := _field.grow(-radius)
	var velocity: Vector2 = steer.move.normalized() * _options["fighterSpeed"]
	var next := fighter.motion.position + velocity * delta
	fighter.motion = TickhallMotion.new(next.clamp(inside.position, inside.end), velocity)
	fighter.aim = steer.aim


func _size_up(node: Node, _entity: TickhallEntity) -> void:
	if node is Fighter:
		var fighter: Fighter = node
		fighter.radius = _options["fighterRadius"]
		fighter.full_hp = _options["hp"]


func _flash(hit: ArenaGame.HitEvent) -> void:
	var target := spawner.node_of(world.find(hit.target))
	if target:
		target.create_tween().tween_property(target, "modulate", Color.WHITE, 0.25).from(Color.RED)


func _corner(option: String) -> Vector2:
	var x: float = _options[option]["x"]
	var y: float = _options[option]["y"]
	return Vector2(x, y)


func _axis(less: Key, more: Key) -> float:
	return float(Input.is_physical_key_pressed(more)) - float(Input.is_physical_key_pressed(less))
