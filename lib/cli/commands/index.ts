import type { CommandSpec } from '../command.js';
import { approvalsCommand, approveCommand, revokeCommand } from './approvals.js';
import { backfillCommand } from './backfill.js';
import { contractCommand } from './contract.js';
import { doctorCommand } from './doctor.js';
import { eraseCommand } from './erase.js';
import { explainCommand } from './explain.js';
import { initCommand } from './init.js';
import { repairCommand, undoCommand } from './mend.js';
import { compileCommand, depsCommand, lsCommand, operationCommand } from './project.js';
import { snapshotReadingCommands } from './read-snapshot.js';
import { replayCommand } from './replay.js';
import { restoreCommand } from './restore.js';
import { runCommands } from './run.js';
import { runsCommand } from './runs.js';
import { siteCommand } from './site.js';
import { sqlCommand } from './sql.js';
import { transferCommand } from './transfer.js';
import { verifyCommand } from './verify.js';
import { versionsCommand } from './versions.js';

/** In the order of the help text. */
export const COMMANDS: readonly CommandSpec[] = [
  initCommand,
  ...runCommands,
  contractCommand,
  transferCommand,
  compileCommand,
  lsCommand,
  depsCommand,
  operationCommand,
  sqlCommand,
  runsCommand,
  versionsCommand,
  approveCommand,
  revokeCommand,
  approvalsCommand,
  replayCommand,
  explainCommand,
  siteCommand,
  doctorCommand,
  ...snapshotReadingCommands,
  backfillCommand,
  undoCommand,
  repairCommand,
  verifyCommand,
  restoreCommand,
  eraseCommand,
];
