import type { CommandSpec } from '../command.js';
import { runCommands } from './run.js';

/** In the order of the help text. */
export const COMMANDS: readonly CommandSpec[] = [...runCommands];
