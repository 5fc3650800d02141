// The cluster at a glance: counts, the GPU map and the queue.

import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, plural } from '../lib/format.js';
import { current, href } from '../lib/route.js';
import { empty, filterBox, pageQuery, pager, panel } from '../lib/widgets.js';
import { gpuMap } from './gpumap.js';
import { COLUMNS, jobTable } from './jobtable.js';

const AGENTS = 120;
const JOBS = 8;

export function clusterView(app) {
  const map = gpuMap(app);
  let agents, queue, running;

  return {
    title: 'Cluster',
    async load() {
      [agents, queue, running] = await Promise.all([
        get('summary/agents', { q: current().query.q, ...pageQuery(AGENTS) }),
        get('summary/jobs', { state: 'waiting', limit: JOBS }),
        get('summary/jobs', { state: 'running', limit: JOBS }),
      ]);
    },
    draw: () => agents && app.summary && [
      figures(app.summary),
      panel('GPUs', filterBox('Host, job, owner or UUID'),
        agents.total ? map(agents) : empty(current().query.q ? 'No agent matches.' : 'No agent has joined yet.'),
        pager(agents.total, AGENTS)),
      someJobs('Queue', 'waiting', queue, 'No job is waiting.'),
      someJobs('Running', 'running', running, 'No job is running.'),
    ],
  };
}

function figures({ gpus, agents, jobs, tasks, waiting, queuedGpus }) {
  const figure = (label, value, detail, to, tone) =>
    h(to ? 'a' : 'div', { href: to }, h('span.label', label), h('strong', count(value)), h('span.muted', { class: tone }, detail));
  return h('section.figures', { 'aria-label': 'Summary' },
    figure('GPUs free', gpus.free, `of ${count(gpus.total)} on ${plural(agents, 'agent')}`),
    figure('GPUs held', gpus.held, gpus.idle ? `${count(gpus.idle)} idle` : `${Math.round((100 * gpus.held) / (gpus.total || 1))}% of all`, null, gpus.idle && 'warn'),
    figure('Unavailable', gpus.unavailable, 'faulty, drained or locked'),
    figure('Running', jobs.running, plural(tasks.running ?? 0, 'task'), href('/jobs', { state: 'running' })),
    figure('Waiting', waiting, `for ${plural(queuedGpus, 'GPU')}`, href('/jobs', { state: 'waiting' })),
    figure('Failed', jobs.failed, `${count(jobs.succeeded)} succeeded`, href('/jobs', { state: 'failed' })));
}

function someJobs(title, state, page, none) {
  return panel(title, page.total > page.jobs.length && h('a', { href: href('/jobs', { state }) }, `All ${count(page.total)}`),
    page.total ? jobTable(page.jobs, COLUMNS[state]) : empty(none));
}
