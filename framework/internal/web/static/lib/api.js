// Requests to the server, with the user's token.

const TOKEN = 'tfmesos.token';
let skew = 0;

/** The server's time, which a laptop's clock may be minutes from. */
export const now = () => Date.now() + skew;

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

export function setToken(token) {
  if (token) sessionStorage.setItem(TOKEN, token);
  else sessionStorage.removeItem(TOKEN);
}

/** Returns the response. It throws an Error whose status is the HTTP one, or 0 if there was no answer. */
export async function request(method, route, query = {}, body = undefined, signal = AbortSignal.timeout(60_000)) {
  const headers = body === undefined ? {} : { 'Content-Type': 'application/json' };
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(TOKEN)}`;
  const search = new URLSearchParams(Object.entries(query)
    .flatMap(([name, values]) => [values].flat().filter((value) => (value ?? '') !== '').map((value) => [name, value])));
  // The address is relative, so that a proxy may serve the page under a prefix.
  const url = `v1/${route.split('/').map(encodeURIComponent).join('/')}?${search}`;
  let response;
  try {
    response = await fetch(url, { method, headers, body, cache: 'no-store', signal });
  } catch {
    throw Object.assign(new Error('the server does not answer'), { status: 0 });
  }
  const ahead = Date.parse(response.headers.get('Date')) - Date.now();
  skew = Math.abs(ahead) > 5000 ? ahead : 0; // the header has whole seconds only
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({ error: `the server answered ${response.status}` }));
  throw Object.assign(new Error(refusal.error), { status: response.status, problems: refusal.problems });
}

export const call = async (...args) => (await request(...args)).json();

export const get = (route, query) => call('GET', route, query);

/** Saves an answer as a file. A plain link would not carry the token. */
export async function download(name, route, query) {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(await (await request('GET', route, query)).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
