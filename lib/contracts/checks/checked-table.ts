import type { Relation, Sql } from '../../database/sql.js';
import type { Contract, ContractObject, Rule } from '../../project/contract.js';
import type { Manifest } from '../../project/manifest.js';
import type { RuleResult } from '../report.js';
import type { TableColumn } from './columns.js';

/** A table, and the object of a contract that it is checked against. */
export interface CheckedTable {
  readonly contract: Pick<Contract, 'id' | 'version'>;
  readonly object: ContractObject;
  /** Its schema is the `search_path` of SQL rules, and where a relationship's parent is looked for. */
  readonly relation: Relation;
  /** From `columnsOfTable` or `resolveColumns`. Nothing when the table does not exist. */
  readonly columns: readonly TableColumn[] | undefined;
  /** A query to check in place of the relation, such as a staged copy or some of its rows. */
  readonly rows?: Sql | undefined;
  /** Columns that need not be declared. */
  readonly tolerated?: readonly string[] | undefined;
  /** Given when the table is in the project's database, so that parents that are nodes are found in any schema. */
  readonly nodes?: Manifest['nodes'] | undefined;
}

export interface CheckOptions {
  /** The time that freshness is measured from, in ISO 8601. Default: the database's. */
  readonly clock?: string | undefined;
  /** Only rules of these groups. Default: all. */
  readonly groups?: readonly RuleResult['group'][] | undefined;
  /** Besides the object's, such as those of `sodaRules`. */
  readonly extraRules?: readonly Rule[] | undefined;
}
