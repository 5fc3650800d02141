// What surrounds every view: the bar at the top, news of the connection, and the list of keys.

import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { KEYS } from '../lib/keys.js';
import { toggleTheme } from '../lib/theme.js';
import { dialog, dismiss, notice, tag } from '../lib/widgets.js';

let showingKeys = false;

export function frame(app, path, content) {
  const showKeys = (show) => () => {
    showingKeys = show;
    app.draw();
  };
  const offline = app.summary?.offline;
  return [
    h('header.top', h('div.bar',
      h('a.brand', { href: '#/' }, h('img', { src: 'ui/icon.svg', alt: '', width: 16, height: 16 }), 'tfmesos'),
      app.identity?.role && navigation(path),
      h('div.tools',
        simulation(app.summary?.gpus),
        app.summary && h('span.state', { 'data-state': app.trouble || offline ? 'unreachable' : 'live' }, app.trouble ? 'stale' : offline ? 'no master' : 'live'),
        app.identity?.tokens && app.identity.role &&
          h('button.quiet', { id: 'sign-out', onclick: () => app.signIn(''), title: `Role: ${app.identity.role}` }, 'Sign out', h('span.wide', `\u00a0${app.identity.user}`)),
        h('button.quiet', { 'data-key': 't', onclick: toggleTheme, 'aria-label': 'Light or dark', title: 'Light or dark' }, h('span.half')),
        h('button.quiet.wide', { 'data-key': '?', onclick: showKeys(true), 'aria-label': 'Keys', title: 'Keys' }, '?')))),
    h('main', { key: path },
      app.trouble && notice('bad', `Not up to date: ${app.trouble}. Trying again.`),
      offline && notice('warn', `The scheduler is not connected to Mesos, so nothing new can start: ${offline}`),
      content),
    showingKeys ? dialog('Keys', showKeys(false),
      h('dl.keys', KEYS.map(([keys, what]) => [h('dt', keys.split(' ').map((key) => h('kbd', key))), h('dd', what)])),
      h('footer', h('button', { onclick: dismiss }, 'Close'))) : '',
  ];
}

function navigation(path) {
  const here = ['/jobs', '/submit'].find((start) => path.startsWith(start)) ?? '/';
  return h('nav.tabs', { 'aria-label': 'Views' }, [['/', 'Cluster'], ['/jobs', 'Jobs'], ['/submit', 'Submit']].map(([to, name], i) =>
    h('a', { href: `#${to}`, 'data-key': i + 1, 'aria-current': to === here ? 'page' : null }, name)));
}

function simulation(gpus) {
  if (!gpus?.simulated) return null;
  return tag(gpus.simulated === gpus.total ? 'simulated GPUs' : `${count(gpus.simulated)} of ${count(gpus.total)} GPUs simulated`, 'sim');
}
