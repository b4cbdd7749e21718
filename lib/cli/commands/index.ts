import type { CommandSpec } from '../command.js';
import { repairCommand, undoCommand } from './mend.js';
import { compileCommand, depsCommand, lsCommand, operationCommand } from './project.js';
import { runCommands } from './run.js';
import { runsCommand } from './runs.js';
import { sqlCommand } from './sql.js';

/** In the order of the help text. */
export const COMMANDS: readonly CommandSpec[] = [
  ...runCommands,
  compileCommand,
  lsCommand,
  depsCommand,
  operationCommand,
  sqlCommand,
  runsCommand,
  undoCommand,
  repairCommand,
];
