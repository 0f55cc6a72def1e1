using System;
using System.Collections.Generic;

namespace Tickhall
{
    /// <summary>Replays the commands that the server has not yet applied on top of its latest word, until it is disposed.</summary>
    public sealed class Prediction : IDisposable
    {
        /// <summary>Far more than a prediction reaches over. They pile up only while the room is paused.</summary>
        private const int MaxInputs = 1024;

        private readonly Room room;
        private readonly string command;
        private readonly Func<Entity?> mine;
        private readonly Action<Entity, ICommand?> step;
        private readonly List<Sent> inputs = new();

        /// <summary>The server's latest word on the player's entity. The step moves its pose.</summary>
        private Entity? copy;

        // By smooth leaf: what is left of past corrections, and the places before the last step.
        private Vec[] offsets = Array.Empty<Vec>(), starts = Array.Empty<Vec>();
        private long baseTick, ack;
        private double? shown;

        internal Prediction(Room room, string command, Func<Entity?> mine, Action<Entity, ICommand?> step)
        {
            (this.room, this.command, this.mine, this.step) = (room, command, mine, step);
            if (room.Outbox.Held.TryGetValue(command, out var held)) Input(held);
            Reconcile(true);
        }

        /// <summary>How far the server's latest patch moved the predicted position, in the game's units.</summary>
        public double Error { get; private set; }

        internal long Id => copy?.Id ?? 0;

        public void Dispose()
        {
            if (room.Scene?.Prediction == this) room.Scene.Prediction = null;
        }

        internal void Input(Sent sent)
        {
            if (sent.Layout.Name != command) return;
            if (inputs.Count > 0 && inputs[^1].Seq == sent.Seq) inputs.RemoveAt(inputs.Count - 1);
            if (inputs.Count == MaxInputs) inputs.RemoveAt(0);
            inputs.Add(sent);
        }

        internal void Reconcile(bool snapshot)
        {
            var own = mine();
            if (own == null || own.Leaving) return;
            var smooth = own.Layout.Smooth;
            if (copy?.Layout != own.Layout)
            {
                (copy, offsets, starts) = (own.Layout.Create(room), new Vec[smooth.Length], new Vec[smooth.Length]);
                copy.Pose = new double[copy.Words.Length];
            }
            if (snapshot || copy.Id != own.Id || copy.Teleports != own.Teleports)
            {
                shown = null;
                offsets.AsSpan().Clear();
            }
            Span<Vec> before = smooth.Length <= 32 ? stackalloc Vec[smooth.Length] : new Vec[smooth.Length];
            if (shown != null) Simulate(copy, shown.Value);
            for (int i = 0; i < smooth.Length; i++) before[i] = copy.Shown(smooth[i]);
            copy.CopyFrom(own);
            (baseTick, ack, Error) = ((long)room.Tick, room.Ack, 0);
            while (inputs.Count > 1 && inputs[1].Seq <= ack) inputs.RemoveAt(0);
            if (shown == null) return;
            Simulate(copy, shown.Value);
            for (int i = 0; i < smooth.Length; i++)
            {
                var correction = smooth[i].Kind == Kind.Angle ? default : before[i] - copy.Shown(smooth[i]);
                offsets[i] += correction;
                Error = Math.Max(Error, correction.Length);
            }
        }

        internal void Show(Entity entity, double? ahead)
        {
            if (copy?.Layout != entity.Layout || (ahead ?? shown) is not { } tick) return;
            double kept = Math.Exp(-Math.Max(tick - (shown ?? tick), 0) / Track.CorrectionTime);
            shown = tick;
            Simulate(copy, tick);
            var smooth = copy.Layout.Smooth;
            for (int i = 0; i < smooth.Length; i++) entity.Show(smooth[i], copy.Shown(smooth[i]) + (offsets[i] *= kept), copy.ShownVelocity(smooth[i]));
        }

        /// <summary>Steps to the tick after this one, where a command sent now lands, then draws positions back to the fraction.</summary>
        private void Simulate(Entity entity, double tick)
        {
            var smooth = entity.Layout.Smooth;
            foreach (var leaf in smooth) entity.Show(leaf, entity.Exact(leaf, baseTick), entity.Velocity(leaf));
            double until = Math.Clamp(tick, baseTick, baseTick + (2 * World.TickRate));
            long last = (long)until + 1;
            int inForce = -1;
            for (long t = baseTick + 1; t <= last; t++)
            {
                while (inForce + 1 < inputs.Count && (inputs[inForce + 1].Seq <= ack || inputs[inForce + 1].Tick <= t)) inForce++;
                for (int i = 0; t == last && i < smooth.Length; i++) starts[i] = entity.Shown(smooth[i]);
                room.Loop.Raise(step, entity, inForce < 0 ? null : inputs[inForce].Command);
            }
            for (int i = 0; i < smooth.Length; i++)
            {
                var end = entity.Shown(smooth[i]);
                if (smooth[i].Kind != Kind.Angle) entity.Show(smooth[i], end + ((starts[i] - end) * (last - until)), entity.ShownVelocity(smooth[i]));
            }
        }
    }
}
