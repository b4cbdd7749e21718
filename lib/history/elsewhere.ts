/** Refuses to start a history anew while the one that it should continue is in another schema. */

import { z } from 'zod';
import type { Database } from '../database/database.js';
import { describeRelation, isSameRelation, json, type Relation, sql } from '../database/sql.js';
import { AnnalsError, UsageError } from '../errors.js';
import { readJson } from '../ledger/json-queries.js';
import { schemasOfProject } from '../ledger/scopes.js';
import type { Manifest, SnapshotNode } from '../project/manifest.js';

/** For a scope's first run. A target schema that somebody named is meant, whatever other targets have. */
export async function refuseAssumedSchema(database: Database, manifest: Manifest): Promise<void> {
  const { project, target, nodes } = manifest;
  if (!target.isSchemaAssumed || target.isDisposable) return;
  // Another process may just have begun with this schema.
  const schema = (await schemasOfProject(database, project)).find((other) => other !== target.schema);
  // A deployment reads no profile, and so cannot know dbt's schema. With the CLI, people try annals beside dbt's tables.
  const isDeployed = database.driver === 'data-api';
  const snapshots = Object.values(nodes).filter((node) => node.kind === 'snapshot');
  const [table] = isDeployed ? await tablesElsewhere(database, manifest, snapshots) : [];
  const found = schema ? `runs of ${project} with the target schema ${schema}` : table && describeRelation(table);
  if (!found) return;
  throw new UsageError(
    'table_moved',
    `No target schema is set, so this run would start a new history in ${target.schema}, and the database has ${found}. ` +
      'Set the one that you mean: as schema in the profile or in annals.yml, or as targetSchema of a deployment.',
  );
}

/**
 * For a snapshot that has no table yet. dbt ignores the `target_schema`, `schema` and `alias` of dbt_project.yml for a
 * snapshot in YAML without `config:`, and leaves its table under the snapshot's name in the target schema.
 */
export async function refuseTableOfDbt(database: Database, manifest: Manifest, node: SnapshotNode): Promise<void> {
  const ofDbt = { schema: manifest.target.schema, name: node.name };
  if (isSameRelation(ofDbt, node.relation) || manifest.target.isDisposable) return;
  if (!(await tablesElsewhere(database, manifest, [node])).some((table) => isSameRelation(table, ofDbt))) return;
  throw new AnnalsError(
    'table_moved',
    `${describeRelation(ofDbt)} looks like dbt's history of ${node.name}, but its configuration says ` +
      `${describeRelation(node.relation)}. Move the table there (alter table … set schema …, or rename to …), or take the ` +
      'schema and alias out of the configuration. To start a new history, give that table another name.',
    { location: { file: node.path } },
  );
}

/** Tables that are named like one of these snapshots that lacks its own, and that are no other node's or project's. */
async function tablesElsewhere(
  database: Database,
  manifest: Manifest,
  nodes: readonly SnapshotNode[],
): Promise<Relation[]> {
  if (nodes.length === 0) return [];
  const wanted = nodes.map((node) => ({
    ...node.relation,
    node: node.name,
    ids: [node.snapshot.metaColumns.scdId, 'dbt_scd_id'],
  }));
  const query = sql`
    select jsonb_build_object('schema', nspname, 'name', relname)
    from jsonb_to_recordset(${json(wanted)}) as wanted (schema text, name text, node text, ids jsonb)
    join pg_class on relname in (wanted.name::name, wanted.node::name) and relkind = 'r' and relpersistence <> 't'
    join pg_namespace on pg_namespace.oid = relnamespace
    where annals.relation_oid(wanted.schema, wanted.name) is null
      and not exists (
        select from annals.tables join annals.scopes on scopes.id = scope_id
        where (schema_name, table_name) = (nspname::text, relname::text) and project <> ${manifest.project}
      )
      and exists (select from pg_attribute where attrelid = pg_class.oid and jsonb_exists(ids, attname))
    order by nspname, relname`;
  const found = await readJson(database, query, z.object({ schema: z.string(), name: z.string() }));
  const taken = Object.values(manifest.nodes).map(({ relation }) => relation);
  return found.filter((table) => !taken.some((relation) => isSameRelation(relation, table)));
}
