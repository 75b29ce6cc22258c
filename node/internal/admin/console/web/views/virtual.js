import { get } from '../api.js';
import { h } from '../dom.js';
import { liveList } from '../list.js';
import { badge, destinationLink } from '../widgets.js';

/** @type {Api.View} */
export function virtual(signal) {
  const list = liveList(signal, {
    title: 'Composite destinations and virtual topics',
    load: ({ offset, limit }) => get('virtual-destinations', { offset, limit }),
    columns: [
      { title: 'Name', cell: (v) => v.name },
      { title: 'Kind', cell: (v) => badge('plain', v.kind) },
      { title: 'Goes to', style: 'wrap', cell: targets },
      { title: 'Source', cell: (v) => (v.runtime ? 'added while running' : 'configuration') },
    ],
    key: (v) => `${v.kind} ${v.name}`,
    empty: 'There are no virtual destinations.',
  });
  return [list.element, h('p', { class: 'muted' }, h('code', {}, 'skein virtual'), ' adds and removes them.')];
}

/** @param {Api.VirtualDestination} v */
function targets({ kind, name, dormant, prefix = '', postfix = '', forwardOnly, forwardTo = [] }) {
  if (dormant) return [badge('warn', 'not in force'), ` ${dormant}`];
  if (kind === 'virtualTopic') return `queue://${prefix}${name}${postfix}`;
  return [
    forwardOnly === false && h('p', {}, 'itself'),
    ...forwardTo.map((to) => h('p', {}, destinationLink(to.destination), to.selector && ` where ${to.selector}`)),
  ];
}
