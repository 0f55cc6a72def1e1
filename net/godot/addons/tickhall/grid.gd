class_name TickhallGrid
extends RefCounted
## A room's tile grid, with each cell as this client last saw it.

## In cells.
var size: Vector2i
## The corner of cell (0, 0) with the least x and y.
var origin: Vector2
var cell_size: Vector2
## Row by row. Do not change them.
var tiles := PackedInt32Array()


## A cell's tile, or 0 outside the grid.
func at(cell: Vector2i) -> int:
	return tiles[cell.y * size.x + cell.x] if Rect2i(Vector2i.ZERO, size).has_point(cell) else 0


## The cell that holds a point of the world. It may be outside the grid.
func cell_at(point: Vector2) -> Vector2i:
	return Vector2i(((point - origin) / cell_size).floor())


## The middle of a cell, in the world.
func center(cell: Vector2i) -> Vector2:
	return origin + (Vector2(cell) + Vector2(0.5, 0.5)) * cell_size


static func _blank(header: Array) -> TickhallGrid:
	var numbers := PackedInt64Array(header)
	var grid := TickhallGrid.new()
	grid.size = Vector2i(numbers[0], numbers[1])
	grid.origin = Vector2(numbers[2], numbers[3]) / 2.0 ** 32
	grid.cell_size = Vector2(numbers[4], numbers[5]) / 2.0 ** 32
	grid.tiles.resize(numbers[0] * numbers[1])
	return grid


func _copy() -> TickhallGrid:
	var grid := TickhallGrid.new()
	grid.size = size
	grid.origin = origin
	grid.cell_size = cell_size
	grid.tiles = tiles.duplicate()
	return grid


## Applies a checked list of cells. Returns each changed cell's column, row, tile and previous tile, if asked to.
func _apply(codes: Array, report: bool) -> Array[Vector4i]:
	var changes: Array[Vector4i] = []
	var next := 0
	var tile := 0
	for code: int in codes:
		var count := 1 if code >= 0 else (1 - code) >> 1
		if code >= 0:
			tile = code
		if code >= 0 or code & 1:
			for i: int in range(next, next + count):
				if report and tiles[i] != tile:
					@warning_ignore("integer_division")
					changes.append(Vector4i(i % size.x, i / size.x, tile, tiles[i]))
				tiles[i] = tile
		next += count
	return changes
