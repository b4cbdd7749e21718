import type { NodeContext } from '../engine/context.js';
import type { ReportNode } from '../project/manifest.js';
import type { PlannedRelations, PlannedRows } from './planned-relations.js';

/** A run that is never recorded, and the relations as it would leave them. All reports of a plan share them. */
export interface Planning {
  readonly context: NodeContext;
  readonly relations: PlannedRelations;
  /** Whether people were erased from all history, and if so whether the login may read the hashes that recognise them. */
  readonly erased: 'nobody' | 'recognisable' | 'unrecognisable';
}

export interface PlannedModel {
  readonly rows: PlannedRows;
  /** What a build would do on the way to the model, and the plan does not. */
  readonly warnings: readonly string[];
}

/**
 * Where a plan takes its SQL from. It defines a report's model and what that is made from, parents first, and has each
 * replace its relation. An AnnalsError fails that report only.
 */
export type Logic = (planning: Planning) => (report: ReportNode) => Promise<PlannedModel>;
