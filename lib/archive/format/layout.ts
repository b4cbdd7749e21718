import { JOURNAL } from '../../ledger/archive-state.js';

/** What a batch did to rows, in the order in which it is played back. */
export const CHANGES = ['superseded', 'closed', 'opened'] as const;
export type Change = (typeof CHANGES)[number];

/** The keys of one scope's objects. */
export class Layout {
  readonly root: string;

  constructor({ project, targetSchema }: { readonly project: string; readonly targetSchema: string }) {
    this.root = `${escapeName(project)}/${escapeName(targetSchema)}/`;
  }

  get scope(): string {
    return `${this.root}scope.json`;
  }

  table(id: string): string {
    return `${this.root}tables/${id}/`;
  }

  entries(chain: string): string {
    return chain === JOURNAL ? `${this.root}journal/` : `${this.table(chain)}entries/`;
  }

  entry(chain: string, number: number): string {
    return `${this.entries(chain)}${padded(number)}.json`;
  }

  files(table: string, change: Change): string {
    return `${this.table(table)}${change}/`;
  }

  file(table: string, batch: number, { change, sha256 }: { readonly change: Change; readonly sha256: string }): string {
    return `${this.files(table, change)}${padded(batch)}-${sha256}.parquet`;
  }

  seedChunk(sha256: string): string {
    return `${this.root}seeds/${sha256}.json`;
  }

  /** Where an entry that an erasure writes again waits, while its own key is emptied. */
  get rewritten(): string {
    return `${this.root}rewritten/`;
  }

  /** The chain that a key belongs to, and the number of the entry or batch in its name. */
  placeOf(key: string): { chain: string; number: number | undefined } {
    const path = key.slice(this.root.length);
    const digits = /\/(\d{10})[^/]*$/.exec(path)?.[1];
    return {
      chain: /^tables\/([\da-f-]{36})\//.exec(path)?.[1] ?? JOURNAL,
      number: digits === undefined ? undefined : Number(digits),
    };
  }
}

function padded(number: number): string {
  return String(number).padStart(10, '0');
}

/** Each byte but a letter, digit or `_` becomes `-` and its hex, which file systems, URLs and Athena all leave alone. */
function escapeName(name: string): string {
  return name.replace(/\W/gu, (character) => Buffer.from(character).toString('hex').replace(/../g, '-$&'));
}
