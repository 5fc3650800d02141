// Chooses the view, and keeps it up to date.
//
// A view is made by a function of the app and the route, and has a title, load() and draw(). It is loaded again when
// the server says that something has changed; its events(), if any, adds to the query of that stream.
// It lasts for as long as the route's path stays the same.

import { get, setToken } from './lib/api.js';
import { patch } from './lib/dom.js';
import { listener } from './lib/events.js';
import { listenForKeys } from './lib/keys.js';
import { refresher } from './lib/refresh.js';
import { current } from './lib/route.js';
import { applyTheme } from './lib/theme.js';
import { clusterView } from './views/cluster.js';
import { frame } from './views/frame.js';
import { jobView } from './views/job.js';
import { jobsView } from './views/jobs.js';
import { signInView } from './views/signin.js';
import { submitView } from './views/submit.js';

let view, viewKey;
const refresh = refresher(load);
const listen = listener(refresh.soon);

const app = {
  identity: null,
  summary: null,
  /** Why the last update failed. */
  trouble: '',
  draw,
  refresh: refresh.now,
  mayChange: () => app.identity.role !== 'read-only',
  manages: (job) => app.identity.role === 'admin' || job.owner === app.identity.user || (app.identity.teams ?? []).includes(job.team),
  reads: (job) => app.manages(job) || job.shared === true,
  signIn(token) {
    setToken(token);
    forget(true);
    app.refresh();
  },
};

/** Drops what the last token gave. Unchecked says that the server has not seen the present one. */
function forget(unchecked) {
  app.identity = { tokens: true, user: '', role: '', unchecked };
  app.summary = null;
  listen();
}

function makeView(path) {
  if (path.startsWith('/jobs/')) return jobView(app, path.slice('/jobs'.length));
  if (path === '/jobs') return jobsView(app);
  return path === '/submit' ? submitView(app) : clusterView(app);
}

function chooseView() {
  if (!app.identity || (!app.identity.role && !app.identity.tokens)) return; // where no token is asked for, none would help
  const key = app.identity.role ? current().path : 'sign in';
  if (key === viewKey) return;
  view = app.identity.role ? makeView(key) : signInView(app);
  viewKey = key;
  scrollTo(0, 0);
}

async function load() {
  const before = app.identity;
  try {
    if (!before || before.unchecked) {
      const session = await get('session');
      if (app.identity !== before) return; // another token has been given since
      app.identity = session;
    }
    chooseView();
    if (app.identity.role) [app.summary] = await Promise.all([get('summary'), view.load()]);
    else if (!app.identity.tokens) await get('summary'); // its refusal says why
    app.trouble = '';
    listen(app.identity.role && !document.hidden ? { topic: 'summary', ...view.events?.() } : undefined);
  } catch (error) {
    if (error.status === undefined) throw error;
    if (error.status === 401) forget(false);
    else app.trouble = error.message;
    if (app.trouble) refresh.soon();
  }
  draw();
}

function draw() {
  chooseView();
  document.title = view ? `${view.title} · tfmesos` : 'tfmesos';
  patch(document.getElementById('app'), frame(app, viewKey, view?.draw()));
}

applyTheme();
listenForKeys();
addEventListener('hashchange', () => {
  draw();
  app.refresh();
});
// A browser allows a server few connections, so a hidden tab gives its own up.
document.addEventListener('visibilitychange', () => (document.hidden ? listen() : app.refresh()));
setInterval(() => document.hidden || draw(), 1000); // for the times that it shows
app.refresh();
