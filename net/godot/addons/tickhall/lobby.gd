class_name TickhallLobby
extends RefCounted
## The public rooms and the players online. While it is watched it is kept up to date, across reconnections too.

const _Link := preload("internal/link.gd")
const _Wire := preload("internal/wire.gd")

signal changed

const _PAGE := 200
const _RETRY_MS := 2000.0

## The protocol's listings, by ID.
var rooms: Dictionary[String, Dictionary] = {}
## Each has "account", "name" and perhaps "room". They are by account.
var players: Dictionary[String, Dictionary] = {}

var _client: TickhallClient
## Empty unless the lobby is watched.
var _filter: Dictionary = {}
## The link on which the lists were fetched.
var _link: _Link
var _loading := false
## Counts the fetches, so that one can tell that a later one has taken its place.
var _loads := 0
## Changes that came while the lists were being fetched.
var _early: Array[Dictionary] = []
var _next_try := 0.0


func _init(client: TickhallClient) -> void:
	_client = client


## Fetches the lists and keeps them up to date: the rooms of one game or of all, and the players if asked for.
func watch(game: String = "", with_players: bool = false) -> TickhallResult:
	var filter := {"rooms": true, "players": with_players, "game": game}
	_filter = filter
	var result := await _load()
	if not result.ok and is_same(_filter, filter):
		_filter = {}
	return result


func stop() -> void:
	_filter = {}
	_loads += 1
	_loading = false
	if _client._link:
		_client._link.begin("unsubscribe", null, _client.timeout * 1000.0)


func _poll(now: float) -> void:
	if _filter and not _loading and (_link == null or _link.ended) and now >= _next_try:
		_next_try = now + _RETRY_MS * randf_range(0.5, 1.0)
		_load()


## Subscribes before it lists, so that no change falls between the two.
func _load() -> TickhallResult:
	_loads += 1
	var turn := _loads
	var filter := _filter
	var pages: Array[Dictionary] = []
	_loading = true
	_link = null
	_early = []
	var result := await _client.request("subscribe", filter)
	var link := _client._link
	for method: String in ["rooms", "players"] if filter["players"] else ["rooms"]:
		var after := ""
		while result.ok:
			var page := {"game": filter["game"], "after": after, "limit": _PAGE}
			result = await link.request(method, page, _client.timeout * 1000.0)
			pages.append(_Wire.map(result.value))
			after = _Wire.text(pages[-1], "next")
			if after.is_empty():
				break
	if turn != _loads:
		return TickhallResult.failure("cancelled", "the lobby was stopped or watched anew")
	_loading = false
	if not result.ok:
		return result
	_link = link
	rooms.clear()
	players.clear()
	for change: Dictionary in pages + _early:
		_merge(change)
	changed.emit()
	return TickhallResult.success()


func _notice(change: Dictionary) -> void:
	if _loading:
		_early.append(change)
	elif _filter:
		_merge(change)
		changed.emit()


func _merge(change: Dictionary) -> void:
	for id: String in _Wire.list(change, "roomsGone"):
		rooms.erase(id)
	for listing: Dictionary in _Wire.maps(change, "rooms"):
		rooms[_Wire.text(listing, "id")] = listing
	for account: String in _Wire.list(change, "playersGone"):
		players.erase(account)
	for online: Dictionary in _Wire.maps(change, "players"):
		players[_Wire.text(online, "account")] = online
