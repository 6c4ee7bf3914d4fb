// A page of the fleet's `jobs`, each with where it runs or why it waits.

import { h } from "../dom.js";
import { linkTo } from "../route.js";
import { age, mainRequests } from "../text.js";
import { status, table } from "./widgets.js";

export const jobTable = (jobs) => table("jobs", ["Job", "State", "Requests", "Cluster", "#Age", "Why"], jobs.map(row));

function row({ namespace, name, receivedAt, requests, summary }) {
  return h("tr", { "data-key": `${namespace}/${name}` },
    h("th", { scope: "row" }, h("a", { href: linkTo(`/jobs/${namespace}/${name}`) }, h("span.quiet", `${namespace}/`), name)),
    h("td", status(summary.state)),
    h("td", mainRequests(requests)),
    h("td", summary.cluster),
    h("td.figure.quiet", age(receivedAt)),
    h("td.why", { title: summary.reason }, h("div", summary.reason)),
  );
}
