/**
 * The history that annals keeps for itself of a report's input, such as a source. It is a snapshot in the ledger and the
 * archive, and differs only in how it is read: as the rows that the input had, without the columns that date them.
 */
import { z } from 'zod';
import { ident, join, qualified, type Relation, raw, type Sql, sql } from '../database/sql.js';
import { sha256 } from '../files/text/hash.js';
import type { History, HistoryColumn, Shape, TableIdentity } from '../ledger/batches.js';
import type { DescribedColumn } from '../ledger/describe.js';
import { named, run, type Step } from '../ledger/steps.js';
import { narrowed } from './conversions.js';
import { closedBy } from './history-table.js';
import { batchOf } from './known-at.js';
import { collate } from './operations.js';

const TRACKED_NODE = 'tracked.';
const SCHEMA_SUFFIX = '_tracked';
const LONGEST_PLAIN_NAME = 50;
const PLAIN_NAME = /^[a-z0-9]+(_[a-z0-9]+)*$/;

/** The key of an input that has none: a hash of the row, and a number that tells equal rows apart. */
export const BAG_KEY = 'annals_row_key';

/** The input's columns in their order, each as its id in the history, its type and its collation. */
export const inputColumnsSchema = z.array(z.tuple([z.number(), z.string(), z.string().nullable()]));

export function inputColumnsOf(
  query: readonly DescribedColumn[],
  stored: readonly HistoryColumn[],
): z.infer<typeof inputColumnsSchema> {
  return query
    .filter(({ name }) => name !== BAG_KEY)
    .map(({ name, type, collation }) => [
      stored.find((column) => column.name === name)?.id ?? 0,
      type,
      collation ?? null,
    ]);
}

/** The node that tracks an input. */
export function trackingNodeOf(input: string): string {
  return TRACKED_NODE + input;
}

export function trackedInputOf(trackingNode: string): string {
  return trackingNode.slice(TRACKED_NODE.length);
}

export function isTrackingNode(node: string): boolean {
  return node.startsWith(TRACKED_NODE);
}

/** By its name or its node's id. A snapshot that annals took over from dbt goes before the tracked copy of the same name. */
export function snapshotCalled<Table extends Pick<TableIdentity, 'name' | 'node'>>(
  snapshots: readonly Table[],
  name: string,
): Table | undefined {
  const found = snapshots.filter((table) => table.name === name || table.node === name);
  return found.find(({ node }) => !isTrackingNode(node)) ?? found[0];
}

/** `source.shop.app.orders` is called `app.orders`, and `model.shop.events` is called `events`. */
export function trackedName(input: string): string {
  return input.split('.').slice(2).join('.');
}

/** It has a schema of its own, so that a grant on the reports' schema does not open the sources' rows. */
export function trackedRelation(scope: { project: string; targetSchema: string }, input: string): Relation {
  const [kind, packageName, ...parts] = input.split('.');
  const name = parts.join('__');
  const isOnlyOneSoNamed =
    packageName === scope.project &&
    parts.length === (kind === 'source' ? 2 : 1) &&
    parts.every((part) => PLAIN_NAME.test(part)) &&
    name.length <= LONGEST_PLAIN_NAME;
  const shortened = name.toLowerCase().replace(/\W/g, '_').slice(0, LONGEST_PLAIN_NAME);
  return {
    schema: trackedSchema(scope.targetSchema),
    name: isOnlyOneSoNamed ? name : `${shortened}___${sha256(input).slice(0, 8)}`,
  };
}

export function trackedSchema(targetSchema: string): string {
  const schema = targetSchema + SCHEMA_SUFFIX;
  return Buffer.byteLength(schema) <= 63 ? schema : `annals_${sha256(targetSchema).slice(0, 8)}${SCHEMA_SUFFIX}`;
}

/** For a new table. A role that may read whatever annals creates was never meant to read all of a source. */
export function withoutDefaultGrants({ node, relation }: TableIdentity): Step[] {
  if (!isTrackingNode(node)) return [];
  const body = sql`
    declare
      reader oid;
    begin
      for reader in
        select distinct grantee from pg_default_acl, aclexplode(defaclacl)
        where pg_get_userbyid(defaclrole) = current_user and defaclnamespace = 0 and defaclobjtype = 'r'
          and grantee <> defaclrole
      loop
        execute format('revoke all on %s from %s', ${qualified(relation).text},
          case reader when 0 then 'public' else reader::regrole::text end);
      end loop;
    end`;
  return named('take back the default privileges', run(sql`do ${body.text}`));
}

export function isTracked({ config }: Pick<Shape, 'config'>): boolean {
  return config.input !== undefined;
}

interface InputForm {
  /** The shape whose columns the rows get, in the input's order. */
  readonly columnsOf: Shape;
  /** The shape of the time of the data. A column has the type that the input gave it then. Default: `columnsOf`. */
  readonly typesOf?: Shape;
  /** The shape in whose types `versions` has its columns. Default: `typesOf`. */
  readonly storedAs?: Shape;
  readonly timezone: string;
}

/**
 * What logic reads of a history: all of a snapshot's versions, and of a tracked input only the rows that it had.
 * `versions` is as `knownAt` gives them for the batch `data`, with `ownColumns` and the shape of the batch `logic`.
 */
export function asReadBy(
  history: History,
  versions: Sql,
  { logic, data }: { readonly logic: number; readonly data: number },
  timezone: string,
): Sql {
  if (!isTracked(history.last)) return versions;
  const values = inputValues({
    columnsOf: batchOf(history, logic),
    typesOf: batchOf(history, data),
    storedAs: batchOf(history, Math.max(logic, data)),
    timezone,
  });
  return sql`select ${join(values)} from (${versions}) as versions where ${closedBy} is null`;
}

/** The select list that gives a version the input's own columns. History only widens a type, and the input may not. */
export function inputValues({ columnsOf, typesOf = columnsOf, storedAs = typesOf, timezone }: InputForm): Sql[] {
  const typed = inputColumnsSchema.parse(typesOf.config.input);
  return inputColumnsSchema.parse(columnsOf.config.input).map((own) => {
    const [id, type, collation] = typed.find(([other]) => other === own[0]) ?? own;
    const name = ident(columnsOf.columns.find((column) => column.id === id)?.name ?? '');
    const stored = storedAs.columns.find((column) => column.id === id)?.type ?? type;
    const value = stored === type ? name : sql`(${narrowed(name, { from: type, to: stored, timezone })})::${raw(type)}`;
    return sql`${value}${collate(collation ?? undefined)} as ${name}`;
  });
}
