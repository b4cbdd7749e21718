import type { Relation } from '../database/sql.js';
import type { ErrorCode } from '../error-codes.js';
import type { Location } from '../errors.js';
import type { FileSettings } from '../files/table/settings.js';
import type { Approver } from './approvers.js';
import type { Contract, SodaFile } from './contract.js';
import type { DataMap } from './data.js';
import type { DbtModel, DbtReport } from './dbt/built.js';
import type { BatchSize } from './event-time.js';
import type { ProjectFlags } from './flags.js';
import type { Criteria } from './freshness.js';
import type { ReportView } from './report-relations.js';
import type { EnvVars, Secrets } from './secrets/secrets.js';
import type { IndirectSelection, Selector } from './selection/selector.js';
import type { DbtWarning } from './warning-names.js';
import type { Webhook } from './webhook.js';

/** A project after the parse. It is plain JSON, so that it can be made at synth and read in Lambda. */
export interface Manifest {
  readonly format: 1;
  /** The models were not read: of the nodes it has only the reports and their approvals, and it cannot be run. */
  readonly isOutline?: boolean;
  readonly project: string;
  readonly target: Target;
  readonly timezone: string;
  /** annals.yml names no zone. `timezone` is then UTC, until a session puts its scope's zone there. */
  readonly inheritsTimezone?: boolean;
  /** Other names of the connected database. */
  readonly databaseAliases?: readonly string[];
  /** As annals.yml names it: a folder relative to the project, `s3://bucket/prefix` or `none`. */
  readonly archive?: string | undefined;
  /** Those of `notify` that this target sends to. */
  readonly webhooks?: readonly Webhook[] | undefined;
  /** Where messages link to. */
  readonly consoleUrl?: string | undefined;
  /** By id. Disabled nodes are left out. */
  readonly nodes: Readonly<Record<string, ProjectNode>>;
  readonly jobs: Readonly<Record<string, Job>>;
  /** Those of `selectors.yml`, by name. */
  readonly selectors?: Readonly<Record<string, Selector>>;
  /** The one that applies when nothing is selected or excluded. */
  readonly defaultSelector?: string;
  /** Of the project's `flags`. */
  readonly indirectSelection?: IndirectSelection;
  /** Those of `dbt_project.yml` and of the environment. */
  readonly flags?: ProjectFlags;
  /** What dbt warns of when it reads the project. Those that are shown are among the notices too. */
  readonly warnings?: readonly DbtWarning[];
  readonly onRunStart: readonly Hook[];
  readonly onRunEnd: readonly Hook[];
  /** What the project has that annals ignores, without repeats. */
  readonly notices: readonly string[];
  /** Those of the project and of its packages. */
  readonly macros: readonly Macro[];
  /** For the project and for each package, the vars that its templates see. */
  readonly vars: Readonly<Record<string, DataMap>>;
  /** The arguments of the parse under dbt's names, for `invocation_args_dict`. A run adds its own. */
  readonly args?: DataMap;
  /** `dbt_metadata_envs`. */
  readonly metadataEnv?: Readonly<Record<string, string>>;
  /** For `graph`: exposures, groups and the semantic layer, by their section and id. */
  readonly resources?: Readonly<Record<string, Readonly<Record<string, DataMap>>>>;
  /** For `graph`: analyses and the run's hooks. */
  readonly shownNodes?: readonly ShownNode[];
  /** The environment variables that the parse read, for a run whose own environment lacks them. */
  readonly env: Readonly<Record<string, string>>;
  /** The secret variables that templates read. Their values are in neither `env` nor any other part. */
  readonly secrets?: readonly string[];
  readonly envVars?: EnvVars | undefined;
  /** Macro namespace to the packages that `adapter.dispatch` searches. */
  readonly dispatch: Readonly<Record<string, readonly string[]>>;
  /** By id. `readProject` adds them, and leaves them out when there is no `contracts/`. */
  readonly contracts?: Readonly<Record<string, Contract>>;
  /** By the file's name without its extension. */
  readonly sodaFiles?: Readonly<Record<string, SodaFile>>;
}

export interface Macro {
  readonly package: string;
  /** A generic test `x` is the macro `test_x`. */
  readonly name: string;
  /** The whole block, with its tags. */
  readonly template: Template;
}

/** A manifest and the folder that holds its data files. */
export interface Project {
  readonly root: string;
  readonly manifest: Manifest;
  /** Absent: those of the process's environment. */
  readonly secrets?: Secrets;
}

export interface Target {
  readonly name: string;
  readonly schema: string;
  /** No file or prop names the schema, so it is the default. */
  readonly isSchemaAssumed?: boolean;
  readonly threads: number;
  /** annals.yml lists it: its history may be dropped and rebuilt, and is not archived. */
  readonly isDisposable?: boolean;
  /** The project has other targets too. */
  readonly isOneOfSeveral?: boolean;
  /** These serve the `target` of templates, and nothing else. */
  readonly profile?: string;
  readonly user?: string;
  readonly host?: string;
  readonly port?: number;
  /** The profile's `role`, `search_path` and the like. */
  readonly options?: DataMap;
}

export interface Job {
  readonly schedule?: string;
  readonly command:
    | 'build'
    | 'run'
    | 'snapshot'
    | 'seed'
    | 'test'
    | 'transfer'
    | 'source freshness'
    | 'verify'
    | 'record';
  /** Of the command `record`: where dbt's manifest is, as `s3://bucket/key`. */
  readonly manifest?: string;
  readonly transfer?: TransferOptions;
  readonly select: readonly string[];
  readonly exclude: readonly string[];
  readonly timezone?: string;
  readonly threads?: number;
  readonly timeoutSeconds?: number;
  readonly enabled: boolean;
}

export type ProjectNode =
  | SourceNode
  | SeedNode
  | ModelNode
  | SnapshotNode
  | TestNode
  | UnitTestNode
  | ReportNode
  | ReportViewNode
  | ApprovalsNode
  | TransferNode;

export interface Template {
  readonly text: string;
  readonly file: string;
  /** The line of `file` on which `text` starts. */
  readonly line: number;
}

export interface Hook {
  readonly template: Template;
  readonly transaction: boolean;
  /** It is the node's `sql_header`, which goes wherever the query goes. */
  readonly isHeader?: boolean;
  /** The package that a run hook belongs to. Absent: the project. */
  readonly package?: string;
}

/** Why a node cannot run. The message starts with the file. */
export interface NodeFault {
  readonly code: ErrorCode;
  readonly message: string;
}

export interface NodeBase {
  /** As dbt's `unique_id`: `model.shop.orders`, `source.shop.app.orders`, `report.shop.income`. */
  readonly id: string;
  readonly name: string;
  readonly package: string;
  /** The defining file, relative to the project folder, with forward slashes. */
  readonly path: string;
  readonly fqn: readonly string[];
  readonly tags: readonly string[];
  /** Ids of the direct parents, sources and ephemeral models included. */
  readonly dependsOn: readonly string[];
  readonly relation: Relation;
  /** The parts of its name for which quoting is off, as they were written. `relation` has them in lower case. */
  readonly unquoted?: Partial<Relation> & { readonly database?: boolean };
  /** The `database` or `target_database` that it names, if any. A run refuses any but the connected one. */
  readonly database?: string;
  /** The merged config, as `config.get` gives it. */
  readonly config?: DataMap;
  /** What else `model` and `graph` show of the node, under dbt's names. */
  readonly properties?: DataMap;
  /** The node fails when it is selected. What it has in place of an unsupported setting is only a stand-in. */
  readonly fault?: NodeFault;
  /** Of a versioned model, whose versions share a name. */
  readonly version?: { readonly label: string; readonly latest: boolean };
}

/** A node of the project, or what only templates see as one, such as an analysis or a run's hook. */
export interface ShownNode extends NodeBase {
  readonly kind: string;
  readonly template?: Template | undefined;
}

export interface ColumnProperties {
  readonly name: string;
  readonly quote: boolean;
  readonly description?: string;
  readonly dataType?: string;
  readonly constraints: readonly Constraint[];
}

export interface Constraint {
  readonly type: 'not_null' | 'unique' | 'primary_key' | 'foreign_key' | 'check' | 'custom';
  readonly name?: string;
  readonly expression?: string;
  readonly columns: readonly string[];
  readonly to?: Relation;
  readonly toColumns: readonly string[];
}

interface Index {
  readonly columns: readonly string[];
  readonly unique: boolean;
  readonly type?: string;
}

/** What seeds, models and snapshots have in common. */
export interface MaterializedNode extends NodeBase {
  readonly preHooks: readonly Hook[];
  readonly postHooks: readonly Hook[];
  /** Privilege to roles. */
  readonly grants: Readonly<Record<string, readonly string[]>>;
  readonly indexes: readonly Index[];
  readonly unlogged: boolean;
  readonly persistDocs: { readonly relation: boolean; readonly columns: boolean };
  readonly description?: string;
  readonly columns: readonly ColumnProperties[];
  /** Absent: follow `--full-refresh`. */
  readonly fullRefresh?: boolean;
}

export interface SourceNode extends NodeBase {
  readonly kind: 'source';
  readonly sourceName: string;
  /** Absent: `source freshness` leaves it out. */
  readonly freshness?: Freshness | undefined;
  /** Its `quoting.column`. */
  readonly quotesColumns?: boolean | undefined;
  /** The columns that dbt's manifest gives as the key of its rows. */
  readonly uniqueKey?: readonly string[];
}

export interface Freshness {
  readonly criteria: Criteria;
  /** A SQL expression. The query comes first if there are both. */
  readonly field?: string | undefined;
  readonly query?: Template | undefined;
}

export interface SeedNode extends MaterializedNode, FileSettings {
  readonly kind: 'seed';
  readonly columnTypes: Readonly<Record<string, string>>;
  readonly quoteColumns?: boolean;
}

export interface ModelNode extends MaterializedNode {
  readonly kind: 'model';
  readonly template: Template;
  readonly materialized: 'view' | 'materialized_view' | 'table' | 'incremental' | 'ephemeral';
  /** Of a materialized view whose indexes differ from the configured ones. Absent: `apply`. */
  readonly onConfigurationChange?: 'apply' | 'continue' | 'fail' | undefined;
  readonly incremental: IncrementalOptions;
  /** dbt builds it, and a run only records that. No stored manifest has this. */
  readonly dbt?: DbtModel;
  readonly contractEnforced: boolean;
  readonly constraints: readonly Constraint[];
}

export interface IncrementalOptions {
  readonly strategy: 'append' | 'delete+insert' | 'merge';
  /** SQL expressions, as written. */
  readonly uniqueKey: readonly string[];
  readonly onSchemaChange: 'ignore' | 'fail' | 'append_new_columns' | 'sync_all_columns';
  readonly mergeUpdateColumns: readonly string[];
  readonly mergeExcludeColumns: readonly string[];
  readonly predicates: readonly string[];
  /** With it, `strategy` is `merge`, and writes each batch. */
  readonly microbatch?: MicrobatchOptions | undefined;
}

export interface MicrobatchOptions {
  readonly size: BatchSize;
  /** In UTC. */
  readonly begin: string;
  /** How many batches before the present one an incremental run does again. */
  readonly lookback: number;
}

export interface SnapshotNode extends MaterializedNode {
  readonly kind: 'snapshot';
  /** For a YAML snapshot, `select * from {{ relation }}`. */
  readonly template: Template;
  readonly snapshot: SnapshotOptions;
  /** The id of a report's input, if annals made this snapshot to track it. No manifest has such a node. */
  readonly tracks?: string;
  /** The columns of that input's indexes. Models read the history in its place, and may need them. */
  readonly inputIndexes?: readonly (readonly string[])[];
}

/** Keys, `updatedAt`, checked columns and `validToCurrent` are SQL expressions, as written. */
export interface SnapshotOptions {
  readonly strategy: 'timestamp' | 'check';
  readonly uniqueKey: readonly string[];
  readonly updatedAt?: string;
  /** `check_cols` under the check strategy, `also_check` under the timestamp strategy. */
  readonly checked: 'all' | readonly string[];
  /** Left out of `all`, and of the warning about changes that leave `updated_at` alone. */
  readonly checkExcept: readonly string[];
  readonly hardDeletes: 'ignore' | 'invalidate' | 'new_record';
  readonly validToCurrent?: string;
  readonly metaColumns: MetaColumns;
  /** `latest` and `history` refuse different rows of a key that have one `updated_at`. `history` also places late rows. */
  readonly onDuplicateKey: 'error' | 'skip' | 'latest' | 'history';
  /** Absent: the default guard. */
  readonly maxDeleted?: { readonly percent: number } | { readonly count: number };
  /**
   * Until the next full read, a run misses deletions, later commits, rows with a NULL `updated_at`, changes that only
   * `also_check` finds, and duplicates of rows that it did not read. An undo, a repair or a new column causes a full read.
   */
  readonly watermark?: { readonly marginSeconds: number; readonly fullScanEverySeconds: number };
  /** A trigger on the source logs every change. */
  readonly capture?: true;
  /** Old column name to new. */
  readonly renamed: Readonly<Record<string, string>>;
  /** Columns that left the query and were not renamed. */
  readonly dropped: readonly string[];
}

/** The names that dbt's columns have in the table: folded to lower case unless they were quoted. */
export interface MetaColumns {
  readonly scdId: string;
  readonly updatedAt: string;
  readonly validFrom: string;
  readonly validTo: string;
  readonly isDeleted: string;
}

/** Generic or singular. Its template renders to the query of failing rows; `relation` is where they are stored. */
export interface TestNode extends NodeBase {
  readonly kind: 'test';
  readonly template: Template;
  /** The node that a generic test is declared on. */
  readonly attachedTo?: string;
  /** The generic test's name, such as `not_null`. */
  readonly generic?: string;
  /** The generic test's arguments. Their strings are templates. */
  readonly arguments?: DataMap;
  readonly severity: 'error' | 'warn';
  readonly warnIf: string;
  readonly errorIf: string;
  readonly failCalc: string;
  readonly limit?: number;
  readonly storeFailures: false | 'table' | 'view';
}

export interface RowsFixture {
  /** Each by column name, in any letter case. */
  readonly rows: readonly DataMap[];
  readonly location: Location;
}

export type Fixture = RowsFixture | { readonly query: Template };

/** Its one parent is its model. It has no table, so `relation` only names a lock. */
export interface UnitTestNode extends NodeBase {
  readonly kind: 'unit_test';
  /** The model's id. */
  readonly model: string;
  /** By the id of the node whose place each takes. That of the model stands for `this`. */
  readonly given: Readonly<Record<string, Fixture>>;
  readonly expected: Fixture;
  /** `macros` has what each macro returns, by `name` or `package.name`. */
  readonly overrides: Readonly<Record<'macros' | 'vars' | 'env', DataMap>>;
}

/** A move of a number that is material. Both are decimals, and `share` is a fraction. Null `column`: of all others. */
export interface Threshold {
  readonly column: string | null;
  readonly amount: string | null;
  readonly share: string | null;
}

/** `relation` is the report's main view. Its one parent is its model. */
export interface ReportNode extends NodeBase {
  readonly kind: 'report';
  /** The model's id. */
  readonly model: string;
  readonly period: readonly string[];
  readonly key: readonly string[];
  readonly ignore: readonly string[];
  readonly keep: 'changes' | 'every_run' | 'day';
  /** Keep the history of each input that has none of its own. */
  readonly track?: boolean;
  /** The columns whose totals stand for a period. */
  readonly figures?: readonly string[] | undefined;
  readonly materiality?: readonly Threshold[] | undefined;
  /** The roles that its `grants` let read its views. */
  readonly readers?: readonly string[] | undefined;
  /** dbt builds its model. No stored manifest has this. */
  readonly dbt?: DbtReport;
  /** Who may sign, reject and revoke. Without any, anyone may. */
  readonly approvers?: readonly Approver[];
  /** How many of them must sign a version. */
  readonly quorum?: number;
  /** Refuse decisions whose author neither AWS nor an OIDC issuer authenticated. */
  readonly verifiedApprovalsOnly: boolean;
}

/** One of a report's views, which its report makes. No run does it, and a manifest has only those that are referred to. */
export interface ReportViewNode extends NodeBase {
  readonly kind: 'report_view';
  /** The report's id. */
  readonly report: string;
  readonly view: ReportView;
}

/** A report's `approvals` name: a view that `ref` reaches, with an optional CSV as input. Its one parent is its report. */
export interface ApprovalsNode extends NodeBase, FileSettings {
  readonly kind: 'approvals';
  /** The report's id. */
  readonly report: string;
  /** Where the CSV is or would be, relative to the project folder. */
  readonly file: string;
}

/** `relation` is the table that it writes in the project's database. For any other target it only names a lock. */
export interface TransferNode extends NodeBase, Transfer {
  readonly kind: 'transfer';
}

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
export interface CsvFile extends Labelled, FileSettings {
  readonly kind: 'csv';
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
  /** The names of the only targets under which it runs. */
  readonly targets?: readonly string[];
  readonly maxDeleted?: SnapshotOptions['maxDeleted'];
  readonly sql: Readonly<Partial<Record<'collect' | 'upsert' | 'delete', Template>>>;
}

/** All that a caller may say about a transfer: names from the project, and whether to skip the quality rules. */
export type TransferOptions = {
  id?: string;
  checks?: 'run' | 'skip';
  soda?: string;
  from?: string;
  to?: string;
};
