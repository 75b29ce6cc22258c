import { get, post } from '../api.js';
import { chart } from '../chart.js';
import { ask, labelled } from '../dialog.js';
import { h } from '../dom.js';
import * as format from '../format.js';
import { liveList } from '../list.js';
import { badge, button, destinationHash } from '../widgets.js';

/** @type {import('../widgets.js').Column<Api.Destination>[]} */
export const destinationColumns = [
  {
    title: 'Name',
    sort: 'name',
    cell: (d) => [
      h('a', { href: destinationHash(d.destination), title: d.name }, d.name), // also if its name looks like a pattern
      d.full && badge('bad', 'full'),
      d.kind.startsWith('temp-') && badge('plain', 'temporary'),
      d.depth > 0 && d.consumers === 0 && badge('warn', d.deadLetter ? 'dead letters' : 'no consumer'),
    ],
  },
  { title: 'Depth', style: 'number', sort: 'depth', cell: (d) => format.number(d.depth) },
  { title: '', cell: (d) => chart(`depth ${d.destination}`, d.depth, 'accent') },
  { title: 'In/s', style: 'number', sort: 'rate', cell: (d) => format.rate(d.enqueueRate) },
  { title: '', cell: (d) => chart(`in ${d.destination}`, d.enqueueRate, 'good') },
  { title: 'Out/s', style: 'number', cell: (d) => format.rate(d.dequeueRate) },
  { title: 'Consumers', style: 'number', sort: 'consumers', cell: (d) => format.number(d.consumers) },
  { title: 'Enqueued', style: 'number', sort: 'enqueued', cell: (d) => format.number(d.enqueued) },
  { title: 'Size', style: 'number', sort: 'bytes', cell: (d) => format.bytes(d.bytes) },
];

/** @type {Api.View} */
export const queues = (signal) => destinations(signal, 'queue');

/** @type {Api.View} */
export const topics = (signal) => destinations(signal, 'topic');

/**
 * @param {AbortSignal} signal
 * @param {'queue' | 'topic'} kind
 */
function destinations(signal, kind) {
  const all = h('input', { type: 'checkbox' });
  const list = liveList(signal, {
    title: `All ${kind}s`,
    load: (query) => get('destinations', { ...query, kind, all: all.checked }),
    columns: destinationColumns,
    key: (d) => d.destination,
    empty: `There are no ${kind}s yet. A client's first use creates one.`,
    filter: 'Part of a name, or ORDERS.>',
    tools: [
      h('label', { class: 'check' }, all, kind === 'topic' ? 'Advisory and temporary' : 'Temporary'),
      button(`New ${kind}`, () => create(kind), { class: 'primary' }),
    ],
  });
  all.addEventListener('change', list.refresh);
  return [list.element];
}

/** @param {'queue' | 'topic'} kind */
function create(kind) {
  const name = h('input', { required: true, autocomplete: 'off' });
  return ask({
    title: `New ${kind}`,
    content: [labelled('Name', name)],
    verb: 'Create',
    run: async () => (await post('destinations', { destination: `${kind}://${name.value.trim()}` })).message,
  });
}
