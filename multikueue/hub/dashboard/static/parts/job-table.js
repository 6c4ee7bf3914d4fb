// A page of the fleet's `jobs`, each with where it runs or why it waits.

import { h } from "../dom.js";
import { linkTo } from "../route.js";
import { age, mainRequests, reasonsIn } from "../text.js";
import { status, table } from "./widgets.js";

export function jobTable(jobs, { placed = true } = {}) {
  const headings = ["Job", "State", "Requests", ...(placed ? ["Cluster"] : []), "#Age", "Why"];
  return table(
    "jobs",
    headings,
    jobs.map((job) => row(job, placed)),
  );
}

function row({ namespace, name, kind, receivedAt, requests, summary }, placed) {
  const [first, ...others] = summary.state === "Complete" ? [] : reasonsIn(summary);
  const other = kind === "Job" ? "" : kind.toLowerCase();
  const above = other ? `${namespace}/${other}/` : `${namespace}/`;
  return h(
    "tr",
    { "data-key": above + name },
    h(
      "th",
      { scope: "row" },
      h(
        "a",
        { href: linkTo(`/jobs/${namespace}/${name}`, { kind: other }) },
        h("span.quiet", above),
        name,
      ),
    ),
    h("td", status(summary.state)),
    h("td", mainRequests(requests)),
    placed && h("td", summary.cluster),
    h("td.figure.quiet", age(receivedAt)),
    h(
      "td.why",
      { title: summary.reason },
      h("div", first, others.length > 0 && h("span.quiet", ` · ${others.join(" · ")}`)),
    ),
  );
}
