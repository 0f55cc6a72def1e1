using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;

namespace Tickhall
{
    public enum Phase { Waiting, Playing, Over }

    /// <summary>As whom to connect, and how patiently.</summary>
    public sealed class ClientOptions
    {
        /// <summary>A guest's nickname.</summary>
        public string? Name { get; set; }

        /// <summary><see cref="Client.Token"/> from an earlier visit, to be the same guest again.</summary>
        public string? Token { get; set; }

        /// <summary>It is asked before each connection, so it can renew the token. If it fails, so does only that attempt.</summary>
        public Func<Task<string>>? Jwt { get; set; }

        /// <summary>The admin token, which is good only on the admin listener.</summary>
        public string? Admin { get; set; }

        /// <summary>By game, the only rules version that this client can play.</summary>
        public Dictionary<string, int>? Rules { get; set; }

        /// <summary>For a connection or a request.</summary>
        public TimeSpan Timeout { get; set; } = TimeSpan.FromSeconds(10);

        /// <summary>How long to try to get back a room, a party or a search.</summary>
        public TimeSpan ReconnectFor { get; set; } = TimeSpan.FromMinutes(1);

        public Func<Uri, ISocket> Socket { get; set; } = url => new SystemSocket(url);
    }

    /// <summary>What kind of room to look for or to make.</summary>
    public sealed class JoinOptions
    {
        public string? Preset { get; set; }

        /// <summary>Picks out one room among the game's.</summary>
        public string? Name { get; set; }

        /// <summary>Keeps a new room out of the lobby and of matchmaking.</summary>
        public bool Private { get; set; }

        /// <summary>Those of the game's options that clients may set.</summary>
        public Dictionary<string, object?>? Options { get; set; }

        /// <summary>What the game takes from a player who joins.</summary>
        public Dictionary<string, object?>? Params { get; set; }
    }

    /// <summary>A map from the server, with a property for each key that the protocol names.</summary>
    public abstract class Model
    {
        private protected Model(Value value) => Raw = value;

        public Value Raw { get; }

        private protected Phase ReadPhase() => Raw["phase"].AsString switch { "playing" => Phase.Playing, "over" => Phase.Over, _ => Phase.Waiting };
    }

    /// <summary>A game that the server runs.</summary>
    public sealed class GameInfo : Model
    {
        internal GameInfo(Value value) : base(value) { }

        public string Name => Raw["name"].AsString;
        public int Version => Raw["version"].AsInt;
        public bool AllowsSpectators => Raw["spectators"].AsBool;
        public IEnumerable<string> Presets => Raw["presets"].Items.Select(preset => preset.AsString);
        public IEnumerable<string> Queues => Raw["queues"].Items.Select(queue => queue["name"].AsString);
    }

    /// <summary>What the lobby shows of a room.</summary>
    public sealed class Listing : Model
    {
        internal Listing(Value value) : base(value) { }

        public string Id => Raw["id"].AsString;
        public string Game => Raw["game"].AsString;
        public string Preset => Raw["preset"].AsString;
        public string Name => Raw["name"].AsString;
        public Phase Phase => ReadPhase();
        public int Players => Raw["players"].AsInt;
        public int Bots => Raw["bots"].AsInt;
        public int Seats => Raw["seats"].AsInt;
        public int Spectators => Raw["spectators"].AsInt;
        public bool Locked => Raw["locked"].AsBool;
        public Value Options => Raw["options"];
    }

    /// <summary>What the lobby shows of a player.</summary>
    public sealed class OnlinePlayer : Model
    {
        internal OnlinePlayer(Value value) : base(value) { }

        public string Account => Raw["account"].AsString;
        public string Name => Raw["name"].AsString;

        /// <summary>Empty in the lobby or a private room.</summary>
        public string Room => Raw["room"].AsString;
    }

    /// <summary>One player's line in a roster.</summary>
    public sealed class Seat : Model
    {
        internal Seat(Value value) : base(value) { }

        public long Player => Raw["player"].AsLong;
        public string Account => Raw["account"].AsString;
        public string Name => Raw["name"].AsString;
        public int Team => Raw["team"].AsInt;
        public bool Ready => Raw["ready"].AsBool;
        public bool Connected => Raw["connected"].AsBool;
        public bool Bot => Raw["bot"].AsBool;
    }

    /// <summary>What a room knows beside its game's entities. It never changes, and the room gets a new one.</summary>
    public sealed class RoomState : Model
    {
        internal RoomState(Value value, IEnumerable<Seat> roster) : base(value) => (Roster, Phase) = (roster.OrderBy(seat => seat.Player).ToList(), ReadPhase());

        public Phase Phase { get; }

        /// <summary>In a very large room it has only the host and this client's player.</summary>
        public IReadOnlyList<Seat> Roster { get; }

        /// <summary>0 in a room that has none.</summary>
        public long Host => Raw["host"].AsLong;

        public int Players => Math.Max(Raw["players"].AsInt, Roster.Count);
        public int Seats => Raw["seats"].AsInt;
        public int MinPlayers => Raw["minPlayers"].AsInt;
        public int Spectators => Raw["spectators"].AsInt;

        /// <summary>Reserved seats whose players have yet to come.</summary>
        public int Expected => Raw["expected"].AsInt;

        /// <summary>The tick on which a countdown ends, or 0.</summary>
        public long StartsAt => Raw["startsAt"].AsLong;

        public bool WaitingRoom => Raw["waitingRoom"].AsBool;
        public bool RematchVote => Raw["rematchVote"].AsBool;
        public bool Private => Raw["private"].AsBool;
        public bool Locked => Raw["locked"].AsBool;
        public bool Degraded => Raw["degraded"].AsBool;
        public Value Result => Raw["result"];
    }

    /// <summary>Names and lines are players' text: never treat them as markup.</summary>
    public sealed class ChatLine : Model
    {
        internal ChatLine(Value value) : base(value) { }

        public long Player => Raw["player"].AsLong;
        public string Name => Raw["name"].AsString;
        public string Text => Raw["text"].AsString;
    }

    /// <summary>Players who queue together.</summary>
    public sealed class Party : Model
    {
        internal Party(Value value) : base(value) { }

        /// <summary>Invites others.</summary>
        public string Code => Raw["code"].AsString;

        /// <summary>An account.</summary>
        public string Leader => Raw["leader"].AsString;

        public IReadOnlyList<(string Account, string Name, bool Connected)> Members =>
            Raw["members"].Items.Select(member => (member["account"].AsString, member["name"].AsString, member["connected"].AsBool)).ToList();
    }

    /// <summary>A place in a queue.</summary>
    public sealed class Search : Model
    {
        internal Search(Value value) : base(value) { }

        public string Game => Raw["game"].AsString;
        public string Queue => Raw["queue"].AsString;
        public TimeSpan Waited => TimeSpan.FromMilliseconds(Raw["waited"].AsDouble);

        /// <summary>Players in the queue.</summary>
        public int Waiting => Raw["waiting"].AsInt;
    }

    /// <summary>Says why a command had no effect.</summary>
    public readonly struct Refusal
    {
        internal Refusal(long seq, string code, string message) => (Seq, Code, Message) = (seq, code, message);

        /// <summary>What <see cref="Room.Send{T}"/> returned.</summary>
        public long Seq { get; }

        public string Code { get; }
        public string Message { get; }
    }
}
