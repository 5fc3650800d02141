// A text area with line numbers, and marks on the lines that have problems.

import { h } from '../lib/dom.js';

const MAX_NUMBERED = 5000;
const area = () => document.getElementById('file');

export function editor(text, marked, change) {
  const lines = Math.min(text.split('\n').length, MAX_NUMBERED);
  const keepInStep = () => {
    area().previousElementSibling.scrollTop = area().scrollTop;
  };
  return h('div.editor',
    h('div.gutter', { 'aria-hidden': true }, Array.from({ length: lines }, (_, i) => h('span', { class: marked.includes(i + 1) && 'marked' }, i + 1))),
    h('textarea', {
      id: 'file', value: text, wrap: 'off', spellcheck: 'false', autocapitalize: 'off', 'aria-label': 'Job file', 'aria-describedby': 'verdict',
      'aria-invalid': marked.length > 0, oninput: (event) => change(event.target.value), onscroll: keepInStep, drawn: keepInStep,
    }));
}

export function goToLine(line) {
  const lines = area().value.split('\n');
  const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
  area().focus();
  area().setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  area().scrollTop = (line - 4) * parseFloat(getComputedStyle(area()).lineHeight);
}
