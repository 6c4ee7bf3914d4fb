// A card for each worker, with its health and its capacity by flavor, and one for their sum.

import { h } from "../dom.js";
import { linkTo } from "../route.js";
import { amount, counted, devicesIfAny, isDevice } from "../text.js";
import { empty, meter, outOf, status } from "./widgets.js";

export function clusterCards({ clusters, paused }, { everything }) {
  if (!clusters.length) return h("div.panel", empty("The hub has no workers yet. Add one with `multikueue cluster add`."));
  const usesOf = ({ resources }) => resources.filter(({ resource }) => everything || devicesIfAny(resources)(resource));
  return [
    paused && h("p.notice.warn", h("strong", "The fleet is paused. "), "No job starts until `multikueue cluster resume`."),
    h("div.cards",
      clusters.length > 1 && fleetCard(clusters, clusters.flatMap(usesOf)),
      clusters.map((cluster) => clusterCard(cluster, usesOf(cluster))),
    ),
  ];
}

function clusterCard({ name, trouble, mode, jobs }, uses) {
  return h("section.panel.card", { "data-key": name, "aria-label": `Cluster ${name}` },
    h("header",
      h("h2", h("a", { href: linkTo("/jobs", { cluster: name }) }, name)),
      h("span.quiet", counted(jobs, "job")),
      h("span.health", mode !== "Open" && status(mode), status(trouble ? "Unavailable" : "Ready")),
    ),
    trouble && h("p.trouble", trouble),
    !trouble && !uses.length && empty("Its queues have no quota."),
    uses.map((use) => gauge(hardwareOf(use), use.flavor, use)),
  );
}

function fleetCard(clusters, uses) {
  const ready = clusters.filter(({ trouble }) => !trouble).length;
  const groups = [...Map.groupBy(uses, hardwareOf)].sort(([a, [x]], [b, [y]]) => isDevice(y.resource) - isDevice(x.resource) || a.localeCompare(b));
  const total = (parts) => {
    const sum = (field) => parts.reduce((sofar, part) => sofar + part[field], 0);
    return { resource: parts[0].resource, used: sum("used"), capacity: sum("capacity"), free: sum("free") };
  };
  return h("section.panel.card.total", { "aria-label": "All clusters" },
    h("header", h("h2", "All clusters"), h("span.quiet", `${ready} of ${clusters.length} ready`)),
    groups.map(([hardware, parts]) => gauge(hardware, "", total(parts))),
  );
}

const hardwareOf = ({ accelerator, resource }) => (isDevice(resource) && accelerator) || resource;

function gauge(hardware, flavor, { resource, used, capacity, free }) {
  return h("div.gauge", { title: `${amount(resource, free)} ${resource} free` },
    h("span.name", hardware, flavor && flavor !== hardware && h("span.quiet", ` ${flavor}`)),
    outOf(resource, used, capacity),
    meter(Math.min(used, capacity), capacity),
  );
}
