// Runs a task when asked to, while the page can be seen.

const PAUSE = 1000;
const MAX_PAUSE = 15_000;

/** Returns functions that have the task run now, or soon: after a pause since its last run, which is longer if that was slow. Runs never overlap. */
export function refresher(task) {
  let timer, running, next;
  let rested = 0;
  async function now() {
    clearTimeout(timer);
    timer = undefined;
    if (running) {
      next = now;
      return;
    }
    if (document.hidden) return;
    running = true;
    const start = performance.now();
    try {
      await task();
    } finally {
      rested = performance.now() + Math.min(MAX_PAUSE, Math.max(PAUSE, 4 * (performance.now() - start)));
      const wanted = next;
      running = next = undefined;
      wanted?.();
    }
  }
  function soon() {
    if (running) next ??= soon;
    else timer ??= setTimeout(now, rested - performance.now());
  }
  return { now, soon };
}
