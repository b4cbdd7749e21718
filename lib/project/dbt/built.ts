/** What the nodes of a project that dbt builds carry besides their own keys. */
import type { Plan } from '../../ledger/apply.js';

export type Outcome = NonNullable<Plan['outcome']>;

export interface DbtModel {
  /** How its entry ends if dbt did not build it. */
  readonly outcome?: Outcome | undefined;
  /** Its compiled query, as `logicOf` gives it. */
  readonly sql?: string | undefined;
  /** Why there is none. */
  readonly why?: string | undefined;
  readonly templateHash?: string | undefined;
  /** What may have given its relation other rows than that query does. */
  readonly otherWriter?: string | undefined;
  /** How many rows dbt put into its table, if dbt's results say so and nothing else writes there. */
  readonly builtRows?: number | undefined;
  /** A file of its SQL that the project's folder has with another text than the manifest. */
  readonly editedFile?: string | undefined;
}

export interface DbtReport {
  /** How its entry ends if there is nothing to record. */
  readonly outcome?: Outcome | undefined;
  /** The manifest's path or URL. */
  readonly file: string;
  readonly digest?: string | undefined;
  readonly invocation?: string | undefined;
  readonly generatedAt?: string | undefined;
  /** By id, the checksum of each seed that it reads. */
  readonly seeds?: Readonly<Record<string, string>> | undefined;
  /** dbt's results say that it built the model with this manifest. */
  readonly hasResults: boolean;
}
