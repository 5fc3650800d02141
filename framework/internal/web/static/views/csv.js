// A sweep's results as a CSV file, with the columns of tfmesos status --csv.

import { visible } from '../lib/text.js';
import { columnsOf, numberOf, secondsOf } from './results.js';

function cell(value) {
  // A spreadsheet might run this. Some trim a cell first, and some take the full-width signs.
  const formula = /^[\s\x85]*[=+\-@＝＋－＠]/.test(value) && numberOf(value) === null;
  // Others split at a semicolon or a tab too, and would find a formula after it.
  const text = `${formula ? "'" : ''}${visible(String(value ?? '')).replace(/([;\t\n])([=+@-])/g, "$1'$2")}`;
  return /[",;\t\r\n]|^\s/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function downloadCSV(job, experiments) {
  const { params, metrics } = columnsOf(job);
  const columns = [...params, ...metrics];
  const rows = [
    ['experiment', 'state', ...columns.map((c) => c.name), 'seconds', 'reason', 'outputDir'],
    ...experiments.map((e) => [e.index, e.state, ...columns.map((c) => c.of(e)), secondsOf(e)?.toFixed(1), e.reason, e.outputDir]),
  ];
  const link = document.createElement('a');
  link.href = URL.createObjectURL(new Blob(rows.map((row) => `${row.map(cell).join(',')}\n`), { type: 'text/csv' }));
  link.download = `${job.id.slice(1).replaceAll('/', '_')}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
