/** What an erasure with tokens shows before it changes anything. It names places, and no values. */
import { describeRelation } from '../../database/sql.js';
import { findRole } from '../../history/columns.js';
import type { LedgerText } from '../../ledger/erased-contents.js';
import type { Person } from '../search/find-person.js';
import type { FoundInLedger } from '../search/ledger-texts.js';
import { ValueFinder } from '../search/values.js';
import { isChangeable } from './records.js';

export interface Found {
  readonly table: string;
  /** That of a place, or `sql`, `contract`, `run` or `message`. */
  readonly kind: string;
  /** Null for a text of the ledger. */
  readonly column: string | null;
  readonly rows: number;
}

export interface Unreached {
  readonly name: string;
  readonly kind:
    | 'source'
    | 'copy'
    | 'seed'
    | 'sql'
    | 'period'
    | 'approval'
    | 'contract'
    | 'reason'
    | 'lost'
    | 'foreign';
}

const REACHED_TEXTS: readonly LedgerText['kind'][] = ['sql', 'contract', 'run', 'message'];

export function listFound({ findings }: Person, { texts }: FoundInLedger): Found[] {
  const all: Found[] = [
    ...findings
      .filter(isChangeable)
      .flatMap(({ place, columns }) =>
        columns.map(({ name, rows }) => ({ table: place.name, kind: place.kind, column: name, rows })),
      ),
    ...texts
      .filter(({ kind }) => REACHED_TEXTS.includes(kind))
      .map(({ name, kind }) => ({ table: name, kind, column: null, rows: 1 })),
  ];
  const summed = new Map<string, Found>();
  for (const one of all) {
    const name = JSON.stringify([one.table, one.kind, one.column]);
    summed.set(name, { ...one, rows: one.rows + (summed.get(name)?.rows ?? 0) });
  }
  return [...summed.values()];
}

export function listUnreached(
  { findings, sources, lost, values, ofOtherSystems }: Person,
  { texts }: FoundInLedger,
): Unreached[] {
  const finder = new ValueFinder(values);
  const ofPlaces = findings.flatMap(({ place: { name, kind, columns }, erasedRows }): Unreached[] => {
    if (erasedRows.length === 0) return [];
    if (kind === 'copy' || kind === 'seed') return [{ name, kind }];
    const period = findRole(columns, 'period');
    const parts = period
      ? erasedRows.flatMap(({ row }): unknown[] => JSON.parse(row.cells.get(period.id) ?? '[]'))
      : [];
    return parts.some((part) => finder.replace(String(part), () => '') !== String(part))
      ? [{ name, kind: 'period' }]
      : [];
  });
  const all: Unreached[] = [
    ...sources.map((source) => ({ name: describeRelation(source), kind: 'source' as const })),
    ...ofPlaces,
    ...texts.flatMap(({ name, kind }) => (kind === 'run' || kind === 'message' ? [] : { name, kind })),
    ...ofOtherSystems.map((name) => ({ name, kind: 'foreign' as const })),
    ...lost.map(({ name }) => ({ name, kind: 'lost' as const })),
  ];
  return [...new Map(all.map((one) => [`${one.kind} ${one.name}`, one])).values()];
}
