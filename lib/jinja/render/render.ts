/**
 * Runs a parsed template or one of its macros. Statements and expressions are generators, which `frames.ts` runs,
 * so that a render waits only when a host function does.
 */

import type { Location } from '../../errors.js';
import { TemplateFault } from '../fault.js';
import type { MacroDefinition, Template } from '../syntax/syntax.js';
import { bindArguments } from '../values/arguments.js';
import type { Call, HostFunction, Kwargs, Value } from '../values/values.js';
import { CallSite, Frame, type Task } from './frames.js';
import { MappedOutput } from './output.js';
import { type Environment, Scope } from './scope.js';
import { execute, Macro, MacroReturn } from './statements.js';

export interface Rendered {
  readonly text: string;
  /** What was printed, when the whole output is one `{{ }}`; otherwise `text`. */
  readonly value: Value;
  /** The line that produced the character at `offset` (UTF-16 units from 0). A macro's output maps to its call. */
  locate(offset: number): Location;
}

/** From inside a host function, pass its `call` to share that render's limits and call stack. */
export async function render(template: Template, environment: Environment, call?: Call): Promise<Rendered> {
  const frame = new Frame(template, call);
  const output = new MappedOutput();
  await frame.run(outsideMacros(execute(template.body, new Scope(environment, frame), output)));
  return {
    text: output.text,
    value: output.value,
    locate: (offset) => ({ file: template.file, line: output.lineAt(offset) ?? template.line }),
  };
}

/** A callable whose free names, those of other macros included, come from `environment`. Cheap to make. */
export function bindMacro(definition: MacroDefinition, environment: Environment): Value {
  return new Macro(definition, environment);
}

/** Calls a macro or function from outside any template. `location` is reported as the call's place. */
export async function callMacro(
  callee: Value,
  args: readonly Value[],
  kwargs: Kwargs,
  location: Location,
): Promise<Value> {
  const frame = new Frame(location);
  function* call(): Task<Value> {
    return yield new CallSite(frame).invoke(callee, args, kwargs);
  }
  return frame.run(outsideMacros(call()));
}

/** Ends the nearest macro at once; its call gives this value in place of its text. */
export const returnFromMacro: HostFunction = (args, kwargs) => {
  throw new MacroReturn(bindArguments('return', ['data'], args, kwargs)[0] ?? null);
};

function* outsideMacros<T>(task: Task<T>): Task<T> {
  try {
    return yield* task;
  } catch (thrown) {
    throw thrown instanceof MacroReturn ? new TemplateFault('return() can only be called inside a macro') : thrown;
  }
}
