import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { SqlError } from '../database/database.js';
import { qualified } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import { AnnalsError } from '../errors.js';
import { lastRecordedBuild } from '../ledger/dbt-records.js';
import { describeRelationNow } from '../ledger/describe.js';
import { readLastBuilds } from '../ledger/last-builds.js';
import { readStoredQuery } from '../ledger/materialized-views.js';
import type { DbtBuild } from '../project/dbt/artifacts.js';
import { asSeed } from '../project/dbt/as-project.js';
import { upstreamOf } from '../project/dbt/belonging.js';
import { isIncremental, readsItself } from '../project/dbt/logic.js';
import type { DbtNode } from '../project/dbt/node.js';
import type { ModelNode } from '../project/manifest.js';
import { rebuiltParents } from '../project/rebuilt-parents.js';
import type { Logic, Planning } from './logic.js';
import { nextIncrementalRows } from './next-incremental.js';
import { notRebuilt, seedRows } from './project-logic.js';

/** The SQL that dbt compiled, for a project as `projectOfBuild` gives it. dbt's snapshots are read as they stand. */
export function dbtLogic(build: DbtBuild): Logic {
  return (planning) => {
    const { context, relations } = planning;
    const planned = new Map<string, Promise<string[]>>();
    return async (report) => {
      const model = report.dependsOn.length > 0 ? build.nodes.get(report.model) : undefined;
      if (!model) throw new AnnalsError('invalid_report', report.dbt?.outcome?.error?.message ?? 'It has no model.');
      const recorded = await lastRecordedBuild(context.database, context.scope.id, report.id);
      const warnings: string[] = [];
      for (const node of upstreamOf(build, model)) {
        const own = context.project.manifest.nodes[node.id];
        if (!planned.has(node.id)) {
          if (own?.kind === 'model') planned.set(node.id, planModel(build, node, own, planning));
          // dbt reads a file by its own rules, so a seed that has not changed is taken from its table.
          else if (node.kind === 'seed' && node.checksum !== recorded?.seeds?.[node.id]) {
            planned.set(node.id, planSeed(node, planning));
          }
        }
        warnings.push(...((await planned.get(node.id)) ?? []));
      }
      const asItStands = `select * from ${qualified(model.relation).text}`;
      return {
        rows: relations.find(model.relation) ?? (await relations.define(asItStands, { isTable: false })),
        warnings,
      };
    };
  };
}

/** Gives warnings. */
async function planModel(build: DbtBuild, node: DbtNode, model: ModelNode, planning: Planning): Promise<string[]> {
  const { name } = node;
  if (node.compiledCode === undefined) {
    throw new AnnalsError('invalid_manifest', `dbt did not compile ${name}. Run dbt compile without a selection.`, {
      location: { file: build.file },
    });
  }
  const { sql: query, why, otherWriter } = model.dbt ?? {};
  if (query === undefined) return [`${name} is read as it stands. ${why}`];
  try {
    if (isIncremental(node)) return await planIncremental(build, node, query, planning);
    if (node.materialized === 'materialized_view') return await planMaterializedView(build, node, query, planning);
    const { relations } = planning;
    relations.replace(node.relation, await relations.define(query, { isTable: model.materialized !== 'view' }));
    return otherWriter === undefined ? [] : [`${otherWriter}, and a plan runs only its SQL.`];
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    throw new SqlError(`${model.path}: ${error.message}`, error.fields);
  }
}

async function planMaterializedView(
  build: DbtBuild,
  node: DbtNode,
  query: string,
  { context, relations }: Planning,
): Promise<string[]> {
  const { id, name, relation } = node;
  const isMadeAnew =
    (node.fullRefresh ?? build.isFullRefresh) || rebuiltParents((parent) => build.nodes.get(parent), node).length > 0;
  const kept = isMadeAnew
    ? undefined
    : await readStoredQuery(context.database, { scope: context.scope.id, node: id, relation });
  relations.replace(relation, await relations.define(kept ?? query, { isTable: true }));
  return kept === undefined ? [] : warnIfEdited(node, context, notRebuilt(name, true));
}

async function warnIfEdited(node: DbtNode, context: NodeContext, message: string): Promise<string[]> {
  const model = context.project.manifest.nodes[node.id];
  const [last] = await readLastBuilds(context.database, context.scope.id, node.id);
  const isEdited = model?.kind === 'model' && last?.template !== model.dbt?.templateHash;
  return isEdited && node.fullRefresh !== false
    ? [`${message} To see it rebuilt, run dbt compile --full-refresh.`]
    : [];
}

async function planIncremental(
  build: DbtBuild,
  node: DbtNode,
  query: string,
  { context, relations }: Planning,
): Promise<string[]> {
  const { relation, incremental } = node;
  const target = await describeRelationNow(context.database, relation);
  if (target.kind === null || (node.fullRefresh ?? build.isFullRefresh)) {
    relations.replace(relation, await relations.define(query, { isTable: true }));
    return [];
  }
  // The SQL of a build has been applied already, and SQL that is applied twice must not add its rows twice.
  if (incremental && !build.statuses && (incremental.uniqueKey.length > 0 || readsItself(node))) {
    const incoming = await relations.define(query, { isTable: true });
    const next = nextIncrementalRows(incremental, { relation, columns: target.columns }, incoming);
    relations.replace(relation, await relations.define(next.text, { isTable: true }));
  }
  return warnIfEdited(node, context, notRebuilt(node.name, false));
}

async function planSeed(node: DbtNode, planning: Planning): Promise<string[]> {
  const { context, relations } = planning;
  const seed = asSeed(node);
  if (node.package !== context.project.manifest.project || !existsSync(join(context.project.root, seed.path))) {
    return [`The seed ${node.name} may have changed, and is read as it stands, since its file is not in the project.`];
  }
  const target = await describeRelationNow(context.database, node.relation);
  relations.replace(node.relation, await seedRows(seed, planning, target));
  return [];
}
