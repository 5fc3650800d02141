// Listens to the server's stream of events. An EventSource could not send the token.

import { request } from './api.js';

// The server sends a heartbeat every 10 s.
const PATIENCE = 30_000;

/** Returns a function that listens to the stream with that query from then on, or with none to nothing. Each batch of news calls changed, and so does a broken stream. */
export function listener(changed) {
  let open;
  async function read(stream, query) {
    let silence;
    const heard = () => {
      clearTimeout(silence);
      silence = setTimeout(() => stream.abort(), PATIENCE);
    };
    try {
      heard();
      const reader = (await request('GET', 'events', query, undefined, stream.signal)).body.pipeThrough(new TextDecoderStream()).getReader();
      let rest = '';
      for (let piece; !(piece = await reader.read()).done; heard()) {
        const events = (rest + piece.value).split('\n\n');
        rest = events.pop();
        if (events.some((event) => !event.startsWith('event: bookmark'))) changed();
      }
    } catch {
      // The requests that follow say what is wrong.
    }
    clearTimeout(silence);
    if (open !== stream) return;
    open = undefined;
    changed();
  }

  return (query) => {
    const key = JSON.stringify(query);
    if (key === open?.key) return;
    open?.abort();
    open = query && Object.assign(new AbortController(), { key });
    if (open) read(open, query);
  };
}
