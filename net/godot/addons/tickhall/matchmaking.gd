class_name TickhallMatchmaking
extends RefCounted
## Queues and parties. A place in either outlasts a lost link. When a match is found, the client leaves any room
## that it is in and takes its seat, also as a party's member who did not start the search.

const _Link := preload("internal/link.gd")
const _Wire := preload("internal/wire.gd")

signal party_changed
## It also fires once a second in a queue.
signal search_changed
## The match has begun in [member TickhallResult.room], or else the code says why there is none:
## "cancelled", "party_changed", "replaced" or an error's.
signal search_ended(result: TickhallResult)

## The wait before going back to the queue from a match that fell through.
const _REQUEUE_MS := 250.0
## These end a search: faults that any match's join would have, and the ways out of a room other than a no-show.
const _FINAL: Array[String] = [
	"bad_params", "schema", "rules", "invalid", "too_large", "left", "kicked", "closed", "failed"
]

## Has "code", "leader" and "members", or is empty without a party.
var party: Dictionary = {}
## Has "game", "queue", "waited" in milliseconds and the count "waiting", or is empty without a search.
var search: Dictionary = {}
## Given to the game when this player takes a seat in a match.
var params: Dictionary = {}

var _client: TickhallClient
## The link on which the server knows this client's place.
var _link: _Link
var _asking := false
var _seating := false
var _rejoining := false
## When to go back to the queue from a match that fell through, or 0.
var _requeue_at := 0.0
## Counts the searches that have ended, and holds the end of the last.
var _endings := 0
var _ending: TickhallResult


func _init(client: TickhallClient) -> void:
	_client = client


## Searches for a match, alone or for the party that this player leads. Returns as [signal search_ended] does.
func queue(game: String, queue_name: String) -> TickhallResult:
	if _asking or search:
		return TickhallResult.failure("wrong_phase", "this client is searching already: cancel that first")
	var endings := _endings
	_asking = true
	var result := await _ask("queue", {"game": game, "queue": queue_name})
	_asking = false
	if not result.ok and search.is_empty():
		return result
	return _ending if _endings != endings else await search_ended


## Any member of a party may end its search.
func cancel() -> TickhallResult:
	if _seating:
		return TickhallResult.failure("wrong_phase", "a match has been found: leave its room to give it up")
	return await _ask("cancelQueue")


func create_party() -> TickhallResult:
	return await _ask("createParty")


func join_party(code: String) -> TickhallResult:
	return await _ask("joinParty", {"code": code})


func leave_party() -> TickhallResult:
	return await _ask("leaveParty")


func kick(account: String) -> TickhallResult:
	return await _ask("partyKick", {"account": account})


## Asks for the party that the server still knows, after a restart of the game.
func recover() -> TickhallResult:
	return await _ask("rejoin", {})


## A request must not overtake the rejoin on a new link, where the server would not know the client's place.
func _ask(method: String, request_params: Variant = null) -> TickhallResult:
	while _rejoining or _displaced():
		if not _client.is_inside_tree():
			break
		await _client._polled
	return await _client.request(method, request_params)


func _displaced() -> bool:
	var has_place := not party.is_empty() or not search.is_empty() and not _seating
	return has_place and (_link == null or _link.ended or _requeue_at > 0.0)


func _poll(now: float) -> void:
	if _displaced() and not _rejoining and now >= _requeue_at:
		_rejoining = true
		await _rejoin()
		_rejoining = false


func _rejoin() -> void:
	var start := _Wire.now()
	var attempt := 0
	while _displaced() and _Wire.now() >= _requeue_at:
		var tokens := {"party": _Wire.text(party, "token"), "search": "" if _seating else _Wire.text(search, "token")}
		var result := await _client._connected(_client._patience_ms(start))
		var link := _client._link
		if result.ok:
			result = await link.request("rejoin", tokens, 2.0 * _client._patience_ms(start))
		if result.ok:
			_link = link
			if tokens["search"] and _Wire.now() >= _requeue_at:
				_requeue_at = 0.0
			return
		# A refusal of the search leaves the party, which the next rejoin asks for alone.
		if tokens["search"] and search and not TickhallClient._passing(result):
			_finish(result)
			return
		if not TickhallClient._passing(result) or _Wire.now() - start > _client.reconnect_for * 1000.0:
			_abandon(result)
			return
		await _client._sleep(TickhallClient._back_off_ms(attempt, start))
		attempt += 1


func _notice(standing: Dictionary) -> void:
	_link = _client._link
	_set_party(_Wire.map(standing.get("party")))
	var given := _Wire.map(standing.get("search"))
	var ended := _Wire.text(standing, "ended")
	if given:
		search = given
		search_changed.emit()
		if _Wire.text(given, "room") and not _seating:
			_take_seat(_Wire.text(given, "room"))
	elif ended and search:
		_finish(TickhallResult.failure(ended, "the search ended without a match"))


func _take_seat(room_id: String) -> void:
	var endings := _endings
	_seating = true
	_requeue_at = 0.0
	var start := _Wire.now()
	var result := await _join(room_id)
	var attempt := 0
	# A join that got no answer may have taken the seat, and the match may be on.
	while TickhallClient._passing(result) and _Wire.now() - start < _client.reconnect_for * 1000.0:
		await _client._sleep(TickhallClient._back_off_ms(attempt, start))
		attempt += 1
		result = await _join(room_id)
	var room := result.room
	while room and room._departure == null and room.phase == "waiting":
		await room._progressed
	if room and room._departure:
		result = room._departure
	_seating = false
	if endings != _endings:
		return
	if result.ok or result.code in _FINAL:
		_finish(result)
	else:
		_requeue_at = _Wire.now() + _REQUEUE_MS


func _join(room_id: String) -> TickhallResult:
	while _client._entering:
		await _client._polled
	if _client.room and _client.room.id == room_id:
		return TickhallResult.success(_client.room)
	if _client.room:
		await _client.room.leave()
	return await _client.join_by_id(room_id, {"params": params} if params else {})


func _set_party(given: Dictionary) -> void:
	var changed := given.merged({"token": ""}, true) != party.merged({"token": ""}, true)
	party = given
	if changed:
		party_changed.emit()


func _abandon(why: TickhallResult) -> void:
	_set_party({})
	if search:
		_finish(why)


func _finish(result: TickhallResult) -> void:
	search = {}
	_requeue_at = 0.0
	_endings += 1
	_ending = result
	search_changed.emit()
	search_ended.emit(result)
