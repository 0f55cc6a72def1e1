extends Node2D
## A fighter with its gun, its name and its health.

## The spawner sets it.
var entity: ArenaGame.FighterEntity
var radius: float
var full_hp: float


func _process(_delta: float) -> void:
	queue_redraw()


func _draw() -> void:
	var color := Color.from_hsv(fmod(entity.player * 0.618, 1.0), 0.6, 0.95)
	draw_line(Vector2.ZERO, Vector2.from_angle(entity.aim) * radius * 1.7, color.darkened(0.3), radius / 2.0, true)
	draw_circle(Vector2.ZERO, radius, color, true, -1.0, true)
	var bar := Rect2(-radius, radius + 14.0, 2.0 * radius, 7.0)
	draw_rect(bar, Color.DIM_GRAY)
	bar.size.x *= entity.hp / full_hp
	draw_rect(bar, Color.LIME_GREEN)
	draw_string(ThemeDB.fallback_font, Vector2(-150.0, -radius - 20.0), entity.name, HORIZONTAL_ALIGNMENT_CENTER, 300.0, 24)
