// The whole fleet on one screen.

import { fleet } from "../api.js";
import { h } from "../dom.js";
import { clusterCards, withClusters } from "../parts/clusters.js";
import { cohortGraph, graphLegend } from "../parts/cohort-graph.js";
import { jobTable } from "../parts/job-table.js";
import { chartLegend, latencyChart } from "../parts/latency-chart.js";
import { empty, panel, whenLoaded } from "../parts/widgets.js";
import { linkTo } from "../route.js";
import { duration, figure, isDevice } from "../text.js";

const PERIOD_SECONDS = 900;
const LONGEST_WAITING = { state: "Waiting", order: "oldest" };

export function overview(_, read) {
  const top = read("top", fleet("top"));
  const waiting = read("waiting", fleet("jobs", { ...LONGEST_WAITING, limit: 6 }));
  const latency = read("recent latency", fleet("latency", { since: `${PERIOD_SECONDS}s` }), 5);
  return [
    h("h1.unseen", "Overview"),
    h("div.tiles", jobTiles(waiting.data?.counts), deviceTile(top.data), latencyTile(latency.data)),
    h(
      "div.stack",
      whenLoaded(top, (data) => withClusters(data, clusterCards)),
    ),
    h(
      "div.split",
      panel(
        "Cohorts",
        graphLegend(),
        whenLoaded(read("tree", fleet("tree")), (tree) => cohortGraph(tree, { most: 12 })),
      ),
      panel(
        "Dispatch latency",
        chartLegend(),
        whenLoaded(latency, ({ series }) => latencyChart(series, PERIOD_SECONDS)),
      ),
    ),
    panel(
      "Waiting longest",
      h("a", { href: linkTo("/jobs", LONGEST_WAITING) }, "All waiting jobs"),
      whenLoaded(waiting, ({ jobs }) =>
        jobs.length ? jobTable(jobs, { placed: false }) : empty("No job is waiting."),
      ),
    ),
  ];
}

const tile = (label, href, value, detail) =>
  h(
    "a.panel.tile",
    { href },
    h("span.label", label),
    h("span", h("b", value ?? "–"), detail && h("span.quiet", ` ${detail}`)),
  );

function jobTiles(counts) {
  const others = {
    Running: ["Starting", "Stopping"],
    Waiting: ["Suspended"],
    Complete: ["Failed"],
  };
  return Object.entries(others).map(([state, beside]) => {
    const details = beside
      .filter((other) => counts?.[other])
      .map((other) => `${figure(counts[other])} ${other.toLowerCase()}`);
    return tile(
      state,
      linkTo("/jobs", { state }),
      counts && figure(counts[state]),
      details.join(", "),
    );
  });
}

function deviceTile(top) {
  const devices = (top?.clusters ?? [])
    .flatMap(({ resources }) => resources)
    .filter(({ resource }) => isDevice(resource));
  const [used, capacity] = ["used", "capacity"].map((field) =>
    devices.reduce((sum, each) => sum + each[field], 0),
  );
  const figures = capacity
    ? [`${Math.round((100 * used) / capacity)}%`, `${figure(used)} of ${figure(capacity)}`]
    : [];
  return tile("Accelerators in use", linkTo("/capacity"), ...figures);
}

function latencyTile(latency) {
  const all = latency?.stages.find(({ stage, cluster }) => stage === "dispatch" && !cluster);
  const figures = all ? [duration(all.p50), `p99 ${duration(all.p99)}`] : [];
  return tile("Median dispatch, 15 min", linkTo("/latency", { since: "15m" }), ...figures);
}
