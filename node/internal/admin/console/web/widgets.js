import { reason, Refusal } from './api.js';
import { chart } from './chart.js';
import { h } from './dom.js';

/** @typedef {import('./dom.js').Child} Child */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child | Child[]} cell
 * @property {'number' | 'wrap' | 'narrow'} [style]
 * @property {string} [sort] the API's name for the order of this column
 */

/**
 * @param {Api.Tone} tone
 * @param {string} text
 */
export const badge = (tone, text) => h('span', { class: `badge ${tone}` }, text);

/**
 * @param {string} text
 * @param {() => unknown} onclick
 * @param {import('./dom.js').Attributes} attributes
 */
export const button = (text, onclick, attributes = {}) => h('button', { type: 'button', onclick, ...attributes }, text);

/** @param {string} destination */
export const destinationHash = (destination) => `#/destination?${new URLSearchParams({ name: destination })}`;

/**
 * @param {string} destination
 * @param {string} text
 */
export function destinationLink(destination, text = destination) {
  return /[*>,]/.test(destination) || !destination ? h('span', {}, text) : h('a', { href: destinationHash(destination), title: text }, text);
}

/**
 * @param {string} title
 * @param {(Child | Child[])[]} content
 */
export const card = (title, ...content) =>
  h('section', { class: 'card', 'aria-label': title }, h('div', { class: 'bar' }, h('h2', {}, title)), ...content);

/**
 * A figure above the chart of its last minute.
 * @param {string} title
 * @param {string} figure
 * @param {Parameters<typeof chart>} series
 */
export const tile = (title, figure, ...series) =>
  h('div', { class: 'card tile' }, h('p', { class: 'muted' }, title), h('p', { class: 'figure' }, figure), chart(...series));

/**
 * Shows an error, unless the banner at the top of the page already tells of it.
 * @param {unknown} error
 */
export function problem(error) {
  const told = error instanceof Refusal && ['not_master', 'unreachable'].includes(error.code);
  return !told && h('p', { class: 'notice bad', role: 'alert' }, reason(error));
}

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => string} key
 * @param {string} empty what to say when there are no rows
 * @param {{by: string, choose: (sort: string) => void}} [order]
 */
export function table(columns, rows, key, empty, order) {
  if (rows.length === 0) return h('p', { class: 'empty' }, empty);
  const heading = (/** @type {Column<Row>} */ { title, style, sort }) =>
    h('th', { scope: 'col', class: style, 'aria-sort': sort && sort === order?.by && (sort === 'name' ? 'ascending' : 'descending') },
      order && sort ? button(title, () => order.choose(sort), { class: 'link' }) : title);
  return h('div', { class: 'scroll' },
    h('table', {},
      h('thead', {}, h('tr', {}, columns.map(heading))),
      h('tbody', {}, rows.map((row) =>
        h('tr', { 'data-key': key(row) }, columns.map((column) => h('td', { class: column.style }, column.cell(row))))))));
}

/**
 * @param {string} position
 * @param {(() => void) | false} previous false at the start
 * @param {(() => void) | false} next false at the end
 */
export const pager = (position, previous, next) =>
  h('div', { class: 'bar pager' },
    h('span', {}, position),
    h('button', { type: 'button', onclick: previous, disabled: !previous }, 'Previous'),
    h('button', { type: 'button', onclick: next, disabled: !next }, 'Next'));
