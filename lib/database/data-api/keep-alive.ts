/** The Data API ends a transaction after three minutes without a call. This leaves time for a second try. */
export const KEEP_ALIVE_MS = 45_000;

export interface KeepAlive {
  /** Makes a call of the transaction's own. The service refuses two at once, so it waits for a ping under way. */
  call<T>(send: () => Promise<T>): Promise<T>;
  /** Sends no more pings, and waits for the one under way. */
  stop(): Promise<void>;
}

/** Calls `ping` whenever a transaction has had no call for a while, as when its reader waits for S3 or DynamoDB. */
export function keepAlive(ping: () => Promise<unknown>, idleMs: number): KeepAlive {
  let timer: NodeJS.Timeout | undefined;
  let pinging: Promise<unknown> | undefined;
  let ownCalls = 0;
  let isStopped = false;

  function schedule(): void {
    clearTimeout(timer);
    if (isStopped || ownCalls > 0) return;
    timer = setTimeout(() => {
      // If the transaction has ended, its next call reports that.
      pinging = ping().then(schedule, schedule);
    }, idleMs).unref();
  }

  return {
    async call(send) {
      ownCalls++;
      clearTimeout(timer);
      try {
        await pinging;
        return await send();
      } finally {
        ownCalls--;
        schedule();
      }
    },
    async stop() {
      isStopped = true;
      clearTimeout(timer);
      await pinging;
    },
  };
}
