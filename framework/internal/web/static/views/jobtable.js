// Jobs as rows.

import { h } from '../lib/dom.js';
import { count, plural, sum } from '../lib/format.js';
import { href, jobHref } from '../lib/route.js';
import { ago, state, table, tag, took } from '../lib/widgets.js';

export function jobTable(jobs) {
  return table('jobs', [
    { title: 'Job', class: 'id', cell: name },
    { title: 'State', class: 'status', cell: (job) => state(job.state) },
    jobs.some((job) => job.owner) &&
      { title: 'Owner', class: 'owner', cell: (job) => job.owner && h('a.plain', { href: href('/jobs', { owner: job.owner }) }, job.owner) },
    { title: 'Tasks done', class: 'done', cell: progress },
    { title: 'GPUs', class: 'number gpus', cell: gpus },
    { title: 'Submitted', class: 'number when', cell: (job) => ago(job.submittedAt) },
    { title: 'Ran for', class: 'number took', cell: (job) => took(job.startedAt, job.endedAt) },
    { title: 'Reason', class: 'reason', cell: (job) => h('span', { title: job.reason }, job.reason) },
  ].filter(Boolean), jobs, (job) => job.id);
}

const name = (job) => h('div.named',
  h('a', { href: jobHref(job.id), 'data-row': true, title: job.id }, job.id),
  job.experiments && tag('sweep', '', plural(job.experiments, 'experiment')),
  job.priority && tag(`p${job.priority}`, '', `Priority ${job.priority}`));

function progress({ tasks }) {
  const all = sum(Object.values(tasks));
  const share = (...states) => `${(100 * sum(states.map((s) => tasks[s] ?? 0))) / (all || 1)}%`;
  return h('span.progress', { title: Object.entries(tasks).map(([s, n]) => `${count(n)} ${s}`).join(', ') },
    h('span.meter', [['finished'], ['failed', 'lost'], ['running', 'starting', 'staging']].map((states) =>
      h('i', { 'data-state': states[0], vars: { share: share(...states) } }))),
    `${count(tasks.finished ?? 0)}/${count(all)}`);
}

function gpus(job) {
  return [
    job.heldGpus > 0 && h('span', { title: job.simulated ? 'Held, and simulated' : 'Held' }, count(job.heldGpus), job.simulated && h('span.sim', ' sim')),
    job.queuedGpus > 0 && h('span.muted', { title: 'Waited for' }, ` +${count(job.queuedGpus)}`),
  ];
}
