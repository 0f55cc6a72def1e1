using System;
using System.Buffers.Binary;
using System.Collections.Generic;
using System.IO;
using System.Net.WebSockets;
using System.Threading;
using System.Threading.Tasks;

namespace Tickhall
{
    /// <summary>The default socket, over <see cref="ClientWebSocket"/>.</summary>
    [System.Diagnostics.CodeAnalysis.SuppressMessage("Design", "CA1001", Justification = "Close frees it.")]
    public sealed class SystemSocket : ISocket
    {
        /// <summary>A program that has stopped polling loses its link at this many bytes, and resumes when it goes on.</summary>
        private const int MaxBacklog = 32 << 20;

        private const int CloseWait = 2000;
        private readonly ClientWebSocket socket = new();
        private readonly CancellationTokenSource abort = new();
        private readonly Queue<byte[]> outgoing = new();
        private readonly object gate = new();

        // Messages, each after its length. The receiving task fills one buffer while the game's thread reads the other.
        private MemoryStream filling = new(), reading = new();
        private (int, string)? ended;
        private int? closeCode;
        private bool sending;
        private volatile bool opened;

        /// <summary>With <paramref name="configure"/> a program can set a proxy, headers or certificates.</summary>
        public SystemSocket(Uri url, Action<ClientWebSocketOptions>? configure = null)
        {
            configure?.Invoke(socket.Options);
            _ = Task.Run(() => ReceiveAsync(url));
        }

        public bool Opened => opened;
        public (int Code, string Reason)? Closed { get; private set; }

        public void Send(ReadOnlySpan<byte> message)
        {
            lock (gate) outgoing.Enqueue(message.ToArray());
            _ = SendAsync();
        }

        public bool TryReceive(out ReadOnlySpan<byte> message)
        {
            message = default;
            if (reading.Position == reading.Length)
            {
                reading.SetLength(0);
                lock (gate)
                {
                    (reading, filling) = (filling, reading);
                    if (reading.Length == 0) Closed = ended;
                }
                reading.Position = 0;
                if (reading.Length == 0) return false;
            }
            var rest = reading.GetBuffer().AsSpan((int)reading.Position);
            message = rest.Slice(4, BinaryPrimitives.ReadInt32LittleEndian(rest));
            reading.Position += 4 + message.Length;
            return true;
        }

        public void Close(int code)
        {
            lock (gate) closeCode = code;
            if (opened) _ = SendAsync();
            abort.Token.Register(socket.Dispose);
            abort.CancelAfter(opened ? CloseWait : 0);
        }

        private async Task ReceiveAsync(Uri url)
        {
            (int, string) end;
            try
            {
                await socket.ConnectAsync(url, abort.Token).ConfigureAwait(false);
                opened = true;
                byte[] buffer = new byte[4096];
                for (int size = 4; ;)
                {
                    if (size == buffer.Length) Array.Resize(ref buffer, 2 * size);
                    var part = await socket.ReceiveAsync(buffer.AsMemory(size), CancellationToken.None).ConfigureAwait(false);
                    if (part.MessageType == WebSocketMessageType.Close) break;
                    size += part.Count;
                    lock (gate)
                    {
                        if (filling.Length + size > MaxBacklog) throw new IOException("too much has come and not been read");
                        if (!part.EndOfMessage) continue;
                        BinaryPrimitives.WriteInt32LittleEndian(buffer, size - 4);
                        filling.Write(buffer, 0, size);
                    }
                    size = 4;
                }
                end = ((int?)socket.CloseStatus ?? CloseCode.Lost, socket.CloseStatusDescription ?? "");
            }
            catch (Exception error)
            {
                end = (CloseCode.Lost, error.GetBaseException().Message);
                socket.Abort();
            }
            lock (gate) ended = end;
        }

        // It runs on the caller's thread for as long as the socket takes bytes at once, so a close gets out before an exit.
        private async Task SendAsync()
        {
            lock (gate)
            {
                if (sending) return;
                sending = true;
            }
            try
            {
                while (true)
                {
                    byte[]? message;
                    lock (gate)
                    {
                        if (!outgoing.TryDequeue(out message) && closeCode == null)
                        {
                            sending = false;
                            return;
                        }
                    }
                    if (message == null) break;
                    await socket.SendAsync(message.AsMemory(), WebSocketMessageType.Binary, true, CancellationToken.None).ConfigureAwait(false);
                }
                await socket.CloseOutputAsync((WebSocketCloseStatus)closeCode.GetValueOrDefault(), "", CancellationToken.None).ConfigureAwait(false);
            }
            catch (Exception error) when (error is WebSocketException or IOException or InvalidOperationException or OperationCanceledException)
            {
                // The receiving task finds that the link is lost, and may yet get its close code.
            }
        }
    }
}
