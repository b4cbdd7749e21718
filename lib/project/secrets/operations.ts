/**
 * Filters, methods and operators on a secret. They are worked out on the real value, and the template gets a marker
 * that holds the expression in place of the result, which would give the secret away.
 */
import { AnnalsError } from '../../errors.js';
import {
  Dict,
  type HostFunction,
  HostObject,
  type Interceptor,
  iterate,
  type Operation,
  repr,
  str,
  TemplateFault,
  Tuple,
  truthy,
  Undefined,
  type Value,
  ValueSet,
} from '../../jinja/index.js';
import { evaluate, isPureFunction } from './expression.js';
import { hasMarker, isOneMarker, markerText, secretNamesIn } from './markers.js';
import { failedOperation, type Secrets } from './secrets.js';

type Filters = ReadonlyMap<string, HostFunction>;

const FILTERS_THAT_KEEP_TEXT = ['default', 'd', 'safe', 'as_text'];

/** Nothing for a project without secrets, so that its templates render at full speed. */
export function secretOperations(secrets: Secrets | undefined, filters: Filters): Interceptor | undefined {
  if (!secrets?.inUse) return undefined;
  return (operation) =>
    dependsOnText(operation) && holdsMarker([...operation.operands]) ? perform(operation, secrets, filters) : undefined;
}

/** The others only move values about, as `append` and `run_query` do, so markers serve them. */
function dependsOnText({ kind, name, operands: [subject, ...others] }: Operation): boolean {
  if (kind === 'function') return isPureFunction(name);
  if (kind === 'method') return typeof subject === 'string' || (subject instanceof Dict && name === 'get');
  if (kind === 'subscript') return typeof subject === 'string' || holdsMarker(others);
  return kind !== 'filter' || !FILTERS_THAT_KEEP_TEXT.includes(name);
}

async function perform(operation: Operation, secrets: Secrets, filters: Filters): Promise<Value> {
  const { kind, spell } = operation;
  const operands = operation.operands.map(asList);
  const names = secretNamesIn(repr([...operands]));
  const unset = names.filter((name) => !secrets.isSet(name));
  const resultFor = (values: readonly Value[]): Promise<Value | undefined> => {
    const members = Object.fromEntries(values.map((value, index) => [`operand_${index}`, value]));
    return evaluate(spell(Object.keys(members)), members, filters).then(asList, (error: unknown) => {
      if (!(error instanceof AnnalsError)) throw error;
      return undefined;
    });
  };
  const real = await resultFor(await revealAll(operands, secrets));

  const asksIfEmpty = kind === 'operator' && operands.some((operand) => operand === '' || operand === null);
  if (typeof real === 'boolean' && (unset.length === 0 || kind === 'test' || asksIfEmpty)) return real;

  // Text around a marker stays readable if it can, since the ledger finds a query's inputs in it.
  if (real !== undefined && typeof real !== 'boolean' && (kind === 'operator' || !operands.some(isOneMarker))) {
    const marked = await resultFor(operands);
    const revealed = marked === undefined ? undefined : await reveal(marked, secrets).catch(() => undefined);
    if (marked !== undefined && revealed !== undefined && repr(revealed) === repr(real)) return marked;
  }

  const expression = spell(operands.map(spellOperand));
  if (unset.length === 0 && real !== undefined) return asMarkers(real, names, expression);
  if (unset.length === 0) throw new TemplateFault(failedOperation(names), 'secret_env_var');
  if (['string', 'bigint', 'number'].includes(typeof real)) return markerText(names, expression);
  throw new TemplateFault(
    `This depends on the value of ${unset.join(' and ')}, so set that variable for the synth too. It is not deployed.`,
    'missing_env_var',
  );
}

/** A false value stays as it is: it shows nothing of the secret, and a marker in its place would be true. */
function asMarkers(value: Value, names: readonly string[], expression: string): Value {
  if (value instanceof Undefined) return new Undefined(`the value of ${names.join(' and ')} has no such part`);
  if (typeof value === 'boolean' || !truthy(value)) return value;
  const whole = Array.isArray(value) ? `(${expression}) | list` : expression;
  const part = (item: Value, key: Value): Value => asMarkers(item, names, `(${whole})[${repr(key)}]`);
  if (Array.isArray(value)) return value.map((item, index) => part(item, BigInt(index)));
  if (value instanceof Tuple) return new Tuple(value.items.map((item, index) => part(item, BigInt(index))));
  if (value instanceof Dict) return new Dict(value.entries().map(([key, item]) => [key, part(item, key)]));
  return markerText(names, expression);
}

function spellOperand(value: Value): string {
  if (typeof value === 'string' && hasMarker(value)) return `reveal(${repr(value)})`;
  if (Array.isArray(value)) return `[${value.map(spellOperand).join(', ')}]`;
  if (value instanceof ValueSet) return spellOperand(value.values());
  if (value instanceof Tuple) return `(${value.items.map((item) => `${spellOperand(item)},`).join(' ')})`;
  if (value instanceof Dict) {
    return `({${value.entries().map(([key, item]) => `${spellOperand(key)}: ${spellOperand(item)}`)}})`;
  }
  return `(${repr(value instanceof HostObject ? str(value) : value)})`;
}

/** A generator can be read only once, and neither it nor a dict's view shows what it holds. */
function asList(value: Value): Value {
  return value instanceof HostObject && /^(generator|dict_)/.test(value.typeName) ? [...iterate(value)] : value;
}

/** A list may contain itself. */
function holdsMarker(value: Value, seen = new Set<Value>()): boolean {
  if (typeof value === 'string') return hasMarker(value);
  if (typeof value !== 'object' || seen.has(value)) return false;
  seen.add(value);
  return partsOf(value).some((part) => holdsMarker(part, seen));
}

function partsOf(value: Value): readonly Value[] {
  if (Array.isArray(value)) return value;
  if (value instanceof Tuple) return value.items;
  if (value instanceof ValueSet) return value.values();
  if (value instanceof HostObject && value.typeName.startsWith('dict_')) return iterate(value);
  return value instanceof Dict ? value.entries().flat() : [];
}

async function reveal(value: Value, secrets: Secrets): Promise<Value> {
  if (!holdsMarker(value)) return value;
  if (typeof value === 'string') return secrets.revealValue(value);
  if (value instanceof Dict) {
    const items = await revealAll(value.values(), secrets);
    return new Dict((await revealAll(value.keys(), secrets)).map((key, index) => [key, items[index] ?? null]));
  }
  const parts = await revealAll(partsOf(value), secrets);
  if (value instanceof ValueSet) return new ValueSet(parts);
  return value instanceof Tuple ? new Tuple(parts) : parts;
}

function revealAll(values: readonly Value[], secrets: Secrets): Promise<Value[]> {
  return Promise.all(values.map((value) => reveal(value, secrets)));
}
