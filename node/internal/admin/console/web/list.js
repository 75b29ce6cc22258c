import { h, render } from './dom.js';
import * as format from './format.js';
import { poll } from './poll.js';
import { pager, problem, table } from './widgets.js';

const PAGE_SIZE = 50;

/**
 * A live table of which the broker filters, sorts and sends one page.
 * @template Row
 * @param {AbortSignal} signal ends the refreshing
 * @param {object} list
 * @param {string} list.title
 * @param {(query: {offset: number, limit: number, filter: string, sort: string}) => Promise<Api.Page<Row>>} list.load
 * @param {import('./widgets.js').Column<Row>[]} list.columns
 * @param {(row: Row) => string} list.key
 * @param {string} list.empty
 * @param {string} [list.filter] what the filter field takes; without it there is no field
 * @param {HTMLElement[]} [list.tools]
 */
export function liveList(signal, { title, load, columns, key, empty, filter, tools = [] }) {
  const query = { offset: 0, limit: PAGE_SIZE, filter: '', sort: 'name' };
  const body = h('div');

  /** @param {Partial<typeof query>} change */
  const ask = (change) => {
    Object.assign(query, { offset: 0 }, change);
    refresh();
  };

  const refresh = poll(signal, async () => {
    const { items, offset, total } = await load({ ...query });
    if (items.length === 0 && offset > 0) return ask({});
    const end = offset + items.length;
    render(body,
      table(columns, items, key, query.filter ? 'Nothing matches the filter.' : empty, { by: query.sort, choose: (sort) => ask({ sort }) }),
      total > PAGE_SIZE && pager(`${format.number(offset + 1)} to ${format.number(end)} of ${format.number(total)}`,
        offset > 0 && (() => ask({ offset: Math.max(0, offset - PAGE_SIZE) })),
        end < total && (() => ask({ offset: end }))));
  }, (error) => render(body, problem(error)));

  /** @type {HTMLInputElement} */
  const field = h('input', { type: 'search', 'aria-label': 'Filter', placeholder: filter, oninput: () => ask({ filter: field.value.trim() }) });
  const element = h('section', { class: 'card', 'aria-label': title },
    h('div', { class: 'bar' }, filter ? field : h('h2', {}, title), tools), body);
  return { element, refresh };
}
