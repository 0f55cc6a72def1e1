extends Node2D
## A bullet with its trail.

## The spawner sets it.
var entity: ArenaGame.BulletEntity


func _draw() -> void:
	draw_line(Vector2.ZERO, entity.motion.velocity.normalized() * -40.0, Color(Color.GOLD, 0.3), 8.0)
	draw_circle(Vector2.ZERO, 7.0, Color.GOLD)
