import type { NodeContext } from '../engine/context.js';
import { type Claim, claimTable } from '../history/claim.js';
import type { Description, Target } from '../ledger/describe.js';
import type { SnapshotNode } from '../project/manifest.js';
import { type CaptureLog, captureLogOf } from './capture/capture-log.js';
import { type ChangeRules, changeRules } from './compare/rules.js';
import { type Definition, define } from './definition.js';
import { rolesOf } from './meta-columns.js';
import { type SnapshotTokens, tokensOf } from './source/erased-values.js';
import { planSource, type SourcePlan } from './source/source.js';
import { type IndexPlan, planIndexes } from './write/indexes.js';

/** Everything that one run of a snapshot is planned from. Each stage reads it, and none changes it. */
export interface SnapshotRun extends Definition {
  readonly claim: Claim;
  readonly rules: ChangeRules;
  readonly source: SourcePlan;
  readonly indexes: IndexPlan;
  /** Null where the query does not read the live source, as in a backfill. */
  readonly rowAge: Description['rowAge'];
  /** The log of a trigger on the source, if this run reads one. */
  readonly capture: CaptureLog | undefined;
  /** Which cells get tokens for erased values. */
  readonly tokens: SnapshotTokens;
  readonly erasures: Description['erasures'];
  readonly scopeId: string;
  readonly runId: string;
  readonly clock: string;
  readonly timezone: string;
  readonly allowMassDelete: boolean;
}

export function snapshotRun(node: SnapshotNode, context: NodeContext, description: Description): SnapshotRun {
  const { timezone } = context.project.manifest;
  const { id: runId, clock } = context.run;
  const claim = claimSnapshot(node, context, description.target);
  const definition = define(node, description, claim, timezone);
  const rules = changeRules(definition, claim, description.target);
  return {
    ...definition,
    claim,
    rules,
    source: planSource(definition, rules, description, claim, clock),
    indexes: planIndexes(definition, rules, description.target.indexes, claim),
    rowAge: description.rowAge,
    capture: captureLogOf(definition, rules, description),
    tokens: tokensOf(definition, claim, description),
    erasures: description.erasures,
    scopeId: context.scope.id,
    runId,
    clock,
    timezone,
    allowMassDelete: context.allowMassDelete === true,
  };
}

export function claimSnapshot(node: SnapshotNode, { scope, project }: NodeContext, target: Target): Claim {
  const { metaColumns, renamed } = node.snapshot;
  const wanted = { node: node.id, name: node.name, kind: 'snapshot', relation: node.relation } as const;
  return claimTable(scope.id, wanted, target, {
    timezone: project.manifest.timezone,
    renamed,
    roles: rolesOf(metaColumns),
  });
}
