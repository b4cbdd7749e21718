import { type Head, JOURNAL, type Pin } from '../ledger/archive-state.js';
import type { Scope } from '../ledger/scopes.js';
import type { Hashed } from './format/encoding.js';
import type { JournalEntry } from './format/entries.js';

/** Is shown a journal's entries in order, and tells whether another database wrote those that the ledger lacks. */
export class OtherWriterCheck {
  private readonly ownWriter: string | null;
  private readonly head: Head | undefined;
  /** The ledger's head, if the journal has it. Who wrote it is this database, or the one that it was restored from. */
  private atHead: Pick<JournalEntry, 'writer'> | undefined;
  private lastWriter: string | undefined;
  private hasOtherAfterHead = false;

  constructor(scope: Pick<Scope, 'writer'> | undefined, ledgerHeads: readonly Pin[]) {
    this.ownWriter = scope?.writer ?? null;
    this.head = ledgerHeads.find(({ table }) => table === JOURNAL);
  }

  see({ hash, entry: { number, writer } }: Hashed<JournalEntry>): void {
    if (hash === this.head?.hash) this.atHead = { writer };
    this.lastWriter = writer;
    const isOwn = writer === this.ownWriter || writer === this.atHead?.writer;
    this.hasOtherAfterHead ||= !isOwn && number > (this.head?.number ?? 0);
  }

  /** Also true of the archive that a copy has started for itself, which lacks the head. */
  get found(): boolean {
    const endsWithOther = this.lastWriter !== undefined && this.lastWriter !== this.ownWriter;
    return this.hasOtherAfterHead || (!this.atHead && endsWithOther);
  }
}
