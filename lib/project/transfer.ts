import { z } from 'zod';
import type { Relation } from '../database/sql.js';
import { UsageError } from '../errors.js';
import type { Manifest, Template, TransferNode } from './manifest.js';

interface Labelled {
  /** As written in annals.yml, which is how a caller names it. */
  readonly label: string;
}

export interface ProjectTable extends Labelled {
  readonly kind: 'project';
  readonly relation: Relation;
}

export interface PostgresTable extends Labelled {
  readonly kind: 'postgres';
  readonly connection: string;
  /** The name of the environment variable that holds the URL. */
  readonly urlEnv: string;
  readonly relation: Relation;
}

/** Its label is the table's name. */
export interface DynamoTable extends Labelled {
  readonly kind: 'dynamodb';
  readonly connection: string;
  readonly region?: string;
}

/** Its label is a path from the project folder, or `s3://bucket/key`. */
export interface CsvFile extends Labelled {
  readonly kind: 'csv';
  readonly delimiter?: string;
  readonly columnTypes: Readonly<Record<string, string>>;
}

export type TransferSource = ProjectTable | PostgresTable | CsvFile;
export type TransferTarget = ProjectTable | PostgresTable | DynamoTable;

export interface Transfer {
  readonly from: TransferSource;
  readonly to: TransferTarget;
  /** What a caller may name in their place. */
  readonly otherFrom: readonly TransferSource[];
  readonly otherTo: readonly TransferTarget[];
  /** A contract's id. Only a transfer into the project's database may have none. */
  readonly contract?: string;
  /** Which of the contract's objects, if it has several. */
  readonly object?: string;
  /** Empty: the contract's primary key, else the target's. */
  readonly key: readonly string[];
  readonly deleteStale: boolean;
  readonly sql: Readonly<Partial<Record<'collect' | 'upsert' | 'delete', Template>>>;
}

const name = z.string().regex(/^[\p{L}\p{N}_.:@/+=" -]{1,300}$/u, 'must be a name');

/** All that a caller may say about a transfer: names from the project, and whether to skip the quality rules. */
export const transferOptions = z.object({
  id: name.optional(),
  checks: z.enum(['run', 'skip']).optional(),
  soda: name.optional(),
  from: name.optional(),
  to: name.optional(),
});

export type TransferOptions = z.infer<typeof transferOptions>;

export function transfersOf({ nodes }: Pick<Manifest, 'nodes'>): TransferNode[] {
  return Object.values(nodes).filter((node) => node.kind === 'transfer');
}

/** The transfer of that name, or else all that have a contract of that id. */
export function transfersCalled(manifest: Pick<Manifest, 'nodes'>, id: string): TransferNode[] {
  const transfers = transfersOf(manifest);
  const named = transfers.filter((transfer) => transfer.name === id);
  return named.length > 0 ? named : transfers.filter(({ contract }) => contract === id);
}

export function placesOf({ from, to, otherFrom, otherTo }: Transfer): (TransferSource | TransferTarget)[] {
  return [from, to, ...otherFrom, ...otherTo];
}

/** The transfer with the tables that its caller named. */
export function withChosenTables(node: TransferNode, options: TransferOptions): TransferNode {
  const choose = <Place extends Labelled>(side: 'from' | 'to', usual: Place, others: readonly Place[]): Place => {
    const allowed = [usual, ...others];
    const chosen = allowed.find(({ label }) => label === (options[side] ?? usual.label));
    if (chosen) return chosen;
    throw new UsageError(
      'table_not_allowed',
      `The transfer ${node.name} does not list ${options[side]} as a "${side}". It allows: ` +
        `${allowed.map(({ label }) => label).join(', ')}. Add it to allow.${side} in ${node.path}.`,
    );
  };
  const to = choose('to', node.to, node.otherTo);
  const relation = to.kind === 'project' ? to.relation : node.relation;
  return { ...node, from: choose('from', node.from, node.otherFrom), to, relation };
}

export function s3ObjectOf({ label }: CsvFile): { bucket: string; key: string } | undefined {
  const [, bucket, key] = /^s3:\/\/([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])\/(.+)$/.exec(label) ?? [];
  return bucket && key ? { bucket, key } : undefined;
}
