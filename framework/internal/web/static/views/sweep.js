// A sweep's experiments, as a plot and as a table.

import { download } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { metric } from '../lib/format.js';
import { current, jobHref, setQuery } from '../lib/route.js';
import { choice, empty, pageOf, pager, panel, state, table, took } from '../lib/widgets.js';
import { launched } from './attempts.js';
import { plot } from './plot.js';
import { columnsOf, numberOf, secondsOf, sorted } from './results.js';

const PAGE = 50;
const INDEX = { id: 'index', name: '#', of: (e) => e.index };
const STATE = { id: 'state', name: 'State', of: (e) => e.state };
const TIME = { id: 'time', name: 'Ran for', of: secondsOf };

export function sweepTab(app) {
  let last; // a sweep may have thousands of experiments, so what has not changed is not drawn again

  function draw(job) {
    const live = job.experiments.some((e) => e.state === 'running');
    if (last?.job !== job || last.place !== `${location.hash} ${innerWidth}`) {
      last = { job, place: `${location.hash} ${innerWidth}`, plot: plotPanel(job) };
    }
    if (live || !last.table) last.table = tablePanel(job, app);
    return [last.plot, last.table];
  }
  return { draw };
}

function plotPanel(job) {
  const { params, metrics } = columnsOf(job);
  const { query } = current();
  const ys = metrics.filter((m) => job.experiments.some((e) => numberOf(m.of(e)) !== null));
  if (!ys.length) {
    return panel('Plot', null, empty('There is nothing to plot until an experiment ends with numbers in ', h('code', '$TFMESOS_OUTPUT_DIR/metrics.json'), '.'));
  }
  const kinds = (column) => new Set(job.experiments.map(column.of)).size;
  const varied = params.toSorted((a, b) => kinds(b) - kinds(a));
  const xs = [...varied, { ...INDEX, name: 'experiment' }, ...ys];
  const y = ys.find((c) => c.id === query.y) ?? ys.find((c) => /loss/i.test(c.name)) ?? ys[0];
  const x = xs.find((c) => c.id === query.x) ?? xs[0];
  const groups = [...varied.filter((c) => c.id !== x.id && kinds(c) > 1 && kinds(c) <= 8), { id: 'none', name: 'nothing', of: () => '' }];
  const group = groups.find((c) => c.id === query.by) ?? groups[0];
  const pick = (label, field, columns, chosen) => choice(label, columns.map((c) => [c.id, c.name]), chosen.id, (id) => setQuery({ [field]: id }));
  return panel('Plot', [pick('Show', 'y', ys, y), pick('against', 'x', xs, x), groups.length > 1 && pick('colour by', 'by', groups, group)],
    plot(job.experiments, x, y, group));
}

function tablePanel(job, app) {
  const { params, metrics } = columnsOf(job);
  const { sort = INDEX.id } = current().query;
  const descending = sort.startsWith('-');
  const by = [STATE, TIME, ...params, ...metrics].find((c) => c.id === sort.replace(/^-/, '')) ?? INDEX;
  const experiments = sorted(job.experiments, by.of, descending);

  const column = (c, kind, cell) => ({
    cell, class: kind, sort: c === by ? (descending ? 'descending' : 'ascending') : null,
    title: h('button.sort', { onclick: () => setQuery({ sort: c === by && !descending ? `-${c.id}` : c.id, page: '' }) }, c.name),
  });
  const values = (kind) => (c) => {
    const numeric = job.experiments.some((e) => numberOf(c.of(e)) !== null);
    return column(c, `${kind}${numeric ? ' number' : ''}`, (e) => h('span', { title: c.of(e) }, metric(c.of(e))));
  };
  const firstTasks = new Map(job.tasks.toReversed().map((task) => [task.experiment, task]));
  const number = (e) => {
    const attempt = app.reads(job) && firstTasks.has(e.index) && launched(firstTasks.get(e.index)).at(-1);
    return attempt ? h('a', { href: jobHref(job.id, { tab: 'logs', task: attempt.id }), 'data-row': true, title: 'Its log' }, e.index) : e.index;
  };
  async function save() {
    const query = { run: job.run, sort: `${descending ? '-' : ''}${by.id}` };
    await download(`${job.id.slice(1).replaceAll('/', '_')}.csv`, `results${job.id}`, query).catch((error) => { app.trouble = error.message; });
    app.draw();
  }
  return panel('Experiments', h('button', { id: 'csv', onclick: save }, 'Download CSV'),
    table('results', [
      column(INDEX, 'number', number),
      column(STATE, '', (e) => state(e.state)),
      ...params.map(values('param')),
      ...metrics.map(values('metric')),
      column(TIME, 'number', (e) => took(e.startedAt, e.endedAt)),
      { title: 'Reason', class: 'reason', cell: (e) => h('span', { title: e.reason }, e.reason) },
    ], pageOf(experiments, PAGE), (e) => e.index),
    pager(experiments.length, PAGE));
}
