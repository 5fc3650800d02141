// The address after # says what the page shows, so that any view can be linked to.

export function current() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { path: path || '/', query: Object.fromEntries(new URLSearchParams(query)) };
}

export function href(path, query = {}) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return `#${path}${search && `?${search}`}`;
}

export const jobHref = (id, query) => href(`/jobs${id}`, query);

/** The current address with some of its query changed. */
export const withQuery = (changes) => href(current().path, { ...current().query, ...changes });

/** Changes the query without a new entry in the history. */
export function setQuery(changes) {
  history.replaceState(null, '', withQuery(changes));
  dispatchEvent(new Event('hashchange'));
}

export const pageNumber = () => Math.min(1e6, Math.max(1, parseInt(current().query.page, 10) || 1));
