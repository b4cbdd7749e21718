import type { ErrorCode } from '../error-codes.js';
import { type Location, UsageError } from '../errors.js';
import { didYouMean } from '../files/text/suggest.js';
import { repr } from '../jinja/index.js';
import { isTest } from './is-test.js';
import type { Manifest, ProjectNode } from './manifest.js';

/** One call of `ref`, or with `source` set, of `source`. */
export interface Reference {
  readonly name: string;
  readonly source?: string;
  readonly package?: string;
  readonly version?: string;
  readonly location: Location;
}

export type Referable = Pick<ProjectNode, 'kind' | 'name' | 'package' | 'version'> & { readonly sourceName?: string };

/** Finds what `ref` and `source` mean: in the project first, then in the caller's package, then in any. */
export class NodeIndex<Node extends Referable> {
  readonly #byName = new Map<string, Node[]>();
  readonly #project: string;
  readonly #callerFirst: boolean;

  constructor(nodes: Iterable<Node>, { project, flags }: Pick<Manifest, 'project' | 'flags'>) {
    this.#project = project;
    this.#callerFirst = flags?.require_ref_searches_node_package_before_root === true;
    for (const node of nodes) {
      if (isTest(node) || node.kind === 'report' || node.kind === 'transfer') continue;
      this.#byName.set(node.name, [...(this.#byName.get(node.name) ?? []), node]);
    }
  }

  find(reference: Reference, from: string): Node | undefined {
    const found = (this.#byName.get(reference.name) ?? []).filter(
      ({ sourceName, package: packageName, version }) =>
        sourceName === reference.source &&
        (reference.package ?? packageName) === packageName &&
        (reference.version === undefined ? (version?.latest ?? true) : version?.label === reference.version),
    );
    const order = this.#callerFirst && reference.source === undefined ? [from, this.#project] : [this.#project, from];
    const nearest = order.map((name) => found.find((node) => node.package === name)).find(Boolean);
    if (nearest || found.length < 2) return nearest ?? found[0];
    throw new UsageError(
      'ambiguous_ref',
      `${describeReference(reference)} is in the packages ${found.map((node) => node.package).join(' and ')}. Name one, as in ref('${found[0]?.package}', '${reference.name}').`,
      { location: reference.location },
    );
  }

  notFound(reference: Reference): UsageError {
    const { name, source, location } = reference;
    const candidates = [...this.#byName.values()].flat().filter((node) => !node.sourceName === !source);
    const label = (sourceName: string | undefined, table: string): string =>
      sourceName === undefined ? table : `${sourceName}.${table}`;
    const hint = didYouMean(
      label(source, name),
      candidates.map((node) => label(node.sourceName, node.name)),
    );
    const [code, problem, fix]: [ErrorCode, string, string] =
      source === undefined
        ? [
            'unknown_ref',
            'no model, seed or snapshot',
            ' Check the name; for a table that exists already, use source().',
          ]
        : ['unknown_source', 'no declared table', ' List it under sources in a .yml file among the models.'];
    return new UsageError(code, `${describeReference(reference)} names ${problem}.${hint || fix}`, { location });
  }
}

/** The call as a template would write it. */
export function describeReference({
  name,
  source,
  package: packageName,
  version,
}: Omit<Reference, 'location'>): string {
  const names = [source ?? packageName, name].flatMap((part) => (part === undefined ? [] : repr(part)));
  return `${source === undefined ? 'ref' : 'source'}(${names.join(', ')}${version ? `, version=${repr(version)}` : ''})`;
}
