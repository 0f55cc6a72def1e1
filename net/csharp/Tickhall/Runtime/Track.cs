using System;
using System.Collections.Generic;

namespace Tickhall
{
    /// <summary>
    /// One entity's way through the changes that have come but are not yet due. The server is silent while clients are
    /// right, so a change began no earlier than one patch interval before its tick, and is spread over that interval.
    /// </summary>
    internal sealed class Track
    {
        /// <summary>How long it takes a correction to shrink to a third, in ticks.</summary>
        public const double CorrectionTime = 0.1 * World.TickRate;

        private readonly List<Entity> ahead = new(4);
        private readonly int interval;

        /// <summary>What is left of the jumps that late changes would have caused.</summary>
        private readonly Vec[] errors;

        public Track(Entity shown, int interval)
        {
            (Shown, this.interval, errors) = (shown, interval, new Vec[shown.Layout.Smooth.Length]);
            shown.Pose = new double[shown.Words.Length];
        }

        public Entity Shown { get; }

        /// <summary>Whether the entity will look the same until something more comes.</summary>
        public bool Still { get; set; }

        /// <summary>The step from one value to another. An angle goes the short way round.</summary>
        public static Vec Step(in Leaf leaf, Vec from, Vec to) => leaf.Kind == Kind.Angle ? new Vec(Math.IEEERemainder(to.X - from.X, Fields.Turn), 0) : to - from;

        /// <summary>Adds a change. If drawing has passed its start, the difference is eased out.</summary>
        public void Push(Entity frame, double drawn)
        {
            var smooth = Shown.Layout.Smooth;
            bool late = drawn > frame.Tick - interval && frame.Teleports == Shown.Teleports;
            for (int i = 0; late && i < smooth.Length; i++) errors[i] += Exact(smooth[i], drawn);
            ahead.Add(frame);
            for (int i = 0; late && i < smooth.Length; i++) errors[i] = Step(smooth[i], Exact(smooth[i], drawn), errors[i]);
            Still = false;
        }

        /// <summary>Makes the oldest change the entity's own values.</summary>
        public void Advance()
        {
            var frame = ahead[0];
            // What was left to ease out belongs to the place before the jump.
            if (frame.Teleports != Shown.Teleports) errors.AsSpan().Clear();
            Shown.CopyFrom(frame);
            ahead.RemoveAt(0);
            frame.Layout.Return(frame);
            Still = false;
        }

        public void Pose(double tick, double elapsed)
        {
            var smooth = Shown.Layout.Smooth;
            double kept = Math.Exp(-elapsed / CorrectionTime);
            Still = ahead.Count == 0;
            for (int i = 0; i < smooth.Length; i++)
            {
                errors[i] = errors[i].Length * smooth[i].Scale < 0.05 ? default : errors[i] * kept;
                var velocity = Shown.Velocity(smooth[i]);
                Shown.Show(smooth[i], Exact(smooth[i], tick) + errors[i], velocity);
                Still &= errors[i] == default && velocity == default;
            }
        }

        private Vec Exact(in Leaf leaf, double tick)
        {
            Entity? from = Shown, next = null;
            foreach (var frame in ahead)
            {
                if (frame.Tick <= tick) from = frame;
                else next ??= frame;
            }
            // The vectors and angles beside a teleported motion jump with it.
            if (next == null || next.Teleports != from.Teleports || tick <= next.Tick - interval) return from.Exact(leaf, tick);
            var start = from.Exact(leaf, next.Tick - interval);
            return start + (Step(leaf, start, next.Exact(leaf, next.Tick)) * (1 - ((next.Tick - tick) / interval)));
        }
    }
}
