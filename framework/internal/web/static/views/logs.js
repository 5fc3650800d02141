// An attempt's log, as it is written.

import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { current, setQuery, withQuery } from '../lib/route.js';
import { choice, empty, filterBox, notice, toggle } from '../lib/widgets.js';
import { isOver, launched, taskName } from './attempts.js';
import { KEPT, LogReader } from './logreader.js';

const MAX_CHOICES = 500;

export function logsTab(app) {
  let reader;
  let following = true;
  let scrolled = 0;

  const stream = () => (current().query.stream === 'stderr' ? 'stderr' : 'stdout');

  function attempts(job) {
    const all = job.tasks.flatMap((task) => launched(task).map((attempt) => ({ task, attempt })));
    const chosen = all.find(({ attempt }) => attempt.id === current().query.task) ?? all.findLast(({ task }) => task === all[0].task);
    return { all, chosen };
  }

  async function load(job) {
    const attempt = attempts(job).chosen?.attempt;
    if (!attempt || attempt.state === 'staging' || !app.reads(job)) return; // its agent may have no sandbox yet
    if (reader?.task !== attempt.id || reader.stream !== stream()) reader = new LogReader(attempt.id, stream());
    await reader.read(isOver(attempt));
  }

  function events(job) {
    const { task, attempt } = attempts(job).chosen ?? {};
    if (!attempt || isOver(attempt) || !app.reads(job)) return undefined;
    return { topic: ['summary', 'logs'], job: `${job.id}@${job.run}`, experiment: task.experiment };
  }

  function follow(on) {
    if (on === following) return;
    following = on;
    app.draw();
  }

  // Only the reader scrolls up. The end may also move away because the log grew, or the window shrank.
  function onscroll({ target }) {
    const up = target.scrollTop < scrolled;
    scrolled = target.scrollTop;
    if (target.scrollHeight - target.scrollTop - target.clientHeight < 8) follow(true);
    else if (up) follow(false);
  }

  function output(attempt) {
    if (attempt.state === 'staging') return empty('The task is starting.');
    if (reader?.task !== attempt.id || reader.stream !== stream()) return empty('Reading…');
    const wanted = current().query.q?.toLowerCase() ?? '';
    const lines = reader.all.map((text, i) => ({ text, key: reader.dropped + i })).filter(({ text }) => text.toLowerCase().includes(wanted));
    return [
      reader.problem && h('div.body', notice('warn', reader.problem)),
      reader.started && h('pre.log', {
        key: `${reader.task} ${reader.stream}`, tabindex: 0, 'aria-label': 'Log',
        onscroll,
        drawn: (element) => following && element.scrollTo(0, element.scrollHeight),
      }, lines.length ? lines.map(({ text, key }) => h('span', { key }, `${text}\n`)) : h('span.muted', wanted ? 'No line matches.' : `Nothing on ${reader.stream}.`)),
      reader.lines.length >= KEPT && h('p.pager', `These are the last ${count(KEPT)} lines. tfmesos logs has them all.`),
    ];
  }

  function draw(job) {
    const { all, chosen } = attempts(job);
    if (!app.reads(job)) return h('section.panel', empty('Only the job’s owner, its team or an admin may read its logs.'));
    if (!chosen) return h('section.panel', empty('No task has been launched yet.'));
    const options = [...new Set([...all.slice(0, MAX_CHOICES), chosen])].map(({ task, attempt }) =>
      [attempt.id, `${taskName(task)}${task.earlier ? `, attempt ${attempt.attempt}` : ''}`]);
    return h('section.panel',
      h('header',
        choice('Task', options, chosen.attempt.id, (task) => setQuery({ task })),
        h('nav.chips', { 'aria-label': 'Stream' }, ['stdout', 'stderr'].map((name) =>
          h('a.literal', { href: withQuery({ stream: name }), 'aria-current': name === stream() }, name))),
        h('div.tools', toggle('Follow', following, follow), filterBox('Filter lines'))),
      output(chosen.attempt));
  }

  return { load, draw, events };
}
