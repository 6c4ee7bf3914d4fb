// Percentiles over time. The scale is logarithmic, so that one slow start leaves the rest legible.

import { h, svg } from "../dom.js";
import { counted, duration, timeOfDay } from "../text.js";
import { empty, legend, percent } from "./widgets.js";

const PERCENTILES = ["p50", "p90", "p99"];
const POINTS = 60;
const SHORTEST = 0.001;
const TICKS = [
  0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 120, 600, 1800, 7200, 21600, 86400, 604800,
];

export const chartLegend = () => legend(...PERCENTILES.map((name) => [name, name]));

/** The hub makes a point of each sixtieth of the `period`, which is in seconds. */
export function latencyChart(series, period) {
  if (!series.length) return empty("No job has started in this time.");
  const step = period / POINTS;
  const end = Math.max(Date.now() / 1000, series.at(-1).at + step);
  // Only as far back as there are points, or a young hub's would crowd into a corner.
  const span = Math.min(period, Math.max(period / 5, end - series[0].at));
  const ticks = ticksFor(series);
  const x = (at) => Math.max(0, 1 - (end - at) / span);
  const y = (seconds) =>
    1 - Math.log(Math.max(seconds, SHORTEST) / ticks[0]) / Math.log(ticks.at(-1) / ticks[0]);
  const place = (point, name) => [percent(x(point.at + step / 2)), percent(y(point[name]))];
  const mark = (name) => (point, index) => {
    const [cx, cy] = place(point, name);
    const next = series[index + 1];
    const [x2, y2] = next?.at < point.at + 1.5 * step ? place(next, name) : [];
    return [svg("circle", { cx, cy, r: 2.5 }), x2 && svg("line", { x1: cx, y1: cy, x2, y2 })];
  };
  return h(
    "div.chart",
    svg(
      "svg",
      {
        role: "img",
        "aria-label": `Dispatch latency over time. Latest: ${inWords(series.at(-1))}`,
      },
      ticks.map((seconds) => rule(percent(y(seconds)), duration(seconds).replace(/ 0\w$/, ""))),
      [0, 1 / 3, 2 / 3, 1].map((part) => timeLabel(part, end - (1 - part) * span)),
      PERCENTILES.toReversed().map((name) => svg(`g.${name}`, series.map(mark(name)))),
      series.map((point) =>
        svg(
          "rect.column",
          { x: percent(x(point.at)), width: percent(step / span), height: "100%" },
          svg("title", inWords(point)),
        ),
      ),
    ),
  );
}

function ticksFor(series) {
  const low = Math.min(...series.map(({ p50 }) => p50));
  const high = Math.max(...series.map(({ p99 }) => p99));
  const first = Math.max(
    0,
    TICKS.findLastIndex((tick) => tick < low),
  );
  const last = TICKS.findIndex((tick) => tick > high);
  return TICKS.slice(first, last < 0 ? undefined : Math.max(last + 1, 2));
}

const rule = (y, label) =>
  svg(
    "g.rule",
    svg("line", { x2: "100%", y1: y, y2: y }),
    svg("text", { x: -8, y, dy: 4, "text-anchor": "end" }, label),
  );

const timeLabel = (part, at) =>
  svg(
    "text",
    { x: percent(part), y: "100%", dy: 18, "text-anchor": part === 1 ? "end" : "middle" },
    part === 1 ? "now" : timeOfDay(new Date(1000 * at), "short"),
  );

const inWords = (point) =>
  `${timeOfDay(new Date(1000 * point.at))}, ${counted(point.count, "job")}: ` +
  PERCENTILES.map((name) => `${name} ${duration(point[name])}`).join(", ");
