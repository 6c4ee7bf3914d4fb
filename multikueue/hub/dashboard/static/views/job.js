// One job: why it is where it is, what each cluster says of it, its attempts and its logs.

import * as api from "../api.js";
import { h } from "../dom.js";
import { logsPanel } from "../parts/logs.js";
import { remainsOf } from "../parts/remains.js";
import { waterfall } from "../parts/waterfall.js";
import { empty, panel, status, table, whenLoaded } from "../parts/widgets.js";
import { linkTo } from "../route.js";
import { age, figure, reasonsIn } from "../text.js";

const SUBMITTER = "multikueue.dev/submitted-by";
const WHY = { Waiting: "Why it waits", Suspended: "Why it is held", Failed: "Why it failed" };

export function jobView({ steps, query }, read) {
  const [, namespace, name] = steps;
  const job = { namespace, name, kind: query.kind ?? "job" };
  if (steps.length !== 3 || !Object.values(job).every(api.isName))
    return empty("No job can have that name.");
  const title = query.kind ? `${job.kind}/${name}` : name;
  const feed = (what, call, seconds) => read(`${what} of ${namespace}/${title}`, call, seconds);
  const explanation = feed("explain", api.jobReport(job, "explain"));
  const trace = feed("trace", api.jobReport(job, "trace"));
  const { metadata } = feed("manifest", api.job(job), 10).data ?? {};
  return [
    h(
      "div.heading",
      h("h1", h("a", { href: linkTo("/jobs", { namespace }) }, namespace), ` / ${title}`),
      explanation.data && status(explanation.data.summary.state),
    ),
    whenLoaded(explanation, (report) =>
      h(
        "div.split",
        h(
          "div.stack",
          whyPanel(report),
          panel(
            "Attempts",
            null,
            whenLoaded(trace, ({ stages }) => attempts(stages, report.attempts)),
          ),
          logsPanel(job, report.summary, query.log, feed),
        ),
        h(
          "div.stack",
          panel("Details", null, facts(details(report, metadata, trace.data))),
          marksPanel("Labels", metadata?.labels),
          marksPanel("Annotations", metadata?.annotations),
        ),
      ),
    ),
  ];
}

function whyPanel({ summary, place, clusterQueue, limits, clusters }) {
  if (!summary.reason || summary.state === "Complete") return null;
  // The reason repeats what the limits and the clusters' verdicts say more fully.
  const isSaid = (reason) =>
    limits.some((limit) => limit.startsWith(reason)) ||
    clusters.some(({ cluster, message }) => `cluster ${cluster}: ${message}`.includes(reason));
  const reasons = [...reasonsIn(summary).filter((reason) => !isSaid(reason)), ...limits];
  const verdict = ({ cluster, verdict, message }) =>
    h("tr", h("th", { scope: "row" }, cluster), h("td", status(verdict)), h("td.why", message));
  return panel(
    WHY[summary.state] ?? "What is happening",
    place && h("b", `Number ${figure(place)} in line in ClusterQueue ${clusterQueue}`),
    reasons.length > 0 &&
      h(
        "ul.reasons",
        reasons.map((reason) => h("li", reason)),
      ),
    clusters.length > 0 &&
      table("verdicts", ["Cluster", "Room for it", "Detail"], clusters.map(verdict)),
  );
}

function attempts(stages, reports) {
  return [...Map.groupBy(stages, ({ attempt }) => attempt)].reverse().map(([number, its]) => {
    const report = reports.find((each) => each.number === number);
    return h(
      "div.attempt",
      { "data-key": number },
      h(
        "div.heading",
        h("h3", `Attempt ${number}`, its[0].cluster ? ` on ${its[0].cluster}` : ", not placed"),
        report && [status(report.state), h("span.quiet", report.message)],
      ),
      waterfall(its),
      report && remainsOf(report),
    );
  });
}

function details({ summary, clusterQueue, priority, requests }, metadata, trace) {
  const link = (text, query) => text && h("a", { href: linkTo("/jobs", query) }, text);
  const created = metadata && new Date(metadata.creationTimestamp);
  return [
    ["Cluster", link(summary.cluster, { cluster: summary.cluster })],
    ["Flavors", summary.flavors.join(", ")],
    ["LocalQueue", summary.queue],
    ["ClusterQueue", link(clusterQueue, { clusterQueue })],
    ["Priority", String(priority)],
    ...Object.entries(requests),
    [
      "Submitted",
      created &&
        h(
          "time",
          { datetime: metadata.creationTimestamp, title: created.toLocaleString() },
          `${age(created / 1000)} ago`,
        ),
    ],
    ["By", metadata?.annotations?.[SUBMITTER]],
    ["Trace ID", trace && h("code", trace.traceId)],
  ].filter(([, value]) => value);
}

function marksPanel(title, marks = {}) {
  const shown = Object.entries(marks).filter(([name]) => name !== SUBMITTER);
  return shown.length > 0 && panel(title, null, facts(shown, "marks"));
}

const facts = (pairs, look) =>
  h(
    "dl.facts",
    { class: look },
    pairs.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
