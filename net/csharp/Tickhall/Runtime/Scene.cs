using System;
using System.Collections.Generic;

namespace Tickhall
{
    /// <summary>
    /// A room's entities as they should be drawn: a little in the past, between the patches on either side. Its events
    /// are raised when drawing reaches their tick. <see cref="Client.Update"/> moves it on.
    /// </summary>
    public sealed class Scene : World, IDisposable
    {
        /// <summary>How far past the room's last word things may glide.</summary>
        private const int MaxExtrapolation = TickRate;

        private readonly Room room;
        private readonly Follower follower = new();
        private readonly List<(Step Step, long Tick, Entity Entity)> queue = new();

        /// <summary>By the room's entity until its removal has come, and by the scene's own until that is drawn.</summary>
        private readonly Dictionary<Entity, Track> coming = new(), tracks = new();

        private bool drawn, restart;

        internal Scene(Room room) : base(room.Loop)
        {
            (this.room, Tick, Player) = (room, room.Tick, room.Player);
            foreach (var entity in room.Held.Values)
            {
                if (!entity.Leaving) Enter(entity);
            }
            Play(double.PositiveInfinity, 0, null);
        }

        private enum Step { Add, Change, Event, Leave, Destroy }

        /// <summary>How far drawing runs behind the quickest patch. It follows the link's jitter.</summary>
        public TimeSpan Delay => TimeSpan.FromMilliseconds(((room.PatchEvery + 0.5) * 1000 / TickRate) + room.Clock.Jitter);

        internal Prediction? Prediction { get; set; }

        /// <summary>
        /// Draws the player's own entity ahead of the server, so that it answers a held command on the next frame. The
        /// step moves a copy on by one tick of so many seconds, as the server would. It runs many times for each tick, so
        /// it must change nothing else.
        /// </summary>
        public Prediction Predict<TEntity, TCommand>(Action<TEntity, TCommand, double> step) where TEntity : Entity where TCommand : struct, ICommand
        {
            var own = room.Entities<TEntity>();
            return Prediction = new Prediction(
                room, default(TCommand).CommandName, () => own.Mine, (entity, input) => step((TEntity)entity, input is TCommand held ? held : default, 1.0 / TickRate));
        }

        /// <summary>Stops following the room.</summary>
        public void Dispose()
        {
            if (room.Scene == this) room.Scene = null;
        }

        /// <summary>Queues what the room has applied and is about to tell.</summary>
        internal void Receive(bool snapshot)
        {
            (Player, restart) = (room.Player, restart || snapshot);
            foreach (var entity in room.Additions) Enter(entity);
            foreach (var entity in room.Changes)
            {
                if (!coming.TryGetValue(entity, out var track)) continue;
                var frame = entity.Layout.Rent(this).CopyFrom(entity);
                frame.Tick = (long)(entity.FrozenAt ?? room.Tick);
                track.Push(frame, drawn && !restart && track.Shown.Announced ? Tick : double.NegativeInfinity);
                queue.Add((Step.Change, frame.Tick, track.Shown));
            }
            foreach (var values in room.Events)
            {
                var copy = values.Layout.Rent(this).CopyFrom(values);
                copy.FrozenAt = values.FrozenAt;
                queue.Add((Step.Event, values.Tick, copy));
            }
            foreach (var entity in room.Removals)
            {
                if (coming.Remove(entity, out var track)) queue.Add((entity.Destroyed ? Step.Destroy : Step.Leave, (long)entity.FrozenAt.GetValueOrDefault(), track.Shown));
            }
            Prediction?.Reconcile(snapshot);
        }

        internal void Update(double now)
        {
            if (restart)
            {
                // After a take-over the tick may be an earlier one, so nothing from before it can wait for its turn.
                (restart, drawn, Tick) = (false, false, room.Tick);
                Play(double.PositiveInfinity, 0, null);
            }
            double target = (room.Clock.HeardBy(now) ?? room.Tick) - room.PatchEvery - 0.5;
            double tick = Math.Min(follower.Advance(now, target), room.Heard + (room.Connected && !room.Paused ? MaxExtrapolation : 0));
            double elapsed = drawn ? Math.Max(tick - Tick, 0) : 0;
            (Tick, drawn) = (drawn ? Tick + elapsed : tick, true);
            Play(room.Ended == null ? Tick : double.PositiveInfinity, elapsed, Prediction == null ? null : room.Ahead(now));
        }

        private void Enter(Entity entity)
        {
            // A scene that was made during a repair has some additions already.
            if (coming.ContainsKey(entity)) return;
            var shown = entity.Layout.Create(this).CopyFrom(entity);
            coming[entity] = tracks[shown] = new Track(shown, room.PatchEvery);
            queue.Add((Step.Add, entity.Tick, shown));
        }

        private void Play(double until, double elapsed, double? predicted)
        {
            int kept = 0;
            for (int i = 0; i < queue.Count; i++)
            {
                var (step, tick, entity) = queue[i];
                if (tick > until) queue[kept++] = queue[i];
                else Apply(step, tick, entity);
            }
            queue.RemoveRange(kept, queue.Count - kept);
            foreach (var track in tracks.Values)
            {
                if (!track.Still) track.Pose(Tick, elapsed);
            }
            if (Prediction != null && Find(Prediction.Id) is { } own && tracks.TryGetValue(own, out var ownTrack))
            {
                ownTrack.Still = false;
                Prediction.Show(own, predicted);
            }
            Tell();
        }

        private void Apply(Step step, long tick, Entity entity)
        {
            switch (step)
            {
                case Step.Add:
                    Add(entity);
                    break;
                case Step.Change:
                    Change(entity);
                    tracks[entity].Advance();
                    break;
                case Step.Event:
                    Events.Add(entity);
                    break;
                default:
                    if (tracks.Remove(entity, out var track)) track.Pose(tick, 0);
                    Remove(entity, step == Step.Destroy, tick);
                    break;
            }
        }
    }
}
