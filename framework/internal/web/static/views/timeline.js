// Each task's attempts as bars on one axis, from the job's submission to its end or now.

import { now } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { duration, moment } from '../lib/format.js';
import { withQuery } from '../lib/route.js';
import { launched } from './attempts.js';

export const timelineLegend = () => h('ul.legend.wide',
  [['queued', 'waiting'], ['staging', 'starting'], ['running', 'running'], ['finished', 'finished'], ['failed', 'failed']].map(([state, text]) =>
    h('li', h('span.span', { 'data-state': state }), text)));

export function timeline(job, chosen) {
  const start = Date.parse(job.submittedAt);
  const end = Math.max(job.endedAt ? Date.parse(job.endedAt) : now(), start + 1);
  const at = (time) => (time ? Math.min(Date.parse(time), end) : end);
  const percent = (ms) => `${(100 * ms) / (end - start)}%`;

  function span(state, from, to, what, attempt) {
    return h('a.span', {
      'data-state': state, href: attempt && withQuery({ task: attempt.id }), tabindex: attempt && -1, class: attempt && attempt === chosen && 'chosen',
      title: `${what}: ${duration(at(to) - at(from))} from ${moment(from)}`,
      vars: { from: percent(at(from) - start), length: percent(at(to) - at(from)) },
    });
  }

  function lane(task) {
    const spans = [];
    let waitingSince = job.submittedAt;
    for (const attempt of launched(task)) {
      const { launchedAt, startedAt, endedAt, state } = attempt;
      const name = `Attempt ${attempt.attempt} on ${attempt.host}`;
      spans.push(span('queued', waitingSince, launchedAt, 'Waiting'));
      if (startedAt || !endedAt) spans.push(span('staging', launchedAt, startedAt, `${name}, starting`, attempt));
      if (startedAt || endedAt) spans.push(span(state, startedAt ?? launchedAt, endedAt, `${name}, ${state}`, attempt));
      waitingSince = endedAt;
    }
    if (!task.id && waitingSince) spans.push(span('queued', waitingSince, null, 'Waiting'));
    return h('div.lane', spans);
  }

  return { lane, axis: h('div.axis', h('span', 'Timeline'), h('span', duration(end - start))) };
}
