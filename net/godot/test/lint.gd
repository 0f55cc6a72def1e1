extends SceneTree
## Compiles every script in the project. Each of the engine's warnings counts as an error.


func _initialize() -> void:
	for property: Dictionary in ProjectSettings.get_property_list():
		var setting: String = property["name"]
		if setting.begins_with("debug/gdscript/warnings/") and is_same(ProjectSettings.get_setting(setting), 1):
			ProjectSettings.set_setting(setting, 2)
	ProjectSettings.settings_changed.emit()
	var folders := ["res://"]
	var failed := false
	for folder: String in folders:
		for inner: String in DirAccess.get_directories_at(folder):
			folders.append(folder.path_join(inner))
		for file: String in DirAccess.get_files_at(folder):
			if file.ends_with(".gd"):
				var script: GDScript = load(folder.path_join(file))
				failed = failed or script == null or not script.can_instantiate()
	quit(int(failed))
