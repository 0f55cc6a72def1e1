extends SceneTree
## Runs each method of a subclass whose name starts with "test_". A failed check is logged as a fault.

const PATIENCE_MS := 90000

var argument := OS.get_cmdline_user_args()[0]


func _initialize() -> void:
	await process_frame
	for method: Dictionary in get_method_list():
		var name: String = method["name"]
		if name.begins_with("test_"):
			await call(name)
			print("ran ", name)
	await process_frame
	quit()


func check(what: String, got: Variant, want: Variant) -> void:
	if got is float and want is float and abs(got - want) < 0.001:
		return
	if got is Vector2 and want is Vector2:
		var miss: Vector2 = got - want
		if miss.length() < 0.001:
			return
	if typeof(got) != typeof(want) or got != want:
		push_error("FAULT: %s is %s, want %s" % [what, got, want])


func until(what: String, done: Callable) -> void:
	var deadline := Time.get_ticks_msec() + PATIENCE_MS
	while not done.call():
		if Time.get_ticks_msec() > deadline:
			push_error("FAULT: gave up waiting for " + what)
			return
		await process_frame
