using System;
using System.Collections;
using System.Collections.Generic;
using System.ComponentModel;

namespace Tickhall
{
    /// <summary>A place among the leaves of an entity or an event, through which generated types read them.</summary>
    [EditorBrowsable(EditorBrowsableState.Never)]
    public readonly struct Fields
    {
        internal const double Turn = 2 * Math.PI;
        private readonly Entity entity;
        private readonly int leaf;

        internal Fields(Entity entity, int leaf) => (this.entity, this.leaf) = (entity, leaf);

        public long Whole => entity.Words[Leaf.At];
        public bool Flag => Whole != 0;
        public double Number => (double)Whole / Leaf.Scale;
        public string Text => entity.Texts[Leaf.At] ?? "";
        public long Reference => entity.World.Find(Whole) == null ? 0 : Whole;
        public double Angle => entity.Shown(Leaf).X;
        public Vec Vec => entity.Shown(Leaf);
        public Motion Motion => new(entity.Shown(Leaf), entity.ShownVelocity(Leaf));
        private ref Leaf Leaf => ref entity.Layout.Leaves[leaf];

        public Fields this[int offset] => new(entity, leaf + offset);

        public void Set(double angle) => entity.Show(Leaf, new Vec(angle, 0), default);
        public void Set(Vec vec) => entity.Show(Leaf, vec, default);
        public void Set(Motion motion) => entity.Show(Leaf, motion.Pos, motion.Vel);

        public ListView<T> Array<T>(int length, int stride, Func<Fields, T> read) => new(this, length, false, stride, read);
        public ListView<T> List<T>(int length, int stride, Func<Fields, T> read) => new(this[1], length, true, stride, read);

        public MapView<TKey, TValue> Map<TKey, TValue>(int length, int stride, Func<Fields, KeyValuePair<TKey, TValue>> read) => new(List(length, stride, read));
    }

    /// <summary>An entity's array or list. It follows the entity, and reading it allocates nothing.</summary>
    public readonly struct ListView<T> : IReadOnlyList<T>
    {
        private readonly Fields first;
        private readonly int length, stride;
        private readonly bool counted;
        private readonly Func<Fields, T> read;

        internal ListView(Fields first, int length, bool counted, int stride, Func<Fields, T> read) =>
            (this.first, this.length, this.counted, this.stride, this.read) = (first, length, counted, stride, read);

        public int Count => counted ? (int)Math.Clamp(first[-1].Whole, 0, length) : length;

        public T this[int index] => (uint)index < Count ? read(first[index * stride]) : throw new ArgumentOutOfRangeException(nameof(index));

        public Enumerator GetEnumerator() => new(this);
        IEnumerator<T> IEnumerable<T>.GetEnumerator() => GetEnumerator();
        IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

        public struct Enumerator : IEnumerator<T>
        {
            private readonly ListView<T> list;
            private int index;

            internal Enumerator(ListView<T> list) => (this.list, index) = (list, -1);

            public readonly T Current => list[index];
            readonly object? IEnumerator.Current => Current;

            public bool MoveNext() => ++index < list.Count;
            public void Reset() => index = -1;
            public readonly void Dispose() { }
        }
    }

    /// <summary>An entity's map, in the order of its keys. It follows the entity, and reading it allocates nothing.</summary>
    public readonly struct MapView<TKey, TValue> : IReadOnlyCollection<KeyValuePair<TKey, TValue>>
    {
        private readonly ListView<KeyValuePair<TKey, TValue>> entries;

        internal MapView(ListView<KeyValuePair<TKey, TValue>> entries) => this.entries = entries;

        public int Count => entries.Count;

        public TValue this[TKey key] => TryGetValue(key, out var value) ? value : throw new KeyNotFoundException($"the map has no key {key}");

        public bool TryGetValue(TKey key, out TValue value)
        {
            foreach (var entry in entries)
            {
                value = entry.Value;
                if (EqualityComparer<TKey>.Default.Equals(entry.Key, key)) return true;
            }
            value = default!;
            return false;
        }

        public ListView<KeyValuePair<TKey, TValue>>.Enumerator GetEnumerator() => entries.GetEnumerator();
        IEnumerator<KeyValuePair<TKey, TValue>> IEnumerable<KeyValuePair<TKey, TValue>>.GetEnumerator() => GetEnumerator();
        IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();
    }

    /// <summary>Takes a command's leaves in order from a generated type, and rounds them to the server's scales.</summary>
    [EditorBrowsable(EditorBrowsableState.Never)]
    public sealed class FieldWriter
    {
        private const double MaxSteps = 1L << 53;
        private readonly Writer writer = new();
        private Layout layout = null!;
        private int next;

        internal FieldWriter()
        {
        }

        public void Flag(bool value) => Next().Bool(value);
        public void Whole(long value) => Next().Int(value);
        public void Whole(ulong value) => Next().Unsigned(value);
        public void Text(string? value) => Next().String(value ?? "");
        public void Number(double value) => Next().Int(Steps(value));
        public void Vec(Vec value) => Next().Int(Steps(value.X)).Int(Steps(value.Y));
        public void Motion(Motion value) => Next().Int(Steps(value.Pos.X)).Int(Steps(value.Pos.Y)).Int(Steps(2 * value.Vel.X)).Int(Steps(2 * value.Vel.Y));

        public void Angle(double value)
        {
            long scale = layout.Leaves[next].Scale;
            Next().Int(((Steps(value / Fields.Turn) % scale) + scale) % scale);
        }

        /// <summary>Writes all of an array's or a list's places. Those that the items do not fill are zero.</summary>
        public void Items<T>(IReadOnlyCollection<T>? items, int length, bool counted, Action<FieldWriter, T> write)
        {
            int count = items?.Count ?? 0;
            if (count > length) throw new ArgumentException($"{layout.Name}.{layout.Leaves[next].Path} has {count} items, and the most is {length}");
            if (counted) Whole(count);
            foreach (var item in items ?? Array.Empty<T>()) write(this, item);
            for (; count < length; count++) write(this, default!);
        }

        internal ReadOnlySpan<byte> Encode<T>(Layout type, T command) where T : ICommand
        {
            (layout, next) = (type, 0);
            writer.Clear();
            command.Write(this);
            return writer.Written;
        }

        private Writer Next()
        {
            next++;
            return writer;
        }

        // Ranges are the server's to check.
        private long Steps(double value)
        {
            var leaf = layout.Leaves[next - 1];
            double steps = Math.Round(value * leaf.Scale, MidpointRounding.AwayFromZero);
            return Math.Abs(steps) < MaxSteps ? (long)steps : throw new ArgumentException($"{layout.Name}.{leaf.Path} cannot be {value}");
        }
    }
}
