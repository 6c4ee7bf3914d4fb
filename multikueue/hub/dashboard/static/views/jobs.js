// Search, filters and paging. The hub does all three, so the browser never has more than a page.
// The view's query is that of the hub's search.

import { fleet } from "../api.js";
import { h } from "../dom.js";
import { jobTable } from "../parts/job-table.js";
import { choices, empty, select, whenLoaded } from "../parts/widgets.js";
import { linkWith } from "../route.js";
import { counted, figure } from "../text.js";

const TYPING_PAUSE_MS = 200;
let typing;

/** A page's mark belongs to the search that gave it. */
const narrowed = (changes) => linkWith({ ...changes, continue: "" });

export function jobsView({ query }, read) {
  const { search, namespace, cluster, clusterQueue, order } = query;
  const page = read("jobs", fleet("jobs", query));
  const clusters = read("top", fleet("top"), 30).data?.clusters.map(({ name }) => name);
  const choose = (parameter) => (value) => location.assign(narrowed({ [parameter]: value }));
  return [
    h("h1.unseen", "Jobs"),
    h(
      "div.filters",
      h("input", {
        id: "search",
        type: "search",
        value: search,
        oninput: onTyping,
        "aria-label": "Search jobs",
        spellcheck: "false",
        autocomplete: "off",
        placeholder: "Search names, queues and labels",
      }),
      select(
        "Namespace",
        "All namespaces",
        page.data?.namespaces ?? [],
        namespace,
        choose("namespace"),
      ),
      select("Cluster", "All clusters", clusters ?? [], cluster, choose("cluster")),
      clusterQueue &&
        h(
          "a.chip",
          { href: narrowed({ clusterQueue: "" }), title: "Remove this filter" },
          `ClusterQueue ${clusterQueue} ×`,
        ),
      choices("Order", [
        ["Newest", narrowed({ order: "" }), order !== "oldest"],
        ["Oldest", narrowed({ order: "oldest" }), order === "oldest"],
      ]),
    ),
    h(
      "section.panel",
      { "aria-label": "Jobs", "aria-busy": String(page.isBehind) },
      whenLoaded(page, (data) => results(data, query)),
    ),
  ];
}

function onTyping({ target }) {
  const search = target.value;
  clearTimeout(typing);
  typing = setTimeout(
    () => target.isConnected && location.replace(narrowed({ search })),
    TYPING_PAUSE_MS,
  );
}

function results(page, query) {
  const sum = (states) => states.reduce((total, state) => total + page.counts[state], 0);
  const every = Object.keys(page.counts);
  const choice = (label, state, count) => [
    [label, " ", h("b", figure(count))],
    narrowed({ state }),
    state === (query.state ?? ""),
  ];
  return [
    h(
      "header",
      choices("State", [
        choice("All", "", sum(every)),
        ...every.map((state) => choice(state, state, page.counts[state])),
      ]),
    ),
    page.jobs.length
      ? jobTable(page.jobs)
      : empty(page.namespaces.length ? "No job matches." : "There are no jobs yet."),
    pager(page, query, sum(query.state?.split(",").filter(Boolean) ?? every)),
  ];
}

function pager(page, query, total) {
  const link = (id, text, href) => h("a", { id, href, onclick: () => scrollTo(0, 0) }, text);
  return h(
    "footer",
    h("span.quiet", `${page.jobs.length} of ${counted(total, "job")}`),
    query.continue && link("first-page", "First page", narrowed({})),
    page.continue && link("next-page", "Next page", linkWith({ continue: page.continue })),
  );
}
