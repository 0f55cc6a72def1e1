using System;
using System.Collections;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;

namespace Tickhall.Tests
{
    /// <summary>Plays recorded patches to a client, and reads what it holds through the generated types.</summary>
    internal static class Vectors
    {
        public static void Play(string file, string name)
        {
            var vector = Json.Parse(File.ReadAllText(file));
            var (schema, steps) = (vector["schema"], vector["steps"].Items.ToList());
            ((Dictionary<string, object?>)schema.Raw!)["name"] = name;
            var (rig, game) = (new Rig(), Generated.Named(name));
            var room = rig.Join(game, Json.Text(schema), Convert.FromHexString(steps[0]["message"].AsString), vector["player"].AsLong);
            var told = new Told();
            foreach (var type in game.Entities) typeof(Told).GetMethod("Watch")!.MakeGenericMethod(type.Type).Invoke(told, new object[] { room });
            foreach (var type in game.Events) typeof(Told).GetMethod("Hear")!.MakeGenericMethod(type.Type).Invoke(told, new object[] { room });
            var scene = room.Smooth();
            Value FieldsOf(string group, Value item) => schema[group].Items.Single(type => type["name"].AsString == item["type"].AsString)["fields"];

            foreach (var step in steps)
            {
                if (step.Raw != steps[0].Raw) rig.Push(Convert.FromHexString(step["message"].AsString));
                rig.Push($"[21,{step["tick"].AsLong},{step["checksum"].AsLong}]");
                rig.Step(50);
                string at = $"tick {step["tick"].AsLong}";
                Check.Equal(new[] { room.Tick, room.Ack, room.Mismatches }, new[] { step["tick"].AsDouble, step["ack"].AsLong, 0 }, at);
                Check.Equal(
                    told.Added.OrderBy(e => e.Id).Select(e => $"{e.Id} {e.Spawned} {e.Tick}"),
                    step["added"].Items.Select(e => $"{e["id"].AsLong} {e["spawned"].AsBool} {e["tick"].AsLong}"), $"added on {at}");
                Check.Equal(
                    told.Removed.OrderBy(e => e.Id).Select(e => $"{e.Id} {e.Destroyed} {e.FrozenAt}"),
                    step["removed"].Items.Select(e => $"{e["id"].AsLong} {e["destroyed"].AsBool} {e["tick"].AsLong}"), $"removed on {at}");
                Check.Equal(told.Events.Count, step["events"].Items.Count(), $"events on {at}");
                var gone = told.Removed.Select(e => e.Id).ToHashSet();
                foreach (var (got, want) in told.Events.Zip(step["events"].Items))
                {
                    new Comparison(want["leaves"], room.Tick, id => room.Find(id) != null || gone.Contains(id)).Members(got, FieldsOf("events", want), "");
                }
                foreach (var want in step["entities"].Items)
                {
                    var got = room.Find(want["id"].AsLong)!;
                    Check.Equal(new[] { got.Player, got.Team }, new[] { want["player"].AsLong, want["team"].AsLong }, at);
                    new Comparison(want["leaves"], room.Tick, id => room.Find(id) != null).Members(got, FieldsOf("entities", want), "");
                }
                told.Clear();
            }
            Check.Equal(room.Checks, steps.Count, "checksums compared");
            room.Dispose();
            rig.Step();
            Check.Equal(scene.Held.Keys.OrderBy(id => id), room.Held.Keys.OrderBy(id => id), "the scene's last entities");
            Check.That(scene.Held.Values.All(entity => entity.SameAs(room.Find(entity.Id)!)), "the scene ends with other values than the room");
        }

        private sealed class Told
        {
            public List<Entity> Added { get; } = new();
            public List<Entity> Removed { get; } = new();
            public List<object> Events { get; } = new();

            public void Watch<T>(Room room) where T : Entity
            {
                room.Entities<T>().Added += Added.Add;
                room.Entities<T>().Removed += Removed.Add;
            }

            public void Hear<T>(Room room) where T : struct, IEvent => room.On<T>(happening => Events.Add(happening));

            public void Clear()
            {
                Added.Clear();
                Removed.Clear();
                Events.Clear();
            }
        }

        private sealed class Comparison
        {
            private readonly Value leaves;
            private readonly double tick;
            private readonly Func<long, bool> held;

            public Comparison(Value leaves, double tick, Func<long, bool> held) => (this.leaves, this.tick, this.held) = (leaves, tick, held);

            public void Members(object got, Value fields, string prefix)
            {
                foreach (var field in fields.Items) One(Generated.Property(got, field["name"].AsString).GetValue(got)!, field, prefix + field["name"].AsString);
            }

            private void One(object got, Value field, string path)
            {
                var (want, scale) = (leaves[path], field["scale"].AsDouble);
                double[] parts = want.Items.Select(part => part.AsDouble).Concat(new double[5]).ToArray();
                void Near(double value, double wanted) => Check.Near(value, wanted, 1e-6, path);
                switch (got)
                {
                    case string text:
                        Check.Equal(text, want.AsString, path);
                        break;
                    case bool flag:
                        Check.Equal(flag, want.AsBool, path);
                        break;
                    case double number:
                        Near(number, want.AsDouble / scale * (field["kind"].AsString == "angle" ? 2 * Math.PI : 1));
                        break;
                    case Vec vec:
                        Near((vec - (new Vec(parts[0], parts[1]) / scale)).Length, 0);
                        break;
                    case Motion motion:
                        Near(motion.Pos.X, ((120 * parts[0]) + (parts[2] * (tick - parts[4]))) / (120 * scale));
                        Near(motion.Pos.Y, ((120 * parts[1]) + (parts[3] * (tick - parts[4]))) / (120 * scale));
                        Near((motion.Vel - (new Vec(parts[2], parts[3]) / (2 * scale))).Length, 0);
                        break;
                    case IEnumerable sequence:
                        var items = sequence.Cast<object>().ToList();
                        Check.Equal(items.Count, field["list"].AsBool ? leaves[path + ".length"].AsInt : field["len"].AsInt, path);
                        for (int i = 0; i < items.Count; i++) One(items[i], field["elem"], $"{path}[{i}]");
                        break;
                    case IConvertible whole:
                        Check.Equal(whole.ToString(CultureInfo.InvariantCulture), field["kind"].AsString == "ref" && !held(want.AsLong) ? "0" : $"{want.Raw ?? 0}", path);
                        break;
                    default:
                        Members(got, field["fields"], path + ".");
                        break;
                }
            }
        }
    }
}
