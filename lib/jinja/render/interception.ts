import type { Expression } from '../syntax/syntax.js';
import type { Kwargs, Value } from '../values/values.js';

/** A step of an expression, with its operands evaluated. */
export interface Operation {
  readonly kind: 'filter' | 'test' | 'method' | 'function' | 'subscript' | 'operator';
  /** Of the filter, test, method, function or operator. A function's may be dotted. */
  readonly name: string;
  readonly operands: readonly Value[];
  /** The step in Jinja, given a spelling of each operand. */
  readonly spell: (operands: readonly string[]) => string;
}

/** Gives an operation's result in the renderer's place, or nothing to leave the operation to it. */
export type Interceptor = (operation: Operation) => Promise<Value> | undefined;

interface CallArguments {
  readonly args: readonly Value[];
  readonly kwargs: Kwargs;
}

const SEPARATORS = { filter: ' | ', test: ' is ', method: '.' };

export function appliedTo(
  kind: keyof typeof SEPARATORS,
  subject: Value,
  name: string,
  given: CallArguments,
): Operation {
  return {
    kind,
    name,
    operands: [subject, ...given.args, ...given.kwargs.values()],
    spell: ([first, ...others]) => `${first}${SEPARATORS[kind]}${name}(${spellArguments(others, given)})`,
  };
}

export function functionCall(name: string, given: CallArguments): Operation {
  const operands = [...given.args, ...given.kwargs.values()];
  return { kind: 'function', name, operands, spell: (spelt) => `${name}(${spellArguments(spelt, given)})` };
}

/** `bounds` are one key, or the three parts of a slice. */
export function subscript(subject: Value, bounds: readonly Value[]): Operation {
  const operands = [subject, ...bounds];
  return { kind: 'subscript', name: '[]', operands, spell: ([first, ...others]) => `${first}[${others.join(':')}]` };
}

export function infix(left: Value, name: string, right: Value): Operation {
  return { kind: 'operator', name, operands: [left, right], spell: (spelt) => spelt.join(` ${name} `) };
}

/** Such as `modules.re.sub`. Empty for any other kind of expression. */
export function dottedName(node: Expression): string {
  if (node.kind === 'name') return node.name;
  const owner = node.kind === 'attribute' ? dottedName(node.target) : '';
  return owner && node.kind === 'attribute' ? `${owner}.${node.name}` : '';
}

function spellArguments(spelt: readonly string[], { args, kwargs }: CallArguments): string {
  const named = [...kwargs.keys()].map((name, index) => `${name}=${spelt[args.length + index]}`);
  return [...spelt.slice(0, args.length), ...named].join(', ');
}
