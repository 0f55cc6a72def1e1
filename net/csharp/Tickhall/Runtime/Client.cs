using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

namespace Tickhall
{
    /// <summary>
    /// One player's connection to a server or a cluster. It connects when first used, and is in at most one room.
    /// Use it, and all that it gives, from the one thread that calls <see cref="Update"/>.
    /// </summary>
    public sealed partial class Client : IDisposable
    {
        private readonly ClientOptions options;
        private readonly Uri[] seeds;
        private readonly List<Link> links = new();
        private readonly Matchmaker matchmaker;
        private Value welcome;
        private Lobby? lobby;
        private bool updating;

        /// <summary>The address is a server's, such as "ws://localhost:7360/ws".</summary>
        public Client(string url, ClientOptions? options = null) : this(new[] { url }, options)
        {
        }

        /// <summary>The addresses are those of some nodes of a cluster, and are tried in order.</summary>
        public Client(IEnumerable<string> urls, ClientOptions? options = null)
        {
            this.options = options ?? new ClientOptions();
            seeds = urls.Select(url => Address(url) ?? throw new ArgumentException($"\"{url}\" is not an address like ws://localhost:7360/ws")).ToArray();
            if (seeds.Length == 0) throw new ArgumentException("there is no address to connect to");
            matchmaker = new Matchmaker(this);
        }

        /// <summary><see cref="Party"/> or <see cref="Search"/> has changed, which in a queue is about once a second.</summary>
        public event Action? MatchmakingChanged;

        /// <summary>Gives the name and the value of what the server's own code has sent to this account.</summary>
        public event Action<string, Value>? MessageReceived;

        /// <summary>The player's lasting ID. Like Name, Token and Games, it is empty until the first connection.</summary>
        public string Account => welcome["account"].AsString;

        public string Name => welcome["name"].AsString;

        /// <summary>Brings a guest's account back, as <see cref="ClientOptions.Token"/>. Keep it secret.</summary>
        public string Token => welcome["token"].AsString;

        public IEnumerable<GameInfo> Games => welcome["games"].Items.Select(game => new GameInfo(game));

        /// <summary>The room that the client is in, or was in last.</summary>
        public Room? Room { get; private set; }

        public Party? Party => matchmaker.Party;
        public Search? Search => matchmaker.Search;

        internal Loop Loop { get; } = new();
        internal Value Limits => welcome["limits"];
        internal double Timeout => options.Timeout.TotalMilliseconds;
        internal double ReconnectFor => options.ReconnectFor.TotalMilliseconds;

        /// <summary>Set for the rest of the frame in which a room's first snapshot came, or its match began.</summary>
        internal bool Holding { get; set; }

        /// <summary>
        /// Call it once a frame. It applies what has come, raises events and completes tasks, and never waits. If a
        /// handler throws, the rest is done all the same, and the exception comes out of this call.
        /// </summary>
        public void Update()
        {
            if (updating) throw new InvalidOperationException("a client's handlers and tasks must not call Update");
            if (Loop.Closed) return;
            updating = true;
            try
            {
                if (Holding) Room?.TellFirstEvents();
                Holding = false;
                for (int i = 0; i < links.Count; i++) links[i].Update();
                links.RemoveAll(static link => link.Ended != null);
                if (!connecting && NeedsLink) Loop.Start(ReconnectAsync());
                matchmaker.Update();
                Loop.Wake();
                Room?.Update();
            }
            finally
            {
                updating = false;
            }
            Loop.Rethrow();
        }

        /// <summary>For a program with no frames of its own. It calls <see cref="Update"/> until the task is done, and keeps its awaits on this thread.</summary>
        public void Run(Func<Task> main)
        {
            var (outer, context) = (SynchronizationContext.Current, new FrameContext());
            SynchronizationContext.SetSynchronizationContext(context);
            try
            {
                var task = main();
                for (; !task.IsCompleted; Thread.Sleep(4))
                {
                    Update();
                    context.Drain();
                }
                task.GetAwaiter().GetResult();
            }
            finally
            {
                SynchronizationContext.SetSynchronizationContext(outer);
            }
        }

        /// <summary>Connects now, rather than at the first request.</summary>
        public Task ConnectAsync(CancellationToken token = default) => ConnectedAsync(token);

        /// <summary>Joins a room with a free seat, or makes one. The entities are there when the task completes.</summary>
        public Task<Room> JoinOrCreateAsync(Game game, JoinOptions? options = null, CancellationToken token = default) =>
            EnterAsync(game, "joinOrCreate", Wanted(game, options), token);

        public Task<Room> CreateAsync(Game game, JoinOptions? options = null, CancellationToken token = default) =>
            EnterAsync(game, "create", Wanted(game, options), token);

        /// <summary>Fails with "not_found" in place of making a room.</summary>
        public Task<Room> JoinAsync(Game game, JoinOptions? options = null, CancellationToken token = default) =>
            EnterAsync(game, "join", Wanted(game, options), token);

        public Task<Room> JoinByIdAsync(Game game, string room, Dictionary<string, object?>? parameters = null, CancellationToken token = default) =>
            EnterAsync(game, "joinById", new Map { { "room", room }, { "params", parameters } }, token);

        public Task<Room> SpectateAsync(Game game, string room, CancellationToken token = default) => EnterAsync(game, "joinById", Spectating(room), token);

        /// <summary>Takes one seat back after a restart of this program, as the same account. A running client resumes by itself.</summary>
        public Task<Room> ResumeAsync(Game game, string resumeToken, CancellationToken token = default) =>
            EnterAsync(game, "resume", new Map { { "token", resumeToken } }, token);

        /// <summary>Makes one of the server's own requests. The built-in "bots" fills the caller's room.</summary>
        public async Task<Value> CallAsync(string name, object? parameters = null, CancellationToken token = default) =>
            await (await ConnectedAsync(token)).RequestAsync("call", new Map { { "name", name }, { "params", parameters } }, Timeout, token);

        /// <summary>Gives live lists of the public rooms, of one game or all, and if asked of the players. It takes the place of any earlier lobby.</summary>
        public async Task<Lobby> WatchLobbyAsync(string? game = null, bool players = false, CancellationToken token = default)
        {
            var link = await ConnectedAsync(token);
            var watched = lobby = new Lobby(this, game, players);
            try
            {
                await watched.LoadAsync(link, token);
                return watched;
            }
            catch
            {
                watched.Dispose();
                throw;
            }
        }

        /// <summary>
        /// Puts this client, or the party that it leads, in a queue, and completes once it is seated in a match that has
        /// started. The search outlasts a lost link, and a match that is called off. The token cancels the search.
        /// </summary>
        public Task<Room> QueueAsync(Game game, string queue, Dictionary<string, object?>? parameters = null, CancellationToken token = default) =>
            matchmaker.FollowAsync(game, new Map { { "game", game.Name }, { "queue", queue } }, parameters, token);

        /// <summary>Like <see cref="QueueAsync"/>, for a search that the party's leader starts, now or later.</summary>
        public Task<Room> AwaitMatchAsync(Game game, Dictionary<string, object?>? parameters = null, CancellationToken token = default) =>
            matchmaker.FollowAsync(game, null, parameters, token);

        /// <summary>Ends the search for the whole party. Whoever waits for its match fails with "cancelled".</summary>
        public Task CancelQueueAsync(CancellationToken token = default) => matchmaker.CancelAsync(token);

        public Task<Party> CreatePartyAsync(CancellationToken token = default) => matchmaker.EnterPartyAsync("createParty", null, token);

        public Task<Party> JoinPartyAsync(string code, CancellationToken token = default) => matchmaker.EnterPartyAsync("joinParty", new Map { { "code", code } }, token);

        public Task LeavePartyAsync(CancellationToken token = default) => matchmaker.RequestAsync("leaveParty", null, token);

        public Task KickFromPartyAsync(string account, CancellationToken token = default) => matchmaker.RequestAsync("partyKick", new Map { { "account", account } }, token);

        /// <summary>Fetches the party and the search that the account had before a restart of this program.</summary>
        public Task RejoinAsync(CancellationToken token = default) => matchmaker.RequestAsync("rejoin", new Map(), token);

        /// <summary>Gives up any seat, party and search, cancels the open tasks, and disconnects for good.</summary>
        public void Dispose()
        {
            if (Loop.Closed) return;
            if (Room?.Connected == true) Room.Outbox.Flush();
            Room?.End(new TickhallException("left", "the client was disposed"));
            foreach (var link in links.ToArray()) link.Close(CloseCode.Left, "the client was disposed");
            Loop.Close();
            if (!updating) Loop.Rethrow();
        }

        internal void Notice(string name, Value value)
        {
            if (name == "redirect" && Link != null) Link.MovedTo = value["url"].AsString;
            else if (name == "lobby") lobby?.Apply(value);
            else if (name == "matchmaking") matchmaker.Notice(value);
            else if (name == "message") Loop.Raise(MessageReceived, value["name"].AsString, value["value"]);
            else Room?.Notice(name, value);
        }

        internal void TellMatchmaking() => Loop.Raise(MatchmakingChanged);

        internal void Unwatch(Lobby watched)
        {
            if (lobby != watched) return;
            lobby = null;
            if (Link != null) Loop.Start(Link.RequestAsync("unsubscribe", null, Timeout, default));
        }

        private static Uri? Address(string url)
        {
            if (url.StartsWith("http", StringComparison.Ordinal)) url = "ws" + url[4..];
            return Uri.TryCreate(url, UriKind.Absolute, out var address) && address.Scheme is "ws" or "wss" ? address : null;
        }

        private static Map Spectating(string room) => new() { { "room", room }, { "spectate", true } };

        private static Map Wanted(Game game, JoinOptions? wish) => new()
        {
            { "game", game.Name }, { "preset", wish?.Preset }, { "name", wish?.Name }, { "private", wish?.Private }, { "options", wish?.Options }, { "params", wish?.Params },
        };
    }
}
