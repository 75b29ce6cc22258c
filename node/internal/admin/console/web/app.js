// The frame around the views: navigation, this node's identity, and the keyboard.
import { get } from './api.js';
import { byId, h, render } from './dom.js';
import * as format from './format.js';
import { poll } from './poll.js';
import { advisories } from './views/advisories.js';
import { bridges } from './views/bridges.js';
import { connections, consumers, subscriptions } from './views/clients.js';
import { destination } from './views/destination.js';
import { queues, topics } from './views/destinations.js';
import { overview } from './views/overview.js';
import { scheduled } from './views/scheduled.js';
import { virtual } from './views/virtual.js';
import { badge, problem } from './widgets.js';

/** @type {{path: string, title: string, view: Api.View}[]} */
const PAGES = [
  { path: '/', title: 'Network', view: overview },
  { path: '/queues', title: 'Queues', view: queues },
  { path: '/topics', title: 'Topics', view: topics },
  { path: '/subscriptions', title: 'Subscriptions', view: subscriptions },
  { path: '/scheduled', title: 'Scheduled', view: scheduled },
  { path: '/virtual', title: 'Virtual destinations', view: virtual },
  { path: '/connections', title: 'Connections', view: connections },
  { path: '/consumers', title: 'Consumers', view: consumers },
  { path: '/bridges', title: 'Bridges', view: bridges },
  { path: '/advisories', title: 'Advisories', view: advisories },
];

let leaving = new AbortController();

function navigate() {
  const [path, query] = location.hash.slice(1).split('?');
  const name = path === '/destination' && new URLSearchParams(query).get('name');
  const section = name ? (/^(temp-)?topic:/.test(name) ? '/topics' : '/queues') : path;
  const page = PAGES.find((p) => p.path === section) ?? PAGES[0];

  leaving.abort();
  leaving = new AbortController();
  document.querySelector('dialog')?.close();
  document.title = `${name || page.title} · Skein`;
  render(byId('nav'), PAGES.map((p) => h('a', { href: `#${p.path}`, 'aria-current': p === page && 'page' }, p.title)));
  byId('view').replaceChildren(h('div', { class: 'stack' },
    name ? destination(leaving.signal, name) : [h('h1', {}, page.title), ...page.view(leaving.signal)]));
}

/** @type {Api.Node[]} the broker's other nodes, to offer when this one stops answering */
let others = [];

/** @param {Api.Node} node */
function linkTo(node) {
  const url = format.webAddress(node.adminUrl);
  return url && h('a', { href: url + location.hash }, `Open ${node.name}`);
}

async function showStatus() {
  const { node, role, ready, version, cluster, store } = await get('status');
  others = cluster.nodes.filter((n) => n.name !== node);
  const master = others.find((n) => n.name === cluster.master);
  render(byId('identity'),
    h('p', {}, h('strong', {}, cluster.broker), badge(ready ? 'good' : 'warn', role)),
    h('p', { class: 'muted', title: `Version ${version}` }, `node ${node}`));
  render(byId('banner'),
    !ready && h('p', { class: 'notice warn' },
      master ? [`This node's role is ${role}. Only the master has the queues and the clients.`, linkTo(master)] : 'The broker has no master that serves clients yet.'),
    store.full && h('p', { class: 'notice bad' }, 'The disk is full.'),
    cluster.warnings?.map((warning) => h('p', { class: 'notice warn' }, warning)));
}

/** @param {unknown} error */
function showSilence(error) {
  render(byId('banner'), problem(error) || h('p', { class: 'notice bad' }, 'This node does not answer.', others.map(linkTo)));
}

/** @param {KeyboardEvent} event */
function focusFilter(event) {
  const typing = event.target instanceof Element && event.target.closest('input, textarea, select, dialog');
  const field = document.querySelector('input[type=search]');
  if (event.key === '/' && !typing && field instanceof HTMLElement) {
    event.preventDefault();
    field.focus();
  }
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  dataset.theme = dark ? 'light' : 'dark';
  localStorage.setItem('theme', dataset.theme);
}

byId('theme').addEventListener('click', switchTheme);
byId('skip').addEventListener('click', () => byId('main').focus());
addEventListener('keydown', focusFilter);
addEventListener('hashchange', () => {
  navigate();
  byId('main').focus({ preventScroll: true });
  scrollTo(0, 0);
});
navigate();
poll(new AbortController().signal, showStatus, showSilence);
document.documentElement.dataset.theme = localStorage.getItem('theme') ?? '';
