using System;
using System.Collections.Generic;
using System.ComponentModel;
using System.Linq;

namespace Tickhall
{
    /// <summary>A command, as "tickhall types" writes it.</summary>
    public interface ICommand
    {
        string CommandName { get; }

        void Write(FieldWriter writer);
    }

    /// <summary>An event, as "tickhall types" writes it.</summary>
    public interface IEvent
    {
        void Read(Fields fields);
    }

    /// <summary>One of a game's generated types, with the fields that it was generated for.</summary>
    [EditorBrowsable(EditorBrowsableState.Never)]
    public sealed class GameType
    {
        public GameType(string name, Type type, Func<Entity>? create, params string[] fields) => (Name, Type, Create, Fields) = (name, type, create, fields);

        internal string Name { get; }
        internal Type Type { get; }
        internal Func<Entity>? Create { get; }
        internal string[] Fields { get; }
    }

    /// <summary>A game's types, as "tickhall types --lang csharp" writes them.</summary>
    public sealed class Game
    {
        [EditorBrowsable(EditorBrowsableState.Never)]
        public Game(string name, GameType[] entities, GameType[] events, GameType[] commands) => (Name, Entities, Events, Commands) = (name, entities, events, commands);

        public string Name { get; }
        internal GameType[] Entities { get; }
        internal GameType[] Events { get; }
        internal GameType[] Commands { get; }
    }

    /// <summary>The server's types, each tied to the generated one of its name. Those that have none are only mirrored.</summary>
    internal sealed class Schema
    {
        private readonly byte[] source;
        private readonly Game game;

        public Schema(Game game, Value schema)
        {
            this.game = game;
            source = new Writer().Any(schema).Written.ToArray();
            if (schema["name"].AsString != game.Name) throw Mismatch($"the room plays {schema["name"].AsString}");
            Entities = Bind(schema["entities"], game.Entities);
            Events = Bind(schema["events"], game.Events);
            Commands = Bind(schema["commands"], game.Commands);
            foreach (var known in game.Entities) Find(Entities, known.Name);
            foreach (var known in game.Events) Find(Events, known.Name);
        }

        public Layout[] Entities { get; }
        public Layout[] Events { get; }
        public Layout[] Commands { get; }

        public bool SameAs(Schema other) => source.AsSpan().SequenceEqual(other.source);

        /// <summary>Throws unless the server has the type, with the fields that it was generated for.</summary>
        public Layout Find(Layout[] layouts, string name)
        {
            foreach (var layout in layouts)
            {
                if (layout.Name == name) return layout.Fault == null ? layout : throw Mismatch(layout.Fault);
            }
            throw Mismatch($"the server has no {name}");
        }

        private static Layout[] Bind(Value types, IEnumerable<GameType> known) =>
            types.Items.Select((type, i) => new Layout(type, i, known.FirstOrDefault(k => k.Name == type["name"].AsString))).ToArray();

        private TickhallException Mismatch(string fault) =>
            new("schema", $"the types of {game.Name} were generated for another schema: {fault}. Run \"tickhall types --lang csharp\" again");
    }
}
