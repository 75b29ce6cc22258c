import { get } from '../api.js';
import { h, render } from '../dom.js';
import * as format from '../format.js';
import { networkMap } from '../map.js';
import { poll } from '../poll.js';
import { card, problem, table, tile } from '../widgets.js';
import { destinationColumns } from './destinations.js';

const DEEPEST = 6;

/** @type {Api.View} */
export function overview(signal) {
  const [map, load] = [h('div'), h('div', { class: 'stack' })];
  poll(signal, async () => {
    render(map, card('Brokers and bridges', networkMap(await get('network'))));
  }, (error) => render(map, problem(error)));

  poll(signal, async () => {
    const { totals } = await get('status');
    if (!totals) return render(load);
    const deepest = await get('destinations', { kind: 'queue', sort: 'depth', limit: DEEPEST });
    render(load,
      h('div', { class: 'tiles' },
        tile('Messages held', format.number(totals.depth), 'depth', totals.depth, 'accent'),
        tile('Messages in/s', format.rate(totals.enqueueRate), 'in', totals.enqueueRate, 'good'),
        tile('Messages out/s', format.rate(totals.dequeueRate), 'out', totals.dequeueRate, 'good'),
        tile('Connections', format.number(totals.connections), 'connections', totals.connections, 'accent'),
        usageTile('Memory', totals.memory)),
      card('Deepest queues', table(destinationColumns, deepest.items, (d) => d.destination, 'There are no queues yet.')));
  }, (error) => render(load, problem(error)));
  return [map, load];
}

/**
 * @param {string} title
 * @param {Api.Usage} usage
 */
function usageTile(title, { used, limit }) {
  const tone = limit > 0 && used > 0.8 * limit ? 'bad' : 'accent';
  return tile(limit > 0 ? `${title}, of ${format.bytes(limit)}` : title, format.bytes(used), title, used, tone);
}
