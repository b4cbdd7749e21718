import type { ArithmeticOperator } from '../values/values.js';
import type { Cursor } from './cursor.js';
import type { Arguments, ComparisonOperator, Expression, FilterCall } from './syntax.js';

type Reader = (cursor: Cursor) => Expression;

const CONSTANTS = new Map(
  Object.entries({ true: true, True: true, false: false, False: false, none: null, None: null }),
);
const COMPARISONS: readonly ComparisonOperator[] = ['==', '!=', '<', '<=', '>', '>=', 'in'];
const NO_ARGUMENTS: Arguments = { positional: [], named: [], spread: undefined, spreadNamed: undefined };

export function isConstant(name: string): boolean {
  return CONSTANTS.has(name);
}

/** One expression, or a tuple written without brackets. */
export function readTuple(cursor: Cursor, read: Reader = readExpression): Expression {
  const { line } = cursor;
  const first = read(cursor);
  if (!cursor.is(',')) return first;
  const items = [first];
  while (cursor.take(',') && !cursor.atEnd && !cursor.is(')')) items.push(read(cursor));
  return { kind: 'tuple', items, line };
}

export function readExpression(cursor: Cursor): Expression {
  return cursor.nested(() => {
    let result = readOr(cursor);
    while (cursor.take('if')) {
      const condition = readOr(cursor);
      const whenFalse = cursor.take('else') ? readExpression(cursor) : undefined;
      result = { kind: 'conditional', condition, whenTrue: result, whenFalse, line: result.line };
    }
    return result;
  });
}

function logical(kind: 'and' | 'or', operand: Reader): Reader {
  return (cursor) => {
    let left = operand(cursor);
    while (cursor.take(kind)) left = { kind, left, right: operand(cursor), line: left.line };
    return left;
  };
}

function arithmetic(operators: readonly ArithmeticOperator[], operand: Reader): Reader {
  return (cursor) => {
    let left = operand(cursor);
    for (;;) {
      const operator = operators.find((symbol) => cursor.is(symbol));
      if (!operator) return left;
      left = { kind: 'arithmetic', operator, line: cursor.next().line, left, right: operand(cursor) };
    }
  };
}

const readProduct = arithmetic(['*', '/', '//', '%'], arithmetic(['**'], readFiltered));
const readSum = arithmetic(['+', '-'], readConcat);
/** An expression with no inline `if`. */
export const readOr = logical('or', logical('and', readNot));

function readNot(cursor: Cursor): Expression {
  const { line } = cursor;
  if (cursor.take('not')) return { kind: 'not', target: cursor.nested(() => readNot(cursor)), line };
  const first = readSum(cursor);
  const rest: [ComparisonOperator, Expression][] = [];
  for (;;) {
    const negated = cursor.is('in', 1) && cursor.take('not');
    const operator = COMPARISONS.find((symbol) => cursor.take(symbol));
    if (!operator) return rest.length > 0 ? { kind: 'comparison', first, rest, line } : first;
    rest.push([negated ? 'not in' : operator, readSum(cursor)]);
  }
}

function readConcat(cursor: Cursor): Expression {
  const first = readProduct(cursor);
  if (!cursor.is('~')) return first;
  const items = [first];
  while (cursor.take('~')) items.push(readProduct(cursor));
  return { kind: 'concat', items, line: first.line };
}

function readFiltered(cursor: Cursor): Expression {
  let target = readSigned(cursor);
  for (;;) {
    if (cursor.take('|')) target = { kind: 'filter', target, ...readFilter(cursor) };
    else if (cursor.take('is')) target = readTest(cursor, target);
    else if (cursor.is('(')) target = { kind: 'call', target, line: cursor.line, args: readArguments(cursor) };
    else return target;
  }
}

function readSigned(cursor: Cursor): Expression {
  const { line } = cursor;
  const kind = cursor.take('-') ? 'negative' : cursor.take('+') ? 'positive' : undefined;
  return kind ? { kind, target: cursor.nested(() => readSigned(cursor)), line } : readPostfix(cursor);
}

export function readFilter(cursor: Cursor): FilterCall {
  const { line } = cursor;
  const name = cursor.name('the name of a filter');
  return { name, line, args: cursor.is('(') ? readArguments(cursor) : NO_ARGUMENTS };
}

function readTest(cursor: Cursor, target: Expression): Expression {
  const { line } = cursor;
  const negated = cursor.take('not');
  const name = cursor.name('the name of a test');
  const startsValue = cursor.is('[') || cursor.is('{') || (cursor.token.kind !== 'symbol' && !cursor.atEnd);
  let args = NO_ARGUMENTS;
  if (cursor.is('(')) args = readArguments(cursor);
  else if (cursor.is('is')) throw cursor.error("tests cannot be chained with 'is'. Put the first in brackets");
  else if (startsValue && !['else', 'or', 'and'].some((word) => cursor.is(word))) {
    args = { ...NO_ARGUMENTS, positional: [readPostfix(cursor)] };
  }
  const test: Expression = { kind: 'test', target, name, args, line };
  return negated ? { kind: 'not', target: test, line } : test;
}

function readPostfix(cursor: Cursor): Expression {
  let target = readPrimary(cursor);
  for (;;) {
    const { line } = cursor;
    if (cursor.is('(')) target = { kind: 'call', target, line, args: readArguments(cursor) };
    else if (cursor.take('[')) target = readSubscript(cursor, target, line);
    else if (!cursor.take('.')) return target;
    else if (cursor.token.kind === 'int') target = { kind: 'item', target, key: readPrimary(cursor), line };
    else target = { kind: 'attribute', target, name: cursor.name("a name after '.'"), line };
  }
}

function readSubscript(cursor: Cursor, target: Expression, line: number): Expression {
  const bound = (): Expression =>
    cursor.is(':') || cursor.is(']') ? { kind: 'literal', value: null, line } : readExpression(cursor);
  if (cursor.is(']')) throw cursor.expected('an index');
  const key = bound();
  if (cursor.take(',')) {
    const items = [key, ...cursor.list(']', () => readExpression(cursor))];
    return { kind: 'item', target, key: { kind: 'tuple', items, line }, line };
  }
  const bounds = [key];
  while (bounds.length < 3 && cursor.take(':')) bounds.push(bound());
  cursor.expect(']');
  return bounds.length > 1 ? { kind: 'slice', target, bounds, line } : { kind: 'item', target, key, line };
}

function readPrimary(cursor: Cursor): Expression {
  const { kind, text, line } = cursor.token;
  if (kind === 'name') {
    cursor.next();
    const value = CONSTANTS.get(text);
    if (value !== undefined) return { kind: 'literal', value, line };
    for (const names of cursor.reads) names.add(text);
    return { kind: 'name', name: text, line };
  }
  if (kind === 'string') {
    let value = '';
    while (cursor.token.kind === 'string') value += cursor.next().text;
    return { kind: 'literal', value, line };
  }
  if (kind === 'int' || kind === 'float') {
    const digits = cursor.next().text.replaceAll('_', '');
    return { kind: 'literal', value: kind === 'int' ? BigInt(digits) : Number(digits), line };
  }
  if (cursor.take('[')) return { kind: 'list', items: cursor.list(']', () => readExpression(cursor)), line };
  if (cursor.take('{')) return { kind: 'dict', entries: cursor.list('}', () => readEntry(cursor)), line };
  if (!cursor.take('(')) throw cursor.expected('an expression');
  const inner: Expression = cursor.is(')') ? { kind: 'tuple', items: [], line } : readTuple(cursor);
  cursor.expect(')');
  return inner;
}

function readEntry(cursor: Cursor): [Expression, Expression] {
  const key = readExpression(cursor);
  cursor.expect(':');
  return [key, readExpression(cursor)];
}

function readArguments(cursor: Cursor): Arguments {
  const positional: Expression[] = [];
  const named = new Map<string, Expression>();
  let spread: Expression | undefined;
  let spreadNamed: Expression | undefined;
  cursor.expect('(');
  cursor.list(')', () => {
    if (spreadNamed) throw cursor.expected("')' after the ** argument");
    if (cursor.take('**')) spreadNamed = readExpression(cursor);
    else if (!spread && cursor.take('*')) spread = readExpression(cursor);
    else if (cursor.token.kind === 'name' && cursor.is('=', 1)) {
      const name = cursor.name();
      if (named.has(name)) throw cursor.error(`the argument '${name}' is given twice`);
      cursor.next();
      named.set(name, readExpression(cursor));
    } else if (spread || named.size > 0) throw cursor.expected('name=value, as positional arguments come first');
    else positional.push(readExpression(cursor));
  });
  return { positional, named: [...named], spread, spreadNamed };
}
