// One job: what it is, what can be done to it, and a tab for its tasks, logs or experiments.

import { call, get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { plural, size } from '../lib/format.js';
import { current, jobHref } from '../lib/route.js';
import { ago, dialog, dismiss, empty, facts, notice, simulated, state, took } from '../lib/widgets.js';
import { logsTab } from './logs.js';
import { sweepTab } from './sweep.js';
import { tasksTab } from './tasks.js';

// Samples of GPU use change a job without a new revision, so a small one that holds GPUs is fetched each time.
const SMALL = 200;

export function jobView(app, id) {
  const tabs = { overview: tasksTab(app), logs: logsTab(app), experiments: sweepTab(app) };
  let row, job, missing, confirming, refusal;

  const tabNames = () => (job.experiments ? ['experiments', 'overview', 'logs'] : ['overview', 'logs']);
  const tabName = () => tabNames().find((name) => name === current().query.tab) ?? tabNames()[0];
  const ended = () => !['queued', 'running'].includes(job.state);

  async function load() {
    const [fresh] = (await get('summary/jobs', { id })).jobs;
    missing = !fresh;
    if (missing) return;
    const same = row && ['run', 'revision', 'state', 'reason'].every((field) => row[field] === fresh[field]);
    if (!same || (fresh.heldGpus && job.tasks.length <= SMALL)) [job] = (await get(`jobs${id}`)).jobs;
    row = fresh;
    await tabs[tabName()].load?.(job);
  }

  async function act(...request) {
    refusal = await call(...request).then(() => '', (error) => error.message);
    app.refresh();
  }

  const confirm = (show) => () => {
    confirming = show;
    app.draw();
  };

  function actions() {
    if (!app.mayChange() || !app.manages(job)) return null;
    const retriable = (job.experiments ?? [job]).filter((run) => run.state === 'failed' || run.state === 'killed').length;
    return [
      retriable > 0 && h('button', { key: 'retry', 'data-key': 'r', onclick: () => act('POST', `retries${id}`, {}, '{}') },
        job.experiments ? `Retry ${plural(retriable, 'experiment')}` : 'Retry'),
      !ended() && h('button.danger', { key: 'kill', 'data-key': 'x', onclick: confirm(true) }, 'Kill'),
    ];
  }

  function confirmation() {
    const kill = (event) => {
      dismiss(event);
      act('DELETE', `jobs${id}`);
    };
    return dialog(`Kill ${id}?`, confirm(false),
      h('p', 'Its tasks are stopped, and those that wait never start. Its output folder stays.'),
      h('footer', h('button', { onclick: dismiss }, 'Cancel'), h('button.danger', { onclick: kill }, 'Kill the job')));
  }

  const about = () => facts([
    ['Owner', job.owner],
    ['Priority', job.priority],
    ['Service', job.service && `${job.service.ready} of ${job.service.instances} ready${job.service.deploying ? ', deploying' : ''}`],
    ['Submitted', ago(job.submittedAt)],
    [row.startedAt ? 'Started after' : 'Waiting for', (row.startedAt || !ended()) && took(job.submittedAt, row.startedAt)],
    ['Ran for', took(row.startedAt, job.endedAt)],
    ...row.roles.map((role) => [`${role.instances} × ${role.name}`, size(role)]),
    ['Image', [...new Set(row.roles.map((role) => role.image).filter(Boolean))].join(', ')],
    ['Depends on', job.dependencies?.map((other) => h('a.spaced', { href: jobHref(other) }, other))],
    ['Labels', Object.entries(job.labels ?? {}).map((label) => label.join('=')).join(', ')],
    ['Output', job.outputDir && h('code', job.outputDir)],
  ]);

  function draw() {
    if (missing) return h('section.panel', empty(`There is no job ${id}. `, h('a', { href: '#/jobs' }, 'See all jobs'), '.'));
    return row && [
      h('header.title', h('div.name', h('h1', job.id), state(job.state), row.simulated && simulated()), h('div.tools', actions())),
      refusal && notice('bad', refusal),
      job.reason && notice({ failed: 'bad', queued: 'warn' }[job.state], job.reason),
      about(),
      h('nav.tabs', { 'aria-label': 'Parts of the job' }, tabNames().map((name) =>
        h('a', { href: jobHref(id, { tab: name }), 'data-key': name[0], 'aria-current': name === tabName() ? 'page' : null }, name))),
      h('div.stack', { key: tabName() }, tabs[tabName()].draw(job)),
      confirming && confirmation(),
    ];
  }

  return { title: id, load, draw, events: () => (job && !missing ? tabs[tabName()].events?.(job) : undefined) };
}
