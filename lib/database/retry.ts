import { setTimeout as sleep } from 'node:timers/promises';

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 3000;

/** Tries again, with growing pauses, for as many attempts in all as `attemptsFor` allows the latest error. */
export async function retry<T>(attempt: () => Promise<T>, attemptsFor: (error: unknown) => number): Promise<T> {
  for (let made = 1; ; made++) {
    try {
      return await attempt();
    } catch (error) {
      if (made >= attemptsFor(error)) throw error;
      const pause = Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** (made - 1));
      await sleep(pause * (0.75 + Math.random() / 2));
    }
  }
}

/** Tries again after each error that `isPassing`, until the deadline, which is in milliseconds since 1970. */
export function retryUntil<T>(
  deadline: number,
  attempt: () => Promise<T>,
  isPassing: (error: unknown) => boolean,
): Promise<T> {
  return retry(attempt, (error) => (isPassing(error) && Date.now() < deadline ? Number.POSITIVE_INFINITY : 1));
}

/** A serialisation failure or a deadlock, which is unlikely to recur on the next attempt. */
export function isConflict(sqlState: string | undefined): boolean {
  return sqlState === '40001' || sqlState === '40P01';
}
