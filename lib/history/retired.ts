import type { TableIdentity } from '../ledger/batches.js';

/** No node of a project has an id that starts so. `annals.is_discarded` knows it too. */
const RETIRED_NODE = 'retired.';

/** PostgreSQL's 63 bytes, less `_retired_`, 8 digits and a report's `_restatements`. */
const MOST_BYTES_KEPT = 33;

export function isRetired({ node }: Pick<TableIdentity, 'node'>): boolean {
  return node.startsWith(RETIRED_NODE);
}

/** The node and the name that a history has once it is retired, which leaves its own free. */
export function retiredNames({ id, name }: TableIdentity): Pick<TableIdentity, 'node' | 'name'> {
  const letters = [...name];
  while (Buffer.byteLength(letters.join('')) > MOST_BYTES_KEPT) letters.pop();
  return { node: RETIRED_NODE + id, name: `${letters.join('')}_retired_${id.slice(0, 8)}` };
}
