// Counts, amounts and times that are easy to read.

const BYTE_UNITS = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

export const figure = (value, decimals = 2) =>
  value.toLocaleString("en", { maximumFractionDigits: decimals });

export const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;

/** `value` is in base units. */
export function amount(resource, value) {
  if (!/(memory|storage)$|^hugepages-/.test(resource)) return figure(value);
  const power = BYTE_UNITS.findLastIndex((_, step) => step === 0 || value >= 1024 ** step);
  return figure(value / 1024 ** power, 1) + BYTE_UNITS[power];
}

export function duration(seconds) {
  if (seconds < 0.9995) return `${figure(seconds * 1000, seconds < 0.01 ? 1 : 0)} ms`;
  return seconds < 59.5 ? `${figure(seconds, seconds < 10 ? 2 : 1)} s` : roughly(seconds);
}

/** Since a time in Unix seconds. */
export const age = (since) => roughly(Math.max(0, Date.now() / 1000 - since));

function roughly(exact) {
  const seconds = Math.round(exact);
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

export const timeOfDay = (date, style = "medium") =>
  date.toLocaleTimeString([], { timeStyle: style, hourCycle: "h23" });

/** A waiting job's reason is a list. Any other is one sentence. */
export const reasonsIn = ({ state, reason }) =>
  state === "Waiting" ? reason.split("; ") : [reason];

/** Kubernetes gives a vendor's prefix to every resource but its own. */
export const isDevice = (resource) => resource.includes("/");

/** Those of `uses` that are of devices, or all if none is. */
export function devicesIfAny(uses) {
  const devices = uses.filter(({ resource }) => isDevice(resource));
  return devices.length ? devices : uses;
}

export const devicesFirst = (uses) =>
  uses.toSorted((a, b) => isDevice(b.resource) - isDevice(a.resource));

/** A job's devices, or else its CPUs and memory. */
export function mainRequests(requests) {
  const all = Object.entries(requests).map(([resource, value]) => ({ resource, value }));
  const noun = (resource) =>
    resource
      .split("/")
      .pop()
      .replace(/^[cgt]pu$/, (unit) => unit.toUpperCase());
  return devicesIfAny(all)
    .map(({ resource, value }) => `${value} ${noun(resource)}`)
    .join(", ");
}
