import type { LineageSettings } from './settings.js';

export interface Catalogue {
  /** Queues an event. `make` is called just before it is posted. */
  send(make: () => Promise<unknown> | unknown): void;
  /** Waits a short while for the queue. Gives a warning if any event was lost. */
  close(): Promise<string[]>;
}

const REQUEST_MS = 5_000;
const CLOSING_MS = 10_000;
/** After this many in a row the catalogue counts as down, and the run stops asking. */
const MOST_FAILURES = 3;

/** Posts events in order, beside the run. Nothing here throws, and no message holds the URL, which may hold a token. */
export function openCatalogue({ url, apiKey }: LineageSettings): Catalogue {
  const giveUp = new AbortController();
  const headers = { 'content-type': 'application/json', ...(apiKey && { authorization: `Bearer ${apiKey}` }) };
  let queue = Promise.resolve();
  let failures = 0;
  let lost = 0;
  let reason = 'it was too slow';

  async function post(event: unknown): Promise<void> {
    const signal = AbortSignal.any([giveUp.signal, AbortSignal.timeout(REQUEST_MS)]);
    const reply = await fetch(url, {
      method: 'POST',
      headers,
      body: JSON.stringify(event),
      redirect: 'manual',
      signal,
    });
    await reply.body?.cancel();
    if (!reply.ok) throw new HttpError(`it answered with HTTP ${reply.status}`);
  }

  return {
    send(make) {
      queue = queue.then(async () => {
        lost++;
        if (failures >= MOST_FAILURES || giveUp.signal.aborted) return;
        try {
          await post(await make());
          lost--;
          failures = 0;
        } catch (error) {
          failures++;
          reason = error instanceof HttpError ? error.message : 'it could not be reached in time';
        }
      });
    },
    async close() {
      const timer = setTimeout(() => giveUp.abort(), CLOSING_MS);
      await queue;
      clearTimeout(timer);
      return lost === 0 ? [] : [`${lost} lineage events did not reach the catalogue at OPENLINEAGE_URL: ${reason}.`];
    },
  };
}

class HttpError extends Error {}
