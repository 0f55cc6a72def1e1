import type { Socket, SocketConstructor } from "../client/index.js";

interface Closing {
  code?: number;
  reason?: string;
}

interface Failure {
  errMsg?: string;
}

interface SocketTask {
  onOpen(run: () => void): void;
  onMessage(run: (message: { data: unknown }) => void): void;
  onClose(run: (closing: Closing) => void): void;
  onError(run: (failure: Failure) => void): void;
  send(message: { data: ArrayBuffer; fail(failure: Failure): void }): void;
  close(closing: Closing): void;
}

/** `wx`, or another platform's object in its style. */
interface Platform {
  connectSocket(options: { url: string; tcpNoDelay: boolean; fail(failure: Failure): void }): SocketTask | undefined;
}

const LOST = 1006;
/** The close code with which a seat is kept. */
const RETRY = 4010;

/** Makes the client's `WebSocket` option from a platform's `connectSocket`. */
export function miniGameSocket(platform: Platform): SocketConstructor {
  return class implements Socket {
    binaryType = "arraybuffer";
    onopen: (() => void) | null = null;
    onmessage: ((message: { data: unknown }) => void) | null = null;
    onclose: ((closing: Closing) => void) | null = null;
    onerror = null;
    private readonly task: SocketTask | undefined;
    private open = false;
    private closing: Closing | undefined;

    constructor(url: string) {
      this.task = platform.connectSocket({ url, tcpNoDelay: true, fail: this.fail });
      this.task?.onOpen(() => {
        this.open = true;
        if (this.closing) this.task?.close(this.closing);
        else this.onopen?.();
      });
      this.task?.onMessage((message) => this.onmessage?.(message));
      this.task?.onClose(({ code = LOST, reason = "" }) => {
        this.open = false;
        this.onclose?.({ code, reason });
      });
      this.task?.onError(this.fail);
    }

    send(bytes: Uint8Array<ArrayBuffer>): void {
      this.task?.send({ data: bytes.slice().buffer, fail: this.fail });
    }

    /** A task that is still opening is closed when it opens, since a platform allows only a few at once. */
    close(code?: number): void {
      if (this.closing) return;
      this.closing = { code };
      if (this.open) this.task?.close(this.closing);
    }

    /** No close need follow a failure, and one can come before the client has set its callbacks. */
    private readonly fail = ({ errMsg = "" }: Failure): void => {
      this.close(RETRY);
      void Promise.resolve().then(() => this.onclose?.({ code: LOST, reason: errMsg }));
    };
  };
}
