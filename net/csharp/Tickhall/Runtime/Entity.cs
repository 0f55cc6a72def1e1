using System;

namespace Tickhall
{
    /// <summary>One object for an entity's whole life, updated in place. Once it is removed it keeps its last values.</summary>
    public abstract class Entity
    {
        public long Id { get; internal set; }

        /// <summary>Its owner, or 0 for none.</summary>
        public long Player { get; internal set; }

        public int Team { get; internal set; }

        /// <summary>True if it began within this client's sight, and did not just come into view.</summary>
        public bool Spawned { get; internal set; }

        /// <summary>True once it is removed for good, and did not just leave the view.</summary>
        public bool Destroyed { get; internal set; }

        /// <summary>Counts the jumps that are not to be drawn as a way between two places.</summary>
        public int Teleports { get; internal set; }

        internal Layout Layout { get; private set; } = null!;
        internal World World { get; set; } = null!;
        internal long[] Words { get; private set; } = null!;
        internal string?[] Texts { get; private set; } = null!;
        internal int Level { get; set; }

        /// <summary>The tick of its addition and then of its removal, or an event's tick.</summary>
        internal long Tick { get; set; }

        /// <summary>If set, its motions stay on this tick and do not follow its world's.</summary>
        internal double? FrozenAt { get; set; }

        /// <summary>In a scene, the angles, vectors and motions to draw, in the game's units and at the places of their words.</summary>
        internal double[]? Pose { get; set; }

        internal Entity? Previous { get; set; }
        internal bool Announced { get; set; }
        internal bool ChangePending { get; set; }
        internal bool Leaving { get; set; }

        /// <summary>Its place in its <see cref="EntitySet{T}"/>.</summary>
        internal int Slot { get; set; }

        protected Fields Fields => new(this, 0);

        internal Entity Begin(Layout layout, World world)
        {
            (Layout, World, Words) = (layout, world, new long[layout.Words]);
            Texts = layout.Texts == 0 ? Array.Empty<string>() : new string[layout.Texts];
            return this;
        }

        internal Entity CopyFrom(Entity other)
        {
            (Id, Player, Team, Level, Teleports, Spawned, Tick) = (other.Id, other.Player, other.Team, other.Level, other.Teleports, other.Spawned, other.Tick);
            other.Words.AsSpan().CopyTo(Words);
            other.Texts.AsSpan().CopyTo(Texts);
            return this;
        }

        internal void Zero()
        {
            Words.AsSpan().Clear();
            Texts.AsSpan().Clear();
        }

        internal bool SameAs(Entity other)
        {
            for (int i = 0; i < Texts.Length; i++)
            {
                if ((Texts[i] ?? "") != (other.Texts[i] ?? "")) return false;
            }
            return Player == other.Player && Team == other.Team && Words.AsSpan().SequenceEqual(other.Words);
        }

        /// <summary>A vector or a motion's position on a tick. An angle is in X, in radians.</summary>
        internal Vec Exact(in Leaf leaf, double tick)
        {
            if (leaf.Kind == Kind.Angle) return new Vec(Words[leaf.At] * Fields.Turn / leaf.Scale, 0);
            var place = new Vec(Words[leaf.At], Words[leaf.At + 1]) / leaf.Scale;
            return leaf.Kind == Kind.Vec ? place : place + (Velocity(leaf) * ((tick - Words[leaf.At + 4]) / World.TickRate));
        }

        internal Vec Velocity(in Leaf leaf) => leaf.Kind == Kind.Motion ? new Vec(Words[leaf.At + 2], Words[leaf.At + 3]) / (2 * leaf.Scale) : default;

        internal Vec Shown(in Leaf leaf) =>
            Pose == null ? Exact(leaf, FrozenAt ?? World.Tick) : new Vec(Pose[leaf.At], leaf.Kind == Kind.Angle ? 0 : Pose[leaf.At + 1]);

        internal Vec ShownVelocity(in Leaf leaf) => Pose == null || leaf.Kind != Kind.Motion ? Velocity(leaf) : new Vec(Pose[leaf.At + 2], Pose[leaf.At + 3]);

        internal void Show(in Leaf leaf, Vec place, Vec velocity)
        {
            var pose = Pose ?? throw new InvalidOperationException("only a prediction's step may set an entity's fields: send a command");
            pose[leaf.At] = leaf.Kind == Kind.Angle ? place.X - (Math.Floor(place.X / Fields.Turn) * Fields.Turn) : place.X;
            if (leaf.Kind != Kind.Angle) pose[leaf.At + 1] = place.Y;
            if (leaf.Kind == Kind.Motion) (pose[leaf.At + 2], pose[leaf.At + 3]) = (velocity.X, velocity.Y);
        }
    }
}
