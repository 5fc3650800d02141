// Writes a job file, which the server checks as it is typed, and submits it.

import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { plural, size } from '../lib/format.js';
import { jobHref } from '../lib/route.js';
import { empty, notice, panel } from '../lib/widgets.js';
import { editor, goToLine } from './editor.js';
import { STARTERS } from './starters.js';

const PAUSE = 250;
const MAX_FILE = 4 << 20;
const MAX_LISTED = 20;

// The draft outlasts the view. It is not stored, since a job's env may contain secrets.
const draft = { name: 'job', text: STARTERS['one task'], typed: '' };

export function submitView(app) {
  let result, timer, sending;
  let asked = 0; // only the answer to the latest question counts
  let answered = 0;

  const post = (route) => call('POST', route, { name: draft.name }, draft.text);
  const refused = (error) => ({ jobs: [], warnings: [], refusal: { error: error.message, problems: error.problems }, unanswered: error.status === 0 });

  async function validate() {
    const question = ++asked;
    const answer = await post('validations').catch(refused);
    if (question !== asked) return;
    [result, answered] = [answer, question];
    app.draw();
  }

  function change(text, name = draft.name) {
    Object.assign(draft, { text, name });
    asked++;
    clearTimeout(timer);
    timer = setTimeout(validate, PAUSE);
    app.draw();
  }

  async function open({ target }) {
    const [file] = target.files;
    if (file?.size > MAX_FILE) result = refused(new Error(`${file.name} is over 4 MiB, the limit for a job file`));
    else if (file) change(await textOf(file), file.name);
    target.value = '';
    app.draw();
  }

  const blocked = () => sending || (answered === asked && Boolean(result?.refusal));

  async function submit(event) {
    event.preventDefault();
    if (blocked()) return;
    sending = true;
    clearTimeout(timer);
    answered = ++asked;
    app.draw();
    try {
      const { jobs } = await post('jobs');
      location.hash = jobs.length === 1 ? jobHref(jobs[0].id) : '#/jobs';
    } catch (error) {
      result = refused(error);
    }
    sending = false;
    app.draw();
  }

  function draw() {
    if (!app.mayChange()) return h('section.panel', empty('Your token is read-only, so you cannot submit jobs.'));
    const marked = result?.refusal?.problems?.map((problem) => problem.line) ?? [];
    return h('form.submit', { onsubmit: submit, onkeydown: (event) => event.key === 'Enter' && (event.ctrlKey || event.metaKey) && submit(event) },
      panel('Job file', [
        h('span.muted.wide', 'Start from'),
        h('div.chips', Object.entries({ ...STARTERS, yours: draft.typed }).map(([name, text]) => text &&
          h('button', { type: 'button', 'aria-pressed': text === draft.text, onclick: () => change(text, 'job') }, name))),
        h('label.button', 'Open…', h('input.unseen', { type: 'file', onchange: open })),
      ], editor(draft.text, marked, (text) => change((draft.typed = text)))),
      panel('Check', h('button.primary', { id: 'submit', disabled: blocked(), title: 'Ctrl+Enter' }, 'Submit'),
        h('div.body.stack', { id: 'verdict', 'aria-live': 'polite', 'aria-busy': answered !== asked }, result && verdict(result))));
  }

  async function load() {
    // The refusal of a valid file, such as for an id in use, may lapse while the text stays the same.
    const mayLapse = result?.refusal && (result.jobs.length > 0 || result.unanswered);
    if (app.mayChange() && answered === asked && (!result || mayLapse)) await validate();
  }

  return { title: 'Submit', load, draw };
}

/** Reads a file as Windows may have saved it, into what a text area would make of it. */
async function textOf(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { '255,254': 'utf-16le', '254,255': 'utf-16be' }[bytes.slice(0, 2).join()];
  return new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, '\n');
}

function verdict({ jobs, warnings, refusal }) {
  const problem = (p) => notice('bad',
    p.line > 0 && h('button.link', { type: 'button', onclick: () => goToLine(p.line) }, `Line ${p.line}`), ' ',
    p.field && h('code', p.field), h('p', p.message), p.fix && h('p.muted', `Fix: ${p.fix}`));
  const summary = (job) => h('div',
    h('strong', job.id), job.experiments && h('span.muted', ` · ${plural(job.experiments, 'experiment')}, each of`),
    job.roles.map((role) => h('p', `${role.instances} × ${role.name}: ${size(role)}`, role.image && h('span.muted', ` in ${role.image}`))));
  return [
    refusal ? (refusal.problems?.map(problem) ?? notice('bad', refusal.error)) : notice('good', `Ready to submit ${plural(jobs.length, 'job')}.`),
    warnings.map((warning) => notice('warn', warning.replace(/^job:(\d+):/, 'Line $1:'))),
    !refusal && jobs.slice(0, MAX_LISTED).map(summary),
  ];
}
