using System;
using System.Collections.Generic;
using System.Linq;

namespace Tickhall
{
    /// <summary>Plain data from the server. What is absent, or of another kind, reads as zero, false or empty.</summary>
    public readonly struct Value
    {
        internal Value(object? raw) => Raw = raw;

        /// <summary>Null, or a bool, long, ulong, double, string, byte array, list, or dictionary by string.</summary>
        public object? Raw { get; }

        public bool IsNull => Raw == null;
        public bool AsBool => Raw is true;
        public long AsLong => Raw switch { long n => n, double n => (long)n, _ => 0 };
        public int AsInt => (int)AsLong;
        public double AsDouble => Raw switch { long n => n, ulong n => n, double n => n, _ => 0 };
        public string AsString => Raw as string ?? "";
        public byte[] AsBytes => Raw as byte[] ?? Array.Empty<byte>();
        public IEnumerable<Value> Items => (Raw as List<object?> ?? Enumerable.Empty<object?>()).Select(item => new Value(item));
        public IEnumerable<string> Keys => (Raw as Dictionary<string, object?>)?.Keys ?? Enumerable.Empty<string>();

        public Value this[string key] => new(Raw is Dictionary<string, object?> map && map.TryGetValue(key, out var item) ? item : null);
    }

    /// <summary>The parameters of a request.</summary>
    internal sealed class Map : Dictionary<string, object?>
    {
        /// <summary>Leaves out a null, as the protocol leaves out a key that is not set.</summary>
        public new void Add(string key, object? value)
        {
            if (value != null) this[key] = value;
        }
    }
}
