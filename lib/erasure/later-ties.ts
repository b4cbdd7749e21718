/** What an erasure records so that a table which gets the person later can be tied to them. */
import type { LaterTie } from '../ledger/token-erasures.js';
import type { Person } from './search/find-person.js';
import { joinKey } from './search/rows.js';
import { isAddress } from './search/values.js';
import type { EarlierTokens } from './tokens/earlier-tokens.js';

/** `withTokens` gives a text as the erasure leaves it. Without it, the person's rows are deleted. */
export function laterTies(
  { key, values }: Person,
  earlier: EarlierTokens,
  withTokens?: (text: string) => string,
): LaterTie[] {
  const leavesOut = withTokens === undefined;
  const asErased = (text: string): string => withTokens?.(text) ?? text;
  const hashes = (all: readonly (readonly string[])[]): string[] => [
    ...new Set(all.flatMap((parts) => [parts, parts.map(asErased)]).map((parts) => earlier.hash(joinKey(parts)))),
  ];
  const ofKey = { key: key.columns.map(({ id }) => id), keys: hashes(key.values), leavesOut };
  // A name may be someone else's by then.
  const addresses = values.filter(({ text, isDistinctive }) => isDistinctive && isAddress(text));
  return [
    { kind: 'key', ...ofKey },
    ...key.referringNames.map((name): LaterTie => ({ kind: 'reference', names: [name], ...ofKey })),
    ...[...new Set(addresses.map(({ column }) => column))].map(
      (column): LaterTie => ({
        kind: 'value',
        leavesOut,
        key: [column.id],
        keys: hashes(addresses.flatMap((value) => (value.column === column ? [[value.text]] : []))),
      }),
    ),
  ];
}
