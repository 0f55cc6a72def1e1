using System;
using System.Collections;
using System.Globalization;
using System.Linq;
using System.Text;

namespace Tickhall
{
    /// <summary>Writes MessagePack into a buffer that it keeps.</summary>
    internal sealed class Writer
    {
        private const int MaxDepth = 128;
        private byte[] buffer = new byte[64];
        private int length;

        public ReadOnlySpan<byte> Written => buffer.AsSpan(0, length);

        public Writer Clear()
        {
            length = 0;
            return this;
        }

        public Writer Begin(Op op, int elements) => Clear().Array(elements + 1).Int((int)op);

        public Writer Array(int count) => count < 16 ? Put(0x90 + count) : Put(0xdd, count, 4);

        public Writer Nil() => Put(0xc0);

        public Writer Bool(bool value) => Put(value ? 0xc3 : 0xc2);

        public Writer Int(long value) => value switch
        {
            >= -32 and < 128 => Put((byte)value),
            >= short.MinValue and <= short.MaxValue => Put(0xd1, value, 2),
            >= int.MinValue and <= int.MaxValue => Put(0xd2, value, 4),
            _ => Put(0xd3, value, 8),
        };

        public Writer Unsigned(ulong value) => value <= long.MaxValue ? Int((long)value) : Put(0xcf, (long)value, 8);

        public Writer String(string value)
        {
            int size = Encoding.UTF8.GetByteCount(value);
            _ = size < 32 ? Put(0xa0 + size) : size < 65536 ? Put(0xda, size, 2) : Put(0xdb, size, 4);
            Encoding.UTF8.GetBytes(value, Grow(size));
            return this;
        }

        public Writer Raw(ReadOnlySpan<byte> bytes)
        {
            bytes.CopyTo(Grow(bytes.Length));
            return this;
        }

        public Writer Any(object? value, int depth = 0)
        {
            if (depth++ > MaxDepth) throw new ArgumentException($"a request's parameters are nested more than {MaxDepth} deep");
            switch (value)
            {
                case null: return Nil();
                case bool flag: return Bool(flag);
                case string text: return String(text);
                case ulong n: return Unsigned(n);
                case sbyte or byte or short or ushort or int or uint or long: return Int(Convert.ToInt64(value, CultureInfo.InvariantCulture));
                case float or double or decimal:
                    double number = Convert.ToDouble(value, CultureInfo.InvariantCulture);
                    if (!double.IsFinite(number)) throw new ArgumentException($"a request cannot hold the number {number}");
                    return Put(0xcb, BitConverter.DoubleToInt64Bits(number), 8);
                case byte[] bytes: return Put(0xc6, bytes.Length, 4).Raw(bytes);
                case Value wrapped: return Any(wrapped.Raw, depth);
                case Vec v: return Any(new Map { { "x", v.X }, { "y", v.Y } }, depth);
                case IDictionary map:
                    _ = map.Count < 16 ? Put(0x80 + map.Count) : Put(0xdf, map.Count, 4);
                    foreach (DictionaryEntry entry in map) String(Convert.ToString(entry.Key, CultureInfo.InvariantCulture) ?? "").Any(entry.Value, depth);
                    return this;
                case IEnumerable sequence:
                    var items = sequence.Cast<object?>().ToList();
                    Array(items.Count);
                    foreach (var item in items) Any(item, depth);
                    return this;
                default:
                    throw new ArgumentException($"a request cannot hold a {value.GetType()}: use a dictionary, a list, a string, a number or a Vec");
            }
        }

        private Writer Put(int code, long value = 0, int size = 0)
        {
            var into = Grow(1 + size);
            into[0] = (byte)code;
            for (int i = size; i > 0; i--, value >>= 8) into[i] = (byte)value;
            return this;
        }

        private Span<byte> Grow(int size)
        {
            if (length + size > buffer.Length) System.Array.Resize(ref buffer, 2 * (length + size));
            length += size;
            return buffer.AsSpan(length - size, size);
        }
    }
}
