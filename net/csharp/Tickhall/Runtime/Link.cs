using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Tickhall
{
    internal enum Op { Request = 1, Command, Check, Resync, Ping, ShortCommand, Result = 16, Error, Notice, Snapshot, Patch, Checksum, Pong, Refusal }

    internal static class CloseCode
    {
        public const int Lost = 1006, TooBig = 1009, Left = 4000, Shutdown = 4001, Error = 4002, Refused = 4003, Retry = 4010;
    }

    /// <summary>One connection: its open requests, its pace, and its watch for silence.</summary>
    internal sealed class Link
    {
        private const double BeatTime = 500;

        // Silence is counted in beats, so that a frame that takes seconds does not pass for it.
        private const int MaxQuiet = 4, MaxQuietLoading = 20;

        private readonly ISocket socket;
        private readonly Client client;
        private readonly Loop loop;
        private readonly Writer writer = new();
        private readonly Dictionary<long, Pending> pending = new();
        private readonly Queue<byte[]> paced = new();
        private double rate = 1, burst = 1, tokens = 1, filledAt, beatAt;
        private long lastId;
        private int quiet;

        public Link(Client client, Uri url, ISocket socket) => (this.client, loop, Url, this.socket) = (client, client.Loop, url, socket);

        public Uri Url { get; }
        public bool Opened => socket.Opened;

        /// <summary>Why the link has ended, if it has.</summary>
        public TickhallException? Ended { get; private set; }

        public int Code { get; private set; }
        public bool FellSilent { get; private set; }
        public string MovedTo { get; set; } = "";
        public int MaxMessage { get; private set; } = int.MaxValue;

        /// <summary>The size of the largest message since the hello.</summary>
        public int Largest { get; private set; }

        /// <summary>Every command on this link goes through it, if the server takes short ones.</summary>
        public CommandBase? Base { get; private set; }

        /// <summary>Whether a command would go at once.</summary>
        public bool Ready => paced.Count == 0 && HasToken();

        public void Greeted(Value welcome, int tooBig)
        {
            var limits = welcome["limits"];
            Base = welcome["shortCommands"].AsBool ? new CommandBase() : null;
            static double Or(Value stated, double usual) => stated.AsDouble > 0 ? stated.AsDouble : usual;
            double stated = Or(limits["rate"], 120);
            // Three a second are set aside for pings and checks, and half of the burst for a network that bunches messages.
            rate = Math.Max((0.95 * stated) - 3, stated / 4) / 1000;
            tokens = burst = Math.Max(Or(limits["burst"], 240) / 2, 1);
            (MaxMessage, Largest, filledAt) = ((int)Math.Min(Or(limits["message"], int.MaxValue), tooBig - 1), 0, loop.Now);
        }

        public void CheckSize(string what, int size)
        {
            if (size > MaxMessage) throw new TickhallException("too_large", $"\"{what}\" has {size} bytes, and the most that the server takes is {MaxMessage}");
        }

        /// <summary><paramref name="accept"/> runs before any later message is read, which the caller's await may not.</summary>
        public async Task<Value> RequestAsync(string method, Map? parameters, double timeout, CancellationToken token, Action<Value>? accept = null)
        {
            loop.CheckOpen();
            token.ThrowIfCancellationRequested();
            if (Ended != null) throw Ended;
            long id = ++lastId;
            CheckSize(method, writer.Begin(Op.Request, 3).Int(id).String(method).Any(parameters).Written.Length);
            var request = pending[id] = new Pending { Accept = accept, Bulky = method is "asset" or "call" };
            Post(writer.Written);
            try
            {
                if (!await loop.Until(() => request.Done || Ended != null, timeout + (paced.Count / rate), token))
                {
                    throw new TickhallException("timeout", $"the request \"{method}\" timed out after {timeout:0} ms");
                }
                return !request.Done ? throw Ended! : request.Error != null ? throw request.Error : request.Result;
            }
            finally
            {
                pending.Remove(id);
            }
        }

        /// <summary>Sends a command or a request in its turn.</summary>
        public void Post(ReadOnlySpan<byte> message)
        {
            if (Ready) Spend(message);
            else paced.Enqueue(message.ToArray());
        }

        public void Send(Op op) => Write(writer.Begin(op, 0).Written);

        /// <summary>A ping beyond those of the beat counts against the rate.</summary>
        public void Ping(bool extra)
        {
            if (extra && !Ready) return;
            if (extra) tokens--;
            Write(writer.Begin(Op.Ping, 1).Int((long)loop.Now).Written);
        }

        public void Update()
        {
            // A program gets a frame to add its handlers to a new room before more is told.
            while (Ended == null && !client.Holding && socket.TryReceive(out var message))
            {
                quiet = 0;
                try
                {
                    Receive(message);
                }
                catch (TickhallException error)
                {
                    End(CloseCode.Left, error);
                }
            }
            if (Ended != null || client.Holding) return;
            if (socket.Closed is var (code, reason)) End(code, Describe(code, reason), CloseCode.Retry);
            while (paced.Count > 0 && HasToken()) Spend(paced.Dequeue());
            if (client.Link == this && loop.Now >= beatAt) Beat();
        }

        /// <summary>Only <see cref="CloseCode.Left"/> gives up a seat.</summary>
        public void Close(int code, string reason) => End(code, Describe(code, reason));

        private void End(int code, TickhallException why, int? sent = null)
        {
            if (Ended != null) return;
            (Ended, Code) = (why, code);
            paced.Clear();
            socket.Close(sent ?? (code == CloseCode.Left ? code : CloseCode.Retry));
            client.Lost(this);
        }

        // A close reason starts with an error code and a colon, where one applies.
        private TickhallException Describe(int code, string reason)
        {
            string[] parts = reason.Split(": ", 2);
            if (code == CloseCode.Refused) return new TickhallException("resume_refused", "another connection has taken the seat");
            if (parts.Length == 2 && code is CloseCode.Left or CloseCode.Error or 4004 && !parts[0].Contains(' ')) return new TickhallException(parts[0], parts[1]);
            return new TickhallException("disconnected", $"no connection to {Url} ({(reason.Length > 0 ? reason : $"close code {code}")})");
        }

        private void Beat()
        {
            beatAt = loop.Now + BeatTime;
            var room = client.Room?.Connected == true ? client.Room : null;
            // On a slow link, a large message that is on its way sounds like silence.
            bool patient = room?.Loading ?? client.Search == null;
            foreach (var request in pending.Values) patient |= request.Bulky;
            if (++quiet > (patient ? MaxQuietLoading : MaxQuiet))
            {
                FellSilent = true;
                Close(CloseCode.Lost, "the server has stopped answering");
            }
            else if (room != null || quiet > (patient ? MaxQuiet : 1))
            {
                Ping(false);
            }
        }

        private void Receive(ReadOnlySpan<byte> message)
        {
            var reader = new Reader(message);
            int length = reader.Array() - 1;
            var op = (Op)reader.Int();
            if (op is Op.Result or Op.Error)
            {
                if (!pending.TryGetValue(reader.Int(), out var request) || request.Done) return;
                if (op == Op.Error) request.Error = new TickhallException(reader.String(), reader.String()) { Details = length > 3 ? reader.Any() : default };
                else request.Result = reader.Any();
                if (op == Op.Result) request.Accept?.Invoke(request.Result);
                request.Done = true;
            }
            else if (client.Link == this)
            {
                if (op == Op.Notice) client.Notice(reader.String(), reader.Any());
                else client.Room?.Receive(op, ref reader, length);
            }
        }

        private bool HasToken()
        {
            double now = loop.Now;
            (tokens, filledAt) = (Math.Min(burst, tokens + ((now - filledAt) * rate)), now);
            return tokens >= 1;
        }

        private void Spend(ReadOnlySpan<byte> message)
        {
            tokens--;
            Write(message);
        }

        private void Write(ReadOnlySpan<byte> message)
        {
            Largest = Math.Max(Largest, message.Length);
            if (Ended == null) socket.Send(message);
        }

        private sealed class Pending
        {
            public Action<Value>? Accept { get; set; }
            public bool Bulky { get; set; }
            public bool Done { get; set; }
            public Value Result { get; set; }
            public TickhallException? Error { get; set; }
        }
    }
}
