// Runs a task again and again while the page can be seen.

const PERIOD = 1000;
const MAX_PERIOD = 15_000;

/** Returns a function that has the task run at once. Runs never overlap, and a slow one is followed by a longer pause. */
export function poll(task) {
  let timer, running, again;
  async function run() {
    clearTimeout(timer);
    if (running) {
      again = true;
      return;
    }
    if (document.hidden) return;
    running = true;
    const start = performance.now();
    try {
      await task();
    } finally {
      timer = setTimeout(run, again ? 0 : Math.min(MAX_PERIOD, Math.max(PERIOD, 4 * (performance.now() - start))));
      running = again = false;
    }
  }
  document.addEventListener('visibilitychange', run);
  return run;
}
