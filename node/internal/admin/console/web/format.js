const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });

/** @param {number} n */
export const number = (n) => whole.format(n);

/** @param {number} n messages a second */
export const rate = (n) => (n > 0 && n < 10 ? n.toFixed(1) : number(n));

/**
 * @param {number} n
 * @param {string} noun
 */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;

/** @param {number} n */
export function bytes(n) {
  if (n < 1024) return `${n} B`;
  const power = Math.floor(Math.log2(n) / 10);
  return `${(n / 1024 ** power).toFixed(1)} ${'KMGTPE'[power - 1]}iB`;
}

/** @param {string | undefined} time */
export function age(time) {
  if (!time) return '';
  const seconds = Math.max(0, (Date.now() - Date.parse(time)) / 1000);
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86_400)} d`;
}

/**
 * @param {string} text
 * @param {number} length
 */
export function shorten(text, length) {
  const characters = [...text];
  return characters.length > length ? `${characters.slice(0, length - 1).join('')}…` : text;
}

/** @param {unknown} value a property */
export const value = (value) => (typeof value === 'string' ? value : JSON.stringify(value));

/**
 * Returns url only if a link to it is safe; other nodes supply it.
 * @param {string | undefined} url
 */
export const webAddress = (url) => (url && /^https?:\/\//.test(url) ? url : undefined);
