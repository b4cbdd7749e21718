import { z } from 'zod';
import type { Database } from '../../database/database.js';
import { describeRelation, ident, join, qualified, quoteIdent, type Relation, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import type { Task } from '../../engine/execute.js';
import { AnnalsError } from '../../errors.js';
import { isMoment } from '../../history/conversions.js';
import type { Session } from '../../history/session.js';
import { BAG_KEY, trackedInputOf, trackedName, trackedRelation, trackingNodeOf } from '../../history/tracked.js';
import { bagKey } from '../../history/tracked-rows.js';
import { makeSchemas } from '../../ledger/apply.js';
import { isOwnColumn, type Shape, type TableRecord } from '../../ledger/batches.js';
import { type DescribedColumn, describeRelationNow } from '../../ledger/describe.js';
import { readJson } from '../../ledger/json-queries.js';
import { HIDE_TRACKED_ROWS } from '../../ledger/superseded.js';
import { likeliestKey } from '../../project/likeliest-key.js';
import type { Manifest, MetaColumns, ProjectNode, SnapshotNode, SnapshotOptions } from '../../project/manifest.js';
import { UNMANAGED } from '../../project/unmanaged.js';
import { chooseKey, type InputIndex, readIndexes } from './choose-key.js';

export interface InputToTrack {
  /** As dbt's `unique_id`. It names the history, which stays the same if the relation moves. */
  readonly id: string;
  readonly relation: Relation;
  /** The key, unless an index gives one. It is used only while it tells the rows apart. */
  readonly uniqueKey?: readonly string[] | undefined;
}

/** The input may have dbt's names itself. */
const META_COLUMNS: MetaColumns = {
  scdId: 'annals_scd_id',
  updatedAt: 'annals_updated_at',
  validFrom: 'annals_valid_from',
  validTo: 'annals_valid_to',
  isDeleted: 'annals_is_deleted',
};

/** In these types, equal values are spelt alike. */
const SPELT_ONE_WAY = /^(smallint|integer|bigint|numeric\(.*\)|boolean|uuid|bytea|text|character varying(\(\d+\))?)$/;

export function inputToTrack(node: ProjectNode, manifest: Manifest): InputToTrack {
  const { id, relation } = node;
  const keyed = node.kind === 'model' ? node.incremental : node.kind === 'source' ? node : undefined;
  const uniqueKey = keyed?.uniqueKey?.length ? keyed.uniqueKey : likeliestKey(columnsTestedUnique(node, manifest));
  return { id, relation, uniqueKey };
}

/** Loaders seldom make a primary key, and a project then has only this test to say which column is one. */
function columnsTestedUnique({ id }: ProjectNode, { nodes }: Manifest): string[] {
  return Object.values(nodes).flatMap((test) => {
    const isOfNode = test.kind === 'test' && test.generic === 'unique' && test.dependsOn.includes(id);
    return isOfNode && typeof test.arguments?.column_name === 'string' ? test.arguments.column_name : [];
  });
}

export function trackingTask({ id }: Pick<InputToTrack, 'id'>, scope: { project: string; targetSchema: string }): Task {
  const name = trackedName(id);
  return {
    id: trackingNodeOf(id),
    name,
    kind: 'tracked',
    relation: trackedRelation(scope, id),
    skipsOnFailure: `${name} was not tracked`,
  };
}

interface InspectedInput {
  readonly columns: readonly DescribedColumn[];
  /** Absent: its rows are matched by all their values. */
  readonly key: readonly string[] | undefined;
  readonly indexes: readonly InputIndex[];
  /** Of its history, if it has one. */
  readonly last: Shape | undefined;
}

export async function inspectInput(
  database: Database,
  input: InputToTrack,
  history: Relation,
): Promise<InspectedInput> {
  const found = await describeRelationNow(database, input.relation);
  if (found.kind === null) throw new AnnalsError('not_a_table', `${describeRelation(input.relation)} does not exist.`);
  const readable = await readableColumns(database, input.relation);
  const columns = found.columns.filter((column) => !isOwnColumn(column) && readable.includes(column.name));
  if (columns.length === 0)
    throw new AnnalsError('no_rights', `No column of ${describeRelation(input.relation)} may be read.`);
  const last = (await describeRelationNow(database, history)).history?.last;
  const indexes = await readIndexes(database, input.relation);
  const key = await chooseKey(database, {
    relation: input.relation,
    columns,
    indexes,
    uniqueKey: input.uniqueKey ?? [],
    present: last?.key.flatMap((part) => columns.find(({ name }) => quoteIdent(name) === part)?.name ?? '') ?? [],
  });
  return { columns, key, indexes, last };
}

function readableColumns(database: Database, { schema, name }: Relation): Promise<string[]> {
  const query = sql`
    select to_jsonb(attname) from pg_attribute
    where attrelid = annals.relation_oid(${schema}, ${name}) and attnum > 0 and has_column_privilege(attrelid, attnum, 'select')`;
  return readJson(database, query, z.string());
}

/** The snapshot of an input as it is now: every column is checked, and every deletion recorded. */
export async function trackedSnapshot(input: InputToTrack, context: NodeContext): Promise<SnapshotNode> {
  const { database, scope } = context;
  const task = trackingTask(input, scope);
  const { columns, key, indexes, last } = await inspectInput(database, input, task.relation);
  if (!last) await makeSchemas(database, [task.relation.schema]);
  // In a transaction of its own, so that no other node waits for the lock while the input is copied.
  if (!context.dryRun) await database.execute([HIDE_TRACKED_ROWS.text], { settings: {} });

  const names = columns.map(({ name }) => name);
  const selected = [...names.map(ident), ...(key ? [] : [bagKey(names, last)])];
  const query = sql`select ${join(selected)} from ${qualified(input.relation)}`;
  const rules = {
    uniqueKey: (key ?? [BAG_KEY]).map(quoteIdent),
    checked: columns.map(checkedValue),
    dropped: last?.columns.map(({ name }) => name) ?? [],
  };
  const isKey = (indexed: readonly string[]): boolean =>
    indexed.length === 1 && key?.length === 1 && indexed[0] === key[0];
  const indexable = columns.filter(isIndexable).map(({ name }) => name);
  const inputIndexes = indexes
    .map((index) => index.columns)
    .filter((indexed) => !isKey(indexed) && indexed.every((name) => indexable.includes(name)));
  return { ...snapshotOfInput(input.id, query.text, rules, context), inputIndexes };
}

/** For a repair or an undo. It goes by the ledger alone, since the input may be gone, or the project may not parse. */
export function recordedSnapshot({ node, last }: TableRecord, session: Session): SnapshotNode {
  return snapshotOfInput(trackedInputOf(node), '', { uniqueKey: last.key, checked: [], dropped: [] }, session);
}

function snapshotOfInput(
  id: string,
  query: string,
  rules: Pick<SnapshotOptions, 'uniqueKey' | 'checked' | 'dropped'>,
  { project, scope }: Session,
): SnapshotNode {
  const task = trackingTask({ id }, scope);
  const path = project.manifest.nodes[id]?.path ?? 'annals.yml';
  return {
    ...task,
    kind: 'snapshot',
    tracks: id,
    package: scope.project,
    path,
    fqn: [scope.project, task.name],
    tags: [],
    dependsOn: [id],
    // A name may hold what Jinja would take for a tag.
    template: { text: query.replaceAll('{', "{{ '{' }}"), file: path, line: 1 },
    ...UNMANAGED,
    snapshot: {
      strategy: 'check',
      ...rules,
      checkExcept: [],
      hardDeletes: 'invalidate',
      maxDeleted: { count: Number.MAX_SAFE_INTEGER },
      metaColumns: META_COLUMNS,
      onDuplicateKey: 'error',
      renamed: {},
    },
  };
}

/** A `jsonb` column may widen to `json`, which no index takes. */
function isIndexable({ comparable, type }: DescribedColumn): boolean {
  return comparable && !type.startsWith('json');
}

/** Models read the tracked rows, so 1.50 must not pass for 1.5, nor `A` for `a` where case is ignored. */
function checkedValue({ name, type, collation }: DescribedColumn): string {
  const isSpeltOneWay = collation === undefined && (SPELT_ONE_WAY.test(type) || isMoment(type));
  return isSpeltOneWay ? quoteIdent(name) : `${quoteIdent(name)}::text collate "C"`;
}
