// A sweep's results as columns of values, for the table and the plot.

/** Returns the number that a value is or spells, or else null. */
export function numberOf(value) {
  const spelled = typeof value === 'number' || /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(value ?? '');
  return spelled && Number.isFinite(Number(value)) ? Number(value) : null;
}

/** Each column is {id, name, of(experiment)}. A parameter and a metric may share a name, but not an id. */
export function columnsOf(job) {
  const column = (group) => (name) => ({ id: `${group}.${name}`, name, of: (e) => (Object.hasOwn(e[group], name) ? e[group][name] : undefined) });
  return {
    params: (job.parameters ?? []).map(column('params')),
    metrics: [...new Set(job.experiments.flatMap((e) => Object.keys(e.metrics)))].sort().map(column('metrics')),
  };
}

export const secondsOf = (e) => (e.startedAt && e.endedAt ? (Date.parse(e.endedAt) - Date.parse(e.startedAt)) / 1000 : undefined);

/** Numbers come first, then text such as NaN, and then what has no value, whichever the direction. */
export function sorted(experiments, of, descending) {
  const keyed = experiments.map((e) => {
    const number = numberOf(of(e));
    return { e, rank: number !== null ? 0 : of(e) === undefined ? 2 : 1, value: number ?? of(e) };
  });
  const order = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
  return keyed.sort((a, b) => a.rank - b.rank || order(a.value, b.value) * (descending ? -1 : 1)).map(({ e }) => e);
}
