import * as api from '../api.js';
import { show } from '../dialog.js';
import { h, render } from '../dom.js';
import * as format from '../format.js';
import { button, table } from '../widgets.js';

const MAX_ROWS = 200;
const DRAW_INTERVAL_MS = 250;
const RECONNECT_MS = 2000;
const PREFIX = 'ActiveMQ.Advisory.';

/** @typedef {Api.Advisory & {serial: number}} Row */

/** @type {import('../widgets.js').Column<Row>[]} */
const columns = [
  { title: 'Time', cell: (a) => new Date(a.time).toLocaleTimeString() },
  { title: 'Topic', cell: (a) => a.topic && button(a.topic.replace(PREFIX, ''), () => showAdvisory(a), { class: 'link' }) },
  { title: 'What happened', style: 'wrap', cell: (a) => (a.dropped ? `${format.number(a.dropped)} more came too quickly to show.` : a.summary) },
];

/** @type {Api.View} */
export function advisories(signal) {
  const [body, state] = [h('div'), h('span', { class: 'muted', role: 'status' })];
  const field = h('input', { type: 'search', 'aria-label': 'Filter', placeholder: 'Topic, destination or client', oninput: follow });
  const paused = h('input', { type: 'checkbox' });
  /** @type {Row[]} newest first */
  let rows = [];
  let serial = 0;
  let changed = true;
  let following = new AbortController();

  // The broker filters, so a rare advisory is not lost among frequent ones. Each
  // new stream begins with the present state.
  async function follow() {
    following.abort();
    following = new AbortController();
    const ended = AbortSignal.any([signal, following.signal]);
    while (!ended.aborted) {
      let outcome = 'The feed ended.';
      try {
        let first = true;
        for await (const advisory of api.advisories(field.value.trim(), ended)) {
          if (ended.aborted) return;
          if (first) [rows, first, changed] = [[], false, true];
          render(state, 'Live');
          if (advisory.topic || advisory.dropped) [rows, changed] = [[{ ...advisory, serial: serial++ }, ...rows.slice(0, MAX_ROWS - 1)], true];
        }
      } catch (error) {
        outcome = api.reason(error);
      }
      if (!ended.aborted) render(state, outcome);
      await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
    }
  }

  const timer = setInterval(() => {
    if (!changed || paused.checked) return;
    changed = false;
    render(body, table(columns, rows, (a) => String(a.serial), 'No advisory yet.'));
  }, DRAW_INTERVAL_MS);
  signal.addEventListener('abort', () => clearInterval(timer));
  follow();
  return [h('section', { class: 'card', 'aria-label': 'Feed' },
    h('div', { class: 'bar' }, field, state, h('label', { class: 'check' }, paused, 'Pause')), body)];
}

/** @param {Api.Advisory} advisory */
function showAdvisory({ topic = '', summary, properties = {} }) {
  show(topic, h('p', {}, summary),
    h('dl', {}, Object.entries(properties).flatMap(([name, value]) => [h('dt', {}, name), h('dd', {}, format.value(value))])));
}
