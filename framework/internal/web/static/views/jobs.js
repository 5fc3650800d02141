// All jobs, a page at a time. The server does the filtering.

import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, sum } from '../lib/format.js';
import { current, withQuery } from '../lib/route.js';
import { empty, filterBox, pageQuery, pager } from '../lib/widgets.js';
import { COLUMNS, jobTable } from './jobtable.js';

const PAGE = 50;
const STATES = ['waiting', 'running', 'succeeded', 'failed', 'killed'];

export function jobsView(app) {
  const chosen = () => STATES.find((state) => state === current().query.state) ?? '';
  let page;

  function states() {
    const counts = { ...app.summary.jobs, waiting: app.summary.waiting, '': sum(Object.values(app.summary.jobs)) };
    return h('nav.chips', { 'aria-label': 'State' }, ['', ...STATES].map((state) =>
      h('a', { href: withQuery({ state, page: '' }), 'aria-current': state === chosen() }, state || 'all', h('span.muted', count(counts[state])))));
  }

  function owners() {
    const { owner } = current().query;
    if (owner) return h('a.button', { href: withQuery({ owner: '', page: '' }), title: 'Show everyone’s' }, `Owner: ${owner} ×`);
    return app.identity.user && h('a.button', { href: withQuery({ owner: app.identity.user, page: '' }) }, 'Only mine');
  }

  function nothing() {
    if (sum(Object.values(app.summary.jobs))) return empty('No job matches.');
    return empty('There are no jobs yet. ', h('a', { href: '#/submit' }, 'Submit one'), ', here or with ', h('code', 'tfmesos submit'), '.');
  }

  return {
    title: 'Jobs',
    async load() {
      const { q, owner } = current().query;
      page = await get('summary/jobs', { state: chosen(), q, owner, ...pageQuery(PAGE) });
    },
    draw: () => app.summary && h('section.panel',
      h('header', states(), h('div.tools', owners(), filterBox('Job or owner'))),
      page && [page.jobs.length ? jobTable(page.jobs, COLUMNS.all) : nothing(), pager(page.total, PAGE)]),
  };
}
