using System;
using System.Collections;
using System.Collections.Generic;

namespace Tickhall
{
    /// <summary>The entities and events of a <see cref="Room"/> or a <see cref="Scene"/>.</summary>
    public abstract class World
    {
        /// <summary>The protocol's formulas are for this many ticks a second.</summary>
        public const int TickRate = 60;

        private readonly Dictionary<Type, IEntitySet> sets = new();
        private readonly Dictionary<Type, IListener> listeners = new();

        private protected World(Loop loop) => Loop = loop;

        private interface IListener
        {
            void Tell(Entity values);
        }

        /// <summary>The tick that the entities show. A room's is whole.</summary>
        public double Tick { get; internal set; }

        /// <summary>This client's player, or 0 for a spectator.</summary>
        public long Player { get; internal set; }

        /// <summary>How many entities there are, of all types.</summary>
        public int Count => Held.Count;

        internal Loop Loop { get; }
        internal Dictionary<long, Entity> Held { get; } = new();

        // These hold what has been applied and not yet told.
        internal List<Entity> Additions { get; } = new();
        internal List<Entity> Changes { get; } = new();
        internal List<Entity> Events { get; } = new();
        internal List<Entity> Removals { get; } = new();

        /// <summary>The live set of one type's entities. Each call gives the same.</summary>
        public EntitySet<T> Entities<T>() where T : Entity
        {
            if (sets.TryGetValue(typeof(T), out var known)) return (EntitySet<T>)known;
            var set = new EntitySet<T>(this);
            sets[typeof(T)] = set;
            foreach (var entity in Held.Values)
            {
                if (entity is T) ((IEntitySet)set).Insert(entity);
            }
            return set;
        }

        public Entity? Find(long id) => Held.TryGetValue(id, out var entity) ? entity : null;

        /// <summary>Hears one type of event, until the result is disposed.</summary>
        public IDisposable On<T>(Action<T> handler) where T : struct, IEvent
        {
            if (!listeners.TryGetValue(typeof(T), out var known)) listeners[typeof(T)] = known = new Listener<T>();
            var listener = (Listener<T>)known;
            listener.Heard += handler;
            return new Subscription(() => listener.Heard -= handler);
        }

        internal void Add(Entity entity)
        {
            Held[entity.Id] = entity;
            Additions.Add(entity);
            SetOf(entity)?.Insert(entity);
        }

        /// <summary>Call it before the values change.</summary>
        internal void Change(Entity entity)
        {
            if (entity.ChangePending) return;
            entity.ChangePending = true;
            Changes.Add(entity);
            if (SetOf(entity)?.WatchesChanges == true) (entity.Previous ??= entity.Layout.Create(this)).CopyFrom(entity);
            else entity.Previous = null;
        }

        /// <summary>The entity can be found until the events beside its removal have been told.</summary>
        internal void Remove(Entity entity, bool destroyed, long tick)
        {
            if (entity.Leaving) return;
            (entity.Leaving, entity.Destroyed, entity.FrozenAt) = (true, destroyed, tick);
            Removals.Add(entity);
        }

        internal void Tell()
        {
            foreach (var entity in Additions)
            {
                entity.Announced = true;
                SetOf(entity)?.TellAdded(entity);
            }
            foreach (var entity in Changes)
            {
                entity.ChangePending = false;
                if (entity.Previous != null) SetOf(entity)?.TellChanged(entity);
            }
            foreach (var values in Events)
            {
                if (values.Layout.Type is { } type && listeners.TryGetValue(type, out var listener)) listener.Tell(values);
                values.Layout.Return(values);
            }
            foreach (var entity in Removals)
            {
                if (Find(entity.Id) == entity) Held.Remove(entity.Id);
                SetOf(entity)?.Remove(entity);
            }
            Additions.Clear();
            Changes.Clear();
            Events.Clear();
            Removals.Clear();
        }

        private IEntitySet? SetOf(Entity entity) => sets.Count > 0 && entity.Layout.Type is { } type && sets.TryGetValue(type, out var set) ? set : null;

        private sealed class Listener<T> : IListener where T : struct, IEvent
        {
            public Action<T>? Heard { get; set; }

            public void Tell(Entity values)
            {
                var happening = default(T);
                happening.Read(new Fields(values, 0));
                values.World.Loop.Raise(Heard, happening);
            }
        }

        private sealed class Subscription : IDisposable
        {
            private Action? end;

            public Subscription(Action end) => this.end = end;

            public void Dispose()
            {
                end?.Invoke();
                end = null;
            }
        }
    }

    internal interface IEntitySet
    {
        bool WatchesChanges { get; }

        void Insert(Entity entity);
        void TellAdded(Entity entity);
        void TellChanged(Entity entity);
        void Remove(Entity entity);
    }

    /// <summary>The entities of one type, in no set order. Its events are raised once a whole patch is applied.</summary>
    public sealed class EntitySet<T> : IReadOnlyCollection<T>, IEntitySet where T : Entity
    {
        private readonly List<T> items = new();
        private readonly World world;
        private Action<T>? added;

        internal EntitySet(World world) => this.world = world;

        /// <summary>A new handler is also called at once for each entity that is here.</summary>
        public event Action<T> Added
        {
            add
            {
                added += value;
                foreach (var item in items.ToArray())
                {
                    if (item.Announced) value(item);
                }
            }
            remove => added -= value;
        }

        /// <summary>Gives the entity, and its values before, which are good only during the call. Steady motion is no change.</summary>
        public event Action<T, T>? Changed;

        public event Action<T>? Removed;

        public int Count => items.Count;

        /// <summary>The one that belongs to this client's player.</summary>
        public T? Mine => world.Player == 0 ? null : OwnedBy(world.Player);

        bool IEntitySet.WatchesChanges => Changed != null;

        public T? Find(long id) => world.Find(id) as T;

        public T? OwnedBy(long player)
        {
            foreach (var item in items)
            {
                if (item.Player == player) return item;
            }
            return null;
        }

        public List<T>.Enumerator GetEnumerator() => items.GetEnumerator();
        IEnumerator<T> IEnumerable<T>.GetEnumerator() => GetEnumerator();
        IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

        void IEntitySet.Insert(Entity entity)
        {
            entity.Slot = items.Count;
            items.Add((T)entity);
        }

        void IEntitySet.TellAdded(Entity entity) => world.Loop.Raise(added, (T)entity);

        void IEntitySet.TellChanged(Entity entity) => world.Loop.Raise(Changed, (T)entity, (T)entity.Previous!);

        void IEntitySet.Remove(Entity entity)
        {
            // A set that was first asked for after another entity took this one's ID never had it.
            if (entity.Slot >= items.Count || items[entity.Slot] != entity) return;
            (items[entity.Slot] = items[^1]).Slot = entity.Slot;
            items.RemoveAt(items.Count - 1);
            world.Loop.Raise(Removed, (T)entity);
        }
    }
}
