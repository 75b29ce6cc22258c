// Where the map puts its brokers, and which arrows it draws. No DOM here.

export const CARD_WIDTH = 270;
export const HEAD_HEIGHT = 62;
export const ROW_HEIGHT = 28;
const COLUMN_GAP = 172;
const ROW_GAP = 30;
const MARGIN = 26;
const MAX_COLUMN = 4;

/** @typedef {{site: Api.Site, x: number, y: number, height: number}} Box x and y are its centre */
/** @typedef {{from: string, to: string, rate: number, inDoubt: number, state: string, connectors: string[]}} Flow */

/**
 * One flow for each direction in which messages can pass between two brokers.
 * Both ends report a bridge, and the more recent report is believed.
 * @param {Api.Site[]} sites
 */
export function flows(sites) {
  /** @type {Map<string, Flow>} */
  const found = new Map();
  /** @type {Map<string, string>} the site that speaks for each pair */
  const reporter = new Map();
  for (const site of sites.toSorted((a, b) => a.ageMillis - b.ageMillis)) {
    for (const bridge of site.bridges) {
      const remote = bridge.remoteId ?? '';
      const pair = JSON.stringify([site.id, remote].sort());
      if (remote === site.id || (reporter.get(pair) ?? site.id) !== site.id) continue;
      reporter.set(pair, site.id);

      /** @type {(from: string, to: string, rate: number, inDoubt: number) => void} */
      const add = (from, to, rate, inDoubt) => {
        const key = JSON.stringify([from, to]);
        const flow = found.get(key) ?? { from, to, rate: 0, inDoubt: 0, state: 'up', connectors: [] };
        flow.rate += rate;
        flow.inDoubt += inDoubt;
        flow.connectors.push(bridge.connector);
        if (bridge.state !== 'up' && flow.state !== 'halted') flow.state = bridge.state;
        found.set(key, flow);
      };
      if (bridge.outbound || bridge.duplex) add(site.id, remote, bridge.sendRate, bridge.inDoubt);
      if (!bridge.outbound || bridge.duplex) add(remote, site.id, bridge.receiveRate, 0);
    }
  }
  return [...found.values()];
}

/**
 * Groups the sites by their distance from this broker; those that no bridge reaches come last.
 * @param {Api.Network} network
 * @param {Flow[]} arrows
 */
function byDistance({ self, sites }, arrows) {
  const columns = [sites.filter((site) => site.id === self)];
  let rest = sites.filter((site) => site.id !== self);
  while (rest.length > 0) {
    const neighbours = columns[columns.length - 1].flatMap(({ id }) =>
      rest.filter((site) => arrows.some((a) => (a.from === id && a.to === site.id) || (a.to === id && a.from === site.id))));
    const column = neighbours.length > 0 ? [...new Set(neighbours)] : rest;
    columns.push(column);
    rest = rest.filter((site) => !column.includes(site));
  }
  return columns;
}

/** @param {Api.Site} site */
const heightOf = (site) => HEAD_HEIGHT + (site.nodes.length > 0 ? site.nodes.length * ROW_HEIGHT + 12 : 0);

/** @param {Api.Site[][]} columns */
function inColumns(columns) {
  return columns.flatMap((column, i) => {
    const pitch = Math.max(...column.map(heightOf)) + ROW_GAP;
    return column.map((site, j) => ({ site, height: heightOf(site), x: i * (CARD_WIDTH + COLUMN_GAP), y: (j - (column.length - 1) / 2) * pitch }));
  });
}

/** @param {Api.Site[]} sites */
function inRing(sites) {
  const spread = 1 / (2 * Math.sin(Math.PI / sites.length)); // the radius at which neighbours are 1 apart
  const across = (CARD_WIDTH + COLUMN_GAP) * spread;
  const down = (Math.max(...sites.map(heightOf)) + 2 * ROW_GAP) * 1.45 * spread;
  return sites.map((site, i) => {
    const angle = (2 * Math.PI * i) / sites.length;
    return { site, height: heightOf(site), x: -across * Math.cos(angle), y: -down * Math.sin(angle) };
  });
}

/**
 * Chains and trees go from left to right, and meshes and wide hubs on a ring.
 * @param {Api.Network} network
 * @param {Flow[]} arrows
 * @returns {{boxes: Box[], left: number, top: number, width: number, height: number}}
 */
export function layout(network, arrows) {
  const columns = byDistance(network, arrows);
  const columnOf = new Map(columns.flatMap((column, i) => column.map((site) => [site.id, i])));
  const tangled = columns.some((column) => column.length > MAX_COLUMN) || arrows.some((a) => columnOf.get(a.from) === columnOf.get(a.to));
  const boxes = tangled ? inRing(columns.flat()) : inColumns(columns);
  const left = Math.min(...boxes.map((b) => b.x)) - CARD_WIDTH / 2 - MARGIN;
  const top = Math.min(...boxes.map((b) => b.y - b.height / 2)) - MARGIN;
  const right = Math.max(...boxes.map((b) => b.x)) + CARD_WIDTH / 2 + MARGIN;
  const bottom = Math.max(...boxes.map((b) => b.y + b.height / 2)) + MARGIN;
  return { boxes, left, top, width: right - left, height: bottom - top };
}
