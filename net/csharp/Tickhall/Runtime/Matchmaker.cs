using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Tickhall
{
    /// <summary>A client's party and search, with the tokens that bring them back on any node.</summary>
    internal sealed class Matchmaker
    {
        /// <summary>This gives a match that was called off the time to leave the directory.</summary>
        private const double RequeueTime = 250;

        /// <summary>How long a node may say that it cannot reach the queues before another is tried.</summary>
        private const double UnhelpfulTime = 2000;

        private const double RetryTime = 500;
        private readonly Client client;
        private readonly Loop loop;

        /// <summary>The link that has had the tokens.</summary>
        private Link? rejoined;

        /// <summary>The room of the match that was found.</summary>
        private string? found;

        /// <summary>Why whoever waits for a match should stop.</summary>
        private TickhallException? failure;

        private CancellationToken followToken;
        private double? failingSince;
        private bool rejoining, following;
        private int cancelling;

        public Matchmaker(Client client) => (this.client, loop) = (client, client.Loop);

        public Party? Party { get; private set; }
        public Search? Search { get; private set; }
        public bool Active => Party != null || Search != null;

        /// <summary>A search that has found its match must not be taken up again while the client is on its way there.</summary>
        private object? SearchToken => found == null ? Search?.Raw["token"].Raw : null;

        private bool MustRejoin => client.Link != null && client.Link != rejoined && (Party != null || SearchToken != null);

        public void Update()
        {
            if (!rejoining && MustRejoin) loop.Start(RejoinAsync(client.Link!));
        }

        public void Notice(Value standing)
        {
            Party = standing["party"].IsNull ? null : new Party(standing["party"]);
            string? ended = standing["ended"].Raw as string;
            // A notice with neither a search nor its end may be from before the node had the search's token.
            if (!standing["search"].IsNull && cancelling == 0) (Search, found) = (new Search(standing["search"]), standing["search"]["room"].Raw as string);
            else if (Search != null && ended != null) EndSearch(new TickhallException(ended, $"the search has ended: {ended.Replace('_', ' ')}"));
            client.TellMatchmaking();
        }

        /// <summary>Forgets everything, because no server answers.</summary>
        public void End(TickhallException why)
        {
            if (!Active) return;
            (Party, failingSince) = (null, null);
            EndSearch(why);
            client.TellMatchmaking();
        }

        /// <summary>Repeating one of these requests does no harm, so a lost link does not fail it at once.</summary>
        public async Task RequestAsync(string method, Map? parameters, CancellationToken token)
        {
            for (double start = loop.Now; ;)
            {
                var link = await client.ConnectedAsync(token);
                await loop.Until(() => !MustRejoin || link.Ended != null, token);
                try
                {
                    if (link.Ended == null) rejoined = link;
                    await link.RequestAsync(method, parameters, client.Timeout, token);
                    return;
                }
                catch (TickhallException error) when (error.Code is "unavailable" or "disconnected" && loop.Now - start < client.Timeout)
                {
                    await BackOffAsync(link, start, token);
                }
            }
        }

        public async Task<Party> EnterPartyAsync(string method, Map? parameters, CancellationToken token)
        {
            await RequestAsync(method, parameters, token);
            return Party ?? throw new TickhallException("not_found", "the client was taken out of the party at once");
        }

        public async Task CancelAsync(CancellationToken token)
        {
            if (!following && Search == null) return;
            EndSearch(new TickhallException("cancelled", "the search was cancelled"));
            cancelling++;
            client.TellMatchmaking();
            try
            {
                await RequestAsync("cancelQueue", null, token);
            }
            catch (TickhallException)
            {
                // The match is found already, or the server will soon forget a client that is away.
            }
            finally
            {
                cancelling--;
            }
        }

        /// <summary>Follows a search until its match starts. With a queue, it first begins one.</summary>
        public async Task<Room> FollowAsync(Game game, Map? queue, Dictionary<string, object?>? parameters, CancellationToken token)
        {
            // What is left of a search that has ended must not end this one.
            await loop.Until(() => cancelling == 0 && !(following && (failure != null || followToken.IsCancellationRequested)), token);
            if (following) throw new TickhallException("in_room", "this client is waiting for a match already");
            if (queue != null && found != null) (Search, found) = (null, null);
            (following, failure, followToken) = (true, null, token);
            bool begun = false;
            try
            {
                if (queue != null) await RequestAsync("queue", queue, token);
                for (begun = true; ;)
                {
                    await loop.Until(() => failure != null || found != null || !Active, token);
                    if (failure != null) throw failure;
                    if (!Active) throw new TickhallException("party_changed", "the client is in no party and no queue");
                    if (found == null || await TakeSeatAsync(game, found, parameters, token) is not { } room) continue;
                    (Search, found) = (null, null);
                    client.TellMatchmaking();
                    return room;
                }
            }
            catch (Exception error) when (!loop.Closed && (error is OperationCanceledException || (begun && Search != null)))
            {
                // A refused request, though, leaves alone any search that the party has.
                loop.Start(CancelAsync(default));
                throw;
            }
            finally
            {
                following = false;
            }
        }

        /// <summary>Joins a match's room and waits there for the others. If the match is called off, it takes the search up again.</summary>
        private async Task<Room?> TakeSeatAsync(Game game, string id, Dictionary<string, object?>? parameters, CancellationToken token)
        {
            var room = client.Room is { Ended: null } ? client.Room : null;
            bool started = false;
            try
            {
                if (room != null && room.Id != id) await room.LeaveAsync();
                if (room?.Id != id) room = await JoinAsync(game, id, parameters, token);
                await loop.Until(() => failure != null || room.Ended != null || room.State.Phase != Phase.Waiting, token);
                if (room.Ended != null) throw room.Ended;
                started = failure == null;
            }
            catch (TickhallException error) when (error.Code is not ("closed" or "failed" or "kicked" or "left" or "bad_params" or "too_large" or "rules" or "schema" or "in_room"))
            {
                await loop.Sleep(RequeueTime, token);
                if (found == id) (found, rejoined) = (null, null);
            }
            finally
            {
                if (!started) room?.Dispose();
            }
            return started ? room : null;
        }

        /// <summary>A join that gets no answer may have taken the seat, and the match may be on, so it asks the same room again.</summary>
        private async Task<Room> JoinAsync(Game game, string id, Dictionary<string, object?>? parameters, CancellationToken token)
        {
            for (double start = loop.Now; ;)
            {
                try
                {
                    return await client.JoinByIdAsync(game, id, parameters, token);
                }
                catch (TickhallException error) when (error.IsPassing && failure == null && loop.Now - start < client.ReconnectFor)
                {
                    await loop.BackOff(RetryTime, token);
                }
            }
        }

        private void EndSearch(TickhallException why) => (Search, found, failure) = (null, null, failure ?? why);

        private async Task RejoinAsync(Link link)
        {
            rejoining = true;
            try
            {
                for (double start = loop.Now; link.Ended == null && MustRejoin;)
                {
                    var tokens = new Map { { "party", Party?.Raw["token"].Raw }, { "search", SearchToken } };
                    try
                    {
                        await link.RequestAsync("rejoin", tokens, client.Timeout, default, _ => (rejoined, failingSince) = (link, null));
                    }
                    catch (TickhallException error) when (error.IsPassing)
                    {
                        if (loop.Now - (failingSince ??= loop.Now) > client.ReconnectFor) End(error);
                        await BackOffAsync(link, start, default);
                    }
                    catch (TickhallException error)
                    {
                        // The party may be good without the search, so it gets another try.
                        if (tokens.ContainsKey("search")) EndSearch(error);
                        else Party = null;
                        client.TellMatchmaking();
                    }
                }
            }
            finally
            {
                rejoining = false;
            }
        }

        private async Task BackOffAsync(Link link, double start, CancellationToken token)
        {
            await loop.BackOff(RetryTime, token);
            // The node may be draining, or cut off from its cluster.
            if (loop.Now - start > UnhelpfulTime && !client.Occupied) link.Close(CloseCode.Retry, "the node cannot reach the queues");
        }
    }
}
