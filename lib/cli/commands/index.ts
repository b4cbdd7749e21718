import type { CommandSpec } from '../command.js';
import { approvalsCommand } from './approvals.js';
import { approveCommand, rejectCommand, revokeCommand } from './approve.js';
import { backfillCommand } from './backfill.js';
import { compileCommand } from './compile.js';
import { contractCommand } from './contract.js';
import { debugCommand } from './debug.js';
import { declareCommand } from './declare.js';
import { depsCommand } from './deps.js';
import { doctorCommand } from './doctor.js';
import { eraseCommand } from './erase.js';
import { explainCommand } from './explain.js';
import { initCommand } from './init.js';
import { lsCommand } from './ls.js';
import { parseCommand } from './parse.js';
import { planCommand } from './plan.js';
import { snapshotReadingCommands } from './read-snapshot.js';
import { recordCommand } from './record.js';
import { repairCommand } from './repair.js';
import { replayCommand } from './replay.js';
import { restoreCommand } from './restore.js';
import { retireCommand } from './retire.js';
import { retryCommand } from './retry.js';
import { runCommands } from './run.js';
import { operationCommand } from './run-operation.js';
import { runsCommand } from './runs.js';
import { serveCommand } from './serve.js';
import { showCommand } from './show.js';
import { siteCommand } from './site.js';
import { sourceCommand } from './source.js';
import { sqlCommand } from './sql.js';
import { transferCommand } from './transfer.js';
import { undoCommand } from './undo.js';
import { verifyCommand } from './verify.js';
import { versionsCommand } from './versions.js';

const GROUPS: Record<string, readonly CommandSpec[]> = {
  'Start:': [initCommand, doctorCommand],
  'Run, as in dbt:': [
    ...runCommands,
    sourceCommand,
    retryCommand,
    compileCommand,
    showCommand,
    lsCommand,
    parseCommand,
    debugCommand,
    depsCommand,
    operationCommand,
  ],
  'Look:': [serveCommand, siteCommand, sqlCommand, runsCommand],
  'Snapshots:': [...snapshotReadingCommands, backfillCommand, undoCommand, repairCommand],
  'Reports:': [
    versionsCommand,
    explainCommand,
    replayCommand,
    recordCommand,
    planCommand,
    approveCommand,
    rejectCommand,
    revokeCommand,
    approvalsCommand,
  ],
  'Contracts:': [contractCommand, transferCommand],
  'Archive:': [verifyCommand, restoreCommand, declareCommand, eraseCommand, retireCommand],
};

/** In the order of the help text, each with its heading there. */
export const COMMANDS: readonly (CommandSpec & { readonly group: string })[] = Object.entries(GROUPS).flatMap(
  ([group, specs]) => specs.map((spec) => ({ ...spec, group })),
);
