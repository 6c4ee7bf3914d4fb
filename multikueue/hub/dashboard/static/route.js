// What is shown is all in the URL's fragment, as in `#/jobs?state=Waiting`.

export function currentRoute() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  const steps = path.split("/").filter(Boolean);
  return {
    path: `/${steps.join("/")}`,
    steps,
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

/** `path` with those of `query` that have a value. */
export function withQuery(path, query = {}) {
  const text = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return text ? `${path}?${text}` : path;
}

export const linkTo = (path, query) => `#${withQuery(path, query)}`;

/** A link to this view, with some of its query changed. */
export function linkWith(changes) {
  const { path, query } = currentRoute();
  return linkTo(path, { ...query, ...changes });
}
