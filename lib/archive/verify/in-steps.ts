/**
 * `verify` for a process that may have to hand over. Its progress is saved in the ledger for the next one. It lists the
 * archive first and reads the ledger's heads after that, which fixes what is compared. Later batches change nothing that
 * an earlier one did, so a table's rows can be summed in slices at different times, while runs go on.
 */
import { deserialize, serialize } from 'node:v8';
import { gunzipSync, gzipSync } from 'node:zlib';
import type { Stores } from '../../history/session.js';
import type { ScopeName } from '../../ledger/scopes.js';
import { erasuresSoFar, loadVerifyProgress, saveVerifyProgress } from '../../ledger/verify-progress.js';
import { version } from '../../version.js';
import { OtherWriterCheck } from '../other-writer.js';
import { NumberMap, NumberSet } from './by-number.js';
import { Balances, Checksums } from './checksums.js';
import { Findings } from './findings.js';
import { KnownHeads } from './known-heads.js';
import { LedgerSums } from './ledger-sums.js';
import { HandedOver, Progress } from './progress.js';
import { type Verification, verifyHistory } from './verify.js';

const STEP_ROWS = 2_000_000;

/** The classes whose instances may be kept. They have no `#` fields, which would not be saved. */
const PROTOTYPES: readonly object[] = [
  NumberMap,
  NumberSet,
  Balances,
  Checksums,
  KnownHeads,
  LedgerSums,
  OtherWriterCheck,
  Findings,
].map(({ prototype }) => prototype);

interface Saved {
  readonly kept: Map<string, unknown>;
  /** Each instance within `kept`, with its place in `PROTOTYPES`. */
  readonly instances: Map<object, number>;
}

export interface InStepsOptions {
  readonly runId: string;
  readonly handOver: AbortSignal | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly stepRows?: number | undefined;
}

/** Gives nothing if it was handed over. The same call then goes on from there. */
export async function verifyInSteps(
  stores: Stores,
  name: ScopeName,
  { runId, handOver, signal, stepRows = STEP_ROWS }: InStepsOptions,
): Promise<Verification | undefined> {
  const { database } = stores;
  // An erasure changes rows and files that were already summed, and another release keeps other things. Both start it again.
  const basisNow = async (): Promise<string> => `${version} ${await erasuresSoFar(database)}`;
  for (;;) {
    const basis = await basisNow();
    const saved = await loadVerifyProgress(database, runId, basis);
    const progress = new Progress({ handOver, stepRows, kept: saved && unpack(saved) });
    try {
      const verification = await verifyHistory(stores, name, { signal, progress });
      if (basis === (await basisNow())) return verification;
    } catch (error) {
      if (!(error instanceof HandedOver)) throw error;
      await saveVerifyProgress(database, runId, basis, pack(progress.kept));
      return undefined;
    }
  }
}

function pack(kept: Saved['kept']): Buffer {
  const instances: Saved['instances'] = new Map();
  function findInstances(value: unknown): void {
    if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return;
    const place = PROTOTYPES.indexOf(Object.getPrototypeOf(value));
    if (place >= 0) instances.set(value, place);
    for (const inner of value instanceof Map ? value.values() : Object.values(value)) findInstances(inner);
  }
  findInstances(kept);
  return gzipSync(serialize({ kept, instances }), { level: 1 });
}

function unpack(content: Buffer): Saved['kept'] {
  const { kept, instances }: Saved = deserialize(gunzipSync(content));
  for (const [instance, place] of instances) Object.setPrototypeOf(instance, PROTOTYPES[place] ?? null);
  return kept;
}
