// Where a waiting job stands in the queue, and which agents were turned down for what.

import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, plural } from '../lib/format.js';
import { facts, panel, table } from '../lib/widgets.js';

// The server walks its whole queue to answer, so this is asked less often than the rest.
const PERIOD = 10_000;

export function standingPanel() {
  let standing, askedAt, reason;

  async function load(job) {
    if (!job.tasks.some((task) => task.state === 'queued')) {
      standing = null;
    } else if (!standing || job.reason !== reason || performance.now() - askedAt > PERIOD) {
      standing = await get(`why${job.id}`);
      [askedAt, reason] = [performance.now(), job.reason];
    }
  }

  const draw = () => standing?.position > 0 && panel('In the queue', null,
    h('div.body', facts([
      ['Position', `${count(standing.position)} of ${count(standing.waiting)}`],
      ['Owner’s GPUs', standing.owner && `${count(standing.ownerGpus)}${standing.ownerLimit === undefined ? '' : ` of at most ${count(standing.ownerLimit)}`}`],
      ['Room is reserved on', standing.heldOn.join(', ')],
      ...standing.roles.map((role) => [`Each ${role.role} needs`, `${role.needs}; ${plural(role.fitting, 'agent')} had room`]),
    ])),
    rejections(standing.roles));

  return { load, draw };
}

function rejections(roles) {
  const rows = roles.flatMap(({ role, turnedDown }) => turnedDown.map((rejection) => ({ role, ...rejection })));
  return rows.length > 0 && table('rejections', [
    roles.length > 1 && { title: 'Role', cell: (r) => r.role },
    { title: 'Turned down for', cell: (r) => r.reason },
    { title: 'Agents', class: 'number', cell: (r) => count(r.agents) },
    { title: 'The closest', class: 'detail', cell: (r) => [r.host, h('span.muted', `: ${r.detail}`)] },
  ].filter(Boolean), rows, (r) => `${r.role} ${r.reason}`);
}
