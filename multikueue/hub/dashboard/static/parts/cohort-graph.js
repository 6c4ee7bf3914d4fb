// The cohort graph as a tree, with a column of use and borrowing for each flavor.

import { h } from "../dom.js";
import { linkTo } from "../route.js";
import { amount, counted, devicesFirst, devicesIfAny, figure, isDevice } from "../text.js";
import { empty, legend, meter, outOf, table } from "./widgets.js";

export const graphLegend = () => legend(["used", "within quota"], ["borrowed", "borrowed"]);

/** With a `root`, only that cohort and what is under it. */
export function cohortGraph({ tenants, fairSharing }, { root, everything, most }) {
  const all = walk(tenants, root);
  if (!all.length)
    return empty(root ? "There is no such cohort." : "There are no ClusterQueues to show.");
  const shown = shallowest(all, most);
  const columns = columnsOf(
    shown.flatMap(({ tenant }) => tenant.quotas),
    everything,
  );
  const headings = [
    "Tenant",
    "#Running",
    "#Waiting",
    ...(fairSharing ? ["#Weight", "#Share"] : []),
    ...columns.keys(),
  ];
  return [
    table(
      "graph",
      headings,
      shown.map((node) => row(node, columns, fairSharing)),
    ),
    shown.length < all.length &&
      h(
        "p.footnote",
        `${counted(all.length - shown.length, "more tenant")} not shown. A cohort's name leads to its members.`,
      ),
  ];
}

/** Depth first. A node's `guides` say, for each level, whether a line goes on down past it. */
function walk(tenants, root) {
  const members = Map.groupBy(tenants, ({ parent }) => parent);
  const below = (tenant) => (tenant.kind === "Cohort" && members.get(tenant.name)) || [];
  const visit = (tenant, guides) => [
    { tenant, guides },
    ...below(tenant).flatMap((member, index, { length }) =>
      visit(member, [...guides, index < length - 1]),
    ),
  ];
  const tops = tenants.filter(({ kind, name, parent }) =>
    root ? kind === "Cohort" && name === root : !parent,
  );
  return tops.flatMap((tenant) => visit(tenant, []));
}

function shallowest(nodes, most) {
  const kept = new Set(nodes.toSorted((a, b) => a.guides.length - b.guides.length).slice(0, most));
  return nodes.filter((node) => kept.has(node));
}

/** By heading, the flavor and resource of each column. */
function columnsOf(uses, everything) {
  const present = uses.filter(({ quota, used }) => quota || used);
  present.sort((a, b) => a.flavor.localeCompare(b.flavor));
  const byFlavor = Map.groupBy(
    everything ? devicesFirst(present) : devicesIfAny(present),
    ({ flavor }) => flavor,
  );
  return new Map(
    [...byFlavor].flatMap(([flavor, its]) => {
      const isPlain = its.every(
        ({ resource }) => isDevice(resource) && resource === its[0].resource,
      );
      return its.map(({ resource }) => [
        isPlain ? flavor : `${flavor} ${resource}`,
        { flavor, resource },
      ]);
    }),
  );
}

function row({ tenant, guides }, columns, fairSharing) {
  const { kind, name, parent, trouble, running, waiting, weight, share, quotas } = tenant;
  const href =
    kind === "Cohort"
      ? linkTo("/cohorts", { cohort: name })
      : linkTo("/jobs", { clusterQueue: name });
  const guide = (goesOn, level) =>
    h("span.guide", {
      class: `${goesOn ? "through" : ""} ${level === guides.length - 1 ? "branch" : ""}`,
    });
  const count = (value) => h("td.figure", { class: !value && "quiet" }, figure(value));
  const useOf = ({ flavor, resource }) =>
    quotas.find((use) => use.flavor === flavor && use.resource === resource);
  return h(
    "tr",
    { "data-key": `${kind}/${name}`, class: kind === "Cohort" && "cohort" },
    h(
      "th",
      { scope: "row" },
      h(
        "div.twig",
        guides.map(guide),
        h(
          "div",
          h("a", { href, title: parent ? `${kind} in ${parent}` : kind }, name),
          trouble && h("p.trouble", trouble),
        ),
      ),
    ),
    count(running),
    count(waiting),
    fairSharing &&
      [weight, share && Math.round(share)].map((value) =>
        h("td.figure", parent && (value === null ? "∞" : figure(value))),
      ),
    [...columns.values()].map((column) => cell(useOf(column))),
  );
}

function cell(use) {
  if (!use?.quota && !use?.used) return h("td.use.quiet", "–");
  const { resource, used, quota, borrowed, available, most } = use;
  return h(
    "td.use",
    {
      title: `${amount(resource, available)} available now; at most ${amount(resource, most)} if all others were idle`,
    },
    h(
      "div",
      outOf(resource, used, quota),
      borrowed > 0 &&
        h("span.loan", `+${amount(resource, borrowed)}`, h("span.unseen", " borrowed")),
    ),
    meter(used, quota),
  );
}
