// The small pieces that views share.

import { h, svg } from "../dom.js";
import { amount } from "../text.js";

const TONES = {
  good: ["Complete", "Succeeded", "Fits", "Ready", "Live"],
  busy: ["Starting", "Running"],
  warn: ["Waiting", "Stopping", "Full", "Cordoned", "Draining", "Removing"],
  bad: ["Failed", "Deleted", "Unavailable", "Dead", "Away"],
};

const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].includes(word));

/** The word is always there, so colour is never the only sign. */
export const status = (word) => h("span.status", { class: toneOf(word) }, word);

export const panel = (title, aside, ...content) =>
  h(
    "section.panel",
    { "data-key": title, "aria-label": title },
    h("header", h("h2", title), aside),
    content,
  );

/** What is between backticks is a command. */
export const prose = (text) =>
  text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

export const empty = (text) => h("p.empty", prose(text));

/** `show(data)`, or why there is none. */
export function whenLoaded({ data, error }, show) {
  return data !== undefined
    ? show(data)
    : h("p.empty", { "aria-busy": String(!error) }, error?.message ?? "Loading…");
}

/** A heading that starts with `#` is of a column of figures. */
export function table(name, headings, rows) {
  const heading = (text) =>
    h("th", { scope: "col", class: text[0] === "#" && "figure" }, text.replace(/^#/, ""));
  return h(
    "div.scroller",
    h(`table.${name}`, h("thead", h("tr", headings.map(heading))), h("tbody", rows)),
  );
}

/** Links, of which one is in effect. Each choice is `[label, href, isCurrent]`. */
export function choices(label, all) {
  const link = ([text, href, isCurrent]) =>
    h("a", { href, "aria-current": isCurrent && "true" }, text);
  return h("nav.choices", { "aria-label": label }, all.map(link));
}

/** Its first option is for no choice. */
export function select(label, anything, values, chosen, choose) {
  const options = [...new Set([...values, chosen])].filter(Boolean);
  return h(
    "select",
    { "aria-label": label, "data-key": label, onchange: (event) => choose(event.target.value) },
    anything && h("option", { value: true, selected: !chosen }, anything),
    options.map((value) =>
      h("option", { value, "data-key": value, selected: value === chosen }, value),
    ),
  );
}

export const percent = (part) => `${(100 * part).toFixed(2)}%`;

/** How much of `whole` is used. What is used beyond it is drawn as borrowed. */
export function meter(used, whole) {
  const scale = Math.max(used, whole) || 1;
  const bar = (name, from, to) =>
    svg(`rect.${name}`, {
      x: percent(from / scale),
      width: percent((to - from) / scale),
      height: "100%",
    });
  return svg(
    "svg.meter",
    { "aria-hidden": "true" },
    bar("used", 0, Math.min(used, whole)),
    used > whole && bar("borrowed", whole, used),
  );
}

export const outOf = (resource, used, whole) =>
  h("span.out-of", h("b", amount(resource, used)), ` / ${amount(resource, whole)}`);

export const legend = (...entries) =>
  h(
    "span.legend",
    entries.map(([name, text]) => h("span", h(`i.${name}`), text)),
  );
