import { raw, type Sql, sql } from '../database/sql.js';

/** What dbt writes into `dbt_is_deleted`, which is a text column. */
export const DELETED = 'True';
export const NOT_DELETED = 'False';

/** True of a row that stands for a deletion. `flag` is its `dbt_is_deleted`, if the snapshot has one. */
export function isDeleted(flag: Sql | undefined): Sql {
  return flag ? sql`${flag} is not distinct from ${DELETED}` : raw('false');
}

export function isNotDeleted(flag: Sql | undefined): Sql {
  return flag ? sql`${flag} is distinct from ${DELETED}` : raw('true');
}
