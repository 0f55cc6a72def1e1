using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.ExceptionServices;
using System.Threading;
using System.Threading.Tasks;

namespace Tickhall
{
    /// <summary>
    /// A client's time and its waiting tasks. Every wait is a condition that is looked at once a frame, so the client
    /// needs no thread, timer or lock, of which WebGL has none.
    /// </summary>
    internal sealed class Loop
    {
        private readonly List<(Func<bool> Done, double Deadline, CancellationToken Token, TaskCompletionSource<bool> Source)> waits = new();
        private readonly Random random = new(Guid.NewGuid().GetHashCode());
        private List<Exception>? failures;

        /// <summary>Gives milliseconds.</summary>
        public Func<double> Clock { get; set; } = () => Stopwatch.GetTimestamp() * 1000.0 / Stopwatch.Frequency;

        public double Now => Clock();
        public bool Closed { get; private set; }

        /// <summary>Gives false if the time ran out first.</summary>
        public Task<bool> Until(Func<bool> done, double timeout, CancellationToken token)
        {
            CheckOpen();
            token.ThrowIfCancellationRequested();
            if (done()) return Task.FromResult(true);
            var source = new TaskCompletionSource<bool>();
            waits.Add((done, Now + timeout, token, source));
            return source.Task;
        }

        public Task Until(Func<bool> done, CancellationToken token) => Until(done, double.PositiveInfinity, token);

        public Task Sleep(double time, CancellationToken token) => Until(() => false, time, token);

        /// <summary>Sleeps from half of the time to all of it, which spreads out a server's clients.</summary>
        public Task BackOff(double time, CancellationToken token) => Sleep(time * (1 + random.NextDouble()) / 2, token);

        public void CheckOpen()
        {
            if (Closed) throw new ObjectDisposedException(nameof(Client));
        }

        public void Wake()
        {
            // A task that goes on from here may add waits, which are for the next frame, or close the client.
            for (int i = 0, left = waits.Count; left > 0 && i < waits.Count; left--)
            {
                var (done, deadline, token, source) = waits[i];
                bool met = done();
                if (!met && !token.IsCancellationRequested && Now < deadline)
                {
                    i++;
                    continue;
                }
                waits.RemoveAt(i);
                if (!met && token.IsCancellationRequested) source.TrySetCanceled(token);
                else source.SetResult(met);
            }
        }

        public void Close()
        {
            Closed = true;
            var open = waits.ToArray();
            waits.Clear();
            foreach (var wait in open) wait.Source.TrySetCanceled(CancellationToken.None);
        }

        /// <summary>Runs work that nobody awaits. It fails only with the link or the client, which is told elsewhere.</summary>
        public async void Start(Task work)
        {
            try
            {
                await work;
            }
            catch (Exception error)
            {
                if (error is not (TickhallException or OperationCanceledException or ObjectDisposedException)) Keep(error);
            }
        }

        public void Raise(Action? handler) => Raise(static h => h?.Invoke(), handler);

        public void Raise<T>(Action<T>? handler, T value)
        {
            if (handler != null) Raise(static (h, v) => h(v), handler, value);
        }

        /// <summary>Keeps a handler's exception for <see cref="Rethrow"/>, so that it cannot leave a patch half told.</summary>
        public void Raise<T1, T2>(Action<T1, T2>? handler, T1 first, T2 second)
        {
            try
            {
                handler?.Invoke(first, second);
            }
            catch (Exception error)
            {
                Keep(error);
            }
        }

        public void Keep(Exception error) => (failures ??= new()).Add(error);

        public void Rethrow()
        {
            var all = failures;
            failures = null;
            if (all?.Count == 1) ExceptionDispatchInfo.Throw(all[0]);
            if (all != null) throw new AggregateException(all);
        }
    }

    /// <summary>Brings every await back to the thread that calls <see cref="Drain"/>, as a game engine's own context does.</summary>
    internal sealed class FrameContext : SynchronizationContext
    {
        private readonly ConcurrentQueue<(SendOrPostCallback Run, object? State)> posted = new();

        public override void Post(SendOrPostCallback d, object? state) => posted.Enqueue((d, state));

        public void Drain()
        {
            for (int left = posted.Count; left > 0 && posted.TryDequeue(out var work); left--) work.Run(work.State);
        }
    }
}
