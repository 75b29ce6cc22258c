import { post } from '../api.js';
import { ask, labelled } from '../dialog.js';
import { h } from '../dom.js';

/**
 * Asks for a text message, and sends it.
 * @param {string} destination
 */
export function send(destination) {
  const body = h('textarea', { rows: 6 });
  const properties = h('textarea', { rows: 2, placeholder: 'region=west\namount=250' });
  const correlationId = h('input', { autocomplete: 'off' });
  const priority = h('input', { type: 'number', min: 0, max: 9, value: 4, required: true });
  const seconds = h('input', { type: 'number', min: 0, value: 0, required: true });
  const persistent = h('input', { type: 'checkbox', checked: true });
  return ask({
    title: `Send to ${destination}`,
    content: [
      labelled('Body', body),
      labelled('Properties, one name=value a line', properties),
      h('div', { class: 'tiles' }, labelled('Correlation ID', correlationId), labelled('Priority', priority), labelled('Seconds to live, or 0', seconds)),
      h('label', { class: 'check' }, persistent, 'Persistent'),
    ],
    verb: 'Send',
    run: async () => {
      const { id } = await post('messages', {
        destination,
        body: body.value,
        properties: Object.fromEntries(properties.value.split('\n').filter((line) => line.trim()).map(property)),
        correlationId: correlationId.value,
        priority: priority.valueAsNumber,
        ttlMillis: seconds.valueAsNumber * 1000,
        persistent: persistent.checked,
      });
      return `Sent ${id}.`;
    },
  });
}

/**
 * Reads name=value. A number or a boolean keeps its type, so that selectors can
 * compare it, unless it is quoted or a number would change its digits.
 * @param {string} line
 * @returns {[string, string | number | boolean]}
 */
function property(line) {
  const [, name, text] = /^\s*([^=\s]+)\s*=\s*(.*?)\s*$/.exec(line) ?? [];
  if (!name) throw new Error(`"${line}" is not a property; write name=value.`);
  if (text === 'true' || text === 'false') return [name, text === 'true'];
  if (Number.isFinite(Number(text)) && String(Number(text)) === text) return [name, Number(text)];
  return [name, text.replace(/^"(.*)"$/, '$1')];
}
