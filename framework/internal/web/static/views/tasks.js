// A job's tasks, each attempt on a timeline, and the chosen attempt in full.

import { h } from '../lib/dom.js';
import { metric } from '../lib/format.js';
import { current, jobHref, withQuery } from '../lib/route.js';
import { empty, facts, pageOf, pager, panel, state, table, took } from '../lib/widgets.js';
import { launched, taskName } from './attempts.js';
import { devices } from './devices.js';
import { standingPanel } from './standing.js';
import { timeline, timelineLegend } from './timeline.js';

const PAGE = 20;

export function tasksTab(app) {
  const standing = standingPanel();

  function draw(job) {
    const tasks = pageOf(job.tasks, PAGE);
    const attempts = tasks.flatMap((task) => launched(task).map((attempt) => ({ task, attempt })));
    const chosen = attempts.find(({ attempt }) => attempt.id === current().query.task) ??
      attempts.find(({ task, attempt }) => attempt === task && task.state === 'failed') ??
      attempts.findLast(({ task }) => task === attempts[0].task);
    const metrics = Object.entries(job.metrics ?? {});
    return [
      standing.draw(),
      panel('Tasks', timelineLegend(), tasks.length ? taskTable(job, tasks, chosen) : empty('There are no tasks.'), pager(job.tasks.length, PAGE)),
      chosen && attemptPanel(job, chosen, app.reads(job)),
      metrics.length > 0 && panel('Metrics', null, h('div.body', facts(metrics.map(([name, value]) => [name, metric(value)])))),
    ];
  }
  return { load: standing.load, draw };
}

function taskTable(job, tasks, chosen) {
  const { axis, lane } = timeline(job, chosen?.attempt);
  const name = (task) => {
    const last = launched(task).at(-1);
    return last ? h('a', { href: withQuery({ task: last.id }), 'data-row': true, 'aria-current': task === chosen.task }, taskName(task)) : taskName(task);
  };
  return table('tasks', [
    { title: 'Task', cell: name },
    { title: 'State', cell: (task) => [state(task.cause === 'stopped' ? 'stopped' : task.state), task.healthy === false && h('span.bad', ' unhealthy')] },
    { title: 'Host', class: 'wide', cell: (task) => task.host },
    { title: 'GPUs', class: 'number wide', cell: (task) => task.gpus.length || '' },
    { title: 'Attempt', class: 'number wide', cell: (task) => task.attempt },
    { title: axis, class: 'lanes', cell: lane },
  ], tasks, (task) => (task.outdated ? task.id : taskName(task)));
}

// A port may well speak HTTP, as TensorBoard's and Jupyter's do. The two of a gang do not.
function endpoint({ name, address, protocol }) {
  const linked = address && protocol !== 'udp' && !name?.startsWith('tfmesos-');
  return h(linked ? 'a.spaced' : 'span.spaced', { href: linked && `http://${address}/`, target: '_blank', rel: 'noreferrer' }, [name !== 'default' && name, address].filter(Boolean).join(' '));
}

function attemptPanel(job, { task, attempt }, mayReadLogs) {
  const all = launched(task);
  return panel(`${taskName(task)}, attempt ${attempt.attempt}`,
    [
      all.length > 1 && h('nav.chips', { 'aria-label': 'Attempts' }, all.map((other) =>
        h('a', { href: withQuery({ task: other.id }), 'aria-current': other === attempt, title: other.state }, other.attempt))),
      mayReadLogs && h('a.button', { href: jobHref(job.id, { tab: 'logs', task: attempt.id }) }, 'Logs'),
    ],
    h('div.body.stack',
      facts([
        ['State', state(attempt.state)],
        ['Health', typeof attempt.healthy === 'boolean' && (attempt.healthy ? 'healthy' : `unhealthy: ${attempt.healthReason}`)],
        ['Host', attempt.host],
        ['Address', attempt.address],
        ['Ports', attempt.state === 'running' && attempt.endpoints ? attempt.endpoints.map(endpoint) : attempt.ports?.join(', ')],
        ['Starting took', attempt.startedAt && took(attempt.launchedAt, attempt.startedAt)],
        ['Ran for', took(attempt.startedAt, attempt.endedAt)],
        ['Exit code', attempt.exitCode !== null && `${attempt.exitCode} ${attempt.signal ?? ''}`],
        ['Cause', attempt.cause],
        ['Mesos task', h('code', attempt.id)],
      ]),
      attempt.reason && h('p', attempt.reason),
      attempt.message && h('pre.evidence', { tabindex: 0, 'aria-label': 'Evidence' }, attempt.message.trimEnd())),
    devices(attempt));
}
