import { reason } from './api.js';
import { byId, h, render } from './dom.js';
import { button } from './widgets.js';

/**
 * Says what was done until the next click or key, however long that takes.
 * @param {string} text
 */
const toast = (text) => render(byId('toast'), text);
addEventListener('pointerdown', () => toast(''));
addEventListener('keydown', () => toast(''));

/**
 * @param {string} title
 * @param {HTMLElement} content
 */
function open(title, content) {
  const dialog = h('dialog', { 'aria-label': title }, content);
  dialog.addEventListener('close', () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * A dialog that only shows something.
 * @param {string} title
 * @param {import('./dom.js').Child[]} content
 */
export function show(title, ...content) {
  const dialog = open(title, h('div', { class: 'stack' },
    h('h2', {}, title), content, h('div', { class: 'bar' }, button('Close', () => dialog.close(), { autofocus: true }))));
}

/**
 * Asks before doing something. A failure is shown in the dialog, which stays open.
 * Closing it aborts the signal that run is given.
 * @param {object} question
 * @param {string} question.title
 * @param {import('./dom.js').Child[]} question.content
 * @param {string} question.verb
 * @param {boolean} [question.destructive] the focus starts on Cancel
 * @param {(signal: AbortSignal, report: (text: string) => void) => Promise<string>} question.run resolves to what was done
 * @returns {Promise<boolean>} whether it was done, once the dialog has closed
 */
export function ask({ title, content, verb, destructive = false, run }) {
  const closed = new AbortController();
  const outcome = h('div', { class: 'stack', role: 'status' });
  const submit = h('button', { class: destructive ? 'primary danger' : 'primary' }, verb);
  let done = false;

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      toast(await run(closed.signal, (text) => render(outcome, h('p', { class: 'notice accent' }, text))));
      done = true;
      dialog.close();
    } catch (error) {
      render(outcome, h('p', { class: 'notice bad' }, reason(error)));
      submit.disabled = false;
    }
  }

  const dialog = open(title, h('form', { class: 'stack', onsubmit },
    h('h2', {}, title), content, outcome,
    h('div', { class: 'bar' }, button('Cancel', () => dialog.close(), { autofocus: destructive }), submit)));
  return new Promise((resolve) => dialog.addEventListener('close', () => {
    closed.abort();
    resolve(done);
  }));
}

/**
 * @param {string} text
 * @param {HTMLElement} control
 */
export const labelled = (text, control) => h('label', {}, text, control);
