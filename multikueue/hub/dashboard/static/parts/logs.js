// The end of one container's log, read through the hub from the job's worker.

import * as api from "../api.js";
import { h } from "../dom.js";
import { linkWith } from "../route.js";
import { empty, panel, prose, select, whenLoaded } from "./widgets.js";

const TAIL = { tailLines: 1000, limitBytes: 2 ** 21 };
const COLOURS_AND_CURSOR_MOVES = /\x1b\[[0-9;?]*[ -/]*[@-~]/g;

export function logsPanel(job, summary, chosen, read) {
  if (!summary.cluster)
    return panel("Logs", null, empty("The job is on no cluster, so it has no logs."));
  const pods = read("pods", api.pods(job), 4);
  const containers = (pods.data?.items ?? []).flatMap(containersOf);
  const shown = containers.find(({ label }) => label === chosen) ?? containers[0];
  const choose = (log) => location.replace(linkWith({ log }));
  return panel(
    "Logs",
    shown &&
      select(
        "Pod and container",
        "",
        containers.map(({ label }) => label),
        shown.label,
        choose,
      ),
    pods.data && pods.error && h("p.trouble", pods.error.message),
    whenLoaded(pods, () =>
      shown
        ? logOf(job.namespace, shown, read)
        : empty(`The job has no pods on ${summary.cluster}.`),
    ),
  );
}

function containersOf({ metadata, spec, status }) {
  const statuses = [...(status.containerStatuses ?? []), ...(status.initContainerStatuses ?? [])];
  const hasEnded = ["Succeeded", "Failed"].includes(status.phase);
  return [...spec.containers, ...(spec.initContainers ?? [])].map(({ name }) => {
    const { state, lastState } = statuses.find((each) => each.name === name) ?? {};
    const hasStarted = hasEnded || state?.running || state?.terminated || lastState?.terminated;
    const holdup = hasStarted ? null : (state?.waiting?.reason ?? status.phase);
    return {
      pod: metadata.name,
      container: name,
      label: `${metadata.name} / ${name}`,
      hasEnded,
      holdup,
    };
  });
}

function logOf(namespace, { pod, container, label, hasEnded, holdup }, read) {
  if (holdup) return empty(`The container has not started: ${holdup}.`);
  const log = read(
    `log ${label}`,
    api.log(namespace, pod, { container, ...TAIL }),
    hasEnded ? 15 : 2,
  );
  return whenLoaded(log, (text) => {
    const lines = text.replace(/\n$/, "").split("\n");
    const isCut = lines.length >= TAIL.tailLines || new Blob([text]).size >= TAIL.limitBytes;
    return [
      h(
        "div.log",
        { tabindex: 0, role: "region", "aria-label": `Log of ${label}` },
        h("pre", lines.map(asLastDrawn).join("\n") || "(empty)"),
      ),
      isCut &&
        h(
          "p.footnote",
          prose(
            "This is at most the last 1,000 lines, and 2 MiB. `multikueue logs` gives the whole.",
          ),
        ),
    ];
  });
}

/** Of a progress bar that redraws itself, only the last state. */
export const asLastDrawn = (line) =>
  line.replace(COLOURS_AND_CURSOR_MOVES, "").split("\r").findLast(Boolean) ?? "";
