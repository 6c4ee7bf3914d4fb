// Builds elements, and brings the page in line with them. A string is only ever a text node.

const SVG = "http://www.w3.org/2000/svg";
const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit"];

/** `h("a.quiet", {href}, "text")`. Attributes are optional, and false or empty children are dropped. */
export const h = (name, ...rest) => build((tag) => document.createElement(tag), name, rest);
export const svg = (name, ...rest) =>
  build((tag) => document.createElementNS(SVG, tag), name, rest);

function build(create, name, rest) {
  const [tag, ...classes] = name.split(".");
  const element = create(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(key)) element[key] = value;
    else if (isPresent(value)) element.setAttribute(key, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...rest.flat(Infinity).filter(isPresent));
  return element;
}

const isPresent = (value) =>
  value !== false && value !== null && value !== undefined && value !== "";

/** Changes only what differs, so that focus, scrolling and selected text outlast a refresh. */
export function patchChildren(shown, wanted) {
  const old = byKey(shown);
  const fresh = byKey(wanted);
  for (const [key, node] of old) if (!fresh.has(key)) node.remove();
  let next = shown.firstChild;
  for (const [key, node] of fresh) {
    const kept = old.get(key);
    if (kept) patch(kept, node);
    if (kept && kept === next) next = next.nextSibling;
    else shown.insertBefore(kept ?? node, next);
  }
}

/** A child is known by its tag and its `id` or `data-key`, and then by its turn among its like. */
function byKey(parent) {
  const turns = new Map();
  const keyed = (node) => {
    const key = `${node.nodeName} ${node.id || node.dataset?.key || ""}`;
    turns.set(key, (turns.get(key) ?? 0) + 1);
    return [`${turns.get(key)} ${key}`, node];
  };
  return new Map([...parent.childNodes].map(keyed));
}

function patch(shown, wanted) {
  if (shown.nodeType === Node.TEXT_NODE) {
    if (shown.data !== wanted.data) shown.data = wanted.data;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  for (const name of HANDLERS) shown[name] = wanted[name];
  const { value } = wanted;
  patchChildren(shown, wanted);
  // What is being typed is ahead of the page, so it is left alone.
  if (shown.matches("select, [type=search]:not(:focus)") && shown.value !== value)
    shown.value = value;
}
