import { sha256 } from '../../files/text/hash.js';
import type { TableRecord } from '../../ledger/batches.js';
import { type Period, periodName } from '../../reports/read/periods.js';

export const OVERVIEW_FILE = 'index.html';

type Named = Pick<TableRecord, 'kind' | 'name'>;

/** Names are lower-case ASCII, so that they differ on every file system and need no escaping in a link. */
export function tableFile(table: Named): string {
  return `${stemOf(table)}.html`;
}

export function periodFile(report: Named, { id, values }: Period): string {
  return `${stemOf(report)}--${slugWithHash(periodName(values), id)}.html`;
}

function stemOf({ kind, name }: Named): string {
  return `${kind}-${/^[a-z0-9_]{1,63}$/.test(name) ? name : slugWithHash(name, name)}`;
}

function slugWithHash(text: string, identity: string): string {
  const words = text.toLowerCase().match(/[a-z0-9_]+/g) ?? [];
  return [...(words.length > 0 ? [words.join('-').slice(0, 40)] : []), sha256(identity).slice(0, 10)].join('-');
}
