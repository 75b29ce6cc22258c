import { bulk, get } from '../api.js';
import { ask, labelled } from '../dialog.js';
import { h, render } from '../dom.js';
import * as format from '../format.js';
import { badge, button, pager, problem, table } from '../widgets.js';
import { preview, showMessage } from './message.js';

const PAGE_SIZE = 25;
const BODY_BYTES = 64 * 1024;

/**
 * Pages through a queue. It loads only when asked to, so that rows stay still while they are chosen.
 * @param {string} queue
 */
export function messageBrowser(queue) {
  const [body, actions] = [h('div'), h('div', { class: 'bar' })];
  const field = h('input', { type: 'search', 'aria-label': 'Selector', placeholder: "Selector, such as region = 'west'" });
  /** @type {Set<string>} */
  const chosen = new Set();
  /** @type {Api.Messages} */
  let page = { items: [] };
  let cursors = ['']; // of each page up to the one shown
  let selector = '';
  let loads = 0; // so that a late answer is dropped
  let deadLetters = false;
  let depth = 0;

  /**
   * @param {string[]} path
   * @param {string} selecting
   */
  async function load(path = cursors, selecting = selector) {
    const mine = ++loads;
    chosen.clear();
    try {
      const query = { destination: queue, selector: selecting, cursor: path[path.length - 1], limit: PAGE_SIZE, bodyBytes: BODY_BYTES };
      const answer = await get('messages', query);
      if (mine !== loads) return;
      [page, cursors, selector] = [answer, path, selecting];
      draw();
    } catch (error) {
      if (mine !== loads) return;
      render(actions);
      render(body, problem(error));
    }
  }

  /**
   * @param {'purge' | 'move' | 'copy' | 'retry'} operation
   * @param {string} verb
   * @param {string} past
   */
  async function act(operation, verb, past) {
    const choice = chosen.size > 0 ? { destination: queue, ids: [...chosen] } : { destination: queue, selector };
    const which = chosen.size > 0 ? format.count(chosen.size, 'message') : selector ? `every message that matches ${selector}` : 'every message';
    const to = h('input', { required: true, autocomplete: 'off' });
    const target = labelled('To queue', to);
    const content = {
      purge: h('p', {}, 'This cannot be undone. Messages that a consumer holds stay.'),
      move: target,
      copy: target,
      retry: h('p', {}, 'Each goes back to its original destination.'),
    }[operation];
    await ask({
      title: `${verb} ${which} in ${queue}?`,
      content: [content],
      verb,
      destructive: operation === 'purge',
      run: async (signal, report) => {
        const done = await bulk(operation, { ...choice, to: to.value.trim() }, signal,
          (p) => report(`${past} ${format.number(p.done)} of up to ${format.number(p.of)}. Cancel stops here.`));
        return `${past} ${format.count(done, 'message')}.`;
      },
    });
    await load(choice.ids ? cursors : ['']);
  }

  /** @param {Api.Message} m */
  function checkbox(m) {
    const onchange = () => {
      if (!chosen.delete(m.id)) chosen.add(m.id);
      draw();
    };
    return h('input', { type: 'checkbox', 'aria-label': `Choose ${m.id}`, checked: chosen.has(m.id), disabled: m.inFlight, onchange });
  }

  /** @type {import('../widgets.js').Column<Api.Message>[]} */
  const columns = [
    { title: '', style: 'narrow', cell: checkbox },
    { title: 'ID', cell: (m) => [button(m.id, () => showMessage(m), { class: 'link' }), m.inFlight && badge('plain', 'in flight')] },
    { title: 'Body', cell: preview },
    { title: 'Size', style: 'number', cell: (m) => format.bytes(m.size) },
    { title: 'Priority', style: 'number', cell: (m) => m.priority },
    { title: 'Age', style: 'number', cell: (m) => format.age(m.timestamp) },
  ];

  function whyEmpty() {
    if (page.next) return 'Nothing matches in this part of the queue. Next searches on.';
    if (selector) return 'No message matches the selector.';
    return depth > 0 ? "There is none to show. The depth also counts a bridge's unconfirmed transfers." : 'There are no messages.';
  }

  function draw() {
    const { items, next } = page;
    const scope = chosen.size > 0 ? 'chosen' : selector ? 'matching' : 'all';
    const disabled = items.length === 0 && !next && cursors.length === 1;
    render(actions,
      (deadLetters || items.some((m) => m.properties?.dlqDeliveryFailureCause)) &&
        button(`Retry ${scope}`, () => act('retry', 'Retry', 'Retried'), { disabled, 'data-key': 'retry' }),
      button(`Move ${scope}`, () => act('move', 'Move', 'Moved'), { disabled }),
      button(`Copy ${scope}`, () => act('copy', 'Copy', 'Copied'), { disabled }),
      button(scope === 'all' ? 'Purge' : `Delete ${scope}`, () => act('purge', 'Delete', 'Deleted'), { disabled, class: 'danger' }));
    render(body,
      table(columns, items, (m) => m.id, whyEmpty()),
      (next || cursors.length > 1) && pager(`Page ${cursors.length}`,
        cursors.length > 1 && (() => load(cursors.slice(0, -1))),
        next ? () => load([...cursors, next]) : false));
  }

  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    return load([''], field.value.trim());
  }

  load();
  return {
    element: h('section', { class: 'card', 'aria-label': 'Messages' },
      h('form', { class: 'bar', onsubmit }, h('h2', {}, 'Messages'), field, h('button', {}, 'Browse'), actions), body),
    reload: () => load(),
    /**
     * Takes the queue's latest state. An empty page has nothing to keep still, so it follows the depth.
     * @param {Api.Destination} state
     */
    follow(state) {
      const changed = state.deadLetter !== deadLetters || (state.depth !== depth && page.items.length === 0);
      [deadLetters, depth] = [state.deadLetter, state.depth];
      if (changed && !selector) load();
    },
  };
}
