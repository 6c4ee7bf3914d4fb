// Keeps fresh whatever the page read when it was last drawn, and nothing else.

import { send } from "./api.js";

const USUAL_SECONDS = 2;
const LONGEST_REST_MS = 10_000;
// A hub that is slow to answer is asked less often.
const REST_PER_WAIT = 4;

const isOutage = (error) => [502, 503, 504].includes(error?.code);

class Feed {
  data;
  error;
  heardAt;
  /** It has had no answer to its present call. */
  isBehind;
  #stop;

  follow(call, changed) {
    this.stop();
    this.#stop = new AbortController();
    this.call = call;
    this.isBehind = true;
    this.#poll(this.#stop.signal, changed);
  }

  stop() {
    this.#stop?.abort();
  }

  async #poll(signal, changed) {
    while (!signal.aborted) {
      const began = performance.now();
      const { data, error } = await send(this.call, signal);
      if (signal.aborted) return;
      this.error = error;
      this.isBehind = false;
      if (!isOutage(error)) [this.data, this.heardAt] = [data, new Date()];
      const rest = Math.min(REST_PER_WAIT * (performance.now() - began), LONGEST_REST_MS);
      changed(this);
      await pause(error ? 1000 * USUAL_SECONDS : Math.max(1000 * this.seconds, rest));
    }
  }
}

/** For longer, if nobody is looking. */
async function pause(ms) {
  await new Promise((resolve) => setTimeout(resolve, ms));
  await new Promise(requestAnimationFrame);
}

export class Feeds {
  #feeds = new Map();
  #unread = new Set();
  #changed;

  constructor(changed) {
    this.#changed = changed;
  }

  /** The latest `{data, error}` under this name. If the call is new, its forerunner's for now. */
  read = (name, call, seconds = USUAL_SECONDS) => {
    if (!this.#feeds.has(name)) this.#feeds.set(name, new Feed());
    const feed = this.#feeds.get(name);
    feed.seconds = seconds;
    if (feed.call?.path !== call.path) feed.follow(call, this.#changed);
    this.#unread.delete(name);
    return feed;
  };

  /** Stops those that were not read since the last sweep. */
  sweep() {
    for (const name of this.#unread) {
      this.#feeds.get(name).stop();
      this.#feeds.delete(name);
    }
    this.#unread = new Set(this.#feeds.keys());
  }

  clear() {
    this.sweep();
    this.sweep();
  }

  /** A feed that finds the hub away. A worker's absence says nothing of the hub. */
  get outage() {
    return [...this.#feeds.values()].findLast(
      (feed) => isOutage(feed.error) && !feed.call.fromWorker,
    );
  }

  get hasHeard() {
    return [...this.#feeds.values()].some((feed) => feed.heardAt);
  }
}
