using System.Collections.Generic;
using UnityEngine;

namespace Tickhall.Unity
{
    /// <summary>Keeps one instance of a prefab for each entity of a type.</summary>
    public abstract class EntityBinder<T> : MonoBehaviour where T : Entity
    {
        private readonly Dictionary<T, GameObject> views = new();
        [SerializeField] private GameObject prefab = null!;
        private EntitySet<T>? entities;

        public GameObject Prefab { get => prefab; set => prefab = value; }

        /// <summary>Shows a world's entities in place of any earlier ones. Give it <see cref="Room.Smooth"/>, or null for none.</summary>
        public void Bind(World? world)
        {
            if (entities != null)
            {
                entities.Added -= Add;
                entities.Removed -= Remove;
            }
            foreach (var view in views.Values) Destroy(view);
            views.Clear();
            entities = world?.Entities<T>();
            if (entities == null) return;
            entities.Added += Add;
            entities.Removed += Remove;
        }

        /// <summary>Called for each entity on each frame.</summary>
        protected abstract void Show(T entity, GameObject view);

        /// <summary>Called when an entity is removed. An override may first play an effect.</summary>
        protected virtual void Hide(T entity, GameObject view) => Destroy(view);

        protected virtual void Update()
        {
            foreach (var (entity, view) in views) Show(entity, view);
        }

        protected virtual void OnDestroy() => Bind(null);

        private void Add(T entity)
        {
            var view = views[entity] = Instantiate(prefab, transform);
            view.SetActive(true);
            Show(entity, view);
        }

        private void Remove(T entity)
        {
            if (views.Remove(entity, out var view)) Hide(entity, view);
        }
    }
}
