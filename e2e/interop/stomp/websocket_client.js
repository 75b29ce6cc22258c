// Drives a broker with @stomp/stompjs: node websocket_client.js URL VERSION.
// The Go test has put "ping" on REQUESTS.VERSION, and reads RESULTS.VERSION afterwards.
import assert from 'node:assert/strict';
import { EventEmitter, on, once } from 'node:events';
import { Client, Versions } from '@stomp/stompjs';
import { WebSocket } from 'ws';

const [url, version] = process.argv.slice(2);
const events = new EventEmitter();
const messages = on(events, 'message');
const versions = new Versions([version]);
const client = new Client({
  webSocketFactory: () => new WebSocket(url, versions.protocolVersions()),
  stompVersions: versions,
  reconnectDelay: 0,
  heartbeatIncoming: 60_000,
  heartbeatOutgoing: 60_000,
  onConnect: () => events.emit('connected'),
  onStompError: (frame) => events.emit('error', new Error(frame.headers.message)),
  onWebSocketError: (event) => events.emit('error', event.error),
  onWebSocketClose: (event) => events.emit('closed', event.code),
});

/** @returns {Promise<import('@stomp/stompjs').IMessage>} the next message of any subscription */
async function next() {
  return (await messages.next()).value[0];
}

/**
 * @param {string} destination
 * @param {Record<string, string>} headers
 */
function subscribe(destination, headers = {}) {
  client.subscribe(destination, (message) => events.emit('message', message), headers);
}

client.activate();
await once(events, 'connected');
assert.equal(client.connectedVersion, version);

subscribe(`/queue/REQUESTS.${version}`, { ack: 'client-individual', selector: 'amount > 99' });
const request = await next();
assert.equal(request.body, 'ping');
// STOMP 1.1 escapes a colon too, but this client undoes that only in 1.2.
assert.equal(request.headers.url, version === '1.1' ? 'http\\c//shop' : 'http://shop');
const [aborted, kept] = [client.begin(), client.begin()];
const results = `/queue/RESULTS.${version}`;
client.publish({ destination: results, body: 'aborted', headers: { transaction: aborted.id } });
client.publish({
  destination: results,
  body: 'pong 📦',
  headers: { transaction: kept.id, persistent: 'true', url: 'http://till' },
  skipContentLengthHeader: true,
});
request.ack({ transaction: kept.id });
aborted.abort();
kept.commit();

// A body that is not UTF-8, and larger than any buffer on its way, then many small ones in order.
const echo = `/queue/ECHO.${version}`;
const bytes = Uint8Array.from({ length: 300_000 }, (_, i) => i % 256);
subscribe(echo);
client.publish({ destination: echo, binaryBody: bytes });
assert.deepEqual((await next()).binaryBody, bytes);
const texts = Array.from({ length: 200 }, (_, i) => `text ${i}`);
for (const body of texts) client.publish({ destination: echo, body });
assert.deepEqual((await Promise.all(texts.map(next))).map((message) => message.body), texts);

// A send that the broker refuses is answered, and the socket is then closed.
const closed = new Promise((resolve) => events.once('closed', resolve));
client.publish({ destination: '/topic/ActiveMQ.Advisory.Queue', body: 'forged' });
await assert.rejects(next(), /Advisory/);
await closed;
await client.deactivate();
