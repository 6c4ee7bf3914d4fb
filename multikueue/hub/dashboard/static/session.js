// The bearer token. It lasts as long as the tab, and a new tab gets it from one that is open.

const KEY = "multikueue.token";
const tabs = new BroadcastChannel(KEY);
let changed;

/** Why the last token was given up, if the hub refused it. */
export let refusal = "";

export const token = () => sessionStorage.getItem(KEY);

export function startSession(onChange) {
  changed = onChange;
  tabs.onmessage = ({ data }) => {
    if (data.wanted && token()) tabs.postMessage({ offered: token() });
    if (data.offered && !token()) signIn(data.offered);
    if (data.ended && data.ended === token()) forget("");
  };
  if (!token()) tabs.postMessage({ wanted: true });
}

/** From the link that `multikueue dashboard` prints. A fragment is never sent to a server. */
export function takeTokenFromLink() {
  const [, given] = location.hash.match(/^#token=([\w-]+)$/) ?? [];
  if (!given) return;
  history.replaceState(null, "", "#/");
  signIn(given);
}

export function signIn(given) {
  refusal = "";
  sessionStorage.setItem(KEY, given);
  changed();
}

export function signOut() {
  tabs.postMessage({ ended: token() });
  forget("");
}

export function forget(why) {
  refusal = why;
  sessionStorage.removeItem(KEY);
  changed();
}
