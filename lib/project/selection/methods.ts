import { UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { type Data, listOf, mapOf, own, textOf } from '../data.js';
import type { Manifest, ProjectNode } from '../manifest.js';
import { STAYS_WITH_DBT } from '../stays-with-dbt.js';

/** One way to pick nodes, such as `tag:`. */
export interface Method {
  matches(node: ProjectNode, value: string, manifest: Manifest): boolean;
  /** The values that would pick this node, for suggestions. */
  values(node: ProjectNode): readonly string[];
}

const KINDS = [
  'source',
  'seed',
  'model',
  'snapshot',
  'test',
  'unit_test',
  'report',
  'report_view',
  'approvals',
  'transfer',
];
/** dbt's resources that no run builds. A selection can name them for what they read. */
const RESOURCES = ['exposure', 'metric', 'semantic_model', 'saved_query'];

const NEED_STATE = ['state', 'result', 'source_status'];

const METHODS = new Map<string, Method>([
  ['fqn', { matches: matchesFqn, values: (node) => (node.kind === 'source' ? [] : [node.name, ...node.fqn]) }],
  ['path', { matches: matchesPath, values: (node) => prefixes(node.path) }],
  ['source', { matches: matchesSource, values: sourceNames }],
  ['tag', byPattern((node) => node.tags)],
  ['file', byPattern(fileNames)],
  ['test_name', byPattern(testNames)],
  ['unit_test', byPattern(unitTestNames)],
  [
    'package',
    {
      matches: (node, value, { project }) => wildcard(value === 'this' ? project : value).test(node.package),
      values: (node) => [node.package],
    },
  ],
  [
    'resource_type',
    byChoice('resource_type', [...KINDS, ...RESOURCES, 'analysis', 'operation', 'function'], (node) => [node.kind]),
  ],
  ['test_type', byChoice('test_type', ['generic', 'singular', 'data', 'schema', 'unit'], testTypes)],
  [
    'config.materialized',
    byValue((node) => (node.kind === 'model' ? [node.materialized] : node.kind === 'source' ? [] : [node.kind])),
  ],
  ['config.tags', byValue((node) => node.tags)],
  [
    'config.severity',
    {
      matches: (node, value) => node.kind === 'test' && node.severity === value.toLowerCase(),
      values: () => ['warn', 'error'],
    },
  ],
  ['config.strategy', byValue((node) => (node.kind === 'snapshot' ? [node.snapshot.strategy] : []))],
  ['group', byPattern((node) => listOf(node.properties?.group ?? node.config?.group).map(textOf))],
  ...RESOURCES.map((name): [string, Method] => [
    name,
    byPattern((node) => (node.kind === name ? [node.name, `${node.package}.${node.name}`] : [])),
  ]),
]);

export function methodNamed(name: string, criterion: string): Method {
  const method = METHODS.get(name);
  if (method) return method;
  if (name.startsWith('config.')) return byConfig(name.split('.').slice(1));
  if (NEED_STATE.includes(name))
    throw invalidSelection(`The method "${name}:" is not supported: it needs dbt's --state. ${STAYS_WITH_DBT}`);
  const supported = [...METHODS.keys()];
  const hint = didYouMean(name, supported) || ` Use a name, a path, or one of ${supported.join(', ')}.`;
  throw invalidSelection(`The method "${name}:" of "${criterion}" is not supported.${hint}`);
}

export function invalidSelection(message: string): UsageError {
  return new UsageError('invalid_selection', message);
}

function byPattern(values: Method['values']): Method {
  return { matches: (node, value) => values(node).some((own) => wildcard(value).test(own)), values };
}

function byValue(values: Method['values']): Method {
  return { matches: (node, value) => values(node).includes(value), values };
}

/** Any other key, such as `config.meta.owner`. A list matches by any of its items. */
function byConfig(keys: readonly string[]): Method {
  const values = ({ config }: ProjectNode): string[] =>
    listOf(keys.reduce<Data | undefined>((data, key) => own(mapOf(data), key), config)).map((item) =>
      typeof item === 'boolean' ? String(item) : textOf(item),
    );
  return {
    matches: (node, value) => values(node).includes(/^(true|false)$/i.test(value) ? value.toLowerCase() : value),
    values,
  };
}

function byChoice(name: string, choices: readonly string[], values: Method['values']): Method {
  const matches = (node: ProjectNode, value: string): boolean => {
    if (choices.includes(value)) return values(node).includes(value);
    throw invalidSelection(
      `"${value}" is not a ${name}.${didYouMean(value, choices) || ` Use one of ${choices.join(', ')}.`}`,
    );
  };
  return { matches, values };
}

/** A name, or the start of the dotted path, with or without its package. From a wildcard on, the rest is one pattern. */
function matchesFqn(node: ProjectNode, value: string): boolean {
  if (node.kind === 'source') return false;
  if (node.name === value || node.fqn.at(-1) === value) return true;
  const steps = value.split('.');
  const wild = steps.findIndex((step) => /[*?[\]]/.test(step));
  const fixed = wild < 0 ? steps : steps.slice(0, wild);
  return [node.fqn, node.fqn.slice(1)].some((fqn) => {
    const parts = fqn.flatMap((part) => part.split('.'));
    if (parts.length < steps.length || fixed.some((step, index) => parts[index] !== step)) return false;
    return wild < 0 || wildcard(steps.slice(wild).join('.')).test(parts.slice(wild).join('.'));
  });
}

function matchesPath(node: ProjectNode, value: string): boolean {
  const steps = value.split(/[/\\]/).filter((step) => step !== '' && step !== '.');
  const startsWith = (parts: readonly string[], from: number): boolean => {
    const step = steps[from];
    if (step === undefined) return true;
    if (step === '**') return parts.some((_, skipped) => startsWith(parts.slice(skipped), from + 1));
    return parts[0] !== undefined && wildcard(step).test(parts[0]) && startsWith(parts.slice(1), from + 1);
  };
  // A properties file stands for the nodes that it describes. Its folder does not.
  const properties = String(node.properties?.patch_path ?? '').replace(/^.*?:\/\//, '');
  return [node.path, ...(/\.ya?ml$/.test(value) && properties ? [properties] : [])].some((path) =>
    startsWith(path.split('/'), 0),
  );
}

function matchesSource(node: ProjectNode, value: string): boolean {
  const steps = value.split('.');
  if (steps.length > 3) {
    throw invalidSelection(
      `"source:${value}" has too many parts. Write source:NAME, source:NAME.TABLE or source:PACKAGE.NAME.TABLE.`,
    );
  }
  if (node.kind !== 'source') return false;
  const parts = steps.length === 3 ? [node.package, node.sourceName, node.name] : [node.sourceName, node.name];
  return steps.every((step, index) => wildcard(step).test(parts[index] ?? ''));
}

function sourceNames(node: ProjectNode): string[] {
  return node.kind === 'source' ? [node.sourceName, `${node.sourceName}.${node.name}`] : [];
}

function fileNames({ path }: ProjectNode): string[] {
  const name = path.slice(path.lastIndexOf('/') + 1);
  return [name, name.replace(/\.[^.]*$/, '')];
}

function testNames(node: ProjectNode): string[] {
  if (node.kind === 'unit_test') return node.fqn.slice(-1);
  return node.kind === 'test' && node.generic ? [node.generic.replace(/.*\./, '')] : [];
}

function unitTestNames(node: ProjectNode): string[] {
  return node.kind === 'unit_test' ? testNames(node).flatMap((name) => [name, `${node.package}.${name}`]) : [];
}

function testTypes(node: ProjectNode): string[] {
  if (node.kind === 'unit_test') return ['unit'];
  if (node.kind !== 'test') return [];
  return node.generic === undefined ? ['data', 'singular'] : ['data', 'generic', 'schema'];
}

function prefixes(path: string): string[] {
  return path.split('/').map((_, index, parts) => parts.slice(0, index + 1).join('/'));
}

/** Shell wildcards: `*`, `?`, `[a-z]` and `[!a-z]`. Backtracks to the last star only, so no pattern is slow. */
function wildcard(pattern: string): { test(text: string): boolean } {
  const tokens = pattern.match(/\[!?.[^\]]*\]|./gsu) ?? [];
  const test = (text: string): boolean => {
    const characters = [...text];
    let [token, position, star, resume] = [0, 0, -1, 0];
    while (position < characters.length) {
      if (tokens[token] === '*') [star, resume] = [token++, position];
      else if (fits(tokens[token], characters[position] ?? '')) [token, position] = [token + 1, position + 1];
      else if (star >= 0) [token, position] = [star + 1, ++resume];
      else return false;
    }
    return tokens.slice(token).every((rest) => rest === '*');
  };
  return { test };
}

function fits(token: string | undefined, character: string): boolean {
  if (token === undefined || token.length < 3) return token === '?' || token === character;
  const negated = token[1] === '!';
  const ranges = [...token.slice(negated ? 2 : 1, -1).matchAll(/(.)(?:-(.))?/gsu)];
  return negated !== ranges.some(([, from = '', to = from]) => from <= character && character <= to);
}
