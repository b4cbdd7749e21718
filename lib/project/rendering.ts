import type { Column, Table } from '../database/database.js';
import type { Relation } from '../database/sql.js';
import type { Location } from '../errors.js';
import type { DataMap } from './data.js';
import type { BatchResults, Span } from './event-time.js';
import type { Finding } from './freshness.js';
import type { Secrets } from './secrets/secrets.js';

type RelationKind = 'table' | 'view' | 'materialized_view';

/** All that a template can learn of, or do to, the run and its database. */
export interface RenderHost {
  /** The connected database's name. */
  readonly database: string;
  readonly runId: string;
  /** The run's clock in UTC, as `2026-01-01T00:00:00.000000Z`. */
  readonly clock: string;
  readonly command: string;
  readonly fullRefresh: boolean;
  /** What else the run was asked for, under dbt's names. */
  readonly args?: DataMap;
  /** `ref` and `source` give no rows. */
  readonly empty?: boolean | undefined;
  /** The batch that a microbatch model is rendered for. */
  readonly batch?: Span | undefined;
  /** Ids of the nodes that this run selected. */
  readonly selected: readonly string[];
  /** What `env_var` reads before the manifest's fall-backs. Default: the process's environment. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** Default: those of the process's environment. */
  readonly secrets?: Secrets;
  runQuery(sql: string): Promise<Table>;
  /** The settings and temporary objects that `runQuery` has made. Each node starts without any. */
  readonly session?: {
    start(): void;
    /** The statements that give them to another transaction. */
    setup(): readonly string[];
  };
  /** Without annals' own columns; empty when the relation does not exist. */
  columnsOf(relation: Relation): Promise<readonly Column[]>;
  kindOf(relation: Relation): Promise<RelationKind | undefined>;
  /** Is told of a node's query, and of how long its render took. */
  onCompiled?(id: string, query: { readonly sql: string; readonly ms: number }): void;
  log(message: string, level: 'debug' | 'info' | 'warn'): void;
}

export interface RenderedSql {
  readonly sql: string;
  /** The place in the project that produced the character at `offset` (UTF-16 units from 0). */
  locate(offset: number): Location;
}

export interface RenderedHook extends RenderedSql {
  readonly transaction: boolean;
}

/** A seed's `sql` is empty. Hooks that render to nothing are left out. */
export interface RenderedNode extends RenderedSql {
  readonly preHooks: readonly RenderedHook[];
  /** Those before the first that asks the database about the node's result. */
  readonly postHooks: readonly RenderedHook[];
  /** The others. Call each once the table is written and the hook before it has run. */
  readonly laterHooks: readonly (() => Promise<RenderedHook>)[];
  /** Ids of the nodes and sources that `sql` may read. An ephemeral model is inlined, and gives way to its own. */
  readonly inputs: readonly string[];
  /**
   * SHA-256 in hex of what the author controls: the template, the inlined ephemeral ones, the macros called and the
   * values of the vars read. The clock, the database and line endings play no part.
   */
  readonly templateHash: string;
}

/** How a node ended, for `results` in `on-run-end`. */
export interface NodeOutcome {
  readonly id: string;
  readonly status: string;
  readonly message: string | undefined;
  readonly ms: number;
  /** dbt would have made its table anew. */
  readonly isNew?: boolean | undefined;
  /** How many it wrote, or a unit test compared. */
  readonly rows?: number;
  /** What a test counted, as the database prints it. */
  readonly failures?: string | undefined;
  /** `compile` and `execute`, in UTC as ISO 8601. A skipped node has neither. */
  readonly timing?: readonly { readonly name: string; readonly startedAt: string; readonly completedAt: string }[];
  /** Of a source that could be read. */
  readonly freshness?: Finding | undefined;
  /** Of a microbatch model. */
  readonly batches?: BatchResults | undefined;
  /** From 1. */
  readonly thread?: number | undefined;
  /** Its query as it was rendered, with the names of secrets in place of their values. */
  readonly compiledCode?: string | undefined;
}
