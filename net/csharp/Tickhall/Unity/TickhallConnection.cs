using UnityEngine;

namespace Tickhall.Unity
{
    /// <summary>Owns a client, and updates it before other scripts on each frame.</summary>
    [DefaultExecutionOrder(-100)]
    public sealed class TickhallConnection : MonoBehaviour
    {
        [SerializeField] private string url = "ws://localhost:7360/ws";
        private Client? client;

        /// <summary>Set it before the first use of <see cref="Client"/>.</summary>
        public string Url { get => url; set => url = value; }

        /// <summary>Fill them in before the first use of <see cref="Client"/>.</summary>
        public ClientOptions Options { get; } = new()
        {
#if UNITY_WEBGL && !UNITY_EDITOR
            Socket = address => new WebGLSocket(address),
#endif
        };

        public Client Client => client ??= new Client(url, Options);

        // Without frames the client hears nothing, and a window that has lost the focus would lose its link.
        private void Awake() => Application.runInBackground = true;

        private void Update() => client?.Update();

        private void OnDestroy() => client?.Dispose();
    }
}
