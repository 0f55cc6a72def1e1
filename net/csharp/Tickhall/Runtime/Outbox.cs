using System;
using System.Collections.Generic;
using System.Linq;

namespace Tickhall
{
    /// <summary>A command, from its sending until the room has applied it.</summary>
    internal sealed class Sent
    {
        public Sent(Layout layout, ICommand command, byte[] values) => (Layout, Command, Values) = (layout, command, values);

        public Layout Layout { get; set; }
        public ICommand Command { get; set; }
        public byte[] Values { get; set; }

        /// <summary>How many values it has.</summary>
        public int Count => Layout.Leaves.Sum(leaf => Math.Clamp(leaf.Words, 1, 4));

        /// <summary>The values of the held command that this one follows.</summary>
        public byte[]? Before { get; set; }

        public long Seq { get; set; }
        public long Tick { get; set; }
        public long Seen { get; set; }

        /// <summary>The bytes in its message when it was made.</summary>
        public int Size { get; set; }

        public double WrittenAt { get; set; }

        /// <summary>Whether some part changed, and with the next values changes back. A merge would hide that.</summary>
        public bool IsTap(byte[] next)
        {
            if (Before == null) return false;
            Reader was = new(Before), now = new(Values), will = new(next);
            while (!was.AtEnd)
            {
                var first = was.Raw();
                if (!first.SequenceEqual(now.Raw()) & first.SequenceEqual(will.Raw())) return true;
            }
            return false;
        }
    }

    /// <summary>Numbers a seat's commands, merges and paces them, and keeps them until the room has applied them.</summary>
    internal sealed class Outbox
    {
        /// <summary>While the link is down, this many commands wait for it. More would be long out of date when they arrived.</summary>
        private const int MaxOffline = 32;

        private const int MaxUnacked = 256;

        /// <summary>How many values of a held command may wait, a tick each. More would only make the input lag.</summary>
        private const int MaxTaps = 4;

        private const double TickTime = 1000.0 / World.TickRate;
        private readonly Room room;
        private readonly FieldWriter fields = new();
        private readonly Writer writer = new();
        private readonly List<Sent> unacked = new(), waiting = new();
        private readonly Dictionary<string, double> due = new();
        private Link link = null!;
        private long seq, urgent;

        public Outbox(Room room) => this.room = room;

        /// <summary>The latest of each held command, by name.</summary>
        public Dictionary<string, Sent> Held { get; } = new();

        private bool Online => link.Ended == null;

        public long Send<T>(T command) where T : struct, ICommand
        {
            var layout = room.Schema.Find(room.Schema.Commands, command.CommandName);
            var values = fields.Encode(layout, command);
            if (Held.TryGetValue(layout.Name, out var last) && values.SequenceEqual(last.Values)) return 0;
            return Queue(new Sent(layout, command, values.ToArray()));
        }

        /// <summary>Drops what the room has applied, and returns the command of that very number.</summary>
        public Sent? Acknowledge(long ack)
        {
            int count = 0;
            while (count < unacked.Count && unacked[count].Seq <= ack) count++;
            var last = count > 0 && unacked[count - 1].Seq == ack ? unacked[count - 1] : null;
            unacked.RemoveRange(0, count);
            return last;
        }

        /// <summary>Sends again what the room has not taken, and the held commands, which it let go of at the drop.</summary>
        public List<Refusal> Resume(Link next, long lastSeq)
        {
            var missed = unacked.Concat(waiting).Where(sent => sent.Seq > lastSeq).ToList();
            var refusals = new List<Refusal>();
            link = next;
            urgent = seq = Math.Max(seq, lastSeq);
            unacked.Clear();
            waiting.Clear();
            due.Clear();
            foreach (var sent in missed)
            {
                if (Refit(sent) is { } fault)
                {
                    refusals.Add(new Refusal(sent.Seq, fault.Code == "schema" ? "bad_command" : fault.Code, fault.Message));
                    continue;
                }
                if (Superseded(sent) is { } older && !older.IsTap(sent.Values))
                {
                    sent.Before = older.Before;
                    waiting.Remove(older);
                }
                sent.Tick = 0;
                waiting.Add(sent);
            }
            foreach (var sent in Held.Values.Where(sent => Refit(sent) != null).ToList()) Held.Remove(sent.Layout.Name);
            Repeat();
            Pump();
            return refusals;
        }

        /// <summary>Sends the latest of each held command again, for a game that has lost it.</summary>
        public void Repeat()
        {
            if (Held.Count == 0) return;
            foreach (var sent in Held.Values.Except(waiting).OrderBy(sent => sent.Seq).ToList()) Queue(new Sent(sent.Layout, sent.Command, sent.Values) { Size = sent.Size });
        }

        /// <summary>Hands the link all that waits, so that a request does not overtake it.</summary>
        public void Flush()
        {
            while (Online && waiting.Count > 0) Write();
        }

        public void Pump()
        {
            while (Online && waiting.Count > 0 && link.Ready && (waiting[0].Seq <= urgent || Rest(waiting[0]) == 0)) Write();
        }

        private double Rest(Sent sent) => due.TryGetValue(sent.Layout.Name, out double at) ? Math.Max(at - room.Loop.Now, 0) : 0;

        private long Queue(Sent sent)
        {
            var (name, held) = (sent.Layout.Name, sent.Layout.Held);
            bool Same(Sent other) => other.Layout.Name == name;
            if (!held && (Online ? unacked.Concat(waiting) : waiting).Count(other => !other.Layout.Held) >= (Online ? MaxUnacked : MaxOffline)) return 0;
            int ahead = held ? waiting.Count(Same) : 0;
            double wait = Rest(sent) + (ahead * TickTime);
            var merged = Online && Superseded(sent) is { } older && (ahead >= MaxTaps || !older.IsTap(sent.Values)) ? older : null;
            (sent.Seq, sent.Tick, sent.Seen) = (merged?.Seq ?? seq + 1, merged?.Tick ?? room.Stamp(wait), held ? 0 : room.Seen);
            sent.Before = merged != null ? merged.Before : Held.GetValueOrDefault(name)?.Values;
            if (sent.Size == 0) link.CheckSize(name, sent.Size = Message(sent).Length);
            if (merged != null)
            {
                waiting[waiting.IndexOf(merged)] = sent;
            }
            else
            {
                // A held command is never turned away, or a player could be left walking. Its old values give way.
                if (held && !Online) waiting.RemoveAll(Same);
                if (held && unacked.Count(Same) >= MaxUnacked) unacked.RemoveAt(unacked.FindIndex(Same));
                waiting.Add(sent);
                seq = sent.Seq;
            }
            if (wait == 0) urgent = seq;
            if (held) Held[name] = sent;
            Pump();
            room.Scene?.Prediction?.Input(sent);
            return sent.Seq;
        }

        /// <summary>
        /// The waiting command that a held one may replace. One that is not held stands in the way, since it may depend on
        /// the input before it, as a shot does on the aim.
        /// </summary>
        private Sent? Superseded(Sent sent)
        {
            for (int i = waiting.Count - 1; i >= 0 && waiting[i].Layout.Held; i--)
            {
                if (waiting[i].Layout.Name == sent.Layout.Name) return waiting[i];
            }
            return null;
        }

        /// <summary>Encodes a command for the current schema, or says why it cannot go on this link.</summary>
        private TickhallException? Refit(Sent sent)
        {
            try
            {
                var layout = room.Schema.Find(room.Schema.Commands, sent.Layout.Name);
                if (layout != sent.Layout) (sent.Layout, sent.Values) = (layout, fields.Encode(layout, sent.Command).ToArray());
                link.CheckSize(layout.Name, sent.Size);
                return null;
            }
            catch (TickhallException error)
            {
                return error;
            }
        }

        private void Write()
        {
            var sent = waiting[0];
            waiting.RemoveAt(0);
            double now = sent.WrittenAt = room.Loop.Now;
            if (sent.Layout.Held)
            {
                // A frame that comes a little late must not slow a steady stream below one a tick.
                double at = due.GetValueOrDefault(sent.Layout.Name);
                due[sent.Layout.Name] = (now >= at && now - at < TickTime ? at : now) + TickTime;
            }
            unacked.Add(sent);
            link.Post(link.Base != null && link.Base.Shorten(sent, writer) ? writer.Written : Message(sent));
        }

        private ReadOnlySpan<byte> Message(Sent sent) =>
            writer.Begin(Op.Command, 4 + sent.Count).Int(sent.Seq).Int(sent.Tick).Int(sent.Seen).Int(sent.Layout.Index).Raw(sent.Values).Written;
    }
}
