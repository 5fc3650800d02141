// A hue for each holder of GPUs. Red is left for faults.

export const HUES = [255, 160, 310, 115, 350, 205, 55, 285];
let given = new Map();

/** Returns a hue for each name. A name keeps its own while it stays, and shares it only if all are taken. */
export function huesFor(names) {
  given = new Map([...given].filter(([name]) => names.includes(name)));
  for (const name of names.filter((n) => !given.has(n))) {
    const uses = HUES.map((hue) => [...given.values()].filter((other) => other === hue).length);
    given.set(name, HUES[uses.indexOf(Math.min(...uses))]);
  }
  return given;
}
