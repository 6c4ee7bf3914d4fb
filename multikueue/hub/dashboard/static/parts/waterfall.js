// Where one attempt's time went. Bars are to scale, except that a stage which dwarfs the others is cut.

import { h, svg } from "../dom.js";
import { duration } from "../text.js";
import { percent } from "./widgets.js";

const LONGEST_IN_MEDIANS = 6;
const SHORTEST_CUT_SECONDS = 0.05;

export const MEANINGS = {
  queue: "waits at the hub",
  race: "tickets are in line",
  prepare: "held copy is made",
  commit: "attempt is stored",
  start: "copy is released",
  admit: "worker admits it",
  pods: "pods get ready",
  run: "job runs",
  dispatch: "from leaving the queue to the start",
  wait: "queue and dispatch together",
};

export function waterfall(stages) {
  const seconds = stages.map(({ start, end }) => Math.max(0, (end ?? Date.now() / 1000) - start));
  const median = seconds.toSorted((a, b) => a - b)[(seconds.length - 1) >> 1];
  const drawn = seconds.map((each) =>
    Math.min(each, Math.max(LONGEST_IN_MEDIANS * median, SHORTEST_CUT_SECONDS)),
  );
  const before = (index) => drawn.slice(0, index).reduce((sum, each) => sum + each, 0);
  const whole = before(drawn.length) || 1;
  const row = ({ name, end }, index) =>
    h(
      "tr",
      h("th", { scope: "row" }, name),
      h("td.quiet.meaning", MEANINGS[name]),
      h("td.figure", duration(seconds[index]), end === null && h("span.quiet", " so far")),
      h(
        "td.track",
        bar(name, before(index) / whole, drawn[index] / whole, drawn[index] < seconds[index]),
      ),
    );
  return h("table.waterfall", h("tbody", stages.map(row)));
}

function bar(stage, from, width, isCut) {
  const middle = percent(from + width / 2);
  return svg(
    "svg",
    { "aria-hidden": "true" },
    svg("rect", {
      class: `stage-${stage}`,
      x: percent(from),
      width: percent(Math.max(width, 0.004)),
      height: "100%",
      rx: 2,
    }),
    isCut && svg("svg.cut", { x: middle }, svg("path", { d: "M-5 13 0 -1M0 13 5 -1" })),
    isCut && svg("title", "This bar is cut short."),
  );
}
