/** What goes from each place, and the records by which later runs, the archive and a restore follow that. */
import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { describeRelation, ident, join, quoteIdent, type Sql, sql } from '../../database/sql.js';
import { HistoryTable } from '../../history/history-table.js';
import type { Session } from '../../history/session.js';
import type { History } from '../../ledger/batches.js';
import { hashesOfUploaded } from '../../ledger/erased-contents.js';
import { keyHash } from '../../ledger/erased-keys.js';
import { type ErasureRecord, erasureSalt } from '../../ledger/erasures.js';
import type { TokenErasure } from '../../ledger/token-erasures.js';
import { joinable } from '../../snapshots/keys.js';
import { earlierTerm } from '../../snapshots/terms.js';
import type { Person } from '../search/find-person.js';
import type { Finding } from '../search/findings.js';
import type { Place } from '../search/places.js';
import { hasKey, readInZone } from '../search/rows.js';

export interface Deletion {
  readonly place: Place;
  readonly rows: number;
  /** True of the rows that go. */
  readonly isTied: Sql;
  /** Of a history table: the hashes by which its runs leave the person out, and of a snapshot those of its versions. */
  readonly record?: ErasureRecord;
  /** It has no tokens, and says only what the archive, the approvals and a restore have to follow. */
  readonly changes: TokenErasure;
}

interface Deletions {
  /** The snapshot's own comes first. */
  readonly deletions: readonly Deletion[];
  readonly mentions: readonly Pick<Deletion, 'place' | 'rows'>[];
}

/** A row is the person's if it is tied to the key. One that only quotes a value of theirs is someone else's. */
export async function planDeletions(
  session: Session,
  { findings, key }: Person,
  versions: ErasureRecord,
  tokenSalt: string,
): Promise<Deletions> {
  const deletions: Deletion[] = [];
  const mentions: Pick<Deletion, 'place' | 'rows'>[] = [];
  const empty = {
    table_id: key.snapshot.history?.id ?? '',
    place: '',
    salt: tokenSalt,
    rules: [],
    tokens: [],
    changed: {},
  };
  for (const finding of findings.filter(({ place }) => place.kind !== 'copy')) {
    const { place, isTied, holdsValue, tiedRows } = finding;
    const { history, relation, upload } = place;
    const others = sql`select to_jsonb(count(*)) from (${place.rows}) as place where ${holdsValue} and not ${isTied}`;
    const [mentioning = 0] = await readInZone(session, others, z.number());
    if (mentioning > 0) mentions.push({ place, rows: mentioning });
    if (tiedRows === 0) continue;

    const deletion = { place, rows: tiedRows, isTied };
    if (history) {
      const record = place === key.snapshot ? versions : await recordOf(session, history, finding);
      deletions.push({
        ...deletion,
        record: { ...record, everywhere: true },
        changes: { ...empty, table_id: history.id },
      });
    } else if (upload !== undefined) {
      const deleted = await readInZone(session, hashesOfUploaded(upload, place.columns, tokenSalt, isTied), z.string());
      deletions.push({ ...deletion, changes: { ...empty, place: upload, changed: { upload, deleted } } });
    } else if (relation) {
      deletions.push({ ...deletion, changes: { ...empty, place: describeRelation(relation), changed: { relation } } });
    }
  }
  return { deletions, mentions };
}

async function recordOf(session: Session, history: History, finding: Finding): Promise<ErasureRecord> {
  const { place, ties, isTied } = finding;
  const salt = (await erasureSalt(session.database, history.id)) ?? randomBytes(16).toString('hex');
  const hashesWhere = (hash: Sql, condition: Sql): Promise<string[]> =>
    readInZone(
      session,
      sql`select distinct to_jsonb(${hash}) from (${place.rows}) as place where ${condition} order by 1`,
      z.string(),
    );

  // A later row of the person, such as a new invoice, is known by what ties it to them.
  const valueHashes: Record<string, string[]> = {};
  for (const { columns, keys } of ties) {
    const hashes = await hashesWhere(
      keyHash(
        sql`${salt}`,
        columns.map(({ name }) => ident(name)),
      ),
      hasKey(columns, keys),
    );
    if (hashes.length > 0) valueHashes[JSON.stringify(columns.map(({ name }) => quoteIdent(name)))] = hashes;
  }
  const record = { salt, timezone: session.project.manifest.timezone, value_hashes: valueHashes };
  if (history.kind !== 'snapshot') return { ...record, key_hashes: [], id_hashes: [] };

  const { columns, key } = history.last;
  const described = place.target?.columns ?? [];
  const parts = key.flatMap((text) => earlierTerm(text, columns, columns, described)?.comparable ?? []);
  const id = HistoryTable.of(history).scdId;
  const keyParts = join(joinable(parts));
  // A key that also had versions of someone else goes on.
  const isOnlyTheirs = sql`(${keyParts}) in (
    select ${keyParts} from (${place.rows}) as place group by ${keyParts} having bool_and(${isTied})
  )`;
  return {
    ...record,
    key_hashes: await hashesWhere(keyHash(sql`${salt}`, parts), sql`${isTied} and ${isOnlyTheirs}`),
    id_hashes: await hashesWhere(sql`annals.salted(${salt}, ${id}::text)`, sql`${isTied} and ${id} is not null`),
  };
}
