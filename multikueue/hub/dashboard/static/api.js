// The calls that the page makes. `cli/client/fleet/dashboard_relay.py` must let each of them through.

import { withQuery } from "./route.js";
import { token } from "./session.js";

const REPORTS = "/apis/multikueue.dev/v1alpha1";
// Longer than the hub waits for a leader, or for a worker.
const PATIENCE_MS = 12_000;

/** Anything else could make a URL of something other than the object. */
export const isName = (text) => /^[a-z0-9][-a-z0-9.]*$/.test(text ?? "");

export const fleet = (report, query) => ({
  path: withQuery(`${REPORTS}/fleets/default/${report}`, query),
});

export const jobReport = ({ namespace, name, kind }, report) => ({
  path: withQuery(`${REPORTS}/namespaces/${namespace}/jobs/${name}/${report}`, { kind }),
});

export const job = ({ namespace, name, kind }) => ({
  path: `${REPORTS}/namespaces/${namespace}/jobsummaries/${name}.${kind}`,
});

export const pods = ({ namespace, name, kind }) => ({
  path: withQuery(`/api/v1/namespaces/${namespace}/pods`, {
    labelSelector: `multikueue.dev/job-name=${name},multikueue.dev/job-kind=${kind}`,
  }),
  fromWorker: true,
});

export const log = (namespace, pod, query) => ({
  path: withQuery(`/api/v1/namespaces/${namespace}/pods/${pod}/log`, query),
  fromWorker: true,
  isText: true,
});

export const whoAmI = () => ({
  path: "/apis/authentication.k8s.io/v1/selfsubjectreviews",
  body: { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" },
});

/** Gives `{data}`, or `{error: {code, message}}`. With no answer, the code is 503. */
export async function send({ path, body, isText }, signal) {
  try {
    const response = await fetch(path, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: { Authorization: `Bearer ${token()}`, "Content-Type": "application/json" },
      cache: "no-store",
      signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]),
    });
    if (response.ok) return { data: await (isText ? response.text() : response.json()) };
    const status = await response.json().catch(() => null); // a gateway's errors are not JSON
    return {
      error: { code: response.status, message: status?.message ?? `HTTP ${response.status}` },
    };
  } catch (error) {
    const message = error.name === "TimeoutError" ? "no answer in time" : "the connection failed";
    return { error: { code: 503, message } };
  }
}
