using System;
using System.Collections.Generic;
using System.Text;

namespace Tickhall
{
    /// <summary>Applies snapshots and patches to a world, and leaves the telling to the caller.</summary>
    internal sealed class Mirror
    {
        private readonly World world;
        private byte[] utf8 = Array.Empty<byte>();
        private long top;

        public Mirror(World world, Schema schema) => (this.world, Schema) = (world, schema);

        public Schema Schema { get; set; }
        public long Tick { get; private set; }
        public long Ack { get; private set; }
        public long Early { get; private set; }
        public bool Lost { get; private set; }
        public Grid? Grid { get; private set; }
        public List<int> ChangedCells { get; } = new();

        /// <summary>Whether the last message gave the player a new entity or teleported theirs. Neither knows which keys are down.</summary>
        public bool Respawned { get; private set; }

        public void Snapshot(ref Reader reader, int length)
        {
            (Tick, Ack, Early, Lost, Respawned) = (reader.Int(), reader.Int(), reader.Int(), reader.Bool(), false);
            (top, Grid, world.Tick) = (0, null, Tick);
            var kept = new HashSet<Entity>();
            ReadAdded(ref reader, kept);
            foreach (var entity in world.Held.Values)
            {
                if (!kept.Contains(entity)) world.Remove(entity, false, Tick);
            }
            ReadEvents(ref reader);
            if (length > 6) ReadCells(ref reader);
        }

        public void Patch(ref Reader reader, int length)
        {
            world.Tick = Tick += reader.Int();
            long acks = reader.Int(), early = reader.Int();
            (Ack, Early, Lost, Respawned) = (Ack + acks, acks == 0 ? Early : early, false, false);
            if (length > 3) ReadAdded(ref reader, null);
            if (length > 4) ReadChanged(ref reader);
            if (length > 5) ReadRemoved(ref reader);
            if (length > 6) ReadEvents(ref reader);
            if (length > 7) ReadCells(ref reader);
        }

        public uint Checksum()
        {
            uint sum = 0;
            foreach (var entity in world.Held.Values)
            {
                uint h = Mix(Mix(Mix(MixLong(0x811c9dc5, entity.Id), entity.Layout.Index), entity.Player), entity.Team);
                foreach (var field in entity.Layout.Fields)
                {
                    for (int i = field.First; i < field.End && field.Level <= entity.Level; i++) h = MixLeaf(h, entity, entity.Layout.Leaves[i]);
                }
                sum += h;
            }
            return sum;
        }

        private static uint Mix(uint h, long word)
        {
            h = (h ^ (uint)word) * 0x9e3779b1;
            return h ^ (h >> 15);
        }

        private static uint MixLong(uint h, long n) => Mix(Mix(h, n), n >> 32);

        private static int End(ref Reader reader) => reader.Array() + reader.Count;

        private static bool More(ref Reader reader, int end) => reader.Count <= end ? reader.Count < end : throw Misfit("an entry that runs past its list");

        private static TickhallException Misfit(string what) => TickhallException.Malformed($"a patch with {what}");

        private static Layout Split(Layout[] layouts, long code, out long rest)
        {
            if (code < 0 || layouts.Length == 0) throw Misfit("an unknown type");
            rest = Math.DivRem(code, layouts.Length, out long index);
            return layouts[index];
        }

        private uint MixLeaf(uint h, Entity entity, in Leaf leaf)
        {
            for (int i = 0; i < leaf.Words; i++) h = MixLong(h, entity.Words[leaf.At + i]);
            if (leaf.Kind != Kind.String) return h;
            string text = entity.Texts[leaf.At] ?? "";
            if (utf8.Length < 3 * text.Length) utf8 = new byte[6 * text.Length];
            int size = Encoding.UTF8.GetBytes(text, utf8);
            h = Mix(h, size);
            for (int i = 0; i < size; i++) h = Mix(h, utf8[i]);
            return h;
        }

        private void ReadAdded(ref Reader reader, HashSet<Entity>? kept)
        {
            long id = top;
            for (int end = End(ref reader); More(ref reader, end);)
            {
                top = Math.Max(top, id += reader.Int());
                var layout = Split(Schema.Entities, reader.Int(), out long flags);
                var old = world.Find(id);
                if (old != null && (old.Layout != layout || old.Leaving))
                {
                    world.Remove(old, false, Tick);
                    old = null;
                }
                var entity = old == null ? layout.Create(world) : layout.Rent(world).CopyFrom(old);
                entity.Id = id;
                entity.Player = (flags & 1) != 0 ? reader.Int() : 0;
                long side = (flags & 2) != 0 ? reader.Int() : 0;
                (entity.Team, entity.Level) = ((int)(side >> 2), (int)(side & 3));
                if (old != null) entity.Zero();
                foreach (var field in layout.Fields)
                {
                    if (field.Level <= entity.Level) ReadField(ref reader, entity, field, (flags & 4) != 0);
                }
                Respawned |= entity.Player == world.Player && entity.Player != old?.Player;
                kept?.Add(old ?? entity);
                if (old == null)
                {
                    long when = flags >> 3;
                    (entity.Spawned, entity.Tick) = (when > 0, Tick - Math.Max(when - 1, 0));
                    world.Add(entity);
                    continue;
                }
                if (kept == null || !entity.SameAs(old)) world.Change(old);
                old.CopyFrom(entity);
                layout.Return(entity);
            }
        }

        private void ReadChanged(ref Reader reader)
        {
            long id = 0;
            for (int end = End(ref reader); More(ref reader, end);)
            {
                var entity = world.Find(id += reader.Int()) ?? throw Misfit("a change to an entity that is not here");
                var fields = entity.Layout.Fields;
                long mask = reader.Int();
                if (mask >> fields.Length != 0) throw Misfit("an unknown field");
                world.Change(entity);
                for (int i = 0; mask != 0; i++, mask >>= 1)
                {
                    if ((mask & 1) != 0) ReadField(ref reader, entity, fields[i], false);
                }
            }
        }

        private void ReadRemoved(ref Reader reader)
        {
            long id = top;
            for (int end = End(ref reader); More(ref reader, end);)
            {
                var entity = world.Find(id -= reader.Int()) ?? throw Misfit("a removal of an entity that is not here");
                long code = reader.Int();
                world.Remove(entity, code > 0, Tick - Math.Max(code - 1, 0));
            }
        }

        private void ReadEvents(ref Reader reader)
        {
            for (int end = End(ref reader); More(ref reader, end);)
            {
                var values = Split(Schema.Events, reader.Int(), out long ago).Rent(world);
                values.Zero();
                (values.Tick, values.FrozenAt) = (Tick - ago, Tick);
                foreach (var field in values.Layout.Fields) ReadField(ref reader, values, field, false);
                world.Events.Add(values);
            }
        }

        private void ReadCells(ref Reader reader)
        {
            int count = reader.Array();
            if (count == 0) return;
            bool anew = reader.AtArray;
            if (anew) Grid = new Grid(ref reader);
            (Grid ?? throw Misfit("cells and no grid")).Apply(ref reader, anew ? count - 1 : count, anew ? null : ChangedCells);
        }

        private void ReadField(ref Reader reader, Entity entity, in Field field, bool aged)
        {
            var leaves = entity.Layout.Leaves;
            if (!field.Nested)
            {
                ReadLeaf(ref reader, entity, leaves[field.First], aged);
                return;
            }
            for (long n = reader.Int(), at = field.First; n > 0; n--, at++)
            {
                long skip = reader.Int();
                if (skip < 0 || skip >= field.End - at) throw Misfit("a value beyond its field");
                ReadLeaf(ref reader, entity, leaves[at += skip], aged);
            }
        }

        private void ReadLeaf(ref Reader reader, Entity entity, in Leaf leaf, bool aged)
        {
            var (words, at) = (entity.Words, leaf.At);
            switch (leaf.Kind)
            {
                case Kind.Bool:
                    words[at] = reader.Bool() ? 1 : 0;
                    break;
                case Kind.String:
                    entity.Texts[at] = reader.String();
                    break;
                case Kind.Whole:
                    words[at] = reader.Int();
                    break;
                case Kind.Delta:
                    words[at] += reader.Int();
                    break;
                case Kind.Angle:
                    long angle = (words[at] + reader.Int()) % leaf.Scale;
                    words[at] = angle < 0 ? angle + leaf.Scale : angle;
                    break;
                case Kind.Vec:
                    words[at] += reader.Int();
                    words[at + 1] += reader.Int();
                    break;
                default:
                    ReadMotion(ref reader, entity, words.AsSpan(at, 5), aged);
                    break;
            }
        }

        private void ReadMotion(ref Reader reader, Entity entity, Span<long> motion, bool aged)
        {
            if (reader.AtBool && reader.Bool())
            {
                entity.Teleports++;
                Respawned |= entity.Player == world.Player;
            }
            for (int axis = 0; axis < 2; axis++)
            {
                const long Steps = 2 * World.TickRate;
                long moved = (motion[axis + 2] * (Tick - motion[4])) + (Steps / 2);
                motion[axis] += ((moved < 0 ? moved - Steps + 1 : moved) / Steps) + reader.Int();
            }
            (motion[2], motion[3]) = (reader.Int(), reader.Int());
            motion[4] = (motion[2] | motion[3]) == 0 ? 0 : aged ? Tick - reader.Int() : Tick;
        }
    }
}
