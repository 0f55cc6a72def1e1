import { fill, h } from "../render/dom.js";
import { FONT } from "../render/paint.js";

const WINDOW_MS = 120_000;
const LEAST_WINDOW_MS = 10_000;
/** Samples that are further apart are not joined, so an outage shows as a gap. */
const GAP_MS = 3500;

/** A line chart of the latest samples, with the newest at the right. */
export class Chart {
  readonly element: HTMLElement;
  private readonly canvas = h("canvas", { role: "img" });
  private readonly legend = h("div.legend");
  private readonly samples: { at: number; values: number[] }[] = [];

  constructor(
    title: string,
    private readonly series: readonly { name: string; colour: string }[],
    private readonly format: (value: number) => string,
  ) {
    this.canvas.ariaLabel = title;
    this.element = h("section.card.chart", null, h("header", null, h("h2", null, title), this.legend), this.canvas);
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  /** Adds one value to each series. */
  add(...values: number[]): void {
    const at = Date.now();
    this.samples.push({ at, values });
    while ((this.samples[0]?.at ?? at) < at - WINDOW_MS) this.samples.shift();
    const items = this.series.map(({ name, colour }, i) => {
      const value = h("b", null, this.format(values[i] ?? 0));
      value.style.color = colour;
      return h("span", null, `${name} `, value);
    });
    fill(this.legend, ...items);
    this.draw();
  }

  /** The right edge is the present, so call it while no samples come too. */
  draw(): void {
    const { canvas, samples } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    const ctx = canvas.getContext("2d");
    if (!ctx || width === 0) return;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    ctx.scale(devicePixelRatio, devicePixelRatio);
    const top = roundUp(Math.max(0, ...samples.flatMap(({ values }) => values)));
    const y = (value: number) => height - 2 - (value / top) * (height - 18);
    // Until the window is full, the samples so far are spread over the width.
    const now = Date.now();
    const span = Math.min(Math.max(now - (samples[0]?.at ?? now), LEAST_WINDOW_MS), WINDOW_MS);
    const x = (at = now) => width - ((now - at) * width) / span;
    const runs: (typeof samples)[] = [];
    for (const [i, sample] of samples.entries()) {
      if (sample.at - (samples[i - 1]?.at ?? 0) > GAP_MS) runs.push([]);
      runs.at(-1)?.push(sample);
    }

    for (const [index, { colour }] of this.series.entries()) {
      for (const run of runs) {
        ctx.beginPath();
        for (const { at, values } of run) ctx.lineTo(x(at), y(values[index] ?? 0));
        ctx.strokeStyle = colour;
        ctx.lineWidth = 2;
        ctx.lineJoin = "round";
        ctx.stroke();
        ctx.lineTo(x(run.at(-1)?.at), y(0));
        ctx.lineTo(x(run[0]?.at), y(0));
        ctx.fillStyle = `${colour}1c`;
        ctx.fill();
      }
    }
    ctx.font = `11px ${FONT}`;
    for (const value of [0, top / 2, top]) {
      ctx.fillStyle = "rgb(140 165 255 / 0.16)";
      ctx.fillRect(0, Math.round(y(value)), width, 1);
      ctx.fillStyle = "#97a3cb";
      if (value > 0 && samples.some(({ values }) => values.some(Boolean)))
        ctx.fillText(this.format(value), 0, y(value) - 4);
    }
  }
}

/** The next of 1, 2 or 5 times a power of ten. */
function roundUp(value: number): number {
  if (value <= 0) return 1;
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 5].find((step) => step * unit >= value) ?? 10);
}
