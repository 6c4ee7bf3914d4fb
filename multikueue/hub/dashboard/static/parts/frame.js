// What stands around every view.

import { h } from "../dom.js";
import { linkTo } from "../route.js";
import { signOut } from "../session.js";
import { timeOfDay } from "../text.js";
import { status } from "./widgets.js";

export const brand = () => h("span.brand", h("img", { src: "icon.svg", alt: "" }), "multikueue");

export function header(tabs, current, user, connection) {
  const link = (tab) =>
    h(
      "a",
      { href: linkTo(`/${tab.step ?? ""}`), "aria-current": tab === current && "page" },
      tab.title,
    );
  return h(
    "header.top",
    brand(),
    h("nav", { "aria-label": "Views" }, tabs.map(link)),
    h(
      "div.session",
      h("span", { role: "status" }, status(connection)),
      h("span.user", { title: user }, user),
      h("button", { onclick: signOut }, "Sign out"),
    ),
  );
}

export function outageBanner({ error, heardAt }) {
  return h(
    "p.notice.bad.outage",
    h("strong", "The hub is unavailable: "),
    `${error.message}. `,
    heardAt && `This is how things stood at ${timeOfDay(heardAt)}. `,
    "Trying again…",
  );
}
