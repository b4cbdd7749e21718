import { qualified, type Relation, sql } from '../database/sql.js';
import { named, run, type Step } from './steps.js';

/** A table that a publication holds takes updates and deletes only if it has a key or a replica identity. */
export function allowUpdates(relation: Relation): Step[] {
  return named(
    'give a published table a replica identity',
    run(sql`select annals.ensure_replica_identity(to_regclass(${qualified(relation).text}))`),
  );
}
