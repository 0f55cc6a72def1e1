export type Child = Node | string | number | false | null | undefined;

type Props<K extends keyof HTMLElementTagNameMap> = Partial<
  Omit<HTMLElementTagNameMap[K], "innerHTML" | "outerHTML" | "style">
>;

/**
 * Makes an element: `h("button.primary", {onclick}, "Play")`. A string always becomes text, never markup.
 * The pages build all of their DOM with it, which is what keeps players' names and chat harmless.
 */
export function h<K extends keyof HTMLElementTagNameMap>(
  selector: K | `${K}.${string}`,
  props: Props<K> | null = null,
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag as K), props);
  if (classes.length > 0) element.classList.add(...classes);
  return fill(element, ...children);
}

/** Replaces an element's children. */
export function fill<E extends Element>(element: E, ...children: Child[]): E {
  element.replaceChildren(
    ...children
      .filter((child) => child !== false && child !== null && child !== undefined)
      .map((child) => (child instanceof Node ? child : String(child))),
  );
  return element;
}

const shown = new WeakMap<Element, string>();

/** Fills an element only if `data` has changed since the last call, so that focus, selection and clicks survive. */
export function refresh(element: Element, data: unknown, children: () => Child[]): void {
  const key = toJson(data);
  if (shown.get(element) === key) return;
  shown.set(element, key);
  const buttons = () => [...element.querySelectorAll("button")];
  const before = buttons();
  const focused = before.indexOf(document.activeElement as HTMLButtonElement);
  fill(element, ...children());
  // With more or fewer buttons, the one in that place would act on something else.
  const after = buttons();
  if (after.length === before.length) after[focused]?.focus({ preventScroll: true });
}

/** JSON that shows bigints and maps, and numbers to `digits` decimals if given. */
export function toJson(value: unknown, digits?: number): string {
  return JSON.stringify(value, (_, item: unknown) => {
    if (typeof item === "bigint") return item.toString();
    if (item instanceof Map) return Object.fromEntries(item);
    return typeof item === "number" && digits !== undefined ? Number(item.toFixed(digits)) : item;
  });
}

/** Minutes and seconds, and hours if there are any. */
export function clockTime(seconds: number): string {
  const whole = Math.max(0, Math.floor(seconds));
  const pad = (part: number) => String(part).padStart(2, "0");
  const minutes = Math.floor(whole / 60) % 60;
  return `${whole >= 3600 ? `${Math.floor(whole / 3600)}:${pad(minutes)}` : minutes}:${pad(whole % 60)}`;
}

export function byteSize(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${(bytes / 1000 ** power).toFixed(power === 0 ? 0 : 1)} ${["B", "kB", "MB", "GB"][power]}`;
}
