import { fleet } from "../api.js";
import { h } from "../dom.js";
import { chartLegend, latencyChart } from "../parts/latency-chart.js";
import { MEANINGS } from "../parts/waterfall.js";
import { choices, empty, panel, select, table, whenLoaded } from "../parts/widgets.js";
import { linkWith } from "../route.js";
import { duration, figure } from "../text.js";

const PERIODS = new Map([
  ["15m", 900],
  ["1h", 3600],
  ["6h", 21600],
  ["24h", 86400],
]);

export function latencyView({ query }, read) {
  const since = PERIODS.has(query.since) ? query.since : "1h";
  const latency = read(`latency since ${since}`, fleet("latency", { since }), 5);
  const stages = latency.data?.stages ?? [];
  const choose = (cluster) => location.assign(linkWith({ cluster }));
  const ofCluster = stages.filter(({ cluster }) => cluster === (query.cluster ?? ""));
  return [
    h(
      "div.heading",
      h("h1", "Latency"),
      h("span.quiet", "Dispatch runs from leaving the hub's queue to the start on a worker."),
      choices(
        "Period",
        [...PERIODS.keys()].map((period) => [
          period,
          linkWith({ since: period }),
          period === since,
        ]),
      ),
    ),
    h(
      "div.tall",
      panel(
        "Dispatch latency",
        chartLegend(),
        whenLoaded(latency, ({ series }) => latencyChart(series, PERIODS.get(since))),
      ),
    ),
    h(
      "div.split",
      panel(
        "By stage",
        select(
          "Cluster",
          "All clusters",
          stages.map(({ cluster }) => cluster),
          query.cluster,
          choose,
        ),
        percentiles("Stage", ofCluster, ({ stage }) => [
          stage,
          h("span.quiet.meaning", MEANINGS[stage]),
        ]),
      ),
      panel(
        "Dispatch by cluster",
        null,
        percentiles(
          "Cluster",
          stages.filter(({ stage, cluster }) => stage === "dispatch" && cluster),
          ({ cluster }) => cluster,
        ),
      ),
    ),
  ];
}

function percentiles(heading, rows, nameOf) {
  const row = (each) =>
    h(
      "tr",
      h("th", { scope: "row" }, nameOf(each)),
      h("td.figure.quiet", figure(each.count)),
      [each.p50, each.p90, each.p99].map((seconds) => h("td.figure", duration(seconds))),
    );
  return rows.length
    ? table("percentiles", [heading, "#Jobs", "#p50", "#p90", "#p99"], rows.map(row))
    : empty("Nothing to show yet.");
}
