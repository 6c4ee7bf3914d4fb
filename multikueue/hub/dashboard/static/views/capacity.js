// Every resource of every worker, and their sum.

import { fleet } from "../api.js";
import { h } from "../dom.js";
import {
  clusterLink,
  hardwareOf,
  health,
  level,
  readiness,
  totals,
  withClusters,
} from "../parts/clusters.js";
import { panel, table, whenLoaded } from "../parts/widgets.js";
import { amount, devicesFirst, figure } from "../text.js";

const HEADINGS = [
  "Cluster",
  "Health",
  "#Jobs",
  "Flavor",
  "Hardware",
  "#Capacity",
  "#Used",
  "#Free",
  "Use",
];

export const capacityView = (_, read) => [
  h(
    "div.heading",
    h("h1", "Capacity"),
    h(
      "span.quiet",
      "The nominal quota of each worker's queues. Use includes the worker's own jobs.",
    ),
  ),
  whenLoaded(read("top", fleet("top")), (top) => withClusters(top, capacityTable)),
];

function capacityTable(clusters) {
  const all = {
    jobs: clusters.reduce((sum, { jobs }) => sum + jobs, 0),
    resources: totals(clusters.flatMap(({ resources }) => resources)),
  };
  return panel(
    "By cluster and flavor",
    null,
    table("capacity", HEADINGS, [
      clusters.map((cluster) => rows(clusterLink(cluster), health(cluster), cluster)),
      clusters.length > 1 &&
        rows(h("b", "All clusters"), h("span.quiet", readiness(clusters)), all),
    ]),
  );
}

function rows(name, condition, { jobs, trouble, resources }) {
  const lines = [
    ...(trouble ? [h("td.trouble", { colspan: 6 }, trouble)] : []),
    ...devicesFirst(resources).map(cells),
  ];
  const rowspan = Math.max(1, lines.length);
  return [
    h(
      "tr",
      h("th", { scope: "row", rowspan }, name),
      h("td", { rowspan }, condition),
      h("td.figure", { rowspan }, figure(jobs)),
      lines[0] ?? h("td.quiet", { colspan: 6 }, "No quota"),
    ),
    lines.slice(1).map((line) => h("tr.more", line)),
  ];
}

const cells = (use) => [
  h("td.quiet", use.flavor),
  h("td", hardwareOf(use)),
  [use.capacity, use.used, use.free].map((value) => h("td.figure", amount(use.resource, value))),
  h("td.level", level(use)),
];
