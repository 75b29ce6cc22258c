import { get, post } from '../api.js';
import { chart } from '../chart.js';
import { ask, show } from '../dialog.js';
import { h } from '../dom.js';
import * as format from '../format.js';
import { liveList } from '../list.js';
import { BRIDGE_TONES } from '../map.js';
import { badge, button, destinationLink, table } from '../widgets.js';

const MAX_DEMAND_SHOWN = 500;

/** @type {Api.View} */
export function bridges(signal) {
  return [liveList(signal, {
    title: 'Bridges of this broker',
    load: ({ offset, limit }) => get('bridges', { offset, limit }),
    columns: [
      { title: 'Other broker', cell: (b) => b.remote || b.address },
      { title: 'Connector', cell: (b) => [h('span', {}, b.connector), badge('plain', b.duplex ? 'duplex' : b.outbound ? 'out' : 'in')] },
      {
        title: 'State',
        style: 'wrap',
        cell: (b) => [badge(BRIDGE_TONES[b.state], b.state), ` ${format.age(b.since)}`, b.state !== 'up' && h('p', { class: 'muted' }, b.lastError)],
      },
      { title: 'Demand', cell: (b) => b.demand && button(format.count(b.demand.length, 'destination'), () => showDemand(b), { class: 'link' }) },
      { title: 'Out/s', style: 'number', cell: (b) => format.rate(b.sendRate) },
      { title: '', cell: (b) => chart(`sent ${b.id}`, b.sendRate, 'good') },
      { title: 'In/s', style: 'number', cell: (b) => format.rate(b.receiveRate) },
      { title: 'In doubt', style: 'number', cell: (b) => format.number(b.inDoubt) },
      {
        title: '',
        style: 'number',
        cell: (b) => (b.state === 'halted' || (b.state !== 'up' && b.inDoubt > 0)) && button('Release', () => release(b), { class: 'danger' }),
      },
    ],
    key: (b) => b.id,
    empty: 'There are no bridges. A networkConnector, here or on another broker, opens them.',
  }).element];
}

/** @param {Api.Bridge} bridge */
function showDemand({ remote, demand = [] }) {
  show(`Demand from ${remote}`,
    table([
      { title: 'Destination', cell: (d) => [destinationLink(d.destination), d.durable && badge('plain', 'durable'), d.blocked && badge('bad', 'full')] },
      { title: 'Selector', cell: (d) => d.selector },
      { title: 'Consumers', style: 'number', cell: (d) => (d.static ? 'static' : d.consumers) },
      { title: 'Hops', style: 'number', cell: (d) => d.hops },
    ], demand.slice(0, MAX_DEMAND_SHOWN), (d) => d.destination, 'There is none.'),
    demand.length > MAX_DEMAND_SHOWN && h('p', { class: 'muted' }, h('code', {}, 'skein bridges --demand'), ' lists the rest.'));
}

/** @param {Api.Bridge} bridge */
function release({ id, remote, inDoubt }) {
  return ask({
    title: `Release ${format.count(inDoubt, 'transfer')} in doubt?`,
    content: [h('p', {}, `They return to their queues. Those that ${remote} has already stored are then delivered twice. If it will come back, wait instead.`)],
    verb: 'Release',
    destructive: true,
    run: async () => `Released ${format.count((await post('bridges/release', { bridge: id })).transfers, 'transfer')}.`,
  });
}
