// The pieces that several views share.

import { now } from './api.js';
import { h } from './dom.js';
import { count, duration, memory, moment } from './format.js';
import { current, pageNumber, setQuery, withQuery } from './route.js';

export const state = (name) => h('span.state', { 'data-state': name }, name);

export const tag = (text, tone, title) => h('span.tag', { class: tone, title }, text);

export const simulated = () => tag('simulated', 'sim', 'These GPUs are simulated: the work runs on the CPU.');

export const notice = (tone, ...content) => h('div.notice', { class: tone, role: tone === 'bad' ? 'alert' : 'status' }, content);

export const empty = (...content) => h('p.empty', content);

export const panel = (title, tools, ...content) =>
  h('section.panel', { key: title }, h('header', h('h2', title), h('div.tools', tools)), content);

export const ago = (time) => h('time', { datetime: time, title: moment(time) }, `${duration(now() - Date.parse(time)).split(' ')[0]} ago`);

/** How long something took, or has taken so far. */
export const took = (start, end) => start && duration((end ? Date.parse(end) : now()) - Date.parse(start));

/** A list of [name, value], without those that have no value. */
export const facts = (pairs) => h('dl.facts', pairs.filter(([, value]) => value).map(([name, value]) => h('div', { key: name }, h('dt', name), h('dd', value))));

/** Each column is {title, cell(item), class}. */
export function table(kind, columns, items, key) {
  return h('div.scroll', h('table', { class: kind },
    h('thead', h('tr', columns.map((c) => h('th', { class: c.class, scope: 'col', 'aria-sort': c.sort }, c.title)))),
    h('tbody', items.map((item) => h('tr', { key: key(item) }, columns.map((c) => h('td', { class: c.class }, c.cell(item))))))));
}

export function filterBox(label) {
  return h('input', {
    type: 'search', 'data-key': '/', placeholder: label, 'aria-label': label, spellcheck: 'false',
    value: current().query.q ?? '', oninput: (event) => setQuery({ q: event.target.value, page: '' }),
  });
}

/** Options are [value, label]. */
export function choice(label, options, value, choose) {
  return h('label.choice', h('span', label),
    h('select', { value, onchange: (event) => choose(event.target.value) }, options.map(([v, text]) => h('option', { key: v, value: v }, text))));
}

export const toggle = (label, checked, change) =>
  h('label.choice', h('input', { type: 'checkbox', checked, onchange: (event) => change(event.target.checked) }), label);

export const pageQuery = (size) => ({ offset: (pageNumber() - 1) * size, limit: size });

export const pageOf = (items, size) => items.slice((pageNumber() - 1) * size, pageNumber() * size);

export function pager(total, size) {
  const page = pageNumber();
  const last = Math.max(1, Math.ceil(total / size));
  if (last === 1 && page === 1) return null;
  const link = (text, to, key) => h('a.button', { key, 'data-key': key, href: to >= 1 && to <= last && withQuery({ page: to }) }, text);
  return h('nav.pager', { 'aria-label': 'Pages' },
    h('span', page > last ? `${count(total)} in all` : `${count((page - 1) * size + 1)}–${count(Math.min(total, page * size))} of ${count(total)}`),
    link('Previous', Math.min(page - 1, last), '['), link('Next', page + 1, ']'));
}

/** A GPU's latest sample, in words. */
export function use(sample) {
  if (!sample) return '';
  const used = sample.memoryUsedMiB !== null && `${memory(sample.memoryUsedMiB)}${sample.memoryTotalMiB ? ` of ${memory(sample.memoryTotalMiB)}` : ''}`;
  const parts = [sample.percent !== null && `${sample.percent}% busy`, used, sample.idle && `idle for ${duration(sample.idleSeconds * 1000)}`];
  return parts.filter(Boolean).join(', ') || sample.problem;
}

/** A modal dialog, open for as long as it is drawn. */
export const dialog = (title, close, ...content) =>
  h('dialog', { key: title, 'aria-label': title, onclose: close, drawn: (element, first) => first && element.showModal() },
    h('h2', title), content);

/** Closes the dialog that a control is in, which gives the focus back to where it was. */
export const dismiss = (event) => event.target.closest('dialog').close();
