const INTERVAL_MS = 1000;

/**
 * Calls load now and then every second, until the signal aborts. One call runs at a
 * time, so answers arrive in order, and a hidden tab asks for nothing.
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} load
 * @param {(error: unknown) => void} failed
 * @returns {() => void} asks for a refresh at once
 */
export function poll(signal, load, failed) {
  let wanted = true;
  let wake = () => {};
  (async () => {
    while (!signal.aborted) {
      if (wanted || !document.hidden) {
        wanted = false;
        await load().catch(failed);
      }
      if (!wanted) {
        await new Promise((resolve) => {
          wake = () => resolve(undefined);
          setTimeout(wake, INTERVAL_MS);
        });
      }
    }
  })();
  return () => {
    wanted = true;
    wake();
  };
}
