using System;
using System.Collections.Generic;
using System.Linq;

namespace Tickhall
{
    /// <summary>Kinds of leaf, by how they are sent. Those from Angle on are interpolated.</summary>
    internal enum Kind { Bool, String, Whole, Delta, Angle, Vec, Motion }

    /// <summary>One value of a type. It lies at <see cref="At"/> among an entity's words, or for a string among its texts.</summary>
    internal readonly struct Leaf
    {
        public Leaf(Kind kind, int at, long scale, string path) => (Kind, At, Scale, Path) = (kind, at, scale, path);

        public Kind Kind { get; }
        public int At { get; }
        public long Scale { get; }
        public string Path { get; }

        /// <summary>A motion's words are x, y, vx, vy and since.</summary>
        public int Words => Kind switch { Kind.String => 0, Kind.Vec => 2, Kind.Motion => 5, _ => 1 };
    }

    /// <summary>A top-level field, whose leaves are those from First up to End.</summary>
    internal readonly struct Field
    {
        public Field(int first, int end, int level, bool nested) => (First, End, Level, Nested) = (first, end, level, nested);

        public int First { get; }
        public int End { get; }
        public int Level { get; }
        public bool Nested { get; }
    }

    /// <summary>One type of the server's schema, flattened.</summary>
    internal sealed class Layout
    {
        private const int MaxLeaves = 1 << 16;
        private readonly Stack<Entity> spare = new();
        private readonly GameType? known;

        public Layout(Value type, int index, GameType? known)
        {
            (Name, Index, Held, this.known) = (type["name"].AsString, index, type["held"].AsBool, known);
            var (leaves, fields, described) = (new List<Leaf>(), new List<Field>(), new List<string>());
            foreach (var field in type["fields"].Items)
            {
                int first = leaves.Count;
                Place(field, field["name"].AsString, leaves, described);
                int level = field["audience"].AsString switch { "team" => 1, "owner" => 2, _ => 0 };
                fields.Add(new Field(first, leaves.Count, level, field["kind"].AsString is "struct" or "array"));
            }
            (Leaves, Fields) = (leaves.ToArray(), fields.ToArray());
            Smooth = leaves.Where(leaf => leaf.Kind >= Kind.Angle).ToArray();
            Fault = known == null ? null : Difference(known.Fields, described);
        }

        public string Name { get; }
        public int Index { get; }
        public bool Held { get; }
        public Leaf[] Leaves { get; }
        public Leaf[] Smooth { get; }
        public Field[] Fields { get; }
        public int Words { get; private set; }
        public int Texts { get; private set; }
        public Type? Type => known?.Type;

        /// <summary>How the generated type differs, if it does.</summary>
        public string? Fault { get; }

        public Entity Create(World world) => (known?.Create?.Invoke() ?? new Plain()).Begin(this, world);

        /// <summary>Lends a place for values that no program sees, until <see cref="Return"/>.</summary>
        public Entity Rent(World world)
        {
            var frame = spare.Count > 0 ? spare.Pop() : new Plain().Begin(this, world);
            frame.World = world;
            return frame;
        }

        public void Return(Entity frame) => spare.Push(frame);

        // "tickhall types" describes fields in the same words. Scales are left out, since the server's own are used.
        private void Place(Value field, string path, List<Leaf> leaves, List<string>? described)
        {
            string kind = field["kind"].AsString;
            if (kind == "struct")
            {
                foreach (var inner in field["fields"].Items) Place(inner, $"{path}.{inner["name"].AsString}", leaves, described);
            }
            else if (kind == "array")
            {
                bool list = field["list"].AsBool;
                described?.Add($"{path} ({(field["map"].AsBool ? "map" : list ? "list" : "array")} of {field["len"].AsInt})");
                if (list) Add(Kind.Delta, 1, path, leaves);
                for (int i = 0; i < field["len"].AsInt; i++) Place(field["elem"], path + "[]", leaves, i == 0 ? described : null);
            }
            else
            {
                described?.Add($"{path} ({kind})");
                var sent = kind switch
                {
                    "bool" => Kind.Bool,
                    "string" => Kind.String,
                    "ref" or "int64" or "uint64" => Kind.Whole,
                    "angle" => Kind.Angle,
                    "vec" => Kind.Vec,
                    "motion" => Kind.Motion,
                    "int8" or "int16" or "int32" or "uint8" or "uint16" or "uint32" or "tick" or "num" => Kind.Delta,
                    _ => throw new TickhallException("schema", $"the field {Name}.{path} is a {kind}, which needs a later client"),
                };
                Add(sent, Math.Max(field["scale"].AsLong, 1), path, leaves);
            }
        }

        private void Add(Kind kind, long scale, string path, List<Leaf> leaves)
        {
            if (leaves.Count == MaxLeaves) throw TickhallException.Malformed($"a type with more than {MaxLeaves} values");
            var leaf = new Leaf(kind, kind == Kind.String ? Texts++ : Words, scale, path);
            Words += leaf.Words;
            leaves.Add(leaf);
        }

        private string? Difference(string[] ours, List<string> theirs)
        {
            string? missing = ours.Except(theirs).FirstOrDefault(), extra = theirs.Except(ours).FirstOrDefault();
            if (missing != null && extra != null) return $"the client has {Name}.{missing}, and the server {Name}.{extra}";
            if (missing != null) return $"the server has no field {Name}.{missing}";
            if (extra != null) return $"the client has no field {Name}.{extra}";
            string? moved = ours.Where((field, i) => field != theirs[i]).FirstOrDefault();
            return moved == null ? null : $"the field {Name}.{moved} is in another place";
        }

        private sealed class Plain : Entity
        {
        }
    }
}
