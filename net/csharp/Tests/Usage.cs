using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
using Tickhall.Games;

namespace Tickhall.Tests
{
    internal static class Usage
    {
        public static void AnotherSchemaGivesAnErrorThatNamesTheField()
        {
            foreach (var (from, to, said) in new[]
            {
                ("\"hp\",\"kind\":\"uint16\"", "\"hp\",\"kind\":\"num\"", "the client has Fighter.hp (uint16), and the server Fighter.hp (num)"),
                ("\"score\"", "\"points\"", "Fighter.score (uint32)"),
                ("{\"name\":\"hp\"", "{\"name\":\"mana\",\"kind\":\"bool\"},{\"name\":\"hp\"", "the client has no field Fighter.mana (bool)"),
                ("\"move\"", "\"dir\"", "steer.move (vec)"),
                ("\"Bullet\"", "\"Shell\"", "the server has no Bullet"),
            })
            {
                var rig = new Rig();
                var error = Check.Throws<TickhallException>(() => rig.Join(Arena.Game, Rig.SchemaOf("arena").Replace(from, to), Json.Pack("[19,0,0,0,false,[],[]]")), said);
                Check.Equal(new object?[] { error.Code, rig.ClosedWith }, new object[] { "schema", 4000 }, "the error, and the giving up of the seat");
            }
        }

        public static void CommandsOfEveryKindAreEncoded()
        {
            var rig = new Rig();
            var room = rig.Join(Odd.Game, Rig.SchemaOf("odd"), Json.Pack("[19,0,0,0,false,[],[]]"));
            var sent = new List<object?>();
            rig.Heard = parts => sent.AddRange(parts.Skip(5).Select(part => part.Raw));
            room.Send(new Odd.Class
            {
                WriteValue = -Math.PI / 2,
                Big = ulong.MaxValue,
                Go = new Motion(new Vec(1.26, -2), new Vec(3, 0)),
                Rows = new[] { new[] { new Odd.ClassRowsItemItem { Text = "é" } } },
                Bag = new Dictionary<string, bool> { ["key"] = true },
            });
            Check.Equal(sent, new object[] { 270, ulong.MaxValue, 13, -20, 60, 0, 1, "é", "", "", "", 1, "key", true, "", false }, "the values");
            Check.Throws<ArgumentException>(() => room.Send(new Odd.Class { WriteValue = double.NaN }), "class.write cannot be NaN");
            Check.Throws<ArgumentException>(() => room.Send(new Odd.Class { Rows = new Odd.ClassRowsItemItem[3][] }), "class.rows has 3 items, and the most is 2");
        }

        public static void AShortCommandsTicksCountFromTheLastThatWereNotZero()
        {
            var layout = new Layout(Json.Parse("{\"name\":\"tap\",\"fields\":[{\"name\":\"n\",\"kind\":\"int32\"}]}"), 1, null);
            var (commands, writer) = (new CommandBase(), new Writer());
            string Shorten(long seq, long tick, long seen, int n) =>
                commands.Shorten(new Sent(layout, null!, Json.Pack($"{n}")) { Seq = seq, Tick = tick, Seen = seen }, writer) ? Json.Text(new Reader(writer.Written).Any()) : "full";
            string[] sent = { Shorten(41, 9000, 0, 700), Shorten(42, 9003, 0, 700), Shorten(43, 0, 8990, 712), Shorten(44, 9002, 8999, 712), Shorten(45, 5, 0, 712) };
            Check.Equal(string.Join(" ", sent), "full [6,3,null,1,null] [6,null,8990,1,712] [6,-1,9,1,null] full", "the messages");
        }

        public static void TheGridFollowsItsCells()
        {
            var rig = new Rig();
            var room = rig.JoinArena($"[],[[4,3,{-8L << 32},0,{2L << 32},{1L << 32}],-20,3,-1]");
            var cells = new List<string>();
            room.CellChanged += (x, y) => cells.Add($"{x},{y}={room.Grid![x, y]}");
            room.GridReplaced += grid => cells.Add($"{grid.Width}x{grid.Height}");
            Check.Equal(room.Grid!.At(new Vec(-0.5, 2.5)), 3, "the tile under a point");
            rig.Push("[20,3,0,0,[],[],[],[],[-2,7,-5,-10,0]]");
            rig.Push("[20,3,0,0,[],[],[],[],[[2,1,0,0,1,1],9]]");
            rig.Step();
            Check.Equal(string.Join(' ', cells), "1,0=7 2,0=7 3,0=7 0,1=7 2,2=0 2x1", "what was told");
            rig.Push("[20,3,0,0,[],[],[],[],[-9]]");
            rig.Step();
            Check.Equal(room.Mismatches, 1, "repairs after cells beyond the grid");
        }

        public static void AHandlerThatThrowsDisturbsNothing()
        {
            var rig = new Rig();
            var room = rig.JoinArena();
            var told = new List<int>();
            room.Entities<Arena.Fighter>().Changed += (now, before) =>
            {
                told.AddRange(new int[] { before.Hp, now.Hp });
                if (now.Hp == 95) throw new FormatException("mine");
            };
            rig.Push("[20,3,0,0,[],[1,8,-5]]");
            rig.Push("[20,3,0,0,[],[1,8,-5]]");
            Check.Throws<FormatException>(() => rig.Step(), "mine");
            Check.Equal(string.Join(' ', told), "100 95 95 90", "the changes");
            Check.Throws<InvalidOperationException>(() => room.Entities<Arena.Fighter>().Mine!.Aim = 1, "send a command");
        }

        public static void DamagedMessagesEndInARepairOrAClose()
        {
            var random = new Random(1);
            string schema = Rig.SchemaOf("arena");
            int noticed = 0;
            for (int i = 0; i < 500; i++)
            {
                var rig = new Rig();
                byte[] message = Json.Pack(i % 2 == 0 ? "[20,3,1,0,[1,3,1,\"Bob\",9,9,5,5,0,100,0],[1,10,4,4,0,0,-5],[1,1],[],[[2,1,0,0,1,1],9]]" : "[18,\"room\",{\"roster\":[{\"player\":1}]}]");
                var room = rig.Join(Arena.Game, schema, Json.Pack("[19,0,0,0,false,[1,3,1,\"Ada\",0,0,0,0,0,100,0],[]]"));
                room.Smooth().Entities<Arena.Fighter>().Changed += (_, _) => { };
                message[random.Next(message.Length)] = (byte)random.Next(256);
                rig.Push(message);
                rig.Push("[19,9,0,0,false,[],[]]");
                rig.Step();
                rig.Step();
                Check.That(room.Ended != null || room.Count + room.Smooth().Count == 0, $"a snapshot did not put right {Convert.ToHexString(message)}");
                noticed += room.Mismatches + (room.Ended == null ? 0 : 1);
            }
            Check.That(noticed > 150, $"only {noticed} were noticed");
        }

        public static void WaitsEndByTokenTimeAndDisposal()
        {
            var rig = new Rig { Heard = _ => { } };
            using var cancel = new CancellationTokenSource();
            var join = rig.Client.JoinOrCreateAsync(Arena.Game, token: cancel.Token);
            rig.Step();
            cancel.Cancel();
            Check.Throws<OperationCanceledException>(() => rig.Finish(join), "cancel");
            Check.Equal(rig.ClosedWith, 4000, "the close that gives up a late seat");

            var call = rig.Client.CallAsync("slow");
            rig.Step();
            rig.Step(10_001);
            Check.Throws<TickhallException>(() => rig.Finish(call), "timed out");
            Check.Throws<ArgumentException>(() => rig.Finish(rig.Client.CallAsync("odd", new { a = 1 })), "use a dictionary");
            call = rig.Client.CallAsync("slow");
            rig.Client.Dispose();
            Check.That(call.IsCanceled, "a task outlived its client");
            Check.Throws<ArgumentException>(() => _ = new Client("localhost:7360"), "ws://localhost:7360/ws");
        }

        public static void AResumeOutlastsAFailedJwtAndGivesUpInTime()
        {
            int asked = 0, resumes = 0;
            var rig = new Rig(() => ++asked == 2 ? throw new FormatException("no token") : Task.FromResult("jwt"));
            var room = rig.JoinArena();
            rig.Heard = parts =>
            {
                if (parts[0].AsInt != (int)Op.Request) return;
                resumes++;
                rig.Push($"[17,{parts[1].AsLong},\"unavailable\",\"set aside\"]");
            };
            rig.Cut();
            while (room.Ended == null && rig.Now < 70_000) rig.Step();
            Check.Equal(room.Ended?.Code, "unavailable", "why the room ended");
            Check.Near(rig.Now, 60_500, 500, "when it did");
            Check.Near(resumes, 160, 40, "attempts");
        }

        public static void ALongFrameIsNotSilence()
        {
            var rig = new Rig();
            var room = rig.JoinArena();
            rig.Step(30_000);
            Check.That(room.Connected, "the link was given up after one long frame");
            for (int frame = 0; frame < 160; frame++) rig.Step();
            Check.That(!room.Connected, "a silent link was kept");
        }

        /// <summary>The two clients are updated by one loop, as in a game.</summary>
        public static void TheLobbyAPartyAndAQueueWorkOnARealServer(string url)
        {
            using Client ada = new(url, new ClientOptions { Name = "Ada" }), bob = new(url, new ClientOptions { Name = "Bob" });
            using var patience = new CancellationTokenSource(TimeSpan.FromSeconds(90));
            Task Until(Func<bool> done) => ada.Loop.Until(done, patience.Token);
            ada.Run(async () =>
            {
                _ = ada.Loop.Until(() => { bob.Update(); return false; }, default);
                using var lobby = await ada.WatchLobbyAsync(players: true);
                var yard = await bob.CreateAsync(Yard.Game, new JoinOptions { Name = "Bob's 🎲" });
                await Until(() => lobby.Rooms.GetValueOrDefault(yard.Id)?.Name == "Bob's 🎲" && lobby.Players.ContainsKey(bob.Account));
                Check.Equal((await yard.RosterAsync()).Select(seat => seat.Name), new List<string> { "Bob" }, "the roster");
                Check.That((await yard.AssetAsync("yard.tmj")).Length > 100, "the level is empty");
                await yard.ChatAsync("hi");
                await Until(() => yard.Chat.Count == 1);
                await yard.LeaveAsync();

                await bob.JoinPartyAsync((await ada.CreatePartyAsync()).Code);
                await Until(() => ada.Party?.Members.Count == 2);
                using var cancel = new CancellationTokenSource();
                var (leading, following) = (ada.QueueAsync(Tanks.Game, "4v4", token: cancel.Token), bob.AwaitMatchAsync(Tanks.Game));
                await Until(() => bob.Search?.Queue == "4v4");
                cancel.Cancel();
                var again = ada.QueueAsync(Tanks.Game, "4v4");
                await Until(() => leading.IsCanceled && following.IsFaulted && ada.Search != null && bob.Search != null);
                Check.That(!again.IsCompleted, "the end of one search ended the next");
                await bob.CancelQueueAsync();
                await Until(() => again.IsFaulted);
                await ada.KickFromPartyAsync(bob.Account);
                await Until(() => bob.Party == null);

                var rooms = await Task.WhenAll(ada.QueueAsync(Arena.Game, "duel", token: patience.Token), bob.QueueAsync(Arena.Game, "duel", token: patience.Token));
                Check.That(rooms[0].Id == rooms[1].Id && rooms.All(room => room.State.Phase == Phase.Playing), "the two are not in one match");
            });
        }
    }
}
