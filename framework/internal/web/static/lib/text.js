// Text from jobs, made safe to read.

// Control characters, and those that reorder the text around them.
const HIDDEN = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;
const NAMED = { '\x07': '\\a', '\b': '\\b', '\v': '\\v', '\f': '\\f', '\r': '\\r' };

/** Spells out the characters that would be invisible, or change how their neighbours read, as the command does. */
export function visible(text) {
  return text.replace(HIDDEN, (c) => {
    const hex = c.charCodeAt(0).toString(16);
    return NAMED[c] ?? (c > '\x7f' ? `\\u${hex.padStart(4, '0')}` : `\\x${hex.padStart(2, '0')}`);
  });
}

/** Returns a log's line as a terminal would leave it: a progress bar in its last state, without colours. */
export function asDisplayed(line) {
  const states = line.replace(/\x1b\[[\d;]*[mK]/g, '').split(/[\r\x08]+/);
  return states.findLast((state) => state !== '') ?? '';
}
