import type { Column } from '../database/database.js';
import { ident, join, qualified, raw, sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import { keepDefinitions } from '../engine/replace.js';
import { grantsAndComments } from '../engine/table-options.js';
import { AnnalsError } from '../errors.js';
import { widerType } from '../history/column-types.js';
import { withViewsAside } from '../ledger/dependent-views.js';
import type { Target } from '../ledger/describe.js';
import { allowUpdates } from '../ledger/publications.js';
import { named, refuseIf, run, type Step } from '../ledger/steps.js';
import { noteTakeBacksChecked, takenBackReads } from '../ledger/taken-back.js';
import type { ModelNode } from '../project/manifest.js';
import { stageIncoming, writeIncoming } from './strategies.js';

interface ColumnChanges {
  readonly added: readonly Column[];
  readonly removed: readonly Column[];
  /** Strings are left out: they widen under every mode. */
  readonly retyped: readonly Column[];
}

/** An incremental run of a model that is not history, with dbt's `on_schema_change`. */
export function extendTable(node: ModelNode, target: Target, incoming: readonly Column[]): Step[] {
  const mode = node.incremental.onSchemaChange;
  const table = qualified(node.relation);
  const changes = checkColumns(node, target.columns, incoming, 'or rebuild the table with --full-refresh');
  const added = mode === 'ignore' ? [] : changes.added;
  const syncs = mode === 'sync_all_columns';

  const kept = incoming.flatMap(({ name, type }) => {
    const stored = target.columns.find((column) => column.name === name);
    if (!stored) return [];
    const wanted = isString(stored.type) && isString(type) ? widerType(stored.type, type) : syncs ? type : stored.type;
    return { name, type: wanted, isRetyped: wanted !== stored.type };
  });
  const alterations = [
    ...(syncs ? changes.removed : []).map(({ name }) => sql`drop ${ident(name)}`),
    ...kept
      .filter(({ isRetyped }) => isRetyped)
      .map(({ name, type }) => sql`alter ${ident(name)} type ${raw(type)} using ${ident(name)}::${raw(type)}`),
  ];
  const columns = [...kept, ...added];
  return [
    ...stageIncoming(incoming.map(({ name }) => ident(name))),
    ...named(
      'change the columns',
      added.map(({ name, type }) => run(sql`alter table ${table} add ${ident(name)} ${raw(type)}`)),
      alterations.length > 0
        ? withViewsAside(node.relation, [run(sql`alter table ${table} ${join(alterations)}`)])
        : [],
    ),
    ...allowUpdates(node.relation),
    ...writeIncoming(node, columns),
    ...keepDefinitions(target),
    ...grantsAndComments(node, 'table', columns),
  ];
}

/** Adding to rows that a snapshot has taken back would keep them for good. */
export function refuseTakenBackRows(node: ModelNode, { scope }: NodeContext): Step[] {
  const { name } = node;
  const refusal = refuseIf('rows_taken_back', {
    before: `${name} took in rows that an undo or a late extract has since taken back from `,
    items: sql`select snapshot as item from (${takenBackReads(scope.id, [node])}) as reads`,
    after: `. Rebuild it, after any table that stands between them: annals run --select ${name} --full-refresh`,
  });
  return named('check that it holds no rows that were taken back', noteTakeBacksChecked(scope.id), refusal);
}

/** How the query's columns differ from the table's. Throws where `on_schema_change` does not allow it. */
export function checkColumns(
  node: ModelNode,
  stored: readonly Column[],
  incoming: readonly Column[],
  otherFix: string,
): ColumnChanges {
  const findByName = (columns: readonly Column[], { name }: Column): Column | undefined =>
    columns.find((one) => one.name === name);
  const changes = {
    added: incoming.filter((column) => !findByName(stored, column)),
    removed: stored.filter((column) => !findByName(incoming, column)),
    retyped: incoming.filter((column) => {
      const type = findByName(stored, column)?.type ?? column.type;
      return type !== column.type && !(isString(type) && isString(column.type));
    }),
  };
  const mode = node.incremental.onSchemaChange;
  const refused =
    mode === 'fail' ? Object.entries(changes) : mode === 'ignore' ? [['removed', changes.removed] as const] : [];
  const found = refused.flatMap(([change, columns]) => columns.map(({ name }) => `${name} was ${change}`));
  if (found.length === 0) return changes;
  throw new AnnalsError(
    'schema_changed',
    `The columns of ${node.name} no longer match its table: ${found.join(', ')}. on_schema_change is ${mode}: ` +
      `set it to append_new_columns, ${otherFix}.`,
    { location: { file: node.path } },
  );
}

function isString(type: string): boolean {
  return /^(text|character( varying)?(\(\d+\))?)$/.test(type);
}
