// Asks for a token.

import { hasToken } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { notice } from '../lib/widgets.js';

export function signInView(app) {
  let malformed = false;

  function submit(event) {
    event.preventDefault();
    const token = event.target.elements.token.value.trim();
    malformed = /[^ -~]/.test(token); // no header could carry it
    if (malformed) app.draw();
    else app.signIn(token);
  }

  return {
    title: 'Sign in',
    draw: () => h('form.panel.signin', { onsubmit: submit },
      h('h1', 'Sign in'),
      h('p.muted', 'This server needs a token: the one that you would put in TFMESOS_TOKEN. It is kept until you close this tab.'),
      h('label', { for: 'token' }, 'Token'),
      h('input', { id: 'token', type: 'password', required: true, autocomplete: 'current-password', drawn: (input, first) => first && input.focus() }),
      (malformed || (hasToken() && !app.identity.unchecked)) && notice('bad', 'That token is wrong, or was revoked.'),
      h('button.primary', 'Sign in')),
  };
}
