using System;
using System.Collections.Generic;
using System.Linq;
using System.Security.Cryptography;
using System.Threading;
using System.Threading.Tasks;

namespace Tickhall
{
    /// <summary>A seat in a room, or a spectator's place. Its entities are the server's latest word; <see cref="Smooth"/> gives those to draw.</summary>
    public sealed class Room : World, IDisposable
    {
        private const int ChatLines = 100, QuickPings = 12, PageSize = 200;
        private const double QuickPingTime = 40, CheckTime = 5000;
        private readonly Client client;
        private readonly Game game;
        private readonly Mirror mirror;
        private readonly List<ChatLine> chat = new();
        private readonly List<Entity> firstEvents = new();
        private readonly Follower lead = new();
        private Link? link;
        private Value info;
        private Grid? toldGrid;
        private bool arriving, away;
        private int pings;
        private double pingAt, checkAt;
        private long lastStamp;

        internal Room(Client client, Game game, Value joined) : base(client.Loop)
        {
            (this.client, this.game) = (client, game);
            mirror = new Mirror(this, new Schema(game, joined["schema"]));
            foreach (var command in game.Commands) Schema.Find(Schema.Commands, command.Name);
            Outbox = new Outbox(this);
            State = new RoomState(joined["state"], Array.Empty<Seat>());
        }

        /// <summary>The phase, the host, the roster or the result has changed.</summary>
        public event Action<RoomState>? StateChanged;

        public event Action<ChatLine>? ChatReceived;
        public event Action<Refusal>? Refused;

        /// <summary>The link is lost, and the client is trying to resume. <see cref="Reconnected"/> or <see cref="Left"/> follows.</summary>
        public event Action<TickhallException>? Dropped;

        /// <summary>The client is back, and the entities are up to date.</summary>
        public event Action? Reconnected;

        /// <summary>The client is out for good. The code is "left", "kicked", "closed", "failed" or an error's.</summary>
        public event Action<TickhallException>? Left;

        public event Action<bool>? PausedChanged;

        /// <summary>The client read too slowly and missed events. The entities are right again.</summary>
        public event Action? EventsMissed;

        /// <summary>The whole grid is new, as after a resume or in a new round.</summary>
        public event Action<Grid>? GridReplaced;

        /// <summary>Gives a cell's column and row.</summary>
        public event Action<int, int>? CellChanged;

        public string Id => info["room"].AsString;
        public string Name => info["name"].AsString;
        public string Preset => info["preset"].AsString;
        public int Version => info["version"].AsInt;

        /// <summary>The room's public options.</summary>
        public Value Options => info["options"];

        /// <summary>For <see cref="Client.ResumeAsync"/>, and empty for a spectator. Keep it secret.</summary>
        public string ResumeToken => info["resumeToken"].AsString;

        public RoomState State { get; private set; }
        public Grid? Grid => mirror.Grid;

        /// <summary>The latest lines.</summary>
        public IReadOnlyList<ChatLine> Chat => chat;

        public bool Connected => link != null;

        /// <summary>True while the server has stopped the match because it cannot record it. The seat is kept.</summary>
        public bool Paused { get; private set; }

        /// <summary>Why the client is out of the room, once it is.</summary>
        public TickhallException? Ended { get; private set; }

        public TimeSpan RoundTrip => TimeSpan.FromMilliseconds(Clock.RoundTrip);

        /// <summary>The number of the last command that the entities reflect.</summary>
        public long Ack => mirror.Ack;

        /// <summary>Checksums that were compared with the server's.</summary>
        public int Checks { get; private set; }

        /// <summary>Checksums that differed and patches that did not fit, each repaired by a snapshot.</summary>
        public int Mismatches { get; private set; }

        internal Schema Schema => mirror.Schema;
        internal Outbox Outbox { get; }
        internal Clock Clock { get; } = new();
        internal Scene? Scene { get; set; }
        internal int PatchEvery { get; private set; }

        /// <summary>The latest tick that the room is known to have reached.</summary>
        internal double Heard { get; private set; }

        /// <summary>Whether a snapshot is due.</summary>
        internal bool Loading { get; private set; }

        internal bool Loaded { get; private set; }
        internal long Seen => (long)Math.Max(Math.Round(Scene?.Tick ?? Tick), 0);

        /// <summary>The entities as they should be drawn. Each call gives the same scene, until that is disposed.</summary>
        public Scene Smooth() => Scene ??= new Scene(this);

        /// <summary>
        /// Sends a command and returns its number, or 0 if nothing will go. A held command goes only when it differs from
        /// the last, so it can be sent on every frame. While the link is down, a few commands wait for it.
        /// </summary>
        public long Send<T>(T command) where T : struct, ICommand
        {
            if (Player == 0) throw new TickhallException("forbidden", "a spectator cannot send commands");
            return Ended == null ? Outbox.Send(command) : 0;
        }

        public Task ReadyAsync(bool ready = true, CancellationToken token = default) => RequestAsync("ready", new Map { { "ready", ready } }, token);

        public Task StartAsync(CancellationToken token = default) => RequestAsync("start", null, token);

        public Task RematchAsync(CancellationToken token = default) => RequestAsync("rematch", null, token);

        public Task LockAsync(bool locked = true, CancellationToken token = default) => RequestAsync("lock", new Map { { "locked", locked } }, token);

        public Task KickAsync(long player, string? reason = null, CancellationToken token = default) =>
            RequestAsync("kick", new Map { { "player", player }, { "reason", reason } }, token);

        /// <summary>A line that is too long for the server is refused without being sent.</summary>
        public async Task ChatAsync(string text, CancellationToken token = default)
        {
            int length = text.Count(c => !char.IsLowSurrogate(c)), most = client.Limits["chat"].AsInt;
            if (most > 0 && length > most) throw new TickhallException("bad_chat", $"the line has {length} characters, and the most allowed is {most}");
            await RequestAsync("chat", new Map { { "text", text } }, token);
        }

        /// <summary>Fetches every seat, however large the room.</summary>
        public async Task<IReadOnlyList<Seat>> RosterAsync(CancellationToken token = default)
        {
            var seats = new List<Seat>();
            Value page = default;
            do
            {
                page = await RequestAsync("seats", new Map { { "after", page["next"].Raw }, { "limit", PageSize } }, token);
                seats.AddRange(Seats(page["seats"]));
            }
            while (page["next"].AsLong != 0);
            return seats;
        }

        /// <summary>Fetches one of the game's public assets, such as a level, and checks it against its hash.</summary>
        public async Task<byte[]> AssetAsync(string name, CancellationToken token = default)
        {
            string hash = info["assets"][name].AsString;
            if (hash.Length == 0) throw new TickhallException("not_found", $"the game has no public asset \"{name}\"");
            byte[] data = (await RequestAsync("asset", new Map { { "hash", hash } }, token))["data"].AsBytes;
            using var sha = SHA256.Create();
            bool intact = string.Equals(BitConverter.ToString(sha.ComputeHash(data)).Replace("-", ""), hash, StringComparison.OrdinalIgnoreCase);
            return intact ? data : throw TickhallException.Malformed($"an asset \"{name}\" that does not match its hash");
        }

        /// <summary>Gives up the seat. It always succeeds, and the client can then join another room.</summary>
        public async Task LeaveAsync()
        {
            var last = link;
            if (last != null) Outbox.Flush();
            var answer = last?.RequestAsync("leave", null, client.Timeout, default);
            End(new TickhallException("left", "the client has left the room"));
            try
            {
                if (answer != null) await answer;
            }
            catch (TickhallException error)
            {
                if (error.Code != "not_in_room") last?.Close(CloseCode.Left, "the client has left the room");
            }
        }

        /// <summary>Leaves without waiting for the answer.</summary>
        public void Dispose() => Loop.Start(LeaveAsync());

        /// <summary>Takes the result of a join or a resume, or the notice of an upgrade.</summary>
        internal void Attach(Link next, Value joined)
        {
            var schema = new Schema(game, joined["schema"]);
            // Entities of another schema are other entities, so the snapshot replaces them all.
            if (!schema.SameAs(Schema)) mirror.Schema = schema;
            (link, info, Player, PatchEvery) = (next, joined, joined["player"].AsLong, Math.Max(joined["patchEvery"].AsInt, 1));
            (Loading, arriving, pings, lastStamp, checkAt) = (true, true, 0, 0, Loop.Now + 1000);
            Clock.Reset();
            lead.Reset();
            chat.Clear();
            chat.AddRange(joined["chat"].Items.Select(line => new ChatLine(line)));
            var state = new RoomState(joined["state"], Seats(joined["state"]["roster"]));
            if (State.Phase == Phase.Playing && state.Phase != Phase.Playing) Outbox.Held.Clear();
            State = state;
            foreach (var refusal in Outbox.Resume(next, joined["lastSeq"].AsLong)) Loop.Raise(Refused, refusal);
            Loop.Raise(StateChanged, state);
        }

        internal void Drop(TickhallException cause)
        {
            link = null;
            SetPaused(false);
            if (away) return;
            away = true;
            Loop.Raise(Dropped, cause);
        }

        internal void End(TickhallException why)
        {
            if (Ended != null) return;
            (Ended, link) = (why, null);
            Loop.Raise(Left, why);
        }

        /// <summary>Tells the events of the first snapshot, which waited until the program could add its handlers.</summary>
        internal void TellFirstEvents()
        {
            Events.AddRange(firstEvents);
            firstEvents.Clear();
            Scene?.Receive(false);
            Tell();
        }

        internal void Update()
        {
            double now = Loop.Now;
            // The first pings come quickly, so that the clock is right before the player has moved.
            if (link != null && pings < QuickPings && now >= pingAt)
            {
                (pings, pingAt) = (pings + 1, now + QuickPingTime);
                link.Ping(true);
            }
            if (link != null && now >= checkAt)
            {
                checkAt = now + CheckTime;
                link.Send(Op.Check);
            }
            if (link != null) Outbox.Pump();
            Scene?.Update(now);
        }

        internal void Notice(string name, Value value)
        {
            if (link == null) return;
            switch (name)
            {
                case "left":
                    string reason = value["reason"].AsString;
                    End(new TickhallException(reason, value["message"].Raw as string ?? $"the client is out of the room ({reason})"));
                    break;
                case "joined":
                    Attach(link, value);
                    break;
                case "room":
                    SetState(new RoomState(value, value["roster"].IsNull ? State.Roster : Seats(value["roster"])));
                    break;
                case "roster":
                    var seats = Seats(value["seats"]).ToList();
                    var replaced = value["gone"].Items.Select(player => player.AsLong).Concat(seats.Select(seat => seat.Player)).ToHashSet();
                    SetState(new RoomState(State.Raw, State.Roster.Where(seat => !replaced.Contains(seat.Player)).Concat(seats)));
                    break;
                case "paused":
                    // The room's ticks have fallen behind by the length of the pause.
                    if (!value["paused"].AsBool) Clock.Reset();
                    SetPaused(value["paused"].AsBool);
                    break;
                case "chat":
                    chat.Add(new ChatLine(value));
                    if (chat.Count > ChatLines) chat.RemoveAt(0);
                    Loop.Raise(ChatReceived, chat[^1]);
                    break;
            }
        }

        internal void Receive(Op op, ref Reader reader, int length)
        {
            if (link == null || (Loading && op is not (Op.Snapshot or Op.Refusal))) return;
            switch (op)
            {
                case Op.Snapshot:
                    mirror.Snapshot(ref reader, length);
                    Applied(true);
                    break;
                case Op.Patch:
                    try
                    {
                        mirror.Patch(ref reader, length);
                    }
                    catch (TickhallException)
                    {
                        // What was applied is told with the snapshot, which puts it right.
                        Repair();
                        break;
                    }
                    Applied(false);
                    break;
                case Op.Checksum:
                    Checks++;
                    if (reader.Int() != mirror.Tick || reader.Int() != mirror.Checksum()) Repair();
                    break;
                case Op.Pong:
                    double sentAt = reader.Int(), tick = reader.Int() + (reader.Int() / 1000.0);
                    Clock.Pong(tick, sentAt, Loop.Now, length > 3 ? reader.Int() / 1000.0 : 0);
                    Heard = Math.Max(Heard, tick);
                    break;
                case Op.Refusal:
                    Loop.Raise(Refused, new Refusal(reader.Int(), reader.String(), reader.String()));
                    break;
            }
        }

        /// <summary>The tick that prediction has reached: a command sent now is in time for the one after it.</summary>
        internal double? Ahead(double now) => Connected && Clock.Arrival(now) is { } arrival ? lead.Advance(now, arrival + 0.5) : null;

        /// <summary>Without prediction nothing is gained by naming a tick, and a command runs soonest with none.</summary>
        internal long Stamp(double wait)
        {
            if (Scene?.Prediction == null || Ahead(Loop.Now) is not { } ahead) return 0;
            // A stamp below the last could overtake it, but one from before the room's clock slipped is no floor.
            long tick = Math.Max((long)(ahead + (wait * TickRate / 1000)) + 1, 1);
            return lastStamp = lastStamp - tick > 2 ? tick : Math.Max(tick, lastStamp);
        }

        private static IEnumerable<Seat> Seats(Value list) => list.Items.Select(seat => new Seat(seat));

        private async Task<Value> RequestAsync(string method, Map? parameters, CancellationToken token)
        {
            await Loop.Until(() => link != null || Ended != null, token);
            if (link == null) throw Ended ?? new TickhallException("disconnected", "the link to the room is down");
            Outbox.Flush();
            return await link.RequestAsync(method, parameters, client.Timeout, token);
        }

        private void Repair()
        {
            Mismatches++;
            Loading = true;
            link?.Send(Op.Resync);
        }

        private void Applied(bool snapshot)
        {
            Loading = false;
            Heard = snapshot ? Tick : Math.Max(Heard, Tick);
            Clock.Received(Tick, Loop.Now);
            if (Outbox.Acknowledge(Ack) is { Tick: > 0 } applied && !snapshot) Clock.Delivered(applied.Tick - mirror.Early - 0.001, applied.WrittenAt);
            if (mirror.Respawned && !arriving) Outbox.Repeat();
            arriving = false;
            if (!Loaded)
            {
                (Loaded, toldGrid, client.Holding) = (true, Grid, true);
                firstEvents.AddRange(Events);
                Events.Clear();
            }
            Scene?.Receive(snapshot);
            Tell();
            TellGrid();
            if (mirror.Lost) Loop.Raise(EventsMissed);
            if (!away) return;
            away = false;
            Loop.Raise(Reconnected);
        }

        private void TellGrid()
        {
            if (Grid != null && Grid != toldGrid)
            {
                Loop.Raise(GridReplaced, toldGrid = Grid);
            }
            else if (Grid != null)
            {
                foreach (int cell in mirror.ChangedCells) Loop.Raise(CellChanged, cell % Grid.Width, cell / Grid.Width);
            }
            mirror.ChangedCells.Clear();
        }

        private void SetState(RoomState state)
        {
            bool was = State.Phase == Phase.Playing, now = state.Phase == Phase.Playing;
            // A queue's task completes now, and its caller has yet to add handlers.
            client.Holding |= now && State.Phase == Phase.Waiting;
            if (was && !now) Outbox.Held.Clear();
            // The room refused what was sent between rounds.
            if (now && !was) Outbox.Repeat();
            Loop.Raise(StateChanged, State = state);
        }

        private void SetPaused(bool paused)
        {
            if (Paused != paused) Loop.Raise(PausedChanged, Paused = paused);
        }
    }
}
