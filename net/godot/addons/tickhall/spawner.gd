class_name TickhallSpawner
extends Node
## Keeps an instance of a scene, as its child, for each entity of a world.
##
## An instance with a property named [code]entity[/code] gets its entity before it enters the tree. A [Node2D] is
## kept at the entity's first motion or vector, and so is a [Node3D], on the plane of x and z.

signal spawned(node: Node, entity: TickhallEntity)
## The node is freed at the end of the frame.
signal despawned(node: Node, entity: TickhallEntity)

## By the name of an entity type. A type with no scene gets no node.
@export var scenes: Dictionary[String, PackedScene] = {}
## The pixels or metres in one of the game's units.
@export var unit := 1.0

var _world: TickhallWorld
var _nodes: Dictionary[TickhallEntity, Node] = {}


func _init() -> void:
	# This is after the client and before the game's own nodes, such as a camera that follows an instance.
	process_priority = -50


func _process(_delta: float) -> void:
	for entity: TickhallEntity in _nodes:
		_place(entity, _nodes[entity])


## Shows a world, usually [method TickhallRoom.smooth], in place of any other. Null removes all instances.
func follow(world: TickhallWorld) -> void:
	if _world:
		_world.entity_added.disconnect(_spawn)
		_world.entity_removed.disconnect(_despawn)
	for entity: TickhallEntity in _nodes.keys():
		_despawn(entity)
	_world = world
	if world == null:
		return
	for type: String in scenes:
		for entity: TickhallEntity in world.of(type).all():
			_spawn(entity)
	world.entity_added.connect(_spawn)
	world.entity_removed.connect(_despawn)


## The instance that shows an entity, or null.
func node_of(entity: TickhallEntity) -> Node:
	return _nodes.get(entity)


func _spawn(entity: TickhallEntity) -> void:
	var scene: PackedScene = scenes.get(entity.type)
	if scene == null or _nodes.has(entity):
		return
	var node := scene.instantiate()
	_nodes[entity] = node
	node.set("entity", entity)
	_place(entity, node)
	node.tree_exited.connect(_forget_if_taken.bind(entity))
	add_child(node)
	spawned.emit(node, entity)


func _despawn(entity: TickhallEntity) -> void:
	if not _nodes.has(entity):
		return
	var node := _nodes[entity]
	_nodes.erase(entity)
	_place(entity, node)
	despawned.emit(node, entity)
	node.queue_free()


## The game may free an instance itself, or move it to another parent, which makes it the game's own.
func _forget_if_taken(entity: TickhallEntity) -> void:
	if is_inside_tree():
		_nodes.erase(entity)


func _place(entity: TickhallEntity, node: Node) -> void:
	if entity._state.layout.place == null:
		return
	var at := entity.get_position() * unit
	if node is Node2D:
		var flat: Node2D = node
		flat.position = at
	elif node is Node3D:
		var solid: Node3D = node
		solid.position = Vector3(at.x, solid.position.y, at.y)
