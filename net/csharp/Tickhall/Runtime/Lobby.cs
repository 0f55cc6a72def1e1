using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Tickhall
{
    /// <summary>Live lists of the public rooms and of the players online, until it is disposed. They outlast a lost link.</summary>
    public sealed class Lobby : IDisposable
    {
        private const int PageSize = 200;
        private readonly Client client;
        private readonly string? game;
        private readonly bool withPlayers;
        private readonly Dictionary<string, Listing> rooms = new();
        private readonly Dictionary<string, OnlinePlayer> players = new();

        /// <summary>The changes that have come while the pages are being fetched, and that a page may be older than.</summary>
        private List<Value>? meanwhile;

        internal Lobby(Client client, string? game, bool withPlayers) => (this.client, this.game, this.withPlayers) = (client, game, withPlayers);

        public event Action? Changed;

        /// <summary>By ID.</summary>
        public IReadOnlyDictionary<string, Listing> Rooms => rooms;

        /// <summary>By account.</summary>
        public IReadOnlyDictionary<string, OnlinePlayer> Players => players;

        public void Dispose() => client.Unwatch(this);

        internal async Task LoadAsync(Link link, CancellationToken token)
        {
            var (pages, changes) = (new List<Value>(), meanwhile = new List<Value>());
            try
            {
                await link.RequestAsync("subscribe", new Map { { "rooms", true }, { "players", withPlayers }, { "game", game } }, client.Timeout, token);
                foreach (string list in withPlayers ? new[] { "rooms", "players" } : new[] { "rooms" })
                {
                    Value page = default;
                    do pages.Add(page = await link.RequestAsync(list, new Map { { "game", game }, { "after", page["next"].Raw }, { "limit", PageSize } }, client.Timeout, token));
                    while (page["next"].AsString.Length > 0);
                }
                rooms.Clear();
                players.Clear();
                pages.ForEach(Merge);
                changes.ForEach(Merge);
                client.Loop.Raise(Changed);
            }
            finally
            {
                if (meanwhile == changes) meanwhile = null;
            }
        }

        internal void Apply(Value change)
        {
            meanwhile?.Add(change);
            Merge(change);
            client.Loop.Raise(Changed);
        }

        private void Merge(Value change)
        {
            foreach (var room in change["rooms"].Items) rooms[room["id"].AsString] = new Listing(room);
            foreach (var id in change["roomsGone"].Items) rooms.Remove(id.AsString);
            foreach (var player in change["players"].Items) players[player["account"].AsString] = new OnlinePlayer(player);
            foreach (var account in change["playersGone"].Items) players.Remove(account.AsString);
        }
    }
}
