// The admin API. Paths are relative, so the console also works below a proxy's prefix.

/** @typedef {Record<string, string | number | boolean>} Query */

export class Refusal extends Error {
  /** @param {Api.Error} error */
  constructor(error) {
    super(error.message);
    this.code = error.code;
  }
}

const READ_TIMEOUT_MS = 30_000;

/**
 * @param {string} path
 * @param {Query} query
 * @param {RequestInit} init
 */
async function request(path, query, init) {
  // location.origin leaves out credentials in the address, which fetch refuses.
  const url = new URL(`api/v1/${path}`, location.origin + location.pathname);
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, String(value));
  const response = await fetch(url, init).catch(() => {
    throw new Refusal({ code: 'unreachable', message: 'This node does not answer.' });
  });
  if (response.ok) return response;
  throw new Refusal(await response.json().catch(() => ({ code: 'internal', message: `The answer was ${response.status}.` })));
}

/** @param {unknown} body */
function posting(body) {
  return { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body) };
}

/**
 * Keeps the digits of an integer that a JavaScript number would round.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function exactly(_key, value, context) {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
}

/**
 * @template {keyof Api.Reads} Path
 * @param {Path} path
 * @param {Query} query
 * @returns {Promise<Api.Reads[Path]>}
 */
export async function get(path, query = {}) {
  const response = await request(path, query, { signal: AbortSignal.timeout(READ_TIMEOUT_MS) });
  return JSON.parse(await response.text(), exactly);
}

/**
 * @template {keyof Api.Changes} Path
 * @param {Path} path
 * @param {unknown} body
 * @returns {Promise<Api.Changes[Path]>}
 */
export async function post(path, body) {
  return (await request(path, {}, posting(body))).json();
}

/**
 * @param {string} path
 * @param {Query} query
 * @returns {Promise<string>} what was done
 */
export async function remove(path, query) {
  return (await (await request(path, query, { method: 'DELETE' })).json()).message;
}

/** @param {Response} response */
async function* lines(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    const parts = (rest + chunk.value).split('\n');
    rest = parts.pop() ?? '';
    for (const part of parts) yield JSON.parse(part);
  }
}

/**
 * Purges, moves, copies or retries. Aborting the signal stops the work.
 * @param {'purge' | 'move' | 'copy' | 'retry'} operation
 * @param {Api.BulkRequest} choice
 * @param {AbortSignal} signal
 * @param {(progress: Api.Progress) => void} report
 * @returns {Promise<number>} how many messages it handled
 */
export async function bulk(operation, choice, signal, report) {
  for await (const progress of lines(await request(`messages/${operation}`, {}, { ...posting(choice), signal }))) {
    if (progress.error) throw new Refusal(progress.error);
    if (progress.finished) return progress.done;
    report(progress);
  }
  throw new Error('The node stopped answering before it had finished.');
}

/**
 * @param {string} filter
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Api.Advisory>}
 */
export async function* advisories(filter, signal) {
  yield* lines(await request('advisories', { filter }, { signal }));
}

/** @param {unknown} error */
export function reason(error) {
  return error instanceof Error ? error.message : String(error);
}
