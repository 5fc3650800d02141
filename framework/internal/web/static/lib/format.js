// Numbers and times as people read them.

export const count = (n) => n.toLocaleString('en');

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

export const memory = (mib) => (mib < 1024 ? `${Math.round(mib)} MiB` : `${Number((mib / 1024).toFixed(1))} GiB`);

/** A metric, short enough for a table. */
export const metric = (value) => (typeof value === 'number' && !Number.isInteger(value) ? short(value, 5) : String(value ?? ''));

export function short(number, digits) {
  const rounded = Number(number.toPrecision(digits));
  return rounded !== 0 && (Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e7) ? rounded.toExponential() : String(rounded);
}

export function duration(ms) {
  const s = Math.max(0, Math.floor(ms / 1000));
  const two = (n) => String(Math.floor(n)).padStart(2, '0');
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${two(s % 60)}s`;
  if (s < 86400) return `${Math.floor(s / 3600)}h ${two((s / 60) % 60)}m`;
  return `${Math.floor(s / 86400)}d ${two((s / 3600) % 24)}h`;
}

export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

/** What a role's task asks for. */
export const size = (role) => [role.gpus && plural(role.gpus, 'GPU'), plural(role.cpus, 'CPU'), memory(role.mem)].filter(Boolean).join(', ');
