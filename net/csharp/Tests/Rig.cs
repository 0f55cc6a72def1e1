using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Threading.Tasks;

namespace Tickhall.Tests
{
    /// <summary>A client on a virtual clock, whose server is the test.</summary>
    internal sealed class Rig
    {
        public const double Frame = 1000.0 / 60;
        private readonly Queue<(double Due, byte[] Bytes)> down = new();
        private Socket? socket;
        private double lastDue;

        public Rig(Func<Task<string>>? jwt = null)
        {
            Client = new Client("ws://test/ws", new ClientOptions { Socket = _ => socket = new Socket(this), Jwt = jwt });
            Client.Loop.Clock = () => Now;
        }

        public Client Client { get; }
        public double Now { get; set; }
        public int? ClosedWith { get; private set; }

        /// <summary>Takes each message but the hello. While it is null, they are dropped unread.</summary>
        public Action<Value[]>? Heard { get; set; }

        public static string SchemaOf(string game) => File.ReadAllText($"{game}.json");

        public void Push(string json, double delay = 0) => Push(Json.Pack(json), delay);

        public void Push(byte[] message, double delay = 0) => down.Enqueue((lastDue = Math.Max(lastDue, Now + delay), message));

        public void Cut() => socket!.Closed = (1006, "");

        public void Step(double time = Frame)
        {
            Now += time;
            Client.Update();
        }

        public T Finish<T>(Task<T> task)
        {
            for (int i = 0; i < 20 && !task.IsCompleted; i++) Step();
            Check.That(task.IsCompleted, "the task does not end");
            return task.GetAwaiter().GetResult();
        }

        public Room Join(Game game, string schema, byte[] snapshot, long player = 1)
        {
            Heard = parts =>
            {
                if (parts[0].AsInt != 1) return;
                Push($"[16,{parts[1].AsLong},{{\"room\":\"r\",\"schema\":{schema},\"patchEvery\":3,\"player\":{player},\"state\":{{\"phase\":\"playing\"}}}}]");
                Push(snapshot);
            };
            var room = Finish(Client.JoinOrCreateAsync(game));
            Heard = null;
            return room;
        }

        /// <summary>Joins arena on tick 0. Its one fighter is the player's and stands at the origin, with 100 hp.</summary>
        public Room JoinArena(string rest = "[]") => Join(Games.Arena.Game, SchemaOf("arena"), Json.Pack($"[19,0,0,0,false,[1,3,1,\"Ada\",0,0,0,0,0,100,0],{rest}]"));

        /// <summary>What the test pushes goes to the latest one.</summary>
        private sealed class Socket : ISocket
        {
            private readonly Rig rig;

            public Socket(Rig rig) => this.rig = rig;

            public bool Opened => true;
            public (int Code, string Reason)? Closed { get; set; }

            public void Send(ReadOnlySpan<byte> message)
            {
                if (rig.Heard == null) return;
                var parts = new Reader(message).Any().Items.ToArray();
                if (parts.Length == 4 && parts[2].AsString == "hello") rig.Push($"[16,{parts[1].AsLong},{{\"account\":\"ada\"}}]");
                else rig.Heard(parts);
            }

            public bool TryReceive(out ReadOnlySpan<byte> message)
            {
                bool due = rig.socket == this && rig.down.TryPeek(out var next) && next.Due <= rig.Now;
                message = due ? rig.down.Dequeue().Bytes : default;
                return due;
            }

            public void Close(int code) => rig.ClosedWith = code;
        }
    }
}
