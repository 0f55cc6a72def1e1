using System;

namespace Tickhall
{
    /// <summary>
    /// Relates local time, in milliseconds, to the room's ticks. It never guesses how a round trip splits into its two
    /// ways: drawing needs only what has arrived by now, and commands only when they will arrive.
    /// </summary>
    internal sealed class Clock
    {
        private const double TickTime = 1000.0 / World.TickRate;
        private readonly Delays up = new(), down = new();

        public double RoundTrip { get; private set; }
        public double Jitter => down.Jitter;

        public void Received(double tick, double at) => Add(down, up, at, at - (tick * TickTime));

        public void Delivered(double tick, double sentAt) => Add(up, down, sentAt, (tick * TickTime) - sentAt);

        /// <summary>Records a pong that left at a tick, after its ping had lain unread for so many ticks.</summary>
        public void Pong(double tick, double sentAt, double at, double waited)
        {
            Delivered(tick - waited, sentAt);
            Received(tick, at);
            // A wait is an estimate, and may be longer than the whole of a short trip.
            double trip = Math.Max(at - sentAt - (waited * TickTime), 1);
            RoundTrip += (trip - RoundTrip) * (RoundTrip == 0 ? 1 : 0.2);
        }

        /// <summary>The tick up to which everything that the room sent should have come.</summary>
        public double? HeardBy(double at) => (at - down.Best - down.Jitter) / TickTime;

        /// <summary>The tick by which a message that is sent then should be in the room.</summary>
        public double? Arrival(double at) => (at + up.Best + up.Jitter) / TickTime;

        public void Reset()
        {
            up.Clear();
            down.Clear();
        }

        private void Add(Delays way, Delays back, double at, double delay)
        {
            // No round trip is negative. If one seems so, the room dropped time in a stall or this device slept.
            if (delay + back.Best < -2 * TickTime) Reset();
            way.Add(at, delay);
        }

        /// <summary>Recent one-way delays, each plus the same unknown difference between two clocks.</summary>
        private sealed class Delays
        {
            private const int Capacity = 120;
            private const double Window = 10_000, Stale = 1000, Bunch = 4, MaxJitter = 300;

            // The samples are kept twice: in a ring by age, and in order of size.
            private readonly (double At, double Delay)[] ring = new (double, double)[Capacity];
            private readonly double[] sorted = new double[Capacity];
            private int oldest, count;

            public double? Best => count == 0 ? null : sorted[0];

            /// <summary>A lone hiccup is ignored, and the margin covers the delays that so few samples have not yet shown.</summary>
            public double Jitter => count == 0 ? 0 : Math.Min((sorted[(int)Math.Ceiling((count - 1) * 0.92)] - sorted[0]) * (1.2 + (2.0 / count)), MaxJitter);

            public void Clear() => count = 0;

            public void Add(double at, double delay)
            {
                for (; count == Capacity || (count > 0 && ring[oldest].At <= at - Window); oldest = (oldest + 1) % Capacity) Forget(oldest);
                // So late a message waited out a long frame or a dead link, and says nothing about the next one.
                if (delay > Best + Stale) return;
                // Messages that come in a bunch were held up by one hiccup, which should count once.
                if (count > 1 && at - ring[(oldest + count - 2) % Capacity].At < Bunch) Forget((oldest + count - 1) % Capacity);
                ring[(oldest + count) % Capacity] = (at, delay);
                int place = count++;
                for (; place > 0 && sorted[place - 1] > delay; place--) sorted[place] = sorted[place - 1];
                sorted[place] = delay;
            }

            private void Forget(int sample)
            {
                int place = 0;
                while (sorted[place] != ring[sample].Delay) place++;
                Array.Copy(sorted, place + 1, sorted, place, --count - place);
            }
        }
    }

    /// <summary>A time in ticks that follows a target by running a little fast or slow, so that what it drives does not jerk.</summary>
    internal sealed class Follower
    {
        private double? last;
        private double tick;

        public double Advance(double now, double target)
        {
            double elapsed = Math.Max(now - (last ?? now), 0) * World.TickRate / 1000, error = target - (tick + elapsed);
            double pace = Math.Min(Math.Abs(error) * 3 / World.TickRate, 0.25);
            bool jump = last == null || Math.Abs(error) > World.TickRate / 2;
            last = now;
            return tick = jump ? target : tick + elapsed + (Math.Sign(error) * Math.Min(pace * elapsed, Math.Abs(error)));
        }

        public void Reset() => last = null;
    }
}
