import { show } from '../dialog.js';
import { h } from '../dom.js';
import * as format from '../format.js';
import { badge } from '../widgets.js';

/** @param {Api.Message} m */
export const preview = (m) => (m.encoding === 'text' ? format.shorten(m.body.slice(0, 400), 120) : badge('plain', m.type));

/** @param {Api.Message} m */
export function showMessage(m) {
  const headers = {
    JMSMessageID: m.id,
    JMSDestination: m.destination,
    'Original destination': m.originalDestination,
    JMSTimestamp: m.timestamp,
    JMSExpiration: m.expires,
    JMSPriority: m.priority,
    JMSCorrelationID: m.correlationId,
    JMSReplyTo: m.replyTo,
    JMSType: m.jmsType,
    JMSXGroupID: m.group,
    Persistent: m.persistent,
    Redeliveries: m.redeliveries,
  };
  const terms = (/** @type {Record<string, unknown>} */ entries) => h('dl', {},
    Object.entries(entries).flatMap(([name, value]) => (value === undefined ? [] : [h('dt', {}, name), h('dd', {}, format.value(value))])));
  const note = `${m.type}, ${format.bytes(m.size)}${m.encoding === 'text' ? '' : ', in base64'}${m.truncated ? '; only its start is shown' : ''}`;
  show('Message',
    terms(headers),
    m.properties && h('p', {}, h('strong', {}, 'Properties')),
    m.properties && terms(m.properties),
    h('p', {}, h('strong', {}, 'Body '), h('span', { class: 'muted' }, note)),
    h('pre', { tabindex: 0 }, m.body));
}
