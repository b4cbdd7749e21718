/** The places with rows in which a person is sought. */
import { ident, isSameRelation, join, qualified, type Relation, raw, type Sql, sql } from '../../database/sql.js';
import { isUsersType } from '../../history/conversions.js';
import { isRetired } from '../../history/retired.js';
import type { Session } from '../../history/session.js';
import { isTracked } from '../../history/tracked.js';
import {
  type History,
  type HistoryColumn,
  isOwnColumn,
  listHistoryTables,
  loadHistory,
  type TableRecord,
} from '../../ledger/batches.js';
import { type BuiltNode, type Edge, readBuiltNodes, readEdges, readSeedUploads } from '../../ledger/built-nodes.js';
import { describeRelationNow, type Target } from '../../ledger/describe.js';
import { supersededRows } from '../../ledger/superseded.js';
import { uploadedRows } from '../../ledger/uploads.js';
import { relationsOfReport } from '../../project/report-relations.js';
import { mainView } from '../../reports/report-table.js';

export interface PlaceColumn extends Pick<HistoryColumn, 'id' | 'name' | 'type' | 'role'> {
  /** Every type that it has had, today's first. A domain stands for the type that it rests on. */
  readonly types: readonly string[];
}

export interface Place {
  /**
   * `table` is one that annals built and that is no history, and `seed` a seed's rows as the ledger keeps them.
   * `copy` is a table that an erasure must leave: the next build would not match its rows, or it is not annals' own.
   */
  readonly kind: 'snapshot' | 'tracked' | 'incremental' | 'report' | 'table' | 'seed' | 'copy';
  readonly name: string;
  readonly node: string;
  readonly history?: History;
  readonly relation?: Relation;
  /** Of a history, its table as it is now. */
  readonly target?: Target;
  readonly upload?: string;
  readonly columns: readonly PlaceColumn[];
  /** A query of all its rows, superseded ones too. */
  readonly rows: Sql;
  /** It is made from something that the snapshot is made from, or from the snapshot. */
  readonly isRelated: boolean;
  /** The relations that it is made from, directly or not. */
  readonly madeFrom: readonly Relation[];
  /** Of the snapshot: all its sources are tables. */
  readonly isOfTables?: boolean;
}

export interface Places {
  readonly snapshot: Place;
  readonly others: readonly Place[];
  /** What the snapshot is made from, directly or not. */
  readonly inputs: readonly Edge[];
  /** Histories whose table is gone, so that they cannot be searched. */
  readonly lost: readonly TableRecord[];
}

type Lineage = Pick<Place, 'isRelated' | 'madeFrom'>;

export async function listPlaces({ database, scope }: Session, snapshot: TableRecord): Promise<Places> {
  const tables = await listHistoryTables(database, scope.id);
  const edges = withReportsOfViews(await readEdges(database, scope.id), tables);
  const origins = withAncestors(edges, snapshot.node);
  const isRelated = (node: string): boolean => [...withAncestors(edges, node)].some((one) => origins.has(one));
  const lineage = (node: string): Lineage => {
    const ancestors = withAncestors(edges, node);
    const madeFrom = edges.flatMap((edge) => (ancestors.has(edge.node) ? edge.relation : []));
    return { isRelated: isRelated(node), madeFrom };
  };

  const ofHistory = async (table: TableRecord): Promise<Place | undefined> => {
    const target = await describeRelationNow(database, table.relation);
    if (target.kind !== 'table') return undefined;
    // A retired history has lost its node, so it may be made from anything.
    const ofRetired = { isRelated: true, madeFrom: edges.map(({ relation }) => relation) };
    return historyPlace(await loadHistory(database, table), target, isRetired(table) ? ofRetired : lineage(table.node));
  };
  const others: Place[] = [];
  const lost: TableRecord[] = [];
  for (const table of tables.filter(({ id }) => id !== snapshot.id)) {
    const place = await ofHistory(table);
    if (place) others.push(place);
    else lost.push(table);
  }

  const histories = new Set(tables.map(({ node }) => node));
  for (const built of await readBuiltNodes(database, scope.id)) {
    const { node, name, relation } = built;
    const described = (await describeRelationNow(database, relation)).columns.filter((one) => !isOwnColumn(one));
    const columns = described.map(({ name, type, base }, id) => ({ id, name, type, types: [base ?? type] }));
    const rows = sql`select ${join(columns.map(({ name }) => ident(name)))} from ${qualified(relation)}`;
    const kind = mustBeLeft(built, edges, histories) ? 'copy' : 'table';
    if (columns.length > 0) others.push({ kind, name, node, relation, columns, rows, ...lineage(node) });
  }

  for (const { node, name, upload, ...seed } of await readSeedUploads(database, scope.id)) {
    const columns = seed.columns.map(({ name, type }, id) => ({ id, name, type: readable(type), types: [type] }));
    const cells = columns.map(({ id, name, type }) => sql`(cells->>${id})::${raw(type)} as ${ident(name)}`);
    const rows = sql`select ${join(cells)} from ${uploadedRows(upload)} as uploaded`;
    others.push({ kind: 'seed', name, node, upload, columns, rows, ...lineage(node) });
  }

  const inputs = edges.filter(({ node }) => origins.has(node));
  const kinds: Target['kind'][] = [];
  for (const { relation } of inputs.filter(({ kind }) => kind === 'source')) {
    kinds.push((await describeRelationNow(database, relation)).kind);
  }
  const own = historyPlace(
    await loadHistory(database, snapshot),
    await describeRelationNow(database, snapshot.relation),
    lineage(snapshot.node),
  );
  const isOfTables = kinds.length > 0 && kinds.every((kind) => kind === 'table');
  return { snapshot: { ...own, isOfTables }, others, inputs, lost };
}

function historyPlace(history: History, target: Target, lineage: Lineage): Place {
  const { name, node, relation, last, changes } = history;
  const baseOf = (type: string): string => target.columns.find((column) => column.type === type)?.base ?? type;
  const columns = last.columns.map((column) => {
    const earlier = changes.flatMap((batch) => batch.columns.filter(({ id }) => id === column.id));
    return { ...column, types: [...new Set([column, ...earlier].map(({ type }) => baseOf(type)))] };
  });
  const names = join(columns.map((column) => ident(column.name)));
  const stored = columns.map((column) => sql`${ident(column.name)}::${raw(readable(column.type))}`);
  const superseded = supersededRows(
    history.id,
    last.columns.map((column) => ({ ...column, type: readable(column.type) })),
  );
  const rows = sql`
    select ${join(stored)} from ${qualified(relation)}
    union all
    select ${names} from (${superseded}) as superseded (${names})`;
  return {
    kind: isTracked(last) ? 'tracked' : history.kind,
    name,
    node,
    history,
    relation,
    target,
    columns,
    rows,
    ...lineage,
  };
}

/** A user's type may no longer take a value that it once did. */
export function readable(type: string): string {
  return isUsersType(type) ? 'text' : type;
}

/** An incremental model that reads a source would take the person's rows for new ones, and count them twice. */
function mustBeLeft(built: BuiltNode, edges: readonly Edge[], histories: ReadonlySet<string>): boolean {
  if (built.isOfDbt || built.materialized === 'materialized_view') return true;
  if (built.materialized !== 'incremental') return false;
  const outsideHistory = edges.filter(({ node }) => !histories.has(node));
  const read = withAncestors(outsideHistory, built.node);
  return outsideHistory.some(({ node, kind }) => kind === 'source' && read.has(node));
}

/** A report's view has no entry of its own, which would say that it is made from the report. */
function withReportsOfViews(edges: readonly Edge[], tables: readonly TableRecord[]): Edge[] {
  const views = edges.filter(({ kind }) => kind === 'report_view');
  const toReports = tables.flatMap(({ kind, node, relation }) => {
    const own = kind === 'report' ? relationsOfReport(mainView(relation)) : [];
    const read = views.filter((view) => own.some((one) => isSameRelation(one, view.relation)));
    return read.map((view) => ({ node: view.input, input: node, kind, relation }));
  });
  return [...edges, ...toReports];
}

function withAncestors(edges: readonly Edge[], node: string): Set<string> {
  const reached = new Set([node]);
  for (const one of reached) for (const edge of edges) if (edge.node === one) reached.add(edge.input);
  return reached;
}
