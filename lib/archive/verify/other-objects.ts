import { JOURNAL } from '../../ledger/archive-state.js';
import { type Chains, currentEntries, type TableChain } from './chains.js';
import type { VerifyContext } from './context.js';
import { type ChainListing, eachKey } from './listing.js';

/**
 * Names the objects that no entry accounts for, once `verifyFiles` has seen every table.
 * `seeds` are the hashes of the chunks that the journal names.
 */
export async function verifyNothingElse(
  context: VerifyContext,
  { listing, tables }: Chains,
  seeds: ReadonlySet<string>,
): Promise<void> {
  const { scopeArchive, findings, progress } = context;
  const { layout } = scopeArchive;
  const expected = new Set([layout.scope, ...[...seeds].map((hash) => layout.seedChunk(hash))]);
  const withdrawn = new Set(tables.flatMap(({ replacements }) => replacements.map(({ sha256 }) => sha256)));
  let keys = listing.others.filter((key) => !expected.has(key));
  for (const chain of tables) {
    const find = (): Promise<string[]> => unnamedFiles(context, chain, listing.chains.get(chain.id));
    keys = keys.concat(await progress.once(`unnamed ${chain.id}`, find));
  }

  for (const key of keys.sort()) {
    const { chain: id, number } = layout.placeOf(key);
    const chain = tables.find((table) => table.id === id);
    const place = { table: chain?.name, batch: chain && number };
    const hash = /([\da-f]{64})\.(parquet|json)$/.exec(key)?.[1];
    const isUnfinished =
      id === JOURNAL ? hash && key === layout.seedChunk(hash) : hash && number === (chain?.length ?? 0) + 1;
    if (key.startsWith(layout.rewritten)) {
      findings.problem(
        'erasure_unfinished',
        {},
        `${key} is from an unfinished erasure. Run the same annals erase again.`,
      );
    } else if (hash && withdrawn.has(hash)) {
      findings.problem('erasure_unfinished', place, `${key} holds erased rows. Run the same annals erase again.`);
    } else if (isUnfinished) {
      findings.warning('copy_unfinished', place, `${key} is from a copy that has not ended yet.`);
    } else {
      findings.problem('archive_damaged', place, `${key} was added: no entry that can be read names it.`);
    }
  }
}

/** Lists a table again, for the batches whose files were not those that their entries name. */
async function unnamedFiles(
  { scopeArchive, progress }: VerifyContext,
  chain: TableChain,
  listing: ChainListing | undefined,
): Promise<string[]> {
  const { store, layout } = scopeArchive;
  const batches = new Set(listing?.files.uneven());
  if (batches.size === 0) return [];
  const found = progress.keep(`unnamed keys ${chain.id}`, () => ({ keys: new Set<string>(), lastBatch: 0 }));
  await eachKey(store, layout.table(chain.id), progress, (key) => {
    const { number = 0 } = layout.placeOf(key);
    if (batches.has(number) && key !== layout.entry(chain.id, number)) found.keys.add(key);
  });
  const unread = [...batches].filter((number) => number > found.lastBatch && chain.readable.has(number));
  for await (const { entry } of currentEntries(scopeArchive, chain, unread)) {
    for (const file of entry.files) found.keys.delete(layout.file(chain.id, entry.number, file));
    found.lastBatch = entry.number;
    progress.endStep();
  }
  return [...found.keys];
}
