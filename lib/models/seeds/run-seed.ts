import type { Column } from '../../database/database.js';
import { ident, join, json, qualified, raw, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import type { Ending } from '../../engine/execute.js';
import { materialize } from '../../engine/materialize.js';
import { emptyTable, keepDefinitions, replaceTable, selectColumns } from '../../engine/replace.js';
import { configuredIndexes, grantsAndComments } from '../../engine/table-options.js';
import { refuseHistory } from '../../history/claim.js';
import type { Target } from '../../ledger/describe.js';
import { named, note, run, type Step, warn } from '../../ledger/steps.js';
import { expectUpload, keepUpload, pruneUploads, uploadedRows, uploadRows } from '../../ledger/uploads.js';
import { edgesOf, reach } from '../../project/edges.js';
import type { Manifest, SeedNode } from '../../project/manifest.js';
import { repeatErasures } from './erased-rows.js';
import { readSeed } from './read-seed.js';

export function runSeed(node: SeedNode, context: NodeContext): Promise<Ending> {
  const { manifest } = context.project;
  return materialize(node, context, {
    materialized: 'seed',
    plan: async ({ target, erasedSnapshots }) => {
      refuseHistory(node.name, target);
      const reloads = target.kind === 'table' && !(node.fullRefresh ?? context.fullRefresh);
      const { columns, declarations, rows, warnings } = await readSeed(node, context, target, reloads);
      const upload = await uploadRows(context.database, rows);
      const insert = named(
        'insert the rows',
        run(
          sql`
          insert into ${qualified(node.relation)} (${selectColumns(columns)})
          select ${join(columns.map(cellAs))} from ${uploadedRows(upload.hash)} as uploaded`,
          { entryCounts: ['opened'] },
        ),
      );
      return {
        upload: upload.hash,
        steps: [
          ...named('check that the uploaded rows are there', expectUpload(upload)),
          ...(erasedSnapshots.length > 0 ? await repeatErasures(node.id, context, upload.hash, columns) : []),
          ...named(
            "pass on the file's warnings",
            warnings.map((message) => warn('seed_file', message)),
          ),
          ...(reloads
            ? [...named('empty the table', emptyTable(node.relation)), ...insert]
            : createTable(node, target, columns, declarations, insert)),
          ...(reloads ? keepDefinitions(target) : configuredIndexes(node)),
          ...grantsAndComments(node, 'table', columns),
          ...named(
            "record the seed's columns and rows",
            note('columns', sql`select ${json(columns)}`),
            feedsReport(manifest, node.id) ? keepUpload(upload.hash) : [],
            pruneUploads(context.scope.id, node.id, upload),
          ),
        ],
      };
    },
  });
}

function createTable(
  node: SeedNode,
  target: Target,
  columns: readonly Column[],
  declarations: readonly string[],
  load: readonly Step[],
): Step[] {
  const nulls = columns.map(({ name, type }) => sql`null::${raw(type)} as ${ident(name)}`);
  const definitions = columns.map(({ name, type }, index) => sql`${ident(name)} ${raw(declarations[index] ?? type)}`);
  const hasClauses = columns.some(({ type }, index) => type !== declarations[index]);
  return replaceTable(node, target, {
    columns,
    rows: sql`select ${join(nulls)} where false`,
    definitions: hasClauses ? definitions : undefined,
    load,
  });
}

/** A cast would cut a string short, where the insert refuses it. */
function cellAs({ type }: Column, index: number): Sql {
  return /^\s*(var)?char[^[]*$/i.test(type) ? sql`cells->>${index}` : sql`(cells->>${index})::${raw(type)}`;
}

/** Whether a report's logic may come to need this seed. Behind a snapshot it is data, which the snapshot keeps. */
function feedsReport(manifest: Manifest, seed: string): boolean {
  const kindOf = (id: string): string | undefined => manifest.nodes[id]?.kind;
  const onward = new Map([...edgesOf(manifest).children].filter(([id]) => id === seed || kindOf(id) === 'model'));
  return [...reach([seed], onward)].some((id) => kindOf(id) === 'report');
}
