import { get, remove } from '../api.js';
import { chart } from '../chart.js';
import { ask } from '../dialog.js';
import { h } from '../dom.js';
import * as format from '../format.js';
import { liveList } from '../list.js';
import { badge, button, destinationLink } from '../widgets.js';

/** @type {import('../widgets.js').Column<Api.Consumer>[]} */
export const consumerColumns = [
  {
    title: 'Client',
    cell: (c) => [
      h('span', {}, c.clientId || c.connection),
      c.network && badge('accent', 'bridge'),
      c.browser && badge('plain', 'browser'),
      c.exclusive && badge('plain', 'exclusive'),
    ],
  },
  { title: 'Selector', cell: (c) => c.selector },
  { title: 'Prefetch', style: 'number', cell: (c) => format.number(c.prefetch) },
  { title: 'In flight', style: 'number', cell: (c) => format.number(c.inFlight) },
  { title: 'Acknowledged', style: 'number', cell: (c) => format.number(c.acknowledged) },
  { title: 'State', style: 'wrap', cell: (c) => c.stall ?? badge('good', 'ready') },
];

/** @type {Api.View} */
export function consumers(signal) {
  return [liveList(signal, {
    title: 'All consumers',
    load: ({ offset, limit, filter }) => get('consumers', { offset, limit, filter }),
    columns: [{ title: 'Destination', cell: (c) => destinationLink(c.destination) }, ...consumerColumns],
    key: (c) => c.id,
    empty: 'There are no consumers.',
    filter: 'Destination or client',
  }).element];
}

/** @type {Api.View} */
export function connections(signal) {
  /** @param {Api.Connection} c */
  const close = (c) => ask({
    title: `Close the connection of ${c.clientId || c.id}?`,
    content: [h('p', {}, 'What it has not acknowledged is delivered again. A failover client will reconnect.')],
    verb: 'Close it',
    destructive: true,
    run: () => remove('connections', { id: c.id }),
  });
  return [liveList(signal, {
    title: 'All connections',
    load: ({ offset, limit, filter }) => get('connections', { offset, limit, filter }),
    columns: [
      { title: 'Client', cell: (c) => c.clientId || c.id },
      { title: 'User', cell: (c) => c.user },
      { title: 'Protocol', cell: (c) => badge('plain', c.protocol) },
      { title: 'Address', cell: (c) => c.address },
      { title: 'Consumers', style: 'number', cell: (c) => c.consumers },
      { title: 'Producers', style: 'number', cell: (c) => c.producers },
      { title: 'Age', style: 'number', cell: (c) => format.age(c.since) },
      { title: '', style: 'number', cell: (c) => button('Close', () => close(c), { class: 'danger' }) },
    ],
    key: (c) => c.id,
    empty: 'No client is connected.',
    filter: 'Client, user, address or protocol',
  }).element];
}

/** @type {Api.View} */
export function subscriptions(signal) {
  /** @param {Api.Subscription} s */
  const unsubscribe = (s) => ask({
    title: `Remove subscription ${s.name}?`,
    content: [h('p', {}, `This deletes ${format.count(s.depth, 'message')} with it, and cannot be undone.`)],
    verb: 'Remove',
    destructive: true,
    run: () => remove('subscriptions', { clientId: s.clientId, name: s.name }),
  });
  return [liveList(signal, {
    title: 'Durable and shared subscriptions',
    load: ({ offset, limit, filter }) => get('subscriptions', { offset, limit, filter }),
    columns: [
      { title: 'Name', cell: (s) => [h('span', {}, s.name), s.active ? badge('good', 'active') : badge('warn', 'offline')] },
      { title: 'Client ID', cell: (s) => s.clientId },
      { title: 'Topic', cell: (s) => destinationLink(s.destination) },
      { title: 'Selector', cell: (s) => s.selector },
      { title: 'Depth', style: 'number', cell: (s) => format.number(s.depth) },
      { title: '', cell: (s) => chart(`subscription ${s.clientId} ${s.name}`, s.depth, 'accent') },
      { title: 'In/s', style: 'number', cell: (s) => format.rate(s.enqueueRate) },
      { title: 'Out/s', style: 'number', cell: (s) => format.rate(s.dequeueRate) },
      { title: '', style: 'number', cell: (s) => button('Remove', () => unsubscribe(s), { class: 'danger', disabled: s.active }) },
    ],
    key: (s) => JSON.stringify([s.clientId, s.name, s.destination]),
    empty: 'There are no durable subscriptions.',
    filter: 'Name, client ID or topic',
  }).element];
}
