// Follows one stream of one attempt, and keeps its last lines.

import { request } from '../lib/api.js';
import { asDisplayed } from '../lib/text.js';

export const KEPT = 2000;
const MAX_LINE = 10_000;
// The most that one answer contains. A reader who gets that much is behind, and skips to the end.
const CHUNK = 1 << 20;

export class LogReader {
  lines = [];
  /** How many lines were dropped from the start. */
  dropped = 0;
  problem = '';
  started = false;
  #open = ''; // the line that has no end yet
  #offset;
  #complete = false;
  #decoder = new TextDecoder();

  constructor(task, stream) {
    Object.assign(this, { task, stream });
  }

  get all() {
    return this.#open ? [...this.lines, asDisplayed(this.#open)] : this.lines;
  }

  /** Reads what is new. Once the attempt is over and nothing is left, it asks no more. */
  async read(over) {
    if (this.#complete) return;
    try {
      const behind = await this.#fetch(this.#offset === undefined ? { tail: KEPT } : { offset: this.#offset }, over);
      while (over && !this.#complete) await this.#fetch({ offset: this.#offset }, over); // no event will announce the rest
      if (!behind) return;
      this.#add('\n[… output comes faster than it is shown; tfmesos logs has all of it …]\n');
      await this.#fetch({ tail: 1 }, false);
    } catch (error) {
      if (![403, 404, 502].includes(error.status)) throw error;
      this.problem = error.message;
      this.#complete = over && error.status !== 502;
    }
  }

  /** Returns whether the reader is behind. */
  async #fetch(query, over) {
    const response = await request('GET', `logs/${this.task}`, { stream: this.stream, ...query });
    const data = await response.arrayBuffer();
    this.#offset = response.headers.get('Next-Offset');
    this.#complete = over && data.byteLength === 0;
    this.problem = '';
    this.started = true;
    this.#add(this.#decoder.decode(data, { stream: true }));
    return data.byteLength >= CHUNK && !over;
  }

  #add(text) {
    const parts = (this.#open + text).split('\n');
    this.#open = parts.pop().slice(-MAX_LINE);
    const clip = (line) => (line.length > MAX_LINE ? `${line.slice(0, MAX_LINE)} […]` : line);
    const lines = this.lines.concat(parts.slice(-KEPT).map((line) => clip(asDisplayed(line))));
    this.dropped += Math.max(0, lines.length - KEPT);
    this.lines = lines.slice(-KEPT);
  }
}
