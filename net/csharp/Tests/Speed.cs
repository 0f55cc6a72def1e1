using System;
using System.Diagnostics;
using System.IO;
using System.Linq;
using Tickhall.Games;

namespace Tickhall.Tests
{
    internal static class Speed
    {
        /// <summary>Prints the nanoseconds for one patch, in the quickest pass over a recorded match of arena.</summary>
        public static void Benchmark(string file)
        {
            byte[][] messages = File.ReadAllLines(file).Select(Convert.FromHexString).ToArray();
            var room = new Rig().Join(Arena.Game, Rig.SchemaOf("arena"), messages[0]);
            var mirror = new Mirror(room, room.Schema);
            room.Entities<Arena.Fighter>();
            room.Entities<Arena.Bullet>();
            void Apply(byte[] message)
            {
                var reader = new Reader(message);
                int length = reader.Array() - 1;
                if (reader.Int() == (int)Op.Snapshot) mirror.Snapshot(ref reader, length);
                else mirror.Patch(ref reader, length);
                room.Tell();
            }
            double best = double.MaxValue;
            // The runtime needs a few thousand calls, and some quiet, before it compiles its best code.
            for (int pass = 0; pass < 3000; pass++)
            {
                Apply(messages[0]);
                long start = Stopwatch.GetTimestamp();
                for (int i = 1; i < messages.Length; i++) Apply(messages[i]);
                best = Math.Min(best, Stopwatch.GetElapsedTime(start).TotalNanoseconds / (messages.Length - 1));
            }
            Console.WriteLine($"{best:0} {mirror.Checksum()}");
        }

        /// <summary>Whole frames count: patches with changes and events, handlers, the scene, prediction, held input, pings and checks.</summary>
        public static void SteadyFramesAllocateNothing()
        {
            var rig = new Rig();
            var room = rig.JoinArena();
            var scene = room.Smooth();
            int changes = 0, hits = 0;
            foreach (var world in new World[] { room, scene })
            {
                world.Entities<Arena.Fighter>().Changed += (now, before) => changes += (int)(now.Score - before.Score);
                world.On<Arena.Hit>(_ => hits++);
            }
            scene.Predict<Arena.Fighter, Arena.Steer>((fighter, steer, _) => fighter.Aim = steer.Aim);
            string hit = string.Concat(room.Schema.Events[0].Leaves.Select(leaf => leaf.Kind switch { Kind.Bool => ",false", Kind.Vec => ",0,0", _ => ",1" }));
            byte[] patch = Json.Pack($"[20,3,0,0,[],[1,22,1,1,300,-200,5,1],[],[0{hit}]]");
            long Play(int patches)
            {
                long before = GC.GetAllocatedBytesForCurrentThread();
                for (int frame = 0; frame < 3 * patches; frame++)
                {
                    if (frame % 3 == 0) rig.Push(patch);
                    room.Send(new Arena.Steer { Aim = 1 });
                    rig.Step();
                    foreach (var fighter in scene.Entities<Arena.Fighter>()) Check.That(fighter.Motion.Pos.X >= 0, "the fighter went backwards");
                }
                return GC.GetAllocatedBytesForCurrentThread() - before;
            }
            Play(200);
            Check.Equal(Play(1000), 0, "bytes for 1,000 patches");
            Check.Near(changes, 2400, 5, "changes told");
            Check.Near(hits, 2400, 5, "events told");
            Check.Equal(room.Mismatches, 0, "mismatches");
        }
    }
}
