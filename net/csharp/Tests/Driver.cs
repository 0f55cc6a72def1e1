using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
using Tickhall.Games;

namespace Tickhall.Tests
{
    /// <summary>The conformance suite's driver.</summary>
    internal sealed class Driver
    {
        private readonly long number;
        private Client? client;

        private Driver(long number) => this.number = number;

        public static void Run()
        {
            var (orders, drivers, context) = (new BlockingCollection<string>(), new Dictionary<long, Driver>(), new FrameContext());
            SynchronizationContext.SetSynchronizationContext(context);
            new Thread(() =>
            {
                while (Console.ReadLine() is { } line) orders.Add(line);
                orders.CompleteAdding();
            }).Start();
            while (!orders.IsCompleted)
            {
                if (orders.TryTake(out string? line, 8))
                {
                    var order = Json.Parse(line);
                    long number = order["client"].AsLong;
                    drivers.TryAdd(number, new Driver(number));
                    _ = drivers[number].AnswerAsync(order);
                }
                foreach (var driver in drivers.Values) driver.client?.Update();
                context.Drain();
            }
        }

        private static void Send(Room room, string name, Value fields)
        {
            var type = room.Schema.Commands.Single(layout => layout.Name == name).Type!;
            object command = Activator.CreateInstance(type)!;
            foreach (string key in fields.Keys)
            {
                var (property, value) = (Generated.Property(command, key), fields[key]);
                property.SetValue(command, property.PropertyType == typeof(Vec)
                    ? new Vec(value["x"].AsDouble, value["y"].AsDouble)
                    : Convert.ChangeType(value.Raw, property.PropertyType, CultureInfo.InvariantCulture));
            }
            typeof(Room).GetMethod("Send")!.MakeGenericMethod(type).Invoke(room, System.Reflection.BindingFlags.DoNotWrapExceptions, null, new[] { command }, null);
        }

        private async Task AnswerAsync(Value order)
        {
            long id = order["id"].AsLong;
            try
            {
                Console.WriteLine(Json.Text(new { client = number, id, value = await ObeyAsync(order) }));
            }
            catch (Exception error)
            {
                Console.WriteLine(Json.Text(new { client = number, id, error = (error as TickhallException)?.Code ?? "exception", message = error.ToString() }));
            }
        }

        private void Tell(string name, object? value = null) => Console.WriteLine(Json.Text(new { client = number, @event = name, value }));

        private async Task<object?> ObeyAsync(Value order)
        {
            string Text(string key) => order[key].AsString;
            var room = client?.Room!;
            switch (Text("do"))
            {
                case "connect":
                    client = new Client(order["urls"].Items.Select(url => url.AsString), new ClientOptions { Name = Text("name"), Token = order["token"].Raw as string });
                    client.MatchmakingChanged += () => Tell("party", new { code = client.Party?.Code ?? "", members = client.Party?.Members.Count ?? 0 });
                    client.MessageReceived += (name, value) => Tell("message", new { name, value = value.Raw });
                    await client.ConnectAsync();
                    return new { account = client.Account };
                case "join": return Watch(await client!.JoinOrCreateAsync(Generated.Named(Text("game"))));
                case "joinById": return Watch(await (order["spectate"].AsBool ? client!.SpectateAsync(Script.Game, Text("room")) : client!.JoinByIdAsync(Script.Game, Text("room"))));
                case "queue": return Watch(await client!.QueueAsync(Generated.Named(Text("game")), Text("queue")));
                case "look": return new { phase = room.State.Phase.ToString().ToLowerInvariant(), ack = room.Ack, entities = room.Count, checks = room.Checks, mismatches = room.Mismatches };
                case "send":
                    foreach (var command in order["commands"].Items) Send(room, command.Items.First().AsString, command.Items.Last());
                    return null;
                case "close":
                    client?.Dispose();
                    return null;
            }
            await (Text("do") switch
            {
                "chat" => room.ChatAsync(Text("text")),
                "start" => room.StartAsync(),
                "rematch" => room.RematchAsync(),
                "leave" => room.LeaveAsync(),
                "call" => client!.CallAsync(Text("name"), order["params"]),
                "cancelQueue" => client!.CancelQueueAsync(),
                "createParty" => client!.CreatePartyAsync(),
                "joinParty" => client!.JoinPartyAsync(Text("code")),
                "leaveParty" => client!.LeavePartyAsync(),
                _ => throw new NotSupportedException(Text("do")),
            });
            return null;
        }

        private object Watch(Room room)
        {
            room.Dropped += _ => Tell("drop");
            room.Reconnected += () => Tell("reconnect");
            room.Left += why => Tell("leave", new { reason = why.Code });
            room.PausedChanged += paused => Tell("pause", new { paused });
            room.ChatReceived += line => Tell("chat", new { text = line.Text });
            room.Refused += refusal => Tell("refusal", new { seq = refusal.Seq, code = refusal.Code });
            var counters = room.Entities<Script.Counter>();
            counters.Added += counter => Tell("counter", new { id = counter.Id, n = counter.N });
            counters.Changed += (counter, _) => Tell("counter", new { id = counter.Id, n = counter.N });
            counters.Removed += counter => Tell("gone", new { id = counter.Id });
            room.On<Script.Bell>(bell => Tell("bell", new { n = bell.N }));
            // The scene has to come through every fault and game too.
            room.Smooth();
            return new { room = room.Id, player = room.Player };
        }
    }
}
