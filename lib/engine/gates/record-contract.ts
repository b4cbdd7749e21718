import { sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { lastKeptContract } from '../../ledger/contracts.js';
import { hasFailed } from '../../ledger/entries.js';
import { named, note, run } from '../../ledger/steps.js';
import type { Contract } from '../../project/contract.js';
import type { NodeContext } from '../context.js';
import { execute } from '../execute.js';

/**
 * Call before a contract's checks. If it differs from the last one that ran under its id, the ledger keeps it, with
 * an entry of its own that carries the `contract_changed` event. Safe to repeat.
 */
export async function recordContract(context: NodeContext, contract: Contract): Promise<void> {
  const { id, version, digest, file, text } = contract;
  const last = await lastKeptContract(context.database, context.scope.id, id, digest);
  if (last?.digest === digest) return;
  // Imported here, so that a run with no change does not load the YAML parser.
  const likeness = last?.body && (await import('../../contracts/kept-text.js')).compareWithKept(contract, last.body);
  if (likeness === 'same') return;

  const relation = { schema: 'annals', name: `contract ${id}` };
  const task = { id: `contract_version.${id}`, name: id, kind: 'contract_version', relation };
  const keep = sql`select annals.keep_contract(${context.run.id}::uuid, ${id}, ${version}, ${digest}, ${file}, ${text})`;
  const entry = await execute(task, context, async () => ({
    steps: named('keep the new version of the contract', likeness === 'incomplete' ? run(keep) : note('events', keep)),
  }));
  if (entry?.error && hasFailed(entry)) throw new AnnalsError(entry.error.code, entry.error.message);
}
