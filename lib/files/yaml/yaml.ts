/**
 * Reads YAML into plain data that keeps the line of each value, so that an error can point at it.
 */
import {
  isAlias,
  isMap,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseDocument,
  type ScalarTag,
  type YAMLError,
} from 'yaml';
import { UsageError } from '../../errors.js';
import { scalarTags } from './scalars.js';
import { findExcessNesting, indentContinuations } from './source.js';

export type YamlPath = readonly (string | number)[];

export interface YamlDocument {
  /** Plain data; null for an empty file. An integer that a number would round is its digits, as a string. */
  readonly value: unknown;
  /** The same with Python's numbers: every integer is a bigint, so a number is a float and `100.0` stays one. */
  readonly exactValue: unknown;
  /** Keys given twice. As in dbt, the last one counts. */
  readonly repeatedKeys: readonly RepeatedKey[];
  /** The same as sentences, with their places. */
  readonly warnings: readonly string[];
  /** The line of the key or list item at `path`, or else of its nearest ancestor that exists. */
  lineOf(path: YamlPath): number | undefined;
}

interface RepeatedKey {
  readonly line: number;
  readonly problem: string;
}

const MAX_CHARACTERS = 8 * 1024 * 1024;
const MAX_DEPTH = 100;
const MAX_VALUES = 1_000_000;
const TOO_DEEP = `The YAML is nested over ${MAX_DEPTH} levels deep.`;

/** A value and where its children are written. Aliases share one of these, so `size` can exceed the file's. */
interface Parsed {
  readonly value: unknown;
  readonly exactValue: unknown;
  readonly size: number;
  readonly depth: number;
  readonly children?: ReadonlyMap<string, Child>;
}

interface Child {
  readonly line: number;
  readonly parsed: Parsed;
}

interface Reader {
  readonly file: string;
  readonly lines: LineCounter;
  readonly anchors: Map<string, Parsed>;
  readonly repeatedKeys: RepeatedKey[];
}

/** Reads YAML as dbt does: version 1.1, with anchors and merge keys. Dates stay text. `tags` type the plain scalars. */
export function parseYaml(text: string, file: string, tags: ScalarTag[] = scalarTags): YamlDocument {
  if (text.length > MAX_CHARACTERS) throw invalid('The file is over the limit of 8 MiB for YAML. Split it.', file);
  const source = text.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
  const strict = compose(source, file, tags);
  const { contents, lines, fault } = strict.fault ? compose(indentContinuations(source), file, tags) : strict;
  if (fault) {
    // A quote that was never closed takes in what follows, and is best reported where it was first missed.
    throw strict.fault?.message.includes('Missing closing') ? strict.fault : fault;
  }
  const reader: Reader = { file, lines, anchors: new Map(), repeatedKeys: [] };
  const root = read(contents, reader);
  return {
    value: root.value,
    exactValue: root.exactValue,
    repeatedKeys: reader.repeatedKeys,
    warnings: reader.repeatedKeys.map(({ line, problem }) => `${file}:${line}: ${problem} Only the last one counts.`),
    lineOf: (path) => lineOf(root, path),
  };
}

function compose(
  source: string,
  file: string,
  tags: ScalarTag[],
): { contents: unknown; lines: LineCounter; fault?: UsageError } {
  const excess = findExcessNesting(source, 2 * MAX_DEPTH);
  if (excess !== undefined) throw invalid(TOO_DEEP, file, source.slice(0, excess).split('\n').length);
  const lines = new LineCounter();
  const { contents, errors, warnings } = parseDocument(source, {
    version: '1.1',
    schema: 'failsafe',
    customTags: tags,
    merge: false,
    uniqueKeys: false,
    prettyErrors: false,
    lineCounter: lines,
  });
  const fault = [...errors, ...warnings].find(isFault);
  if (!fault) return { contents, lines };
  const { line } = lines.linePos(fault.pos[0]);
  return { contents, lines, fault: invalid(explain(fault, source.split('\n', line)[line - 1] ?? ''), file, line) };
}

/** PyYAML takes a comment that touches a quote. */
function isFault({ name, code, message }: YAMLError): boolean {
  if (name === 'YAMLWarning') return code === 'TAG_RESOLVE_FAILED' && !message.includes('tag:yaml.org');
  return !message.startsWith('Comments must be separated');
}

function explain(fault: YAMLError, line: string): string {
  if (fault.code === 'TAB_AS_INDENT' || /^ *\t/.test(line))
    return 'YAML is indented with spaces, not tabs. Replace the tab.';
  if (line.startsWith('```')) return 'This line is a Markdown fence. Remove it, and the one that closes it.';
  if (/^\s*\u00a0|[:-]\u00a0/.test(line))
    return 'This line has a no-break space where YAML needs a plain one. Retype it.';
  if (fault.code === 'MULTIPLE_DOCS') return 'The file holds a second YAML document. Remove this "---" line.';
  if (fault.code === 'TAG_RESOLVE_FAILED') return 'YAML takes "!" for the start of a tag. Put the value in quotes.';
  const problem = `This is not valid YAML: ${fault.message.replace(/: \S.*/s, '')}.`;
  if (/[:-]\s+\{[{%]/.test(line)) return `${problem} Put a value that starts with Jinja in quotes.`;
  if (fault.code === 'BLOCK_AS_IMPLICIT_KEY') {
    return `${problem} Check the indentation here and on the next line, and quote a value that holds ": ".`;
  }
  return problem;
}

function read(node: unknown, reader: Reader): Parsed {
  if (isAlias(node)) {
    const target = reader.anchors.get(node.source);
    if (target) return target;
    throw invalid(
      `*${node.source} names no anchor that is complete above it. Define &${node.source} first, or quote the value.`,
      reader.file,
      lineAt(node, reader),
    );
  }
  if (!isScalar(node) && !isMap(node) && !isSeq(node)) return scalar(null);
  let parsed: Parsed;
  if (isScalar(node)) parsed = scalar(node.value);
  else if (isMap(node)) parsed = collection(readEntries(node.items, reader), 'map');
  else {
    const items = node.items.map((item, index): [string, Child] => [
      String(index),
      { line: lineAt(item, reader), parsed: read(item, reader) },
    ]);
    parsed = collection(new Map(items), 'list');
  }
  if (parsed.depth > MAX_DEPTH) throw invalid(TOO_DEEP, reader.file, lineAt(node, reader));
  if (parsed.size > MAX_VALUES) {
    throw invalid(
      'With its aliases written out, the YAML holds over a million values.',
      reader.file,
      lineAt(node, reader),
    );
  }
  if (node.anchor) reader.anchors.set(node.anchor, parsed);
  return parsed;
}

/** A mapping's own keys beat merged ones, and an earlier merged mapping beats a later one. */
function readEntries(pairs: readonly { key: unknown; value: unknown }[], reader: Reader): Map<string, Child> {
  const merged = new Map<string, Child>();
  const own = new Map<string, Child>();
  for (const pair of pairs) {
    const line = lineAt(pair.key, reader);
    const key = read(pair.key, reader);
    if (key.children) {
      throw invalid(
        'A key cannot be a mapping or a list. Put a value that starts with "{{" in quotes.',
        reader.file,
        line,
      );
    }
    const parsed = read(pair.value, reader);
    if (isScalar(pair.key) && pair.key.type === 'PLAIN' && key.value === '<<') {
      const items = [...(parsed.children?.values() ?? [])];
      for (const source of Array.isArray(parsed.value) ? items.map((item) => item.parsed).reverse() : [parsed]) {
        if (!source.children || Array.isArray(source.value)) {
          throw invalid('"<<" merges a mapping or a list of mappings, such as *defaults.', reader.file, line);
        }
        for (const [name, child] of source.children) merged.set(name, child);
      }
      continue;
    }
    const name = String(key.value);
    const earlier = own.get(name);
    if (earlier) reader.repeatedKeys.push({ line, problem: `"${name}" is also on line ${earlier.line}.` });
    own.set(name, { line, parsed });
  }
  return new Map([...merged, ...own]);
}

function scalar(exactValue: unknown): Parsed {
  let value = exactValue;
  if (typeof exactValue === 'bigint') {
    value = Number.isSafeInteger(Number(exactValue)) ? Number(exactValue) : String(exactValue);
  }
  return { value, exactValue, size: 1, depth: 0 };
}

function collection(children: ReadonlyMap<string, Child>, shape: 'map' | 'list'): Parsed {
  const entries = [...children];
  const build = (field: 'value' | 'exactValue'): unknown =>
    shape === 'list'
      ? entries.map(([, child]) => child.parsed[field])
      : Object.fromEntries(entries.map(([name, child]) => [name, child.parsed[field]]));
  return {
    value: build('value'),
    exactValue: build('exactValue'),
    size: entries.reduce((sum, [, child]) => sum + child.parsed.size, 1),
    depth: entries.reduce((most, [, child]) => Math.max(most, child.parsed.depth), 0) + 1,
    children,
  };
}

function lineOf(root: Parsed, path: YamlPath): number | undefined {
  let found: Child | undefined;
  for (const step of path) {
    const child = (found?.parsed ?? root).children?.get(String(step));
    if (!child) break;
    found = child;
  }
  return found?.line;
}

function lineAt(node: unknown, reader: Reader): number {
  return reader.lines.linePos((node as Node | null)?.range?.[0] ?? 0).line;
}

function invalid(message: string, file: string, line?: number): UsageError {
  return new UsageError('invalid_yaml', message, { location: { file, line } });
}
