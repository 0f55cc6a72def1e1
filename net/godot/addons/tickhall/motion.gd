class_name TickhallMotion
extends RefCounted
## Where something is, and how it moves.

var position: Vector2
## In world units a second.
var velocity: Vector2


func _init(at: Vector2 = Vector2.ZERO, speed: Vector2 = Vector2.ZERO) -> void:
	position = at
	velocity = speed
