using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

namespace Tickhall
{
    // This part chooses the client's link: it connects, follows redirects and reconnects.
    public sealed partial class Client
    {
        private const int Protocol = 1, MaxRedirects = 12;

        /// <summary>A cluster takes a room over within this time, so until then the wait between attempts is kept short.</summary>
        private const double BriskTime = 4000;

        private const double BriskBackOff = 200, MaxBackOff = 500;

        /// <summary>Keeps a mistaken close from teaching the client a limit under which it could not even resume.</summary>
        private const int LeastTooBig = 512;

        private Link? lastLost;
        private bool connecting, entering;

        /// <summary>How long the last connection took to open and be greeted.</summary>
        private double handshake;

        /// <summary>The size of a message for which a link was closed, as by a proxy with a limit of its own.</summary>
        private int tooBig = int.MaxValue;

        internal Link? Link { get; private set; }
        internal bool Occupied => entering || Room is { Ended: null };
        private Room? DroppedRoom => Room is { Ended: null, Connected: false } ? Room : null;
        private bool NeedsLink => !Loop.Closed && (DroppedRoom != null || (Link == null && !entering && (matchmaker.Active || lobby != null)));

        internal async Task<Link> ConnectedAsync(CancellationToken token)
        {
            bool Settled() => DroppedRoom == null && (Link != null || !connecting);
            do
            {
                if (!await Loop.Until(Settled, Timeout * seeds.Length, token)) throw new TickhallException("disconnected", "the client is still trying to connect");
            }
            while (!Settled());
            if (Link != null) return Link;
            connecting = true;
            try
            {
                for (int i = 0; ; i++)
                {
                    try
                    {
                        return await DialAsync(seeds[i], Timeout, token);
                    }
                    catch (TickhallException error) when (error.IsPassing && i + 1 < seeds.Length)
                    {
                        // The next address may answer.
                    }
                }
            }
            finally
            {
                connecting = false;
            }
        }

        internal void Lost(Link link)
        {
            if (link != Link) return;
            (Link, lastLost) = (null, link);
            // Whichever message was too big, so was the largest.
            if (link.Code == CloseCode.TooBig && link.Largest > LeastTooBig) tooBig = link.Largest;
            if (Room?.Connected != true) return;
            var why = link.Ended!;
            // A client that has broken the protocol would only do so again.
            if (link.Code is CloseCode.Left or CloseCode.Refused || (link.Code is CloseCode.Error or 1002 or 1003 && !why.IsLimit)) Room.End(why);
            else Room.Drop(why);
        }

        private async Task<Room> EnterAsync(Game game, string method, Map parameters, CancellationToken token)
        {
            if (Occupied) throw new TickhallException("in_room", "this client is in a room: leave it first, or use one client for each room");
            entering = true;
            Room? room = null;
            try
            {
                await SeekAsync(await ConnectedAsync(token), method, parameters, null, (link, joined) => (Room = room = new Room(this, game, joined)).Attach(link, joined), token);
                if (!await Loop.Until(() => room!.Loaded || room.Ended != null, Timeout, token)) throw new TickhallException("timeout", "the room sent no snapshot in time");
                return room!.Loaded ? room : throw room.Ended!;
            }
            catch when (room != null)
            {
                room.Dispose();
                throw;
            }
            finally
            {
                entering = false;
            }
        }

        /// <summary>Makes a request that enters a room, on whichever node the servers send it to. A resume says when it began.</summary>
        private async Task SeekAsync(Link link, string method, Map parameters, double? lostAt, Action<Link, Value> seat, CancellationToken token)
        {
            double start = lostAt ?? Loop.Now;
            for (int hops = 0; ; hops++)
            {
                Value redirect;
                try
                {
                    // A node that is cut off from its cluster may say hello and then nothing.
                    await link.RequestAsync(method, parameters, lostAt == null ? Timeout : 2 * Patience(start), token, joined => seat(link, joined));
                    return;
                }
                catch (TickhallException error) when (error.Code == "redirect")
                {
                    if (hops == MaxRedirects) throw new TickhallException("unavailable", "the cluster's nodes keep sending this request to each other: try again");
                    redirect = error.Details;
                }
                catch (Exception error) when (error is OperationCanceledException or TickhallException { Code: "timeout" })
                {
                    // The seat may be granted yet, to a caller who has gone. Closing with "left" would also end a party.
                    link.Close(method == "resume" || matchmaker.Active ? CloseCode.Lost : CloseCode.Left, "the join was given up");
                    throw;
                }
                parameters.Remove("ticket");
                try
                {
                    link = await DialAsync(Address(redirect["url"].AsString) ?? throw TickhallException.Malformed("a redirect with no address"), Patience(start), token);
                    parameters.Add("ticket", redirect["ticket"].Raw);
                }
                catch (TickhallException error) when (error.IsPassing)
                {
                    // For a few seconds after a node has died, the others still send clients to it. A resume has its own loop for that.
                    if (lostAt != null || hops == MaxRedirects - 1) throw new TickhallException("unavailable", $"the room's node does not answer: {error.Message}");
                    await Loop.Sleep(MaxBackOff, token);
                    link = await ConnectedAsync(token);
                }
            }
        }

        /// <summary>
        /// Bounds a connection to an address that may be frozen. It is short at first, so that another address gets its
        /// turn, and grows for the sake of a network that has become slow.
        /// </summary>
        private double Patience(double start) => Math.Min(Math.Max(1000, 2 * handshake) + ((Loop.Now - start) / 3), Timeout);

        private async Task<string?> JwtAsync(CancellationToken token)
        {
            if (options.Jwt == null) return null;
            try
            {
                var jwt = options.Jwt();
                return await Loop.Until(() => jwt.IsCompleted, Timeout, token) ? await jwt : throw new TimeoutException("it gave nothing in time");
            }
            catch (Exception error) when (!token.IsCancellationRequested && !Loop.Closed)
            {
                throw new TickhallException("disconnected", $"the Jwt function failed: {error.Message}", error);
            }
        }

        /// <summary>Opens a link and says hello on it. It then takes the place of the one in use.</summary>
        private async Task<Link> DialAsync(Uri url, double timeout, CancellationToken token)
        {
            var hello = new Map
            {
                { "protocol", Protocol }, { "pongWaits", true }, { "name", options.Name }, { "token", welcome["token"].Raw ?? options.Token },
                { "admin", options.Admin }, { "rules", options.Rules }, { "jwt", await JwtAsync(token) },
            };
            Loop.CheckOpen();
            double start = Loop.Now;
            var link = new Link(this, url, options.Socket(url));
            links.Add(link);
            try
            {
                if (!await Loop.Until(() => link.Opened || link.Ended != null, timeout, token)) throw new TickhallException("timeout", $"{url} did not answer within {timeout:0} ms");
                await link.RequestAsync("hello", hello, Math.Max(start + timeout - Loop.Now, timeout / 2), token, value => Greeted(link, value, start));
                return link.Ended == null ? link : Link ?? throw link.Ended;
            }
            catch
            {
                link.Close(CloseCode.Lost, "the connection was given up");
                throw;
            }
        }

        private void Greeted(Link link, Value value, double start)
        {
            // A redirect can race with reconnecting to the lobby. The link that has a seat stays.
            if (Room?.Connected == true)
            {
                link.Close(CloseCode.Retry, "another link has the seat");
                return;
            }
            var old = Link;
            (welcome, handshake, Link) = (value, Loop.Now - start, link);
            link.Greeted(value, tooBig);
            old?.Close(CloseCode.Retry, "the client was sent on to another node");
            // If this fails, the lists stand still until the next link.
            if (lobby != null) Loop.Start(lobby.LoadAsync(link, default));
        }

        private async Task ReconnectAsync()
        {
            connecting = true;
            try
            {
                // Every way to need a link again begins with the loss of one.
                var last = lastLost!;
                var urls = new[] { Address(last.MovedTo), last.Url }.Concat(seeds).OfType<Uri>().Distinct().ToList();
                var failed = new HashSet<Uri>();
                if (last.FellSilent || (last.Code == CloseCode.Retry && Address(last.MovedTo) != last.Url)) failed.Add(last.Url);
                // This spreads out the clients of a server that has just gone, and spares one that hangs up after each hello.
                if (last.Code != CloseCode.Retry || DroppedRoom == null) await Loop.BackOff(DroppedRoom == null ? BriskBackOff : 20, default);
                double start = Loop.Now;
                for (int attempt = 0, turn = 0; NeedsLink; attempt++)
                {
                    if (failed.Count == urls.Count) failed.Clear();
                    while (failed.Contains(urls[turn % urls.Count])) turn++;
                    var url = urls[turn++ % urls.Count];
                    Link? link = null;
                    try
                    {
                        link = await DialAsync(url, Patience(start), default);
                        if (DroppedRoom is { } room) await ResumeRoomAsync(room, link, start);
                    }
                    catch (TickhallException error) when (!error.IsPassing || (attempt > 0 && Loop.Now - start > ReconnectFor))
                    {
                        DroppedRoom?.End(error);
                        if (link == null) matchmaker.End(error);
                        // Only a lobby is left to reconnect for, and it can wait.
                        if (NeedsLink) await Loop.BackOff(BriskTime, default);
                    }
                    catch (TickhallException)
                    {
                        // A dead address is no reason to wait before trying the next one.
                        if (link == null && failed.Add(url) && failed.Count < urls.Count) continue;
                        await Loop.BackOff(Math.Min(25 * Math.Pow(2, attempt), Loop.Now - start < BriskTime ? BriskBackOff : MaxBackOff), default);
                    }
                }
            }
            finally
            {
                connecting = false;
            }
        }

        private Task ResumeRoomAsync(Room room, Link first, double lostAt)
        {
            void Seat(Link link, Value joined)
            {
                if (room.Ended == null) room.Attach(link, joined);
                else Loop.Start(link.RequestAsync("leave", null, Timeout, default));
            }
            return room.Player == 0
                ? SeekAsync(first, "joinById", Spectating(room.Id), lostAt, Seat, default)
                : SeekAsync(first, "resume", new Map { { "token", room.ResumeToken } }, lostAt, Seat, default);
        }
    }
}
