import { get, remove } from '../api.js';
import { ask } from '../dialog.js';
import { h } from '../dom.js';
import { liveList } from '../list.js';
import { button } from '../widgets.js';
import { preview, showMessage } from './message.js';

/** @type {Api.View} */
export function scheduled(signal) {
  /** @param {Api.Message} m */
  const unschedule = ({ id, destination }) => ask({
    title: `Remove ${id} from the schedule?`,
    content: [h('p', {}, 'Neither it nor its repeats will be delivered. This cannot be undone.')],
    verb: 'Remove',
    destructive: true,
    run: () => remove('scheduled', { id, destination }),
  });
  return [liveList(signal, {
    title: 'Due first',
    load: ({ offset, limit }) => get('scheduled', { offset, limit }),
    columns: [
      { title: 'Due', cell: (s) => new Date(s.due).toLocaleString() },
      { title: 'Destination', cell: (s) => s.message.destination },
      { title: 'ID', cell: (s) => button(s.message.id, () => showMessage(s.message), { class: 'link' }) },
      { title: 'Body', cell: (s) => preview(s.message) },
      { title: '', style: 'number', cell: (s) => button('Remove', () => unschedule(s.message), { class: 'danger' }) },
    ],
    key: (s) => `${s.message.id} ${s.message.destination}`,
    empty: 'No message is scheduled.',
  }).element];
}
