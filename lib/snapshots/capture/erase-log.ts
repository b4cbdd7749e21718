import { ident, join, qualified, raw, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { QUERY } from '../../engine/user-sql.js';
import { isInQuery } from '../../history/columns.js';
import type { TableRecord } from '../../ledger/batches.js';
import { eraseFromLog, LOGGED_QUERY, openLog, readLastCapturedQuery } from '../../ledger/captures.js';
import { describe, describeRelationNow } from '../../ledger/describe.js';
import { erasedHashes, keyHash, saltOf } from '../../ledger/erased-keys.js';
import { named, run, type Step } from '../../ledger/steps.js';
import { fillHoles } from '../../ledger/stored-sql.js';
import { secretsOf } from '../../project/secrets/secrets.js';
import { earlierTerm } from '../terms.js';

/**
 * Takes the erased keys out of a snapshot's capture log. The last run's query tells whose a row is. A row that it cannot
 * be shown to give another key goes too, and if the query no longer runs, the whole log does. The next run then says so.
 */
export async function eraseCapturedRows(table: TableRecord, context: NodeContext): Promise<Step[]> {
  const { database, project, scope, settings } = context;
  const capture = await readLastCapturedQuery(database, table);
  if (!capture) return [];
  const name = 'take the keys out of the capture log';
  if (capture.sql === null) return named(name, eraseFromLog(capture.id));

  const relations = new Map(capture.inputs.map((input) => [input.node, qualified(input).text]));
  const query = raw(`${fillHoles(capture.sql, (node) => relations.get(node) ?? node)}\n`);
  const { columns, key } = table.last;
  const described = (await describeRelationNow(database, table.relation)).columns;
  const terms = key.flatMap((text) => earlierTerm(text, columns, columns, described) ?? []);
  const typed = [...new Set(terms.flatMap((term) => term.columns))]
    .filter(isInQuery)
    .map((column) => sql`logged.${ident(column.name)}::${raw(column.type)}`);
  const hash = keyHash(
    saltOf(table.id),
    terms.map(({ comparable }) => comparable),
  );
  const ofOtherKeys = (rows: Sql, values: Sql): Sql => sql`
    select ${values} from ${rows} as logged
    where (select ${hash} from (select ${join(typed)}) as typed) not in (${erasedHashes(table.id)})`;

  const trial = [sql`create temp view annals_query as ${query}`, sql`explain ${ofOtherKeys(QUERY, sql`true`)}`];
  const statements = await Promise.all(trial.map(({ text }) => secretsOf(project).revealStored(text)));
  const asked = { scope: scope.id, node: table.node, relation: table.relation, settings, statements, capture: true };
  const found = await describe(database, asked);
  const canTell = !('error' in found) && found.capture !== null && !('never' in found.capture);
  return named(
    name,
    canTell
      ? [
          run(sql`create temp view annals_captured as ${query}`),
          ...openLog(ofOtherKeys(LOGGED_QUERY, sql`annals_place, annals_transaction, annals_sign`)),
        ]
      : [],
    eraseFromLog(capture.id),
    // Another snapshot's log may follow.
    run(sql`discard temp`),
  );
}
