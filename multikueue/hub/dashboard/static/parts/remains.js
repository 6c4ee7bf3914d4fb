// What the hub kept of an attempt: whose ConfigMaps it got, and how one of its pods ended.

import { h } from "../dom.js";
import { asLastDrawn } from "./logs.js";

export function remainsOf({ number, configMaps = {}, remains }) {
  const { pod, container, node, exitCode, reason, log } = remains ?? {};
  const facts = [
    ...Object.entries(configMaps).map(([name, source]) => ["ConfigMap", `${name}: ${source}`]),
    ["Pod", container ? `${pod} / ${container}` : pod],
    ["Node", node],
    ["Exit code", exitCode?.toString()],
    ["Reason", reason],
  ].filter(([, value]) => value);
  const label = `End of the log of attempt ${number}`;
  return [
    facts.length > 0 && h("dl.facts", facts.map(([name, value]) => [h("dt", name), h("dd", value)])),
    Boolean(log) && h("div.log", { tabindex: 0, role: "region", "aria-label": label }, h("pre", log.split("\n").map(asLastDrawn).join("\n"))),
  ];
}
