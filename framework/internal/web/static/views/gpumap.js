// Every GPU as a cell: coloured by its job's owner, or by its job where there are no owners.

import { h } from '../lib/dom.js';
import { count, memory } from '../lib/format.js';
import { moveOverGrid } from '../lib/keys.js';
import { jobHref } from '../lib/route.js';
import { facts, simulated, tag, use } from '../lib/widgets.js';
import { huesFor } from './hues.js';

// With more agents than this, cells are too small for words.
const ROOMY = 12;
const LEGEND = 12;

const holder = (gpu, owners) => gpu.job && (owners[gpu.job] ?? gpu.job);
const cellKey = (agent, gpu) => `${agent.id} ${gpu.id}`;

/** Returns a function that draws a page of agents. */
export function gpuMap(app) {
  let chosen; // the cell whose details are shown

  const choose = (key) => () => {
    chosen = key;
    app.draw();
  };

  function cell(agent, gpu, index, { hues, owners, entry }) {
    const key = cellKey(agent, gpu);
    const label = gpu.job?.split('/').pop() ?? (gpu.health !== 'ok' ? gpu.health : gpu.state === 'held' ? 'checking' : gpu.state);
    const words = [`${agent.host} GPU ${index}`, gpu.state, gpu.job, owners[gpu.job], gpu.health !== 'ok' && gpu.health, use(gpu.use)].filter(Boolean).join(', ');
    return h(gpu.job ? 'a.gpu' : 'button.gpu', {
      key, href: gpu.job && jobHref(gpu.job), title: words, 'aria-label': words, tabindex: key === entry ? 0 : -1,
      class: [gpu.state, gpu.health !== 'ok' && (gpu.health === 'disabled' ? 'off' : 'faulty'), gpu.use?.idle && 'idle', key === chosen && 'chosen'].filter(Boolean).join(' '),
      vars: { hue: hues.get(holder(gpu, owners)) ?? 255, busy: `${gpu.use?.percent ?? 0}%` },
      onfocus: choose(key), onpointerenter: choose(key),
    }, h('span.name', label), h('span.load', gpu.use?.idle ? 'idle' : Number.isFinite(gpu.use?.percent) && `${gpu.use.percent}%`));
  }

  function row(agent, context) {
    const models = [...new Set(agent.gpus.map((gpu) => gpu.model).filter(Boolean))].join(', ');
    return h('div.agent', { key: agent.id, class: agent.drained && 'drained' },
      h('div.host', h('strong', { title: agent.host }, agent.host), agent.drained && tag('drained', 'warn'),
        h('span.model', { title: models }, agent.simulated && !/simulated/i.test(models) ? `Simulated ${models}` : models)),
      h('div.cells', agent.gpus.map((gpu, i) => cell(agent, gpu, i, context)),
        agent.problem ? h('p.warn', agent.problem) : !agent.gpus.length && h('p.muted', 'No GPUs')));
  }

  return ({ agents, owners }) => {
    const all = agents.flatMap((agent) => agent.gpus.map((gpu) => ({ agent, gpu })));
    const held = new Map();
    for (const { gpu } of all) if (gpu.job) held.set(holder(gpu, owners), (held.get(holder(gpu, owners)) ?? 0) + 1);
    const holders = [...held].sort((a, b) => b[1] - a[1] || a[0].localeCompare(b[0]));
    const hues = huesFor(holders.map(([name]) => name));
    const shown = all.find(({ agent, gpu }) => cellKey(agent, gpu) === chosen);
    // Tab stops at one cell only, and the arrows go on from there.
    const entry = shown ? chosen : all[0] && cellKey(all[0].agent, all[0].gpu);
    return [
      h('div.map', { class: agents.length > ROOMY && 'compact', onkeydown: (event) => moveOverGrid(event, [...event.currentTarget.querySelectorAll('.gpu')]) },
        agents.map((agent) => row(agent, { hues, owners, entry }))),
      all.length > 0 && h('footer.under', legend(holders, hues, all), details(shown, owners)),
    ];
  };
}

function legend(holders, hues, all) {
  const item = (kind, text, hue = 255) => h('li', { key: `${kind} ${text}` }, h('span.gpu', { class: kind, vars: { hue } }), text);
  const any = (matches) => all.some(({ gpu }) => matches(gpu));
  return h('ul.legend',
    holders.slice(0, LEGEND).map(([name, gpus]) => item('held', `${name} · ${count(gpus)}`, hues.get(name))),
    holders.length > LEGEND && h('li', `${count(holders.length - LEGEND)} more`),
    item('free', 'free'),
    any((gpu) => gpu.use?.idle) && item('free idle', 'held but idle'),
    any((gpu) => gpu.state === 'unconfirmed' || gpu.state === 'locked') && item('locked', 'locked or unconfirmed'),
    any((gpu) => gpu.state === 'occupied') && item('occupied', 'occupied by a process outside Mesos'),
    any((gpu) => gpu.health === 'disabled') && item('free off', 'disabled'),
    any((gpu) => gpu.health !== 'ok' && gpu.health !== 'disabled') && item('free faulty', 'faulty'));
}

function details(shown, owners) {
  if (!shown) return h('div.details.muted', 'Point at a GPU, or move over the map with the arrow keys, for its details.');
  const { agent, gpu } = shown;
  return h('div.details', facts([
    ['Host', agent.host],
    ['GPU', [h('code', gpu.id), ' ', agent.simulated && simulated()]],
    ['Model', [gpu.model, gpu.memoryMiB && memory(gpu.memoryMiB)].filter(Boolean).join(', ')],
    ['State', (gpu.state !== 'held' || !gpu.job) && gpu.state],
    ['Occupant', gpu.state === 'occupied' && gpu.health === 'ok' && h('span.warn', gpu.reason)],
    ['Job', gpu.job && h('a', { href: jobHref(gpu.job) }, gpu.job)],
    ['Owner', owners[gpu.job]],
    ['Use', use(gpu.use)],
    ['Health', gpu.health !== 'ok' && h('span.bad', `${gpu.health}: ${gpu.reason}`)],
  ]));
}
