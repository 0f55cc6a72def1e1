#if UNITY_WEBGL && !UNITY_EDITOR
using System;
using System.Runtime.InteropServices;
using System.Text;

namespace Tickhall.Unity
{
    /// <summary>The browser's WebSocket, through WebGLSocket.jslib. A WebGL build has no other.</summary>
    public sealed class WebGLSocket : ISocket
    {
        /// <summary>A close reason has at most 123 bytes.</summary>
        private const int MaxReason = 128;

        private readonly int handle;
        private byte[] buffer = new byte[4096];

        public WebGLSocket(Uri url) => handle = TickhallOpen(url.AbsoluteUri);

        public bool Opened => TickhallOpened(handle) != 0;

        public (int Code, string Reason)? Closed =>
            TickhallCloseCode(handle) is var code and not 0 ? (code, Encoding.UTF8.GetString(buffer, 0, TickhallCloseReason(handle, buffer, MaxReason))) : null;

        public void Send(ReadOnlySpan<byte> message) => TickhallSend(handle, message.ToArray(), message.Length);

        public bool TryReceive(out ReadOnlySpan<byte> message)
        {
            int size;
            while ((size = TickhallReceive(handle, buffer, buffer.Length)) > buffer.Length) buffer = new byte[2 * size];
            message = buffer.AsSpan(0, Math.Max(size, 0));
            return size >= 0;
        }

        public void Close(int code) => TickhallClose(handle, code);

        [DllImport("__Internal")] private static extern int TickhallOpen([MarshalAs(UnmanagedType.LPStr)] string url);
        [DllImport("__Internal")] private static extern int TickhallOpened(int handle);
        [DllImport("__Internal")] private static extern int TickhallCloseCode(int handle);
        [DllImport("__Internal")] private static extern int TickhallCloseReason(int handle, byte[] into, int capacity);
        [DllImport("__Internal")] private static extern int TickhallReceive(int handle, byte[] into, int capacity);
        [DllImport("__Internal")] private static extern void TickhallSend(int handle, byte[] message, int size);
        [DllImport("__Internal")] private static extern void TickhallClose(int handle, int code);
    }
}
#endif
