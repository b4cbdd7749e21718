import { z } from 'zod';
import { raw, type Sql } from '../database/sql.js';
import { findColumn, isColumnName, requireColumn, withoutAlias } from '../engine/expressions.js';
import { AnnalsError } from '../errors.js';
import type { Claim } from '../history/claim.js';
import { isText } from '../history/column-types.js';
import { findRole, hasRole, isInQuery } from '../history/columns.js';
import {
  baseAmong,
  type ColumnJoin,
  configurationChanges,
  evolve,
  firstColumns,
  type WantedColumn,
} from '../history/evolution.js';
import { columnWithRole, HistoryTable } from '../history/history-table.js';
import type { Collations } from '../history/operations.js';
import { inputColumnsOf, inputColumnsSchema } from '../history/tracked.js';
import { type HistoryColumn, isOwnColumn, type Operation, type Shape } from '../ledger/batches.js';
import type { DescribedColumn, Description } from '../ledger/describe.js';
import { NOT_DELETED } from '../project/deleted-flag.js';
import type { SnapshotNode, SnapshotOptions } from '../project/manifest.js';
import { markerExpression, markerText, validToType } from './marker.js';
import { rolesOf } from './meta-columns.js';
import { columnTerm, earlierTerm, expressionTerm, type Term, type TermType } from './terms.js';

/** What a batch records of how it compared rows. */
export const recordedRulesSchema = z.object({
  strategy: z.enum(['timestamp', 'check']),
  updatedAt: z.string().nullable(),
  checked: z.array(z.string()),
  hardDeletes: z.string(),
  /** By column id, the query's type where it is not the table's. */
  queryTypes: z.record(z.string(), z.string()),
  /** The ids of each column whose history was joined into another's, and of that other. */
  joined: z.array(z.array(z.number())).exactOptional(),
  /** Only a tracked input has it. */
  input: inputColumnsSchema.exactOptional(),
});

/** A column of the table that the query returns. */
export interface QueryColumn extends HistoryColumn {
  readonly queryType: string;
  /** The table's collation, where the query has another. Compared in any other, a key would miss its index. */
  readonly collation: string | undefined;
}

/** A snapshot's configuration, resolved against the columns of its query and its table. */
export interface Definition {
  readonly node: SnapshotNode;
  readonly table: HistoryTable;
  /** What turns the table as it was found into `table`. */
  readonly operations: readonly Operation[];
  readonly collations: Collations;
  /** Neither this run nor anyone since the last batch changes the columns or the configuration. */
  readonly keepsShape: boolean;
  readonly joins: readonly ColumnJoin[];
  readonly queryColumns: readonly QueryColumn[];
  readonly described: readonly DescribedColumn[];
  readonly key: readonly Term[];
  readonly updatedAt: Term | undefined;
  /** Of `updated_at` in the query, or else of the clock. */
  readonly timeType: string;
  readonly checked: readonly Term[];
  /** The query's columns without those of `check_except`. */
  readonly watched: readonly QueryColumn[];
}

const CLOCK_TYPE = 'timestamp without time zone';

/** The expressions whose types {@link define} needs, the end marker last. */
export function probesOf(options: SnapshotOptions): Sql[] {
  const marker = markerExpression(options);
  return [...expressionsOf(options).map(raw), ...(marker ? [marker] : [])];
}

export function define(node: SnapshotNode, description: Description, claim: Claim, timezone: string): Definition {
  const options = node.snapshot;
  const query = description.query.filter((column) => !isOwnColumn(column));
  const probed = (expression: string): TermType =>
    description.probe[expressionsOf(options).indexOf(expression)] ?? { type: 'text', comparable: true };
  const described = [...description.target.columns, ...query];
  const baseOf = baseAmong([...described, ...description.probe]);
  const typeOf = (written: string): string =>
    baseOf((isColumnName(written) ? requireColumn(written, query, 'updated_at', node.path) : probed(written)).type);

  const timeType = options.updatedAt === undefined ? CLOCK_TYPE : typeOf(withoutAlias(options.updatedAt));
  const markerType = options.validToCurrent === undefined ? undefined : description.probe.at(-1)?.type;
  const wanted = [...query, ...metaColumns(node, claim, query, timeType, validToType(timeType, markerType))];
  const evolution = claim.exists
    ? evolve(claim.columns, wanted, { timezone, renamed: options.renamed, baseOf })
    : { columns: firstColumns(wanted), operations: [{ op: 'create' } as const], joins: [] };
  const { columns, joins } = evolution;
  refuseTimesAsText(node, columnWithRole(claim.table, columns, 'valid_from'), evolution.operations, timeType);

  // A stored column keeps its collation, and a new one takes the query's.
  const collations = columns.map(({ id, name }) => {
    const stored = claim.exists ? claim.columns.find((column) => column.id === id) : undefined;
    const from = stored ? description.target.columns : query;
    return { name, collation: from.find((column) => column.name === (stored?.name ?? name))?.collation };
  });
  const queryColumns = query.flatMap(({ name, type, collation }) =>
    columns
      .filter((column) => column.name === name)
      .map((column): QueryColumn => {
        const stored = collations.find((one) => one.name === name)?.collation;
        const queryType = type === column.type ? type : baseOf(type);
        return { ...column, queryType, collation: stored === collation ? undefined : (stored ?? '"default"') };
      }),
  );
  const termOf = (setting: string, entry: string): Term => {
    const written = withoutAlias(entry);
    if (!isColumnName(written)) return expressionTerm(written, probed(written), queryColumns);
    return columnTerm(requireColumn(written, queryColumns, setting, node.path), described);
  };
  const key = options.uniqueKey.map((entry) => termOf('unique_key', entry));
  const updatedAt = options.updatedAt === undefined ? undefined : termOf('updated_at', options.updatedAt);
  const excepted = options.checkExcept.map(
    (name) => findColumn(name, queryColumns) ?? requireColumn(name, columns, 'check_except', node.path),
  );
  const watched = queryColumns.filter(({ id }) => !excepted.some((column) => column.id === id));
  const checked =
    options.checked === 'all'
      ? watched.map((column) => columnTerm(column, described))
      : options.checked.map((entry) => termOf(options.strategy === 'check' ? 'check_cols' : 'also_check', entry));

  const joined = recordedRulesSchema.safeParse(claim.last?.config).data?.joined;
  const config = {
    ...(joined && { joined }),
    ...(node.tracks !== undefined && { input: inputColumnsOf(query, columns) }),
    strategy: options.strategy,
    updatedAt: updatedAt?.text ?? null,
    checked: checked.map(({ text }) => text),
    hardDeletes: options.hardDeletes,
    queryTypes: Object.fromEntries(
      queryColumns.flatMap(({ id, type, queryType }) => (type === queryType ? [] : [[id, queryType]])),
    ),
  } satisfies z.infer<typeof recordedRulesSchema>;
  const marker = markerText(description.lookup, columnWithRole(claim.table, columns, 'valid_to').type, timezone);
  const shape = { columns: [...columns], key: key.map(({ text }) => text), marker, config };
  const { last } = claim;
  const operations: Operation[] = [
    ...evolution.operations,
    ...(last && last.marker !== marker ? [{ op: 'marker', from: last.marker, to: marker } as const] : []),
    ...(last ? configurationChanges(last, shape) : []),
  ];
  // A table that was repaired before its first run has no comparison on record, and the next change of it needs one.
  if (last && !recordedRulesSchema.safeParse(last.config).success) {
    operations.push({ op: 'configure', setting: 'comparison', from: null, to: config });
  }
  const table = new HistoryTable(claim.table, shape);
  const keepsShape = operations.length + claim.operations.length === 0;
  return {
    node,
    table,
    operations,
    collations,
    keepsShape,
    joins,
    queryColumns,
    described,
    key,
    updatedAt,
    timeType,
    checked,
    watched,
  };
}

/** The same key, marker and comparison, on columns that were since renamed or retyped. */
export function shapeOn(columns: readonly HistoryColumn[], shape: Shape): Shape {
  const respell = (text: string): string => earlierTerm(text, shape.columns, columns, [])?.text ?? text;
  const compared = recordedRulesSchema.safeParse(shape.config).data;
  const queryTypes = shape.columns.filter(isInQuery).flatMap(({ id, type }) => {
    const queryType = compared?.queryTypes[id] ?? type;
    return columns.some((column) => column.id === id && column.type !== queryType) ? [[id, queryType]] : [];
  });
  const config = compared && {
    ...compared,
    updatedAt: compared.updatedAt && respell(compared.updatedAt),
    checked: compared.checked.map(respell),
    queryTypes: Object.fromEntries(queryTypes),
  };
  return { columns: [...columns], key: shape.key.map(respell), marker: shape.marker, config: config ?? shape.config };
}

/** Times of two kinds, compared as text, would make versions that never were. */
function refuseTimesAsText(
  { name, path }: SnapshotNode,
  { id }: HistoryColumn,
  operations: readonly Operation[],
  timeType: string,
): void {
  for (const operation of operations) {
    if (operation.op !== 'retype' || operation.column !== id || !isText(operation.to) || isText(operation.from))
      continue;
    throw new AnnalsError(
      'time_retyped',
      `The versions of ${name} are dated by a ${operation.from}, and this run would date them by a ${timeType}. ` +
        `The two have no common order. Set updated_at to an expression that gives a ${operation.from}.`,
      { location: { file: path } },
    );
  }
}

function expressionsOf({ uniqueKey, updatedAt, checked }: SnapshotOptions): string[] {
  return [...uniqueKey, ...(updatedAt === undefined ? [] : [updatedAt]), ...(checked === 'all' ? [] : checked)]
    .map(withoutAlias)
    .filter((written) => !isColumnName(written));
}

function metaColumns(
  { name, path, snapshot }: SnapshotNode,
  claim: Claim,
  query: readonly DescribedColumn[],
  timeType: string,
  endType: string,
): WantedColumn[] {
  const hasFlag = snapshot.hardDeletes === 'new_record' || findRole(claim.columns, 'is_deleted') !== undefined;
  const types = new Map([
    ['updated_at', timeType],
    ['valid_from', timeType],
    ['valid_to', endType],
  ]);
  const columns = [...rolesOf(snapshot.metaColumns)]
    .filter(([, role]) => role !== 'is_deleted' || hasFlag)
    .map(([column, role]) => ({ name: column, role, type: types.get(role) ?? 'text' }));

  const clash = columns.find((column) => query.some((returned) => returned.name === column.name));
  if (clash) {
    throw new AnnalsError(
      'reserved_column',
      `The query of ${name} returns ${clash.name}, which the snapshot needs for itself. ` +
        'Rename it in the query, or set snapshot_meta_column_names.',
      { location: { file: path } },
    );
  }
  return columns.map((column) => (hasRole(column, 'is_deleted') ? { ...column, fill: NOT_DELETED } : column));
}
