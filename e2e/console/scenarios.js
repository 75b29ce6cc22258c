import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { chromium } from 'playwright-core';
import { CARD_WIDTH, flows, layout } from '../../node/internal/admin/console/web/layout.js';

const { CHROMIUM, WEST, WITNESS, SECURED, SCREENSHOTS } = process.env;
const PATIENCE_MS = 90_000;

const browser = await chromium.launch({
  executablePath: CHROMIUM,
  args: ['--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking', '--disable-component-update', '--disable-sync'],
});
after(() => browser.close());

async function newTab(options) {
  const page = await browser.newPage({ viewport: { width: 1360, height: 900 }, colorScheme: 'light', reducedMotion: 'reduce', ...options });
  page.setDefaultTimeout(PATIENCE_MS);
  return page;
}

// Scenarios share tabs, because each new one starts a process. Credentials have their own,
// because Playwright then pauses every request.
const plainTab = await newTab({});
const securedTab = await newTab({ httpCredentials: { origin: SECURED, username: 'root', password: 'secret' } });

/** Runs a scenario on a freshly loaded console, which must throw nothing and ask no other host for anything. */
function scenario(name, run, origin = WEST) {
  test(name, async () => {
    const page = origin === SECURED ? securedTab : plainTab;
    const faults = [];
    const watchers = Object.entries({
      pageerror: (error) => faults.push(error.message),
      request: (request) => request.url().startsWith(`${origin}/`) || faults.push(`asked for ${request.url()}`),
      console: (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()),
    });
    for (const [event, watcher] of watchers) page.on(event, watcher);
    try {
      await run(page);
      assert.deepEqual(faults, []);
    } catch (error) {
      console.log(`${name}: ${faults}\n${await page.locator('body').innerText()}`);
      throw error;
    } finally {
      for (const [event, watcher] of watchers) page.off(event, watcher);
      if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${name.split(/\W/)[0]}.png` });
      await page.goto(`${origin}/healthz`); // ends the console's polling, and keeps the process
    }
  });
}

async function post(path, body) {
  const response = await fetch(`${WEST}/api/v1/${path}`, { method: 'POST', body: JSON.stringify(body) });
  assert.equal(response.status, 200, await response.text());
}

const open = (page, destination) => page.goto(`${WEST}/#/destination?${new URLSearchParams({ name: destination })}`);
const see = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();
// Everything is done by keyboard, which unlike a pointer cannot miss while the live page shifts.
const press = (scope, name) => scope.getByRole('button', { name, exact: true, disabled: false }).press('Enter');
const row = (page, text) => page.getByRole('row').filter({ hasText: text });
const dialog = (page) => page.getByRole('dialog');
// A closed dialog stays in the page until the next frame, so there can be two.
const gone = (locator) => locator.first().waitFor({ state: 'detached' });

async function confirm(page, verb) {
  await press(dialog(page), verb);
  await gone(page.locator('dialog'));
}

scenario('messages are sent, browsed, moved, copied, deleted and purged', async (page) => {
  for (let n = 0; n < 30; n++) await post('messages', { destination: 'ORDERS', body: `order ${n}.`, properties: { n } });
  await open(page, 'queue://ORDERS');
  await see(page, 'no consumer anywhere');
  await press(page, 'Send a message');
  await page.getByLabel('Body').fill('typed by hand');
  await page.getByLabel('Properties').fill('n=99');
  await confirm(page, 'Send');
  await see(page, 'holds 31 messages');
  await press(page, 'Next');
  await row(page, 'typed by hand').getByRole('checkbox').press('Space');
  await press(page, 'Move chosen');
  await page.getByLabel('To queue').fill('PARKED');
  await confirm(page, 'Move');
  await see(page, 'Moved 1 message.');
  await gone(row(page, 'typed by hand'));

  await page.getByLabel('Selector').fill('n <');
  await press(page, 'Browse');
  await page.getByRole('alert').filter({ hasText: 'selector' }).waitFor();
  await page.getByLabel('Selector').fill('n < 10');
  await press(page, 'Browse');
  await press(page, 'Delete matching');
  await page.keyboard.press('Enter'); // the focus starts on Cancel
  await gone(page.locator('dialog'));
  await press(page, 'Delete matching');
  await confirm(page, 'Delete');
  await see(page, 'Deleted 10 messages.');

  await open(page, 'queue://PARKED');
  await see(page, 'typed by hand');
  await press(page, 'Copy all');
  await page.getByLabel('To queue').fill('ORDERS');
  await confirm(page, 'Copy');
  await see(page, 'Copied 1 message.');
  await press(page, 'Purge');
  await confirm(page, 'Delete');
  await see(page, 'queue://PARKED is empty');
  await open(page, 'queue://ORDERS');
  await see(page, 'holds 21 messages');
  await see(page, 'order 10.');
});

scenario('dead letters are retried', async (page) => {
  await open(page, 'queue://ActiveMQ.DLQ');
  await row(page, 'poison').getByRole('button').press('Enter');
  await see(dialog(page), 'cannot parse it');
  await page.keyboard.press('Escape');
  await gone(page.locator('dialog'));
  await press(page, 'Retry all');
  await confirm(page, 'Retry');
  await see(page, 'Retried 1 message.');
  await open(page, 'queue://JOBS');
  await see(page, 'holds 1 message');
});

scenario('markup in names, headers and bodies stays text', async (page) => {
  const [name, markup] = ['<b id=made&x="#?/', '<b id="made">bold</b>'];
  await post('messages', { destination: name, body: markup, correlationId: markup, properties: { [markup]: markup } });
  await page.goto(`${WEST}/#/queues`);
  await page.getByRole('link', { name }).press('Enter');
  await page.getByRole('heading', { name: `queue://${name}`, exact: true }).waitFor();
  await row(page, markup).getByRole('button').press('Enter');
  await dialog(page).waitFor();
  assert.equal(await dialog(page).getByText(markup, { exact: true }).count(), 4);
  assert.equal(await page.locator('b').count(), 0);
});

scenario('lists page and filter by keyboard', async (page) => {
  await Promise.all(Array.from({ length: 60 }, (_, n) => post('destinations', { destination: `MANY.${100 + n}` })));
  await page.goto(`${WEST}/#/queues`);
  await see(page, '1 to 50');
  await page.keyboard.press('/');
  await page.keyboard.type('MANY.>');
  await see(page, '1 to 50 of 60');
  await page.getByRole('button', { name: 'Next' }).press('Enter');
  await see(page, '51 to 60 of 60');

  // A refresh that moves the rows leaves the focus on the same queue.
  await page.getByRole('link', { name: 'MANY.155' }).focus();
  await post('destinations', { destination: 'MANY.000' });
  await see(page, '51 to 61 of 61');
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: 'queue://MANY.155', exact: true }).waitFor();
  await press(page, 'Remove');
  await confirm(page, 'Remove');
  await see(page, 'Removed queue://MANY.155.');
  await see(page, '1 to 50');
});

scenario('advisories arrive live and are filtered', async (page) => {
  await page.goto(`${WEST}/#/advisories`);
  await see(page, 'client ID billing');
  await page.getByLabel('Filter').fill('fresh');
  await gone(page.getByText('client ID billing'));
  await post('destinations', { destination: 'FRESH' });
  await see(page, 'queue://FRESH created');
  await page.getByLabel('Filter').fill('');
  await see(page, 'client ID billing');
});

scenario('clients, subscriptions and routes are listed', async (page) => {
  await post('messages', { destination: 'LATER', body: 'tomorrow', properties: { AMQ_SCHEDULED_DELAY: 86_400_000 } });
  await page.goto(WEST);
  for (const [link, text] of [
    ['Topics', 'PRICES'], ['Connections', 'billing'], ['Consumers', 'queue://INVOICES'], ['Virtual destinations', 'VirtualTopic.>'],
    ['Subscriptions', 'offline'], ['Scheduled', 'tomorrow'], ['Bridges', 'duplex'],
  ]) {
    await page.getByRole('link', { name: link, exact: true }).press('Enter');
    await page.getByRole('heading', { name: link, exact: true }).waitFor();
    await row(page, text).first().waitFor();
  }
});

scenario('removing a subscription, a scheduled message and a connection asks first', async (page) => {
  for (const [view, text, button, verb, outcome] of [
    ['subscriptions', 'prices', 'Remove', 'Remove', 'There are no durable subscriptions.'],
    ['scheduled', 'tomorrow', 'Remove', 'Remove', 'No message is scheduled.'],
    ['connections', 'unwanted', 'Close', 'Close it', 'Closed connection'],
  ]) {
    await page.goto(`${WEST}/#/${view}`);
    await press(row(page, text), button);
    await confirm(page, verb);
    await see(page, outcome);
  }
});

scenario('map shows the brokers near and far, in light and dark', async (page) => {
  await page.goto(SECURED); // two bridges away from east
  const east = page.locator('.site').filter({ hasText: 'east-1' });
  for (const role of [/^master$/, /^slave · lag \d/, /^witness · lag \d/]) await see(east, role);
  await see(page.locator('.site.self'), /^secured$/);
  await see(page.locator('.site'), /^west$/);
  await page.locator('.flow.good').nth(2).waitFor({ state: 'attached' });

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: 'dark' });
  const dark = await background();
  assert.notEqual(dark, light);
  for (const want of [light, dark]) {
    await press(page, 'Light or dark');
    assert.equal(await background(), want);
  }
}, SECURED);

scenario('witness points to the master', async (page) => {
  await page.goto(`${WITNESS}/#/queues`);
  const link = page.locator('.notice', { hasText: 'Only the master' }).getByRole('link', { name: /^Open east-[12]$/ });
  assert.match(await link.getAttribute('href'), /^http:\/\/127\.0\.0\.1:\d+\/?#\/queues$/);
}, WITNESS);

scenario('credentials serve for reading and changing', async (page) => {
  assert.equal((await fetch(SECURED)).status, 401);
  await page.goto(`${SECURED}/#/queues`);
  await press(page, 'New queue');
  await dialog(page).getByLabel('Name').fill('PRIVATE');
  await confirm(page, 'Create');
  await row(page, 'PRIVATE').waitFor();
}, SECURED);

test('brokers never overlap on the map', () => {
  const shapes = { chain: (i, j) => j === i + 1, hub: (i) => i === 0, mesh: () => true, apart: () => false };
  for (const [shape, linked] of Object.entries(shapes)) {
    for (const size of [1, 2, 3, 4, 5, 6, 7, 12, 50]) {
      const ids = Array.from({ length: size }, (_, i) => i);
      const sites = ids.map((i) => ({
        id: `${i}`,
        ageMillis: i,
        nodes: Array(i % 2 ? 5 : 3).fill({}),
        bridges: ids.filter((j) => j > i && linked(i, j)).map((j) => ({ remoteId: `${j}`, outbound: true, state: 'up', sendRate: 0, inDoubt: 0 })),
      }));
      const { boxes } = layout({ self: '0', sites }, flows(sites));
      assert.equal(boxes.length, size);
      for (const a of boxes) {
        const touching = boxes.filter((b) => Math.abs(a.x - b.x) < CARD_WIDTH && Math.abs(a.y - b.y) < (a.height + b.height) / 2);
        assert.equal(touching.length, 1, `${shape} of ${size}`);
      }
    }
  }
});
