/**
 * Picks a manifest's nodes by dbt's selection syntax. `methods.ts` has the criteria, such as `tag:`.
 */
import { didYouMean } from '../../files/text/suggest.js';
import { own } from '../data.js';
import { type Edges, edgesOf, reach } from '../edges.js';
import type { Manifest, ProjectNode } from '../manifest.js';
import { unbuiltNodes } from '../unbuilt-nodes.js';
import { invalidSelection, methodNamed } from './methods.js';
import { type IndirectSelection, parseSelector, type Selector } from './selector.js';

export interface SelectionRequest {
  /** Empty: every node, or the default selector's. */
  readonly select: readonly string[];
  readonly exclude: readonly string[];
  /** Default: the project's, else `eager`. */
  readonly indirectSelection?: IndirectSelection | undefined;
  /** Kinds of node to keep, and to leave out. Unlike `resource_type:`, they do not move the nodes' tests. */
  readonly resourceTypes?: readonly string[] | undefined;
  readonly excludeResourceTypes?: readonly string[] | undefined;
}

interface Selection {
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

interface Search {
  readonly graph: Graph;
  readonly warnings: Set<string>;
  readonly indirect: IndirectSelection;
  /** The named selectors that are being evaluated. */
  readonly within: readonly string[];
}

interface Found {
  readonly ids: Set<string>;
  /** Tests of those nodes, which join them if another part of the selection brings their other parents. */
  readonly candidates: Set<string>;
}

/** The values of `--resource-type` that stand for all kinds. */
const EVERY_KIND = ['all', 'default'];

const TESTS = ['test', 'unit_test'];

const CRITERION = /^(?<at>@)?(?:(?<up>\d*)\+)?(?:(?<method>[\w.]+):)?(?<value>.*?)(?:\+(?<down>\d*))?$/;

/** dbt's `--select` and `--exclude`: spaces unite, commas intersect, and tests follow their parents. */
export function selectNodes(manifest: Manifest, request: SelectionRequest): Selection {
  const graph = graphOf(manifest);
  const warnings = new Set<string>();
  const indirect = request.indirectSelection ?? manifest.indirectSelection ?? 'eager';
  const search: Search = { graph, warnings, indirect, within: [] };
  const [select, exclude] = [parseSelector(request.select), parseSelector(request.exclude)];
  const byDefault = exclude.union.length === 0 && manifest.defaultSelector;
  const include = select.union.length > 0 ? select : byDefault && { criterion: `selector:${byDefault}` };
  const ids = include ? evaluate(include, search).ids : new Set(graph.parents.keys());
  for (const id of evaluate(exclude, { ...search, indirect: 'eager' }).ids) ids.delete(id);
  const wanted = request.resourceTypes?.some((kind) => EVERY_KIND.includes(kind)) ? [] : (request.resourceTypes ?? []);
  const unwanted = (request.excludeResourceTypes ?? []).filter((kind) => kind !== 'default');
  for (const node of graph.nodes) {
    if ((wanted.length > 0 && !isOfKinds(node, wanted, manifest)) || isOfKinds(node, unwanted, manifest))
      ids.delete(node.id);
  }
  return { ids, warnings: [...warnings] };
}

function graphOf(manifest: Manifest): Graph {
  // The cast is safe, since a criterion checks a node's kind before it reads a key of that kind.
  const unbuilt = unbuiltNodes(manifest) as ProjectNode[];
  const nodes = [...Object.values(manifest.nodes), ...unbuilt];
  const whole =
    unbuilt.length > 0 ? { ...manifest, nodes: Object.fromEntries(nodes.map((node) => [node.id, node])) } : manifest;
  return { manifest, nodes, ...edgesOf(whole) };
}

/** A report goes with its model. */
function isOfKinds(node: ProjectNode, kinds: readonly string[], manifest: Manifest): boolean {
  const method = methodNamed('resource_type', 'resource_type');
  const matched = kinds.filter((kind) => method.matches(node, kind, manifest));
  return matched.length > 0 || (kinds.includes('model') && (node.kind === 'report' || node.kind === 'approvals'));
}

function evaluate(selector: Selector, search: Search): Found {
  if ('criterion' in selector)
    return pick(selector.criterion, { ...search, indirect: selector.indirect ?? search.indirect });
  if ('include' in selector) {
    const found = evaluate(selector.include, search);
    for (const id of evaluate(selector.exclude, { ...search, indirect: 'eager' }).ids) {
      found.ids.delete(id);
      found.candidates.delete(id);
    }
    return found;
  }
  const parts = ('union' in selector ? selector.union : selector.intersection).map((part) => evaluate(part, search));
  const combine = (sets: readonly Set<string>[]): Set<string> =>
    new Set(sets.flatMap((set) => [...set]).filter((id) => 'union' in selector || sets.every((set) => set.has(id))));
  const ids = combine(parts.map((part) => part.ids));
  // So that `tag:daily,resource_type:model` brings its reports like a plain name.
  if ('intersection' in selector && parts.length > 1) addReports(ids, search.graph);
  return withTests(ids, combine(parts.map((part) => new Set([...part.ids, ...part.candidates]))), search);
}

/** Adds the candidates whose parents are there: selected, or under `buildable` also upstream of what is. */
function withTests(ids: Set<string>, candidates: Set<string>, { graph, indirect }: Search): Found {
  if (indirect === 'empty') return { ids, candidates: new Set() };
  const present = indirect === 'buildable' ? reach(ids, graph.parents) : ids;
  for (const id of candidates) {
    const parents = graph.parents.get(id) ?? [];
    const isTest = TESTS.includes(graph.manifest.nodes[id]?.kind ?? '') && parents.length > 0;
    if (isTest && parents.every((parent) => present.has(parent))) ids.add(id);
  }
  return { ids, candidates };
}

function addReports(ids: Set<string>, graph: Graph): void {
  for (const id of ids) for (const child of childrenOfKind(id, ['report', 'approvals'], graph)) ids.add(child);
}

function childrenOfKind(id: string, kinds: readonly string[], { children, manifest }: Graph): string[] {
  return (children.get(id) ?? []).filter((child) => kinds.includes(manifest.nodes[child]?.kind ?? ''));
}

function named(name: string, search: Search): Found {
  const { selectors = {} } = search.graph.manifest;
  const selector = own(selectors, name);
  if (!selector)
    throw invalidSelection(`selectors.yml has no selector ${name}.${didYouMean(name, Object.keys(selectors))}`);
  if (search.within.includes(name)) throw invalidSelection(`The selector ${name} refers to itself.`);
  return evaluate(selector, { ...search, within: [...search.within, name] });
}

function pick(criterion: string, search: Search): Found {
  const { graph, indirect } = search;
  const { at, up, method, value, down } = CRITERION.exec(criterion)?.groups ?? {};
  if (!value) {
    throw invalidSelection(
      `${criterion ? `"${criterion}"` : 'The selection'} has an empty part. Write a name after each operator, and no space beside a comma.`,
    );
  }
  if (at && down !== undefined) throw invalidSelection(`"${criterion}" has both "@" and a trailing "+". Keep one.`);
  const matched = method === 'selector' ? [...named(value, search).ids] : match(criterion, method, value, search);
  const ids = new Set([
    ...matched,
    ...(at ? reach(reach(matched, graph.children), graph.parents) : []),
    ...(up === undefined ? [] : reach(matched, graph.parents, depthOf(up))),
    ...(down === undefined ? [] : reach(matched, graph.children, depthOf(down))),
  ]);
  // A selector has chosen its own tests.
  if (method === 'selector' && ids.size === matched.length) return { ids, candidates: new Set() };
  // The tests of a report are those of its views.
  for (const id of ids) for (const view of childrenOfKind(id, ['report_view'], graph)) ids.add(view);
  const tests = new Set([...ids].flatMap((id) => childrenOfKind(id, TESTS, graph)));
  addReports(ids, graph);
  return withTests(indirect === 'eager' ? new Set([...ids, ...tests]) : ids, tests, search);
}

function match(
  criterion: string,
  methodName: string | undefined,
  value: string,
  { graph, warnings }: Search,
): string[] {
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
  return matched;
}

function defaultMethod(value: string): string {
  if (/[/\\]/.test(value)) return 'path';
  return /\.(?:sql|py|csv|csv\.gz|xlsx)$/i.test(value) ? 'file' : 'fqn';
}

/** The number beside a `+`. Without one, there is no limit. */
function depthOf(digits: string): number | undefined {
  return digits === '' ? undefined : Number(digits);
}
