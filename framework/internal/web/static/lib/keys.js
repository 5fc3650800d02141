// The keyboard. A control with data-key is pressed, or focused, by that key.

export const KEYS = [
  ['1 2 3', 'Cluster, jobs, submit'],
  ['/', 'Filter'],
  ['j k', 'Next and previous row'],
  ['[ ]', 'Previous and next page'],
  ['← ↑ ↓ →', 'Move over the GPU map'],
  ['o l e', 'A job’s overview, logs, experiments'],
  ['x r', 'Kill or retry the job'],
  ['Ctrl+Enter', 'Submit'],
  ['Esc', 'Leave a field or dialog'],
  ['t', 'Light or dark'],
  ['?', 'This list'],
];

export function listenForKeys() {
  addEventListener('keydown', (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog[open]')) return;
    if (event.target.matches('textarea, select, input:not([type=checkbox])')) {
      if (event.key === 'Escape') event.target.blur();
      return;
    }
    const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
    if (control?.matches('input')) control.focus();
    else if (control) control.click();
    else if (event.key === 'j' || event.key === 'k') step(event.key === 'j' ? 1 : -1);
    else return;
    event.preventDefault();
  });
}

function step(by) {
  const rows = [...document.querySelectorAll('[data-row]')];
  rows[Math.max(0, rows.indexOf(document.activeElement) + by)]?.focus();
}

/** Moves the focus from a cell to the nearest one in an arrow key's direction. */
export function moveOverGrid(event, cells) {
  const at = cells.indexOf(event.target);
  const sideways = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const down = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (at < 0 || !(sideways || down)) return;
  event.preventDefault();
  if (sideways) return cells[at + sideways]?.focus();
  const from = event.target.getBoundingClientRect();
  const distances = cells.map((cell) => {
    const to = cell.getBoundingClientRect();
    return (to.top - from.top) * down > 1 ? Math.abs(to.top - from.top) + 4 * Math.abs(to.left - from.left) : Infinity;
  });
  const nearest = Math.min(...distances);
  if (nearest < Infinity) cells[distances.indexOf(nearest)].focus();
}
