using System;

namespace Tickhall
{
    /// <summary>The server's refusal, or the client's own failure.</summary>
    public sealed class TickhallException : Exception
    {
        public TickhallException(string code, string message, Exception? cause = null) : base(message, cause) => Code = code;

        /// <summary>One of the protocol's codes, or "disconnected", "timeout", "protocol" or "schema".</summary>
        public string Code { get; }

        internal Value Details { get; set; }

        internal bool IsLimit => Code is "timeout" or "limit" or "rate_limit" or "too_slow";

        /// <summary>Whether trying again may help.</summary>
        internal bool IsPassing => IsLimit || Code is "disconnected" or "unavailable" or "internal" or "redirect";

        internal static TickhallException Malformed(string what) => new("protocol", $"the server sent {what}");
    }
}
