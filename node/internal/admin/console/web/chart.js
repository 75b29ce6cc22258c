// Small charts of the last minute. The broker keeps no history: this tab does.
import { svg } from './dom.js';

const WINDOW_MS = 60_000;
const MAX_SERIES = 2000;

/** @type {Map<string, {time: number, value: number}[]>} the least recently charted first */
const history = new Map();

/**
 * Adds a value to a series, and draws the series.
 * @param {string} key
 * @param {number} value
 * @param {Api.Tone} tone
 */
export function chart(key, value, tone) {
  const now = performance.now();
  const points = [...(history.get(key) ?? []).filter((p) => now - p.time < WINDOW_MS), { time: now, value }];
  history.delete(key);
  history.set(key, points);
  for (const oldest of history.keys()) {
    if (history.size <= MAX_SERIES) break;
    history.delete(oldest);
  }

  // A young series fills the width, and is squeezed as it grows to a minute.
  const span = Math.max(1, now - points[0].time);
  const top = Math.max(1, ...points.map((p) => p.value)) * 1.15;
  const y = (/** @type {number} */ v) => (29 - (28 * v) / top).toFixed(1);
  const steps = points.map((p) => `L${(100 - (100 * (now - p.time)) / span).toFixed(1)},${y(p.value)}`);
  const line = `M0,${y(points[0].value)}${steps.join('')}`;
  return svg('svg', { class: `chart ${tone}`, viewBox: '0 0 100 30', preserveAspectRatio: 'none', 'aria-hidden': 'true' },
    svg('path', { class: 'area', d: `${line}V30H0Z` }),
    svg('path', { class: 'line', d: line }));
}
