// One column against another, with a point for each experiment.

import { h } from '../lib/dom.js';
import { metric, plural } from '../lib/format.js';
import { empty } from '../lib/widgets.js';
import { HUES } from './hues.js';
import { numberOf } from './results.js';
import { scale } from './scale.js';

const CROWD = 300;

const percent = (share) => `${(100 * share).toFixed(2)}%`;

export function plot(experiments, x, y, group) {
  const points = experiments.filter((e) => numberOf(y.of(e)) !== null && x.of(e) !== undefined);
  if (!points.length) return empty(`No experiment has both ${x.name} and ${y.name}.`);
  const across = scale(points.map(x.of), innerWidth < 700 ? 4 : 10);
  const up = scale(points.map(y.of), 7);
  const groups = [...new Set(experiments.map(group.of))];
  const hue = (name) => HUES[groups.indexOf(name) % HUES.length];
  const left = experiments.length - points.length;
  const spot = (e) => [across.at(x.of(e)), 1 - up.at(y.of(e))];

  // A group's points are joined where they form a curve: one for each value of a numeric parameter.
  function trend(name) {
    const own = points.filter((e) => group.of(e) === name);
    const spots = own.map(spot).sort((a, b) => a[0] - b[0]);
    const curve = x.id.startsWith('params.') && own.every((e) => numberOf(x.of(e)) !== null) && new Set(spots.map(([at]) => at)).size === own.length;
    return curve && spots.slice(1).map(([x2, y2], i) =>
      h('line.trend', { x1: percent(spots[i][0]), y1: percent(spots[i][1]), x2: percent(x2), y2: percent(y2), vars: { hue: hue(name) } }));
  }

  // Positions are percentages, so the plot fits any width and its text keeps its size.
  return h('figure.plot',
    h('svg', { role: 'img', 'aria-label': `${y.name} against ${x.name}; the table has the values` },
      up.ticks.map(([at, label]) => [
        h('line', { x1: 0, x2: '100%', y1: percent(1 - at), y2: percent(1 - at) }),
        h('text.y', { x: -8, y: percent(1 - at) }, label),
      ]),
      across.ticks.map(([at, label]) => [
        h('line', { x1: percent(at), x2: percent(at), y1: 0, y2: '100%' }),
        h('text.x', { x: percent(at), y: '100%', dy: 16 }, label),
      ]),
      points.length <= CROWD && groups.map(trend),
      points.map((e) => h('circle', {
        key: e.index, cx: percent(spot(e)[0]), cy: percent(spot(e)[1]), r: points.length > CROWD ? 2 : 4.5, vars: { hue: hue(group.of(e)) },
      }, h('title', `#${e.index}: ${y.name} ${metric(y.of(e))}, ${Object.entries(e.params).map((param) => param.join('=')).join(', ')}`)))),
    h('figcaption',
      h('span', `${y.name}${up.log ? ' (log scale)' : ''} against ${x.name}${across.log ? ' (log scale)' : ''}`, left > 0 && `; no value for ${plural(left, 'experiment')}`),
      groups.length > 1 && h('ul.legend', groups.map((name) => h('li', h('span.dot', { vars: { hue: hue(name) } }), `${group.name}=${name ?? ''}`)))));
}
