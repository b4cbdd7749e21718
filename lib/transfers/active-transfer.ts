import type { TableColumn } from '../contracts/checks/columns.js';
import type { ContractReport } from '../contracts/report.js';
import type { Settings } from '../database/database.js';
import type { Sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import type { Warning } from '../ledger/entries.js';
import type { Step } from '../ledger/steps.js';
import type { TransferNode } from '../project/manifest.js';
import type { Connections } from './connections.js';
import type { ContractedObject } from './contracted-object.js';
import type { TransferDetails } from './details.js';
import type { Lease } from './lease.js';

/** What a transfer has found so far. It reaches the ledger however the transfer ends. */
export interface Findings {
  readonly details: TransferDetails;
  contracts: ContractReport[];
  readonly warnings: Warning[];
}

/** One transfer under way. */
export interface ActiveTransfer {
  readonly node: TransferNode;
  readonly context: NodeContext;
  readonly connections: Connections;
  readonly lease: Lease;
  /** The same on both sides, so that a value's text means the same. */
  readonly settings: Settings;
  readonly contracted: ContractedObject | undefined;
  readonly findings: Findings;
}

/** A copy of the source in the project's database, which both the checks and the load read. */
export interface Stage {
  readonly table: Sql;
  readonly columns: readonly TableColumn[];
  readonly rowCount: number;
}

/**
 * Writes a target whose structure was found right, or gives the steps that do so with the ledger's entry.
 * In a dry run it sends nothing to another store.
 */
export type TargetWriter = () => Promise<readonly Step[]>;
