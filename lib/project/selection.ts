import { didYouMean } from '../text/suggest.js';
import type { Manifest, ProjectNode } from './manifest.js';
import { invalidSelection, methodNamed } from './selection-methods.js';

export interface SelectionRequest {
  /** Empty: every node. */
  readonly select: readonly string[];
  readonly exclude: readonly string[];
}

export interface Selection {
  /** Of every kind, sources and ephemeral models included. A command keeps the kinds that it runs. */
  readonly ids: Set<string>;
  readonly warnings: string[];
}

interface Graph {
  readonly manifest: Manifest;
  readonly nodes: readonly ProjectNode[];
  readonly parents: Edges;
  readonly children: Edges;
}

type Edges = ReadonlyMap<string, readonly string[]>;

const CRITERION = /^(?<at>@)?(?:(?<up>\d*)\+)?(?:(?<method>[\w.]+):)?(?<value>.*?)(?:\+(?<down>\d*))?$/;

/** dbt's `--select` and `--exclude`: spaces unite, commas intersect, and tests follow any of their parents. */
export function selectNodes(manifest: Manifest, { select, exclude }: SelectionRequest): Selection {
  const graph = graphOf(manifest);
  const warnings = new Set<string>();
  const ids = words(select).length === 0 ? new Set(graph.parents.keys()) : unite(select, graph, warnings);
  for (const id of unite(exclude, graph, warnings)) ids.delete(id);
  return { ids, warnings: [...warnings] };
}

function words(values: readonly string[]): string[] {
  return values.flatMap((value) => value.split(/\s+/)).filter((word) => word !== '');
}

function unite(values: readonly string[], graph: Graph, warnings: Set<string>): Set<string> {
  const ids = words(values).flatMap((word) => {
    const [first = [], ...others] = word.split(',').map((criterion) => pick(criterion, word, graph, warnings));
    return [...first].filter((id) => others.every((other) => other.has(id)));
  });
  // After the intersection, so that `tag:daily,resource_type:model` brings its reports like a plain name.
  const selected = new Set(ids);
  for (const id of selected) {
    for (const child of graph.children.get(id) ?? []) {
      const kind = graph.manifest.nodes[child]?.kind;
      if (kind === 'report' || kind === 'approvals') selected.add(child);
    }
  }
  return selected;
}

function pick(criterion: string, word: string, graph: Graph, warnings: Set<string>): Set<string> {
  const { at, up, method: methodName, value, down } = CRITERION.exec(criterion)?.groups ?? {};
  if (!value)
    throw invalidSelection(
      `"${word}" has an empty part. Write a name after each operator, and no space beside a comma.`,
    );
  if (at && down !== undefined) throw invalidSelection(`"${criterion}" has both "@" and a trailing "+". Keep one.`);
  const method = methodNamed(methodName ?? defaultMethod(value), criterion);
  const matched = graph.nodes.filter((node) => method.matches(node, value, graph.manifest)).map(({ id }) => id);
  if (matched.length === 0) {
    // A pattern is matched against the whole dotted path, so `stg_*` misses what lies in a folder.
    const inFolder =
      !methodName &&
      defaultMethod(value) === 'fqn' &&
      graph.nodes.some((node) => method.matches(node, `*.${value}`, graph.manifest));
    const known = new Set(graph.nodes.flatMap((node) => method.values(node)));
    const hint = inFolder ? ` Did you mean *.${value}?` : didYouMean(value, known);
    warnings.add(`The selection criterion "${criterion}" does not match any enabled nodes.${hint}`);
  }
  const ids = new Set([
    ...matched,
    ...(at ? reach(reach(matched, graph.children, ''), graph.parents, '') : []),
    ...(up === undefined ? [] : reach(matched, graph.parents, up)),
    ...(down === undefined ? [] : reach(matched, graph.children, down)),
  ]);
  const tests = [...ids]
    .flatMap((id) => graph.children.get(id) ?? [])
    .filter((id) => graph.manifest.nodes[id]?.kind === 'test');
  return new Set([...ids, ...tests]);
}

function defaultMethod(value: string): string {
  if (/[/\\]/.test(value)) return 'path';
  return /\.(?:sql|py|csv)$/i.test(value) ? 'file' : 'fqn';
}

/** `start` and what lies within `depth` edges of it; any number of edges when `depth` is ''. */
function reach(start: readonly string[], edges: Edges, depth: string): string[] {
  const reached = new Set(start);
  let frontier = start;
  for (let level = 0; frontier.length > 0 && (depth === '' || level < Number(depth)); level++) {
    frontier = [...new Set(frontier.flatMap((id) => edges.get(id) ?? []))].filter((id) => !reached.has(id));
    for (const id of frontier) reached.add(id);
  }
  return [...reached];
}

function graphOf(manifest: Manifest): Graph {
  const nodes = Object.values(manifest.nodes);
  const children = new Map(nodes.map(({ id }): [string, string[]] => [id, []]));
  for (const { id, dependsOn } of nodes) for (const parent of dependsOn) children.get(parent)?.push(id);
  const parents = new Map(nodes.map(({ id, dependsOn }) => [id, dependsOn.filter((parent) => children.has(parent))]));
  return { manifest, nodes, parents, children };
}
