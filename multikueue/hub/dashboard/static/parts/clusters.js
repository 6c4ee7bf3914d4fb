// The workers' health and capacity: what the views say of them, and a card for each.

import { h } from "../dom.js";
import { linkTo } from "../route.js";
import { amount, counted, devicesIfAny, isDevice } from "../text.js";
import { empty, meter, outOf, prose, status } from "./widgets.js";

/** `show(clusters)`, under whatever keeps all of them from working. */
export function withClusters({ clusters, paused }, show) {
  return [
    paused &&
      h(
        "p.notice.warn",
        h("strong", "The fleet is paused. "),
        prose("No job starts until `multikueue cluster resume`."),
      ),
    clusters.length
      ? show(clusters)
      : h("div.panel", empty("The hub has no workers yet. Add one with `multikueue cluster add`.")),
  ];
}

export const clusterLink = ({ name }) => h("a", { href: linkTo("/jobs", { cluster: name }) }, name);

export const health = ({ mode, trouble }) =>
  h("span.health", status(trouble ? "Unavailable" : "Ready"), mode !== "Open" && status(mode));

export const readiness = (clusters) =>
  `${clusters.filter(({ trouble }) => !trouble).length} of ${clusters.length} ready`;

export const hardwareOf = ({ accelerator, resource }) =>
  (isDevice(resource) && accelerator) || resource;

/** One for each kind of hardware, whatever each worker calls its flavor. */
export function totals(uses) {
  const kinds = Map.groupBy(uses, hardwareOf);
  return [...kinds.keys()].sort().map((hardware) => {
    const parts = kinds.get(hardware);
    const sum = (field) => parts.reduce((sofar, part) => sofar + part[field], 0);
    return {
      ...parts[0],
      flavor: "",
      used: sum("used"),
      capacity: sum("capacity"),
      free: sum("free"),
    };
  });
}

/** A worker's use can pass a quota that was lowered, but that is not borrowing. */
export const level = ({ used, capacity }) => meter(Math.min(used, capacity), capacity);

export function clusterCards(clusters) {
  return h(
    "div.cards",
    clusters.length > 1 &&
      h(
        "section.panel.card.total",
        { "aria-label": "All clusters" },
        h("header", h("h2", "All clusters"), h("span.quiet", readiness(clusters))),
        totals(devicesIfAny(clusters.flatMap(({ resources }) => resources))).map(gauge),
      ),
    clusters.map(card),
  );
}

function card(cluster) {
  const { name, trouble, jobs, resources } = cluster;
  return h(
    "section.panel.card",
    { "data-key": name, "aria-label": `Cluster ${name}` },
    h(
      "header",
      h("h2", clusterLink(cluster)),
      h("span.quiet", counted(jobs, "job")),
      health(cluster),
    ),
    trouble ? h("p.trouble", trouble) : !resources.length && empty("Its queues have no quota."),
    devicesIfAny(resources).map(gauge),
  );
}

function gauge(use) {
  const { flavor, resource, used, capacity, free } = use;
  return h(
    "div.gauge",
    { title: `${amount(resource, free)} ${resource} free` },
    h(
      "span",
      hardwareOf(use),
      flavor && flavor !== hardwareOf(use) && h("span.quiet", ` ${flavor}`),
    ),
    outOf(resource, used, capacity),
    level(use),
  );
}
