import type { z } from 'zod';
import { formatLocation, type Location, UsageError } from '../errors.js';
import { didYouMean } from './text/suggest.js';
import type { YamlPath } from './yaml/yaml.js';

/** Where a value came from. A parsed YAML document supplies `lineOf`. */
export interface Origin {
  readonly file: string;
  /** For a value that has no lines of its own, such as the arguments of one call. */
  readonly line?: number;
  readonly lineOf?: (path: YamlPath) => number | undefined;
  /** The value's path in its document, when it is not the root. */
  readonly path?: YamlPath;
  /** Leave the values found out of messages. */
  readonly secret?: boolean;
}

type Issue = z.core.$ZodIssue;

export interface Problem {
  readonly path: YamlPath;
  readonly text: string;
}

const MAX_PROBLEMS = 5;
const KINDS: Readonly<Record<string, string>> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  tuple: 'a list',
  object: 'a mapping',
  record: 'a mapping',
};

/** The parsed value, or a UsageError that gives each problem with its line. */
export function validate<Schema extends z.ZodType>(schema: Schema, value: unknown, origin: Origin): z.output<Schema> {
  const { data, problems } = findProblems(schema, value, origin);
  if (problems.length === 0) return data as z.output<Schema>;
  const locate = (path: YamlPath): Location => ({ file: origin.file, line: origin.lineOf?.(path) ?? origin.line });
  const lines = problems
    .slice(0, MAX_PROBLEMS)
    .map(({ path, text }, index) => (index === 0 ? text : `${formatLocation(locate(path))}: ${text}`));
  if (problems.length > MAX_PROBLEMS) lines.push(`Not shown: ${problems.length - MAX_PROBLEMS} more.`);
  throw new UsageError('invalid_config', lines.join('\n'), { location: locate(problems[0]?.path ?? []) });
}

/** The same without the throw, for a caller that reports problems in its own way. */
export function findProblems(
  schema: z.ZodType,
  value: unknown,
  origin: Pick<Origin, 'path' | 'secret'>,
): { readonly data?: unknown; readonly problems: readonly Problem[] } {
  const knownKeys = new Set<string>();
  const result = schema.safeParse(value, {
    reportInput: true,
    // Only called for issues without a message of their own, so the schema's wording wins.
    error: (issue) => describeIssue(issue, knownKeys, origin.secret ?? false),
  });
  if (result.success) return { data: result.data, problems: [] };
  // A misspelt key comes first: it is often why another one is missing.
  const issues = result.error.issues.flatMap(closestBranch);
  issues.sort((a, b) => Number(b.code === 'unrecognized_keys') - Number(a.code === 'unrecognized_keys'));
  return { problems: issues.flatMap((issue) => problemsOf(issue, origin.path ?? [], knownKeys)) };
}

function describeIssue(issue: z.core.$ZodRawIssue, knownKeys: Set<string>, secret: boolean): string | undefined {
  const { input } = issue;
  const found = secret ? '' : `, not ${show(input)}`;
  if (issue.code === 'unrecognized_keys') {
    for (const key of Object.keys((issue.inst as z.ZodObject | undefined)?.shape ?? {})) knownKeys.add(key);
    return undefined;
  }
  if (input === undefined) return 'is missing.';
  switch (issue.code) {
    case 'invalid_type': {
      const quotable = issue.expected === 'string' && input !== null && typeof input !== 'object';
      return `must be ${KINDS[issue.expected] ?? issue.expected}${found}.${quotable ? ' Put it in quotes.' : ''}`;
    }
    case 'invalid_value': {
      const values = issue.values.map(String);
      return `must be ${alternatives(values)}${found}.${typeof input === 'string' ? didYouMean(input, values) : ''}`;
    }
    case 'invalid_union': {
      const options = Array.isArray(issue.options)
        ? issue.options.map(String)
        : issue.errors.flat().flatMap(expectations);
      if (options.length === 0) return 'has none of the forms that it can take.';
      const hint = typeof input === 'string' ? didYouMean(input, options) : '';
      return `must be ${alternatives([...new Set(options)])}${issue.discriminator ? '' : found}.${hint}`;
    }
    default:
      return undefined;
  }
}

function expectations(issue: Issue): string[] {
  if (issue.path.length > 0) return [];
  if (issue.code === 'invalid_type') return [KINDS[issue.expected] ?? issue.expected];
  return issue.code === 'invalid_value' ? issue.values.map(String) : [];
}

/** Of a union's branches, the one that the value has the shape of says best what is wrong. */
function closestBranch(issue: Issue): Issue[] {
  if (issue.code !== 'invalid_union') return [issue];
  const [closest] = issue.errors
    .filter((branch) => branch.every((inner) => expectations(inner).length === 0))
    .sort((a, b) => Number(a.some(fitsNoShape)) - Number(b.some(fitsNoShape)) || a.length - b.length);
  return closest?.flatMap((inner) => closestBranch({ ...inner, path: [...issue.path, ...inner.path] })) ?? [issue];
}

/** A union within a union, of which the value has no shape either. */
function fitsNoShape(issue: Issue): boolean {
  return (
    issue.code === 'invalid_union' &&
    issue.path.length === 0 &&
    issue.errors.flat().every((inner) => expectations(inner).length > 0)
  );
}

function problemsOf(issue: Issue, base: YamlPath, knownKeys: ReadonlySet<string>): Problem[] {
  const path = [...base, ...issue.path.map((step) => (typeof step === 'number' ? step : String(step)))];
  const name = path.map((step, index) => (typeof step === 'number' ? `[${step}]` : index ? `.${step}` : step)).join('');
  if (issue.code === 'unrecognized_keys') {
    return issue.keys.map((key) => ({
      path: [...path, key],
      text: `Unknown key "${key}"${name && ` in ${name}`}.${didYouMean(key, knownKeys) || ' Remove it.'}`,
    }));
  }
  const message = issue.code === 'invalid_key' ? (issue.issues[0]?.message ?? issue.message) : issue.message;
  const text = /^[a-z]/.test(message) ? `${name || 'The content'} ${message}` : `${name && `${name}: `}${message}`;
  return [{ path, text: /[.?]$/.test(text) ? text : `${text}.` }];
}

function show(value: unknown): string {
  if (value === null) return 'empty';
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'a mapping';
  return typeof value === 'string'
    ? JSON.stringify(value.length > 60 ? `${value.slice(0, 60)}…` : value)
    : String(value);
}

function alternatives(words: readonly string[]): string {
  return words.length > 1 ? `${words.slice(0, -1).join(', ')} or ${words.at(-1)}` : words.join('');
}
