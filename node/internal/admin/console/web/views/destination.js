import { get, remove } from '../api.js';
import { ask } from '../dialog.js';
import { h, render } from '../dom.js';
import * as format from '../format.js';
import { liveList } from '../list.js';
import { poll } from '../poll.js';
import { badge, button, problem, tile } from '../widgets.js';
import { consumerColumns } from './clients.js';
import { messageBrowser } from './messages.js';
import { send } from './send.js';

/** @type {Record<string, Api.Tone>} */
const SEVERITY_TONES = { blocked: 'bad', info: 'plain', ok: 'good' };

/**
 * The page of one queue or topic.
 * @param {AbortSignal} signal
 * @param {string} name such as queue://ORDERS
 */
export function destination(signal, name) {
  const isQueue = !/^(temp-)?topic:/.test(name);
  const [figures, why] = [h('div', { class: 'stack' }), h('div', { class: 'stack' })];
  const browser = isQueue ? messageBrowser(name) : undefined;

  poll(signal, async () => {
    const [d] = (await get('destinations', { destination: name })).items;
    browser?.follow(d);
    render(figures, h('div', { class: 'tiles' },
      tile(`Depth, ${format.bytes(d.bytes)}`, format.number(d.depth), `depth ${name}`, d.depth, 'accent'),
      tile('In flight', format.number(d.inFlight), `flight ${name}`, d.inFlight, 'accent'),
      tile('Messages in/s', format.rate(d.enqueueRate), `in ${name}`, d.enqueueRate, 'good'),
      tile('Messages out/s', format.rate(d.dequeueRate), `out ${name}`, d.dequeueRate, 'good')));
  }, () => render(figures)); // the explanation tells of the same failure

  poll(signal, async () => {
    render(why, explanation(await get('explain', { destination: name })));
  }, (error) => render(why, problem(error)));

  const consumers = liveList(signal, {
    title: 'Consumers',
    load: ({ offset, limit }) => get('consumers', { offset, limit, destination: name }),
    columns: consumerColumns,
    key: (c) => c.id,
    empty: 'There are no consumers.',
  });

  async function removeIt() {
    const removed = await ask({
      title: `Remove ${name}?`,
      content: [h('p', {}, 'Its messages are deleted with it. This cannot be undone.')],
      verb: 'Remove',
      destructive: true,
      run: () => remove('destinations', { destination: name }),
    });
    if (removed) location.hash = isQueue ? '#/queues' : '#/topics';
  }

  return [
    h('div', { class: 'bar' },
      h('h1', {}, name),
      button('Remove', removeIt, { class: 'danger' }),
      button('Send a message', () => send(name).then(browser?.reload), { class: 'primary' })),
    figures, why, browser?.element, consumers.element,
  ];
}

/** @param {Api.Explanation} answer */
function explanation({ summary, stuck, findings }) {
  return h('section', { class: 'card', 'aria-label': 'Explanation' },
    h('div', { class: 'bar' }, h('h2', {}, summary), stuck && badge('bad', 'stuck')),
    h('ul', { class: 'findings' }, findings.map(({ severity, text, remedy }) =>
      h('li', {},
        badge(SEVERITY_TONES[severity], severity),
        h('div', {}, h('p', {}, withCode(text)), severity === 'blocked' && remedy && h('p', { class: 'muted' }, withCode(remedy)))))));
}

/** @param {string} text in which commands stand between backquotes */
function withCode(text) {
  return text.split(/`(skein [^`]*)`/).map((part, i) => (i % 2 ? h('code', {}, part) : part));
}
