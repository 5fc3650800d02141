// An axis for some values: linear, logarithmic where they span decades, or by category where any is text.

import { short } from '../lib/format.js';
import { numberOf } from './results.js';

/** Returns {at(value), ticks: [[position, label]], log}. Positions go from 0 to 1. */
export function scale(values, maxTicks) {
  const numbers = values.map(numberOf);
  if (numbers.includes(null)) return categories([...new Set(values)], maxTicks);
  const low = numbers.reduce((a, b) => Math.min(a, b));
  const high = numbers.reduce((a, b) => Math.max(a, b));
  const log = low > 0 && high / low >= 100;
  const [from, to] = log ? [Math.log10(low), Math.log10(high)] : [low, high];
  const margin = (to - from) * 0.06 || Math.abs(from) * 0.1 || 1;
  const place = (n) => (n - from + margin) / (to - from + 2 * margin);

  const rough = (to - from + 2 * margin) / maxTicks;
  const round = [1, 2, 5, 10].map((m) => m * 10 ** Math.floor(Math.log10(rough))).find((s) => s >= rough);
  const step = log || numbers.every(Number.isInteger) ? Math.max(1, round) : round;
  const first = Math.ceil((from - margin) / step);
  const marks = Array.from({ length: maxTicks + 1 }, (_, i) => (first + i) * step).filter((n) => n <= to + margin);
  return {
    log,
    at: (value) => place(log ? Math.log10(numberOf(value)) : numberOf(value)),
    ticks: marks.map((n) => [place(n), short(log ? 10 ** n : n, 8)]),
  };
}

function categories(names, maxTicks) {
  const places = new Map(names.map((name, i) => [name, (i + 0.5) / names.length]));
  const every = Math.ceil(names.length / maxTicks);
  const label = (name) => (name.length > 14 ? `${name.slice(0, 13)}…` : name);
  return { at: (name) => places.get(name), ticks: names.filter((_, i) => i % every === 0).map((name) => [places.get(name), label(String(name))]) };
}
