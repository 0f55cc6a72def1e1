// The other half of WebGLSocket.cs. It only queues, and the game's frame polls it.
var TickhallLibrary = {
  $tickhall: { links: {}, last: 0 },

  TickhallOpen: function (url) {
    var link = { socket: null, opened: 0, messages: [], backlog: 0, code: 0, reason: "" };
    var end = function (code, reason) {
      if (link.code) return;
      link.code = code;
      link.reason = reason;
    };
    try {
      link.socket = new WebSocket(UTF8ToString(url));
      link.socket.binaryType = "arraybuffer";
      link.socket.onopen = function () { link.opened = 1; };
      link.socket.onclose = function (event) { end(event.code, event.reason); };
      link.socket.onerror = function () { if (!link.opened) end(1006, ""); };
      link.socket.onmessage = function (event) {
        if (link.code) return;
        link.messages.push(new Uint8Array(event.data));
        link.backlog += event.data.byteLength;
        // A hidden tab has no frames. Past 32 MiB it drops the link, and resumes when it is shown.
        if (link.backlog <= 32 << 20) return;
        end(1006, "too much has come and not been read");
        link.socket.close(4010);
      };
    } catch (error) {
      // An https page may not open a ws address, for one.
      end(1006, error.message);
    }
    tickhall.links[++tickhall.last] = link;
    return tickhall.last;
  },

  TickhallOpened: function (handle) {
    var link = tickhall.links[handle];
    return link ? link.opened : 0;
  },

  TickhallCloseCode: function (handle) {
    var link = tickhall.links[handle];
    return link.messages.length ? 0 : link.code;
  },

  TickhallCloseReason: function (handle, into, capacity) {
    return stringToUTF8(tickhall.links[handle].reason, into, capacity);
  },

  // It gives the next message's size, or -1 for none. A message that does not fit stays.
  TickhallReceive: function (handle, into, capacity) {
    var link = tickhall.links[handle];
    if (!link.messages.length) return -1;
    var size = link.messages[0].length;
    if (size > capacity) return size;
    HEAPU8.set(link.messages.shift(), into);
    link.backlog -= size;
    return size;
  },

  TickhallSend: function (handle, message, size) {
    var socket = tickhall.links[handle].socket;
    if (socket.readyState === 1) socket.send(HEAPU8.slice(message, message + size));
  },

  TickhallClose: function (handle, code) {
    var socket = tickhall.links[handle].socket;
    delete tickhall.links[handle];
    if (socket) socket.close(code);
  },
};

autoAddDeps(TickhallLibrary, "$tickhall");
mergeInto(LibraryManager.library, TickhallLibrary);
