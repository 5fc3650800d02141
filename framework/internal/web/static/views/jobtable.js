// Jobs as rows.

import { h } from '../lib/dom.js';
import { count, plural, sum } from '../lib/format.js';
import { href, jobHref } from '../lib/route.js';
import { ago, state, table, tag, took } from '../lib/widgets.js';

const JOB = { title: 'Job', class: 'id', cell: name };
const STATE = { title: 'State', class: 'status', cell: (job) => state(job.state) };
const OWNER = { title: 'Owner', class: 'owner', cell: (job) => job.owner && h('a.plain', { href: href('/jobs', { owner: job.owner }) }, job.owner) };
const DONE = { title: 'Tasks done', class: 'done', cell: progress };
const GPUS = { title: 'GPUs', class: 'number gpus', cell: gpus };
const SUBMITTED = { title: 'Submitted', class: 'number when', cell: (job) => ago(job.submittedAt) };
const RAN = { title: 'Ran for', class: 'number took', cell: (job) => took(job.startedAt, job.endedAt) };
const REASON = { title: 'Reason', class: 'reason', cell: (job) => h('span', { title: job.reason }, job.reason) };

/** The columns of each list. The queue leaves its reasons the most room. */
export const COLUMNS = {
  all: [JOB, STATE, OWNER, GPUS, SUBMITTED, RAN, DONE, REASON],
  waiting: [JOB, OWNER, GPUS, SUBMITTED, REASON],
  running: [JOB, OWNER, GPUS, SUBMITTED, RAN, DONE, REASON],
};

export function jobTable(jobs, columns) {
  return table('jobs', columns.filter((column) => column !== OWNER || jobs.some((job) => job.owner)), jobs, (job) => job.id);
}

function name(job) {
  return h('div.named',
    h('a', { href: jobHref(job.id), 'data-row': true, title: job.id }, job.id),
    job.experiments && tag('sweep', '', plural(job.experiments, 'experiment')),
    job.priority && tag(`p${job.priority}`, '', `Priority ${job.priority}`));
}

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
    job.queuedGpus > 0 && h('span.muted', { title: 'Waited for' }, `${job.heldGpus ? ' +' : 'wants '}${count(job.queuedGpus)}`),
  ];
}
