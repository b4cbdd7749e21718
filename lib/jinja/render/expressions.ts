import { TemplateFault } from '../fault.js';
import { applyFilter, applyTest } from '../filters/filters.js';
import { charge, joinBounded } from '../limits.js';
import { getAttribute, getItem, getSlice } from '../operations/access.js';
import { arithmetic, negate } from '../operations/arithmetic.js';
import type { Arguments, Expression, FilterCall } from '../syntax/syntax.js';
import { COMPARISONS } from '../values/comparison.js';
import { str } from '../values/printing.js';
import { asMapping, asNumber, asText, eachItem, truthy } from '../values/protocols.js';
import { Dict, HostObject, type Kwargs, NO_KWARGS, Tuple, Undefined, type Value } from '../values/values.js';
import { CallSite, callValue, type Task } from './frames.js';
import { appliedTo, dottedName, functionCall, infix, subscript } from './interception.js';
import { Loop } from './loop.js';
import type { Scope } from './scope.js';

export function* evaluateExpression(node: Expression, scope: Scope): Task<Value> {
  const { frame, environment } = scope;
  frame.line = node.line;
  charge(1);
  switch (node.kind) {
    case 'literal':
      return node.value;
    case 'name':
      return scope.get(node.name);
    case 'list':
      return yield* evaluateAll(node.items, scope);
    case 'tuple':
      return new Tuple(yield* evaluateAll(node.items, scope));
    case 'concat':
      return joinBounded(yield* evaluateAll(node.items, scope), '', str);
    case 'dict': {
      const dict = new Dict();
      for (const [key, value] of node.entries)
        dict.set(yield* evaluateExpression(key, scope), yield* evaluateExpression(value, scope));
      return dict;
    }
    case 'attribute':
      return yield* attributeOf(yield* evaluateExpression(node.target, scope), node, scope);
    case 'item': {
      const target = yield* evaluateExpression(node.target, scope);
      const key = yield* evaluateExpression(node.key, scope);
      if (target instanceof Loop) yield* target.prepare(key);
      frame.line = node.line;
      if (isChainableUndefined(target, scope)) return target;
      const intercepted = environment.intercept?.(subscript(target, [key]));
      return intercepted ? yield intercepted : getItem(target, key);
    }
    case 'slice': {
      const target = yield* evaluateExpression(node.target, scope);
      const bounds = yield* evaluateAll(node.bounds, scope);
      if (isChainableUndefined(target, scope)) return target;
      const intercepted = environment.intercept?.(subscript(target, bounds));
      return intercepted ? yield intercepted : getSlice(target, bounds);
    }
    case 'call':
      return yield* evaluateCall(node, scope);
    case 'filter':
      return yield* evaluateFilter(yield* evaluateExpression(node.target, scope), node, scope);
    case 'test': {
      const value = yield* evaluateExpression(node.target, scope);
      const { args, kwargs } = yield* evaluateArguments(node.args, scope);
      frame.line = node.line;
      const intercepted = environment.intercept?.(appliedTo('test', value, node.name, { args, kwargs }));
      return intercepted ? yield intercepted : applyTest(value, { name: node.name, args, kwargs }, environment);
    }
    case 'not':
      return !truthy(yield* evaluateExpression(node.target, scope));
    case 'negative':
      return negate(yield* evaluateExpression(node.target, scope));
    case 'positive': {
      const value = yield* evaluateExpression(node.target, scope);
      return value instanceof HostObject && value.toNumber ? value : asNumber(value);
    }
    case 'and':
    case 'or': {
      const left = yield* evaluateExpression(node.left, scope);
      return truthy(left) === (node.kind === 'or') ? left : yield* evaluateExpression(node.right, scope);
    }
    case 'arithmetic': {
      const left = yield* evaluateExpression(node.left, scope);
      const right = yield* evaluateExpression(node.right, scope);
      frame.line = node.line;
      const intercepted = environment.intercept?.(infix(left, node.operator, right));
      return intercepted ? yield intercepted : arithmetic(node.operator, left, right);
    }
    case 'comparison': {
      let left = yield* evaluateExpression(node.first, scope);
      for (const [operator, operand] of node.rest) {
        const right = yield* evaluateExpression(operand, scope);
        const intercepted = environment.intercept?.(infix(left, operator, right));
        if (!(intercepted ? yield intercepted : COMPARISONS[operator](left, right))) return false;
        left = right;
      }
      return true;
    }
    case 'conditional': {
      const branch = truthy(yield* evaluateExpression(node.condition, scope)) ? node.whenTrue : node.whenFalse;
      if (branch) return yield* evaluateExpression(branch, scope);
      return new Undefined(`the inline 'if' on line ${node.line} was false and has no 'else'`);
    }
  }
}

function* attributeOf(
  target: Value,
  node: { readonly name: string; readonly line: number },
  scope: Scope,
): Task<Value> {
  if (target instanceof Loop) yield* target.prepare(node.name);
  scope.frame.line = node.line;
  return isChainableUndefined(target, scope) ? target : getAttribute(target, node.name);
}

/** Whether reaching into or calling this value just gives it back. */
function isChainableUndefined(value: Value, scope: Scope): boolean {
  return value instanceof Undefined && (value.chainable || scope.environment.chainable === true);
}

function* evaluateAll(nodes: readonly Expression[], scope: Scope): Task<Value[]> {
  const values: Value[] = [];
  for (const node of nodes) values.push(yield* evaluateExpression(node, scope));
  return values;
}

function* evaluateArguments(node: Arguments, scope: Scope): Task<{ args: Value[]; kwargs: Kwargs }> {
  let args = yield* evaluateAll(node.positional, scope);
  if (node.spread) args = args.concat(eachItem(yield* evaluateExpression(node.spread, scope)));
  if (node.named.length === 0 && !node.spreadNamed) return { args, kwargs: NO_KWARGS };
  const kwargs = new Map<string, Value>();
  for (const [name, value] of node.named) kwargs.set(name, yield* evaluateExpression(value, scope));
  const spread = node.spreadNamed ? yield* evaluateExpression(node.spreadNamed, scope) : undefined;
  if (spread === undefined || isChainableUndefined(spread, scope)) return { args, kwargs };
  for (const [key, value] of asMapping(spread).entries()) {
    const name = asText(key);
    if (kwargs.has(name)) throw new TemplateFault(`the argument '${name}' is given twice`);
    kwargs.set(name, value);
  }
  return { args, kwargs };
}

export function* evaluateCall(
  node: { readonly target: Expression; readonly args: Arguments; readonly line: number },
  scope: Scope,
  caller?: Value,
): Task<Value> {
  const { target } = node;
  const receiver = target.kind === 'attribute' ? yield* evaluateExpression(target.target, scope) : null;
  const callee = yield* target.kind === 'attribute'
    ? attributeOf(receiver, target, scope)
    : evaluateExpression(target, scope);
  const { args, kwargs } = yield* evaluateArguments(node.args, scope);
  scope.frame.line = node.line;
  charge(2);
  if (isChainableUndefined(callee, scope)) return callee;
  const { intercept } = scope.environment;
  const intercepted =
    (target.kind === 'attribute'
      ? intercept?.(appliedTo('method', receiver, target.name, { args, kwargs }))
      : undefined) ??
    (typeof callee === 'function' ? intercept?.(functionCall(dottedName(target), { args, kwargs })) : undefined);
  const named = caller ? new Map(kwargs).set('caller', caller) : kwargs;
  const result = intercepted ?? callValue(callee, args, named, new CallSite(scope.frame));
  return result instanceof Promise ? yield result : result;
}

export function* evaluateFilter(value: Value, node: FilterCall, scope: Scope): Task<Value> {
  const { args, kwargs } = yield* evaluateArguments(node.args, scope);
  scope.frame.line = node.line;
  charge(2);
  const result =
    scope.environment.intercept?.(appliedTo('filter', value, node.name, { args, kwargs })) ??
    applyFilter(value, { name: node.name, args, kwargs }, scope.environment, new CallSite(scope.frame));
  return result instanceof Promise ? yield result : result;
}
