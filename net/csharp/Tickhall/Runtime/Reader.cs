using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Text;

namespace Tickhall
{
    /// <summary>Reads MessagePack. No length is believed beyond the bytes that are there.</summary>
    internal ref struct Reader
    {
        private const int MaxDepth = 128;
        private readonly ReadOnlySpan<byte> bytes;
        private int at;

        public Reader(ReadOnlySpan<byte> bytes)
        {
            this.bytes = bytes;
            at = Count = 0;
        }

        /// <summary>Counts the integers, booleans and strings read, since a patch's flat lists are measured in those.</summary>
        public int Count { get; private set; }

        public readonly bool AtEnd => at == bytes.Length;
        public readonly bool AtArray => Peek is (>= 0x90 and <= 0x9f) or 0xdc or 0xdd;
        public readonly bool AtBool => Peek is 0xc2 or 0xc3;
        private readonly byte Peek => at < bytes.Length ? bytes[at] : throw Short();

        /// <summary>A uint64 comes back as its bits.</summary>
        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public long Int()
        {
            int code = (sbyte)Peek;
            at++;
            Count++;
            return code >= -32 ? code : WideInt((byte)code);
        }

        public bool Bool()
        {
            if (!AtBool) throw Unexpected("a boolean");
            Count++;
            return bytes[at++] == 0xc3;
        }

        public string String()
        {
            Count++;
            return Encoding.UTF8.GetString(Take(Take(1)[0] switch
            {
                var code and >= 0xa0 and <= 0xbf => code - 0xa0,
                var code and >= 0xd9 and <= 0xdb => Unsigned(1 << (code - 0xd9)),
                _ => throw Unexpected("a string"),
            }));
        }

        public int Array() => AtArray ? Length(0x90, 0xdc) : throw Unexpected("an array");

        public Value Any() => new(Any(0));

        /// <summary>Gives the bytes of the next value.</summary>
        public ReadOnlySpan<byte> Raw()
        {
            int start = at;
            Any(0);
            return bytes[start..at];
        }

        private static TickhallException Short() => TickhallException.Malformed("a message that ends too soon");

        private static TickhallException Unexpected(string wanted) => TickhallException.Malformed($"something else in place of {wanted}");

        private long WideInt(byte code) => code switch
        {
            0xcc => Unsigned(1),
            0xcd => Unsigned(2),
            0xce => Unsigned(4),
            0xcf or 0xd3 => Unsigned(8),
            0xd0 => (sbyte)Unsigned(1),
            0xd1 => (short)Unsigned(2),
            0xd2 => (int)Unsigned(4),
            _ => throw Unexpected("an integer"),
        };

        private int Length(int small, int wide)
        {
            int code = bytes[at++];
            long length = code < wide ? code - small : Unsigned(2 << (code - wide));
            return length <= bytes.Length - at ? (int)length : throw Short();
        }

        private long Unsigned(int size)
        {
            long value = 0;
            foreach (byte b in Take(size)) value = (value << 8) | b;
            return value;
        }

        private ReadOnlySpan<byte> Take(long size)
        {
            if (size > bytes.Length - at) throw Short();
            at += (int)size;
            return bytes.Slice(at - (int)size, (int)size);
        }

        private object? Any(int depth)
        {
            if (depth > MaxDepth) throw TickhallException.Malformed("a value that is nested too deeply");
            byte code = Peek;
            switch (code)
            {
                case >= 0x80 and <= 0x8f or 0xde or 0xdf:
                    var map = new Dictionary<string, object?>();
                    for (int n = Length(0x80, 0xde); n > 0; n--) map[String()] = Any(depth + 1);
                    return map;
                case >= 0x90 and <= 0x9f or 0xdc or 0xdd:
                    var list = new List<object?>();
                    for (int n = Array(); n > 0; n--) list.Add(Any(depth + 1));
                    return list;
                case >= 0xa0 and <= 0xbf or >= 0xd9 and <= 0xdb:
                    return String();
                case 0xc2 or 0xc3:
                    return Bool();
                case 0xc0:
                    at++;
                    return null;
                case >= 0xc4 and <= 0xc6:
                    at++;
                    return Take(Unsigned(1 << (code - 0xc4))).ToArray();
                case 0xca or 0xcb:
                    at++;
                    return code == 0xca ? BitConverter.Int32BitsToSingle((int)Unsigned(4)) : BitConverter.Int64BitsToDouble(Unsigned(8));
                default:
                    long bits = Int();
                    return code == 0xcf && bits < 0 ? (ulong)bits : (object)bits;
            }
        }
    }
}
