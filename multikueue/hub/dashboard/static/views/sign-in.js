import { h } from "../dom.js";
import { brand } from "../parts/frame.js";
import { prose } from "../parts/widgets.js";
import { refusal, signIn } from "../session.js";

export function signInView() {
  return h(
    "main.sign-in",
    { "data-key": "sign-in" },
    h(
      "form.panel",
      { onsubmit: submit },
      h("h1", brand()),
      refusal &&
        h("p.notice.bad", { role: "alert" }, h("strong", "Not signed in: "), prose(`${refusal}.`)),
      h("label", { for: "token" }, "Token"),
      // The pattern is what a header can carry, with the spaces that come along in a paste.
      h("input", {
        id: "token",
        type: "password",
        required: true,
        autocomplete: "off",
        pattern: "\\s*[!-~]+\\s*",
        title: "The token alone, with no spaces in it.",
      }),
      h("button.primary", "Sign in"),
      h(
        "p.quiet",
        prose("Paste the `token` of your kubeconfig. It is kept only while this tab is open."),
      ),
      h("p.quiet", prose("Or run `multikueue dashboard`, which signs you in.")),
    ),
  );
}

function submit(event) {
  event.preventDefault();
  signIn(event.target.elements.token.value.trim());
}
