import { fleet } from "../api.js";
import { h } from "../dom.js";
import { clusterCards } from "../parts/clusters.js";
import { whenLoaded } from "../parts/widgets.js";

export const capacityView = (_, read) => [
  h("div.heading",
    h("h1", "Capacity"),
    h("span.quiet", "Use of each worker's nominal quota, by flavor. It includes the worker's own jobs."),
  ),
  whenLoaded(read("top", fleet("top")), (top) => clusterCards(top, { everything: true })),
];
