import { fleet } from "../api.js";
import { h } from "../dom.js";
import { cohortGraph, graphLegend } from "../parts/cohort-graph.js";
import { choices, panel, whenLoaded } from "../parts/widgets.js";
import { linkWith } from "../route.js";

const MOST_ROWS = 500;

export function cohortsView({ query }, read) {
  const everything = query.resources === "all";
  return [
    h(
      "div.heading",
      h(
        "h1",
        query.cohort
          ? [h("a", { href: linkWith({ cohort: "" }) }, "Cohorts"), ` / ${query.cohort}`]
          : "Cohorts",
      ),
      h(
        "span.quiet",
        "Quota over the whole fleet. A cohort's figures include all that is under it.",
      ),
      choices("Resources", [
        ["Accelerators", linkWith({ resources: "" }), !everything],
        ["All resources", linkWith({ resources: "all" }), everything],
      ]),
    ),
    panel(
      "Use of quota",
      graphLegend(),
      whenLoaded(read("tree", fleet("tree")), (tree) =>
        cohortGraph(tree, { root: query.cohort, everything, most: MOST_ROWS }),
      ),
    ),
  ];
}
