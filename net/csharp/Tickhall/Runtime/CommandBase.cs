using System;

namespace Tickhall
{
    /// <summary>What a short command is relative to: the commands before it on its link, in whichever room they were sent.</summary>
    internal sealed class CommandBase
    {
        /// <summary>How far a tick may go back in a short command. One byte holds that, so the short form is never the longer.</summary>
        private const int MaxBack = 32;

        // The two ticks are the last that were not 0.
        private long seq, tick, seen;
        private byte[] values = Array.Empty<byte>();

        /// <summary>Takes the link's next command and writes its short form, or returns false if it must go in full.</summary>
        public bool Shorten(Sent sent, Writer writer)
        {
            bool follows = sent.Seq == seq + 1 && IsNear(sent.Tick, tick) && IsNear(sent.Seen, seen);
            if (follows)
            {
                writer.Begin(Op.ShortCommand, 3 + sent.Count);
                WriteTick(writer, sent.Tick, tick);
                WriteTick(writer, sent.Seen, seen);
                writer.Int(sent.Layout.Index);
                Reader before = new(values), now = new(sent.Values);
                while (!now.AtEnd)
                {
                    var was = before.AtEnd ? default : before.Raw();
                    var value = now.Raw();
                    _ = IsInteger(value[0]) && value.SequenceEqual(was) ? writer.Nil() : writer.Raw(value);
                }
            }
            (seq, tick, seen, values) = (sent.Seq, sent.Tick == 0 ? tick : sent.Tick, sent.Seen == 0 ? seen : sent.Seen, sent.Values);
            return follows;
        }

        private static bool IsNear(long next, long last) => next == 0 || next >= last - MaxBack;

        private static bool IsInteger(byte code) => code is < 0x80 or (>= 0xcc and <= 0xd3) or >= 0xe0;

        private static void WriteTick(Writer writer, long next, long last) => _ = next == 0 ? writer.Nil() : writer.Int(next - last);
    }
}
