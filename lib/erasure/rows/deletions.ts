/** What goes from each place, and the records by which later runs, the archive and a restore follow that. */
import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { LEDGER_PLACE } from '../../archive/replace/token-steps.js';
import { describeRelation, ident, join, type Sql, sql } from '../../database/sql.js';
import { HistoryTable } from '../../history/history-table.js';
import type { Session } from '../../history/session.js';
import type { History } from '../../ledger/batches.js';
import { hashesOfUploaded } from '../../ledger/erased-contents.js';
import { keyHash } from '../../ledger/erased-keys.js';
import { type ErasureRecord, erasureSalt } from '../../ledger/erasures.js';
import { matchedName } from '../../ledger/later-erasures.js';
import type { RecordedRule, TokenErasure } from '../../ledger/token-erasures.js';
import { joinable } from '../../snapshots/keys.js';
import { earlierTerm } from '../../snapshots/terms.js';
import { laterTies } from '../later-ties.js';
import type { Person } from '../search/find-person.js';
import type { Finding } from '../search/findings.js';
import type { Place, PlaceColumn } from '../search/places.js';
import { hasKey, joinKey, readInZone } from '../search/rows.js';
import type { Tie } from '../search/ties.js';
import type { EarlierTokens } from '../tokens/earlier-tokens.js';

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

export interface Deletions {
  /** The snapshot's own comes first. */
  readonly deletions: readonly Deletion[];
  readonly mentions: readonly Pick<Deletion, 'place' | 'rows'>[];
  /** The record by which the tables that get the person later leave them out. */
  readonly later: TokenErasure;
}

/** A row is the person's if it is tied to the key. One that only quotes a value of theirs is someone else's. */
export async function planDeletions(
  session: Session,
  person: Person,
  versions: ErasureRecord,
  earlier: EarlierTokens,
): Promise<Deletions> {
  const { findings, key, values } = person;
  const tokenSalt = earlier.salt;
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
      // By these, an edited file is loaded without the rows.
      const rules = finding.ties.map((tie) => ruleOfTie(tie, tie.columns[0], earlier));
      const columns = place.columns.map(({ id, name, type }) => ({ id, name, type }));
      deletions.push({
        ...deletion,
        changes: { ...empty, place: upload, rules, changed: { upload, deleted, columns } },
      });
    } else if (relation) {
      deletions.push({ ...deletion, changes: { ...empty, place: describeRelation(relation), changed: { relation } } });
    }
  }
  const identifying = new Set(
    values.flatMap(({ isDistinctive, hashedFrom, column }) => (isDistinctive && !hashedFrom ? column : [])),
  );
  const later = {
    ...empty,
    place: LEDGER_PLACE,
    rules: [...identifying].map((column) => ruleOfTie({ columns: key.columns, keys: key.values }, column, earlier)),
    changed: { ties: laterTies(person, earlier) },
  };
  return { deletions, mentions, later };
}

/** It gives no tokens, and only says which rows are the person's. */
function ruleOfTie({ columns, keys }: Tie, column: PlaceColumn | undefined, earlier: EarlierTokens): RecordedRule {
  return {
    column: column?.id ?? 0,
    reach: 'tied',
    tie: columns.map(({ id }) => id),
    within: false,
    derives: false,
    keys: keys.map((parts) => earlier.hash(joinKey(parts))),
    fallback: null,
  };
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
    if (hashes.length > 0) valueHashes[matchedName(columns)] = hashes;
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
