import { h, svg } from './dom.js';
import * as format from './format.js';
import { CARD_WIDTH, flows, HEAD_HEIGHT, layout, ROW_HEIGHT } from './layout.js';

/** @typedef {import('./layout.js').Box} Box */

const STALE_MS = 30_000;
const MAX_LABELLED_FLOWS = 16;
const MAX_FITTED_WIDTH = 2000; // a wider map scrolls, so that its text stays legible
const LANE = 9; // from the line between two centres to each of its arrows

/** @type {Record<string, Api.Tone>} */
export const BRIDGE_TONES = { up: 'good', connecting: 'warn', down: 'bad', halted: 'bad' };

/** @param {Api.Network} network */
export function networkMap(network) {
  const arrows = flows(network.sites);
  const { boxes, left, top, width, height } = layout(network, arrows);
  const boxOf = new Map(boxes.map((box) => [box.site.id, box]));
  return h('div', { class: 'map', tabindex: 0, role: 'group', 'aria-label': 'Map of the network' },
    svg('svg', { class: width <= MAX_FITTED_WIDTH && 'fit', viewBox: `${left} ${top} ${width} ${height}`, width, height },
      arrows.map((flow) => {
        const [from, to] = [boxOf.get(flow.from), boxOf.get(flow.to)];
        return from && to && arrow(flow, from, to, arrows.length <= MAX_LABELLED_FLOWS);
      }),
      boxes.map((box) => siteCard(box, box.site.id === network.self))));
}

/** @param {Api.Site} site */
function caption(site) {
  if (site.provider === 'activemq') return 'ActiveMQ';
  if (site.nodes.length === 0) return 'not heard from';
  if (site.ageMillis > STALE_MS) return `last heard ${Math.round(site.ageMillis / 1000)} s ago`;
  if (!site.reported) return format.count(site.nodes.length, 'node');
  return `${format.count(site.depth, 'message')} · ${format.count(site.clients, 'client')}`;
}

/**
 * @param {Box} box
 * @param {boolean} self
 */
function siteCard({ site, x, y, height }, self) {
  const unheard = site.provider !== 'activemq' && (site.nodes.length === 0 || site.ageMillis > STALE_MS);
  const place = `translate(${x - CARD_WIDTH / 2} ${y - height / 2})`;
  return svg('g', { class: `site${self ? ' self' : ''}${unheard ? ' unheard' : ''}`, 'data-key': site.id, transform: place },
    svg('title', {}, site.broker),
    svg('rect', { width: CARD_WIDTH, height, rx: 12 }),
    svg('text', { class: 'name', x: 16, y: 27 }, format.shorten(site.broker, self ? 16 : 23)),
    self && svg('text', { class: 'toned accent', x: CARD_WIDTH - 16, y: 26, 'text-anchor': 'end' }, 'this broker'),
    svg('text', { class: 'muted', x: 16, y: 47 }, caption(site)),
    site.nodes.length > 0 && svg('line', { x1: 0, x2: CARD_WIDTH, y1: HEAD_HEIGHT, y2: HEAD_HEIGHT }),
    site.nodes.map((node, i) => nodeRow(node, HEAD_HEIGHT + 6 + (i + 0.5) * ROW_HEIGHT, site.reported)));
}

/**
 * @param {Api.Node} node
 * @param {number} y
 * @param {boolean} measured whether its master has reported, which alone knows the lag
 */
function nodeRow(node, y, measured) {
  const lost = measured && !node.reachable;
  const tone = lost ? 'bad' : node.role === 'master' ? 'good' : node.role === 'witness' ? 'warn' : 'plain';
  const note = lost ? 'unreachable' : measured && node.role !== 'master' ? `${node.role} · lag ${format.number(node.lag)}` : node.role;
  return svg('g', { class: `node ${tone}` },
    svg('title', {}, `${node.name}: ${node.role}`),
    svg('circle', { cx: 21, cy: y, r: 4.5 }),
    svg('a', { href: format.webAddress(node.adminUrl) }, svg('text', { x: 34, y: y + 4.5 }, format.shorten(node.name, 15))),
    svg('text', { class: 'toned', x: CARD_WIDTH - 16, y: y + 4, 'text-anchor': 'end' }, note));
}

/**
 * @param {import('./layout.js').Flow} flow
 * @param {Box} from
 * @param {Box} to
 * @param {boolean} labelled
 */
function arrow(flow, from, to, labelled) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const [dx, dy] = [(to.x - from.x) / length, (to.y - from.y) / length];
  const toEdge = (/** @type {Box} */ box) => Math.min(CARD_WIDTH / 2 / Math.abs(dx), box.height / 2 / Math.abs(dy)) + 10;
  /** @type {(along: number, aside: number) => [number, number]} */
  const point = (along, aside) => [from.x + dx * along + dy * aside, from.y + dy * along - dx * aside];
  const [start, end] = [toEdge(from), length - toEdge(to)];
  const [[x1, y1], [x2, y2], [x, y]] = [point(start, LANE), point(end - 8, LANE), point((start + end) / 2, LANE + 14)];

  const up = flow.state === 'up';
  const label = up ? `${format.rate(flow.rate)} msg/s` : `${flow.state}${flow.inDoubt > 0 ? `, ${format.number(flow.inDoubt)} in doubt` : ''}`;
  const anchor = Math.abs(dy) < 0.25 ? 'middle' : dy > 0 ? 'start' : 'end';
  return svg('g', { class: `flow ${BRIDGE_TONES[flow.state] ?? 'plain'}${up && flow.rate > 0 ? ' busy' : ''}`, 'data-key': `${flow.from} ${flow.to}` },
    svg('title', {}, `${from.site.broker} to ${to.site.broker} (${flow.connectors.join(', ')}): ${label}`),
    svg('line', { x1, y1, x2, y2 }),
    svg('path', { d: `M${point(end, LANE)}L${point(end - 10, LANE + 5)}L${point(end - 10, LANE - 5)}Z` }),
    (labelled || !up) && svg('text', { class: 'toned', x, y: y + 4, 'text-anchor': anchor }, label));
}
