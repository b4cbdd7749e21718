import { TemplateFault } from '../fault.js';
import { charge } from '../limits.js';
import type { MacroDefinition, Statement } from '../syntax/syntax.js';
import { bindArguments } from '../values/arguments.js';
import { iterate, truthy } from '../values/protocols.js';
import {
  type Call,
  Dict,
  type HostFunction,
  HostObject,
  type Kwargs,
  Tuple,
  Undefined,
  type Value,
} from '../values/values.js';
import { evaluateCall, evaluateExpression, evaluateFilter } from './expressions.js';
import { Frame, type Task } from './frames.js';
import { Loop } from './loop.js';
import { Output } from './output.js';
import { type Environment, Scope } from './scope.js';

type Jump = 'break' | 'continue' | undefined;
type Node<Kind> = Extract<Statement, { kind: Kind }>;

/** Thrown to leave the nearest macro. Not an Error, as a stack trace would cost more than the call. */
export class MacroReturn {
  constructor(readonly value: Value) {}
}

export function* execute(body: readonly Statement[], scope: Scope, output: Output): Task<Jump> {
  for (const node of body) {
    scope.frame.line = node.line;
    charge(1);
    let jump: Jump;
    switch (node.kind) {
      case 'text':
        output.copy(node.text, node.line);
        break;
      case 'print':
        output.print(yield* evaluateExpression(node.value, scope), node.line);
        break;
      case 'do':
        yield* evaluateExpression(node.value, scope);
        break;
      case 'set':
        scope.assign(node.target, yield* evaluateExpression(node.value, scope));
        break;
      case 'if':
        jump = yield* execute(yield* chooseBranch(node, scope), scope, output);
        break;
      case 'for':
        jump = yield* executeLoop(node, yield* evaluateExpression(node.source, scope), 0, scope, output);
        break;
      case 'break':
      case 'continue':
        return node.kind;
      case 'capture':
        jump = yield* executeCapture(node, scope, output);
        break;
      case 'with': {
        const inner = scope.child();
        for (const [target, value] of node.bindings) inner.assign(target, yield* evaluateExpression(value, scope));
        jump = yield* execute(node.body, inner, output);
        break;
      }
      case 'macro':
        scope.set(node.definition.name, new Macro(node.definition, scope.environment, scope));
        break;
      case 'call':
        output.print(
          yield* evaluateCall(node, scope, new CallerBlock(node.caller, scope.environment, scope)),
          node.line,
        );
        break;
    }
    if (jump) return jump;
  }
  return undefined;
}

function* chooseBranch(node: Node<'if'>, scope: Scope): Task<readonly Statement[]> {
  for (const [condition, body] of node.branches) if (truthy(yield* evaluateExpression(condition, scope))) return body;
  return node.otherwise;
}

function* executeCapture(node: Node<'capture'>, scope: Scope, output: Output): Task<Jump> {
  const captured = new Output();
  const inner = scope.child();
  const jump = yield* execute(node.body, inner, captured);
  if (jump) return jump;
  let value: Value = captured.text;
  for (const filter of node.filters) value = yield* evaluateFilter(value, filter, inner);
  scope.frame.line = node.line;
  if (node.target) scope.assign(node.target, value);
  else output.print(value, node.line);
  return undefined;
}

function* executeLoop(node: Node<'for'>, source: Value, depth: number, scope: Scope, output: Output): Task<Jump> {
  const { condition } = node;
  const scopeOf = (item: Value): Scope => {
    scope.frame.line = node.line;
    charge(2);
    const inner = scope.child();
    inner.assign(node.target, item);
    return inner;
  };
  const accepts =
    condition &&
    function* (item: Value): Task<boolean> {
      return truthy(yield* evaluateExpression(condition, scopeOf(item)));
    };
  const loop = new Loop(
    iterate(source),
    accepts,
    depth,
    node.recursive ? recursion(node, depth + 1, scope) : undefined,
  );
  let completedOne = false;
  for (let item = yield* loop.advance(); item !== undefined; item = yield* loop.advance()) {
    const inner = scopeOf(item);
    inner.set('loop', loop);
    const jump = yield* execute(node.body, inner, output);
    if (jump === 'break') break;
    // Jinja runs `else` unless some iteration reached the end of the body.
    completedOne ||= !jump;
  }
  return completedOne ? undefined : yield* execute(node.otherwise, scope.child(), output);
}

function recursion(node: Node<'for'>, depth: number, scope: Scope): HostFunction {
  return (args, kwargs, call) => {
    const [source = null] = bindArguments('loop', ['iterable'], args, kwargs);
    const frame = new Frame({ file: scope.frame.location.file, line: node.line }, call);
    function* capture(): Task<Value> {
      const output = new Output();
      yield* executeLoop(node, source, depth, new Scope(scope.environment, frame, scope), output);
      return output.text;
    }
    return frame.run(capture());
  };
}

/** The body of a `call` block: a macro, except that `return` passes through it. */
class CallerBlock extends HostObject {
  readonly typeName = 'Macro';

  constructor(
    private readonly definition: MacroDefinition,
    private readonly environment: Environment,
    private readonly closure?: Scope,
  ) {
    super();
  }

  override attribute(name: string): Value | undefined {
    const { parameters, reads } = this.definition;
    if (name === 'name') return this.definition.name;
    if (name === 'arguments') return new Tuple(parameters.map((parameter) => parameter.name));
    if (name === 'caller') return reads.has(name);
    return name === 'catch_kwargs' || name === 'catch_varargs' ? reads.has(name.slice('catch_'.length)) : undefined;
  }

  override repr(): string {
    return `<Macro '${this.definition.name}'>`;
  }

  override call(args: readonly Value[], kwargs: Kwargs, call: Call): Value | Promise<Value> {
    const { definition } = this;
    charge(8 + definition.parameters.length);
    const scope = new Scope(this.environment, new Frame(definition, call, definition.name), this.closure);
    // Bound before the frame runs, so that a wrong call is reported where it was made.
    const omitted = bindParameters(definition, args, kwargs, scope);
    return scope.frame.run(this.run(omitted, scope));
  }

  protected *run(omitted: MacroDefinition['parameters'], scope: Scope): Task<Value> {
    for (const { name, fallback } of omitted) if (fallback) scope.set(name, yield* evaluateExpression(fallback, scope));
    const output = new Output();
    yield* execute(this.definition.body, scope, output);
    return output.text;
  }
}

export class Macro extends CallerBlock {
  protected override *run(omitted: MacroDefinition['parameters'], scope: Scope): Task<Value> {
    try {
      return yield* super.run(omitted, scope);
    } catch (thrown) {
      if (thrown instanceof MacroReturn) return thrown.value;
      throw thrown;
    }
  }
}

/** Sets the macro's variables, and gives the parameters that the call left out. */
function bindParameters(
  { name, parameters, reads }: MacroDefinition,
  args: readonly Value[],
  kwargs: Kwargs,
  scope: Scope,
): MacroDefinition['parameters'] {
  const unused = new Map(kwargs);
  const omitted = parameters.filter((parameter, index) => {
    const value = index < args.length ? args[index] : kwargs.get(parameter.name);
    if (index >= args.length) unused.delete(parameter.name);
    scope.set(
      parameter.name,
      value === undefined ? new Undefined(`parameter '${parameter.name}' was not provided`) : value,
    );
    return value === undefined;
  });
  if (reads.has('caller')) {
    scope.set('caller', unused.get('caller') ?? new Undefined(`macro '${name}' was not called from a 'call' block`));
    unused.delete('caller');
  }
  const [extra] = unused.keys();
  if (reads.has('kwargs')) scope.set('kwargs', new Dict(unused));
  else if (extra !== undefined) {
    const twice = parameters.some((parameter) => parameter.name === extra);
    throw new TemplateFault(
      `macro '${name}' ${twice ? 'got two values for the' : 'takes no keyword'} argument '${extra}'`,
    );
  }
  if (reads.has('varargs')) scope.set('varargs', new Tuple(args.slice(parameters.length)));
  else if (args.length > parameters.length) {
    throw new TemplateFault(`macro '${name}' takes at most ${parameters.length} argument(s), but got ${args.length}`);
  }
  return omitted;
}
