using System;

namespace Tickhall
{
    /// <summary>A WebSocket that begins to connect when it is made. It is polled from one thread, and no call may wait.</summary>
    public interface ISocket
    {
        /// <summary>True once it has connected.</summary>
        bool Opened { get; }

        /// <summary>Null until it has ended and every message has been received. A link that was lost has the code 1006.</summary>
        (int Code, string Reason)? Closed { get; }

        /// <summary>Sends a binary message, which it must copy if it keeps it.</summary>
        void Send(ReadOnlySpan<byte> message);

        /// <summary>Gives the next message, which must stay as it is until the next call.</summary>
        bool TryReceive(out ReadOnlySpan<byte> message);

        /// <summary>Closes with this code, after what was sent, and frees the socket. It is called exactly once.</summary>
        void Close(int code);
    }
}
