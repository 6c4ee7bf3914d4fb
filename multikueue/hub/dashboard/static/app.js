// Draws the view that the URL names, whenever the URL, the session or the hub's answers change.

import { whoAmI } from "./api.js";
import { h, patchChildren } from "./dom.js";
import { Feeds } from "./feeds.js";
import { header, outageBanner } from "./parts/frame.js";
import { currentRoute } from "./route.js";
import { forget, startSession, takeTokenFromLink, token } from "./session.js";
import { capacityView } from "./views/capacity.js";
import { cohortsView } from "./views/cohorts.js";
import { jobView } from "./views/job.js";
import { jobsView } from "./views/jobs.js";
import { latencyView } from "./views/latency.js";
import { overview } from "./views/overview.js";
import { signInView } from "./views/sign-in.js";

const TABS = [
  { step: undefined, title: "Overview", view: overview },
  { step: "jobs", title: "Jobs", view: jobsView },
  { step: "capacity", title: "Capacity", view: capacityView },
  { step: "cohorts", title: "Cohorts", view: cohortsView },
  { step: "latency", title: "Latency", view: latencyView },
];

const feeds = new Feeds(({ error }) => (error?.code === 401 ? forget(error.message) : drawSoon()));
let frame;

function drawSoon() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
}

function draw() {
  const { title, content } = token()
    ? signedIn(currentRoute())
    : { title: "Sign in", content: signInView() };
  feeds.sweep();
  document.title = `${title} · multikueue`;
  patchChildren(document.body, h("body", content));
  document.getElementById("token")?.focus();
}

function signedIn(route) {
  const tab = TABS.find(({ step }) => step === route.steps[0]);
  const isJob = tab?.view === jobsView && route.steps.length > 1;
  const view = isJob ? jobView : (tab?.view ?? (() => h("p.empty", "There is no such page.")));
  const user = feeds.read("user", whoAmI(), 3600).data?.status.userInfo.username;
  const shown = view(route, feeds.read);
  const { outage, hasHeard } = feeds;
  return {
    title: isJob ? route.steps.at(-1) : (tab?.title ?? "Not found"),
    content: [
      header(TABS, tab, user, outage ? "Away" : hasHeard ? "Live" : "Connecting"),
      h("div", { role: "alert" }, outage && outageBanner(outage)),
      h("main", { "data-key": route.path, class: outage && "stale", tabindex: -1 }, shown),
    ],
  };
}

addEventListener("hashchange", () => {
  takeTokenFromLink();
  const main = document.querySelector("main");
  draw();
  if (main?.isConnected) return;
  scrollTo(0, 0);
  // The link that was followed may have gone with its view, and the keyboard's place with it.
  if (document.activeElement === document.body)
    document.querySelector("main").focus({ preventScroll: true });
});

addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});

startSession(() => {
  feeds.clear();
  draw();
});
takeTokenFromLink();
draw();
