using System;
using System.Collections.Generic;
using Tickhall.Games;
using Tickhall.Samples;
using UnityEngine;

namespace Tickhall.Tests
{
    internal static class Drawing
    {
        public static void ASceneIsSmoothOverAJitteryLink()
        {
            var game = new Server();
            var fighter = game.Room.Smooth().Entities<Arena.Fighter>().Mine!;
            double last = 0, worst = 0, far = 0;
            for (int frame = 0; frame < 900; frame++)
            {
                if (frame % 40 == 0) game.Room.Send(Steer(frame % 80 == 0 ? 1 : -1));
                game.Step();
                if (frame > 120) worst = Math.Max(worst, Math.Abs(fighter.Motion.Pos.X - last));
                far = Math.Max(far, last = fighter.Motion.Pos.X);
            }
            // The scene's clock may run a quarter fast, and the fighter covers 3 units in a tick.
            Check.Near(worst, 3.4, 0.4, "the longest step in a frame");
            Check.That(far > 100, $"the fighter got only to {far}");
        }

        public static void PredictionAnswersAtOnceAndIsRight()
        {
            var game = new Server();
            var scene = game.Room.Smooth();
            var fighter = scene.Entities<Arena.Fighter>().Mine!;
            var prediction = scene.Predict<Arena.Fighter, Arena.Steer>((f, steer, dt) => f.Motion = new Motion(f.Motion.Pos + (steer.Move * Server.Speed * dt), steer.Move * Server.Speed));
            for (int frame = 0; frame < 240; frame++) game.Step();
            game.Room.Send(Steer(1));
            game.Step();
            Check.That(fighter.Motion.Pos.X > 0 && game.X == 0, $"on the next frame the fighter is at {fighter.Motion.Pos}");
            for (int frame = 0; frame < 600; frame++)
            {
                if (frame % 25 == 0) game.Room.Send(Steer(frame < 500 ? (frame / 25 % 3) - 1 : 0));
                game.Step();
                Check.Near(prediction.Error, 0, 0.1, $"the error on frame {frame}");
            }
            Check.Near(fighter.Motion.Pos.X, game.X, 0.1, "the place at rest");

            game.X += 50;
            double before = fighter.Motion.Pos.X, worst = 0;
            for (int frame = 0; frame < 90; frame++, before = fighter.Motion.Pos.X)
            {
                game.Step();
                worst = Math.Max(worst, fighter.Motion.Pos.X - before);
            }
            Check.That(worst < 10, $"a correction of 50 jumped by {worst}");
            Check.Near(before, game.X, 0.1, "the place after a correction");
        }

        public static void TeleportsJumpAndAnglesGoTheShortWay()
        {
            var rig = new Rig();
            var room = rig.JoinArena();
            var fighter = room.Smooth().Entities<Arena.Fighter>().Mine!;
            var leaves = room.Schema.Entities[0].Leaves;
            var (places, turning) = (new SortedSet<double>(), false);
            for (int frame = 0; frame < 90; frame++)
            {
                string change = frame == 30 ? $"1,4,{-leaves[2].Scale / 8}" : frame == 60 ? $"1,2,true,{500 * leaves[1].Scale},0,0,0" : "";
                if (frame % 3 == 0) rig.Push($"[20,3,0,0,[],[{change}]]");
                rig.Step();
                places.Add(fighter.Motion.Pos.X);
                Check.That(fighter.Aim < 1e-9 || fighter.Aim > 1.74 * Math.PI, $"the aim passed {fighter.Aim}");
                turning |= fighter.Aim > 1.76 * Math.PI;
            }
            Check.Equal(places, new List<double> { 0, 500 }, "the places drawn");
            Check.That(turning, "the aim jumped");
        }

        public static void TheBinderKeepsOneObjectForEachEntity()
        {
            var rig = new Rig();
            var room = rig.Join(Brawl.Game, Rig.SchemaOf("brawl"), Json.Pack("[19,0,0,0,false,[1,0,\"Ada\",0,0,0,0,0,100,0,false],[]]"));
            var binder = new FighterBinder { Prefab = new GameObject("prefab") };
            binder.Bind(room);
            rig.Push($"[20,3,0,0,[1,0,\"Bob\",{7 * room.Schema.Entities[0].Leaves[1].Scale},0,0,0,0,100,0,false],[],[1,1]]");
            rig.Step();
            Check.Equal(GameObject.Instances.ConvertAll(view => view.transform.position.x), new List<float> { 7 }, "the objects' places");
            binder.Bind(null);
            Check.Equal(GameObject.Instances.Count, 0, "objects left");
        }

        private static Arena.Steer Steer(int x) => new() { Move = new Vec(x, 0) };

        /// <summary>Moves one fighter along x, at 100 ± 30 ms from its client each way.</summary>
        private sealed class Server
        {
            public const double Speed = 180;
            private readonly Rig rig = new();
            private readonly System.Random random = new(1);
            private readonly Queue<(double Due, Value[] Parts)> up = new();
            private readonly Queue<(long Came, Value[] Parts)> commands = new();
            private readonly long scale, moveScale;
            private long tick, ack, sentAck, early, sentX, sentVelocity;
            private double lastDue, heading;

            public Server()
            {
                Room = rig.JoinArena();
                (scale, moveScale) = (Room.Schema.Entities[0].Leaves[1].Scale, Room.Schema.Commands[0].Leaves[0].Scale);
                rig.Heard = parts => up.Enqueue((lastDue = Math.Max(lastDue, rig.Now + Delay), parts));
            }

            public Room Room { get; }
            public double X { get; set; }
            private double Delay => 70 + (60 * random.NextDouble());

            public void Step()
            {
                while (up.TryPeek(out var next) && next.Due <= rig.Now)
                {
                    var parts = up.Dequeue().Parts;
                    if (parts[0].AsInt == (int)Op.Ping) rig.Push($"[22,{parts[1].AsLong},{tick},999]", Delay);
                    if (parts[0].AsInt == (int)Op.Command) commands.Enqueue((tick + 1, parts));
                }
                for (tick++; commands.TryPeek(out var next) && next.Parts[2].AsLong <= tick; commands.Dequeue())
                {
                    (ack, early, heading) = (next.Parts[1].AsLong, next.Parts[2].AsLong - next.Came, next.Parts[5].AsDouble / moveScale);
                }
                X += heading * Speed / 60;
                if (tick % 3 == 0)
                {
                    long x = (long)Math.Round(X * scale), velocity = (long)(heading * Speed * 2 * scale), reckoned = sentX + (sentVelocity * 3 / 120);
                    rig.Push($"[20,3,{ack - sentAck},{early},[],[1,2,{x - reckoned},0,{velocity},0]]", Delay);
                    (sentX, sentVelocity, sentAck) = (x, velocity, ack);
                }
                rig.Step();
            }
        }
    }
}
