import { host } from "./host.js";

/** Ends a subscription. */
export type Off = () => void;

interface Callback<Args extends unknown[]> {
  readonly id: number;
  run(...args: Args): void;
}

/** A list of callbacks. One that throws is reported and disturbs neither the others nor the client's state. */
export class Signal<Args extends unknown[]> {
  // Replaced, never changed, so callbacks may subscribe and unsubscribe during an emit.
  callbacks: readonly Callback<Args>[] = [];
  private lastId = 0;

  on(run: (...args: Args) => void): Off {
    const id = ++this.lastId;
    this.callbacks = [...this.callbacks, { id, run }];
    return () => {
      this.callbacks = this.callbacks.filter((other) => other.id !== id);
    };
  }

  emit(...args: Args): void {
    call(this.callbacks, args);
  }
}

/** Signals by name, where "*" hears them all. */
export class Signals<Args extends unknown[]> {
  private readonly byName = new Map<string, Signal<Args>>();

  on(name: string, run: (...args: Args) => void): Off {
    const signal = this.byName.get(name) ?? new Signal<Args>();
    this.byName.set(name, signal);
    return signal.on(run);
  }

  emit(name: string, ...args: Args): void {
    // Both lists are read first, so that a callback which the first sets does not hear of this too.
    const [named, all] = [this.byName.get(name)?.callbacks, this.byName.get("*")?.callbacks];
    if (named) call(named, args);
    if (all) call(all, args);
  }
}

function call<Args extends unknown[]>(callbacks: readonly Callback<Args>[], args: Args): void {
  for (const { run } of callbacks) {
    try {
      run(...args);
    } catch (error) {
      host.console?.error(error);
    }
  }
}
