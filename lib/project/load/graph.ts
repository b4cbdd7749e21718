import { describeRelation, type Relation } from '../../database/sql.js';
import { formatLocation, type Location, UsageError } from '../../errors.js';
import { isEphemeral, type NodeFacts } from '../context/node-members.js';
import { parentsFirst } from '../edges.js';
import type { Manifest, ProjectNode, ReportViewNode } from '../manifest.js';
import { describeReference, NodeIndex, type Referable, type Reference } from '../references.js';
import { relationsOfReport } from '../report-relations.js';
import { refuseSecretsInNames } from '../secrets/check-names.js';

const MAX_NAME_BYTES = 63;
const LEDGER_SCHEMA = 'annals';

/** A node that has its name but not yet its parents. */
export interface NamedNode extends NodeFacts, Referable {
  readonly enabled: boolean;
  readonly location: Location;
}

/** Resolves references among the named nodes, and collects the finished ones. */
export class Graph {
  readonly disabled: readonly NamedNode[];
  readonly #enabledIndex: NodeIndex<NamedNode>;
  readonly #disabledIndex: NodeIndex<NamedNode>;
  readonly #nodes = new Map<string, { node: ProjectNode; location: Location }>();
  readonly #views: ReadonlyMap<string, ReportViewNode>;

  /** One of `views` is added once something refers to it. */
  constructor(
    named: readonly NamedNode[],
    views: readonly (readonly [ReportViewNode, Location])[],
    project: Pick<Manifest, 'project' | 'flags'>,
  ) {
    this.#views = new Map(views.map(([view]) => [view.id, view]));
    const namedViews = views.map(([view, location]) => ({ ...view, enabled: true, location }));
    const enabled = named.filter((node) => node.enabled);
    refuseDuplicates(enabled);
    this.disabled = named.filter((node) => !node.enabled);
    this.#enabledIndex = new NodeIndex([...enabled, ...namedViews], project);
    this.#disabledIndex = new NodeIndex(this.disabled, project);
  }

  find(reference: Reference, from: string): NamedNode | undefined {
    const found = this.#enabledIndex.find(reference, from);
    const view = found && this.#views.get(found.id);
    if (view && !this.#nodes.has(view.id)) this.add(view, found.location);
    return found;
  }

  isDisabled(reference: Reference, from: string): boolean {
    return this.#disabledIndex.find(reference, from) !== undefined;
  }

  resolve(reference: Reference, from: string): NamedNode {
    const found = this.find(reference, from);
    if (found) return found;
    throw this.missing(reference, from);
  }

  missing(reference: Reference, from: string): UsageError {
    if (!this.isDisabled(reference, from)) return this.#enabledIndex.notFound(reference);
    return new UsageError(
      'disabled_ref',
      `${describeReference(reference)} is disabled. Enable it, or disable what refers to it.`,
      {
        location: reference.location,
      },
    );
  }

  add(node: ProjectNode, location: Location): void {
    refuseSecretsInNames(node, location);
    this.#nodes.set(node.id, { node, location });
  }

  added(): ProjectNode[] {
    return [...this.#nodes.values()].map(({ node }) => node);
  }

  addParent(id: string, parent: string): void {
    const child = this.#nodes.get(id);
    if (child) child.node = { ...child.node, dependsOn: [...new Set([...child.node.dependsOn, parent])] };
  }

  /** The nodes by id, once they are known to have no cycle and a relation each of their own. */
  finish(): Record<string, ProjectNode> {
    this.#refuseCycles();
    const owners = new Map<string, string>();
    for (const { node, location } of this.#nodes.values()) {
      for (const relation of relationsOf(node)) {
        checkRelation(node, relation, location);
        const key = JSON.stringify([relation.schema, relation.name]);
        const owner = owners.get(key);
        if (owner) {
          throw new UsageError(
            'duplicate_relation',
            `The ${node.kind} ${node.name} and ${owner} would both write ${describeRelation(relation)}. Give one another name, alias or schema.`,
            { location },
          );
        }
        owners.set(key, `the ${node.kind} ${node.name} (${formatLocation(location)})`);
      }
    }
    return Object.fromEntries([...this.#nodes].map(([id, { node }]) => [id, node]));
  }

  #refuseCycles(): void {
    const parentsOf = (id: string): readonly string[] => this.#nodes.get(id)?.node.dependsOn ?? [];
    parentsFirst(this.#nodes.keys(), parentsOf, (cycle) => {
      const steps = cycle.map((id) => this.#nodes.get(id));
      const names = steps
        .map((step) => `${step?.node.kind === 'report' ? 'the report ' : ''}${step?.node.name}`)
        .join(' → ');
      const fix = cycle.length === 2 ? "To read a node's own table, use {{ this }}." : 'Remove one of these refs.';
      throw new UsageError('cycle', `These nodes depend on each other in a cycle: ${names}. ${fix}`, {
        location: steps[0]?.location,
      });
    });
  }
}

function refuseDuplicates(nodes: readonly NamedNode[]): void {
  const seen = new Map<string, NamedNode>();
  for (const node of nodes) {
    const key = node.kind === 'test' || node.kind === 'source' ? node.id : node.id.replace(/^\w+/, 'ref');
    const earlier = seen.get(key);
    if (earlier) {
      throw new UsageError(
        'duplicate_name',
        `The name ${node.name} is also that of the ${earlier.kind} at ${formatLocation(earlier.location)}. Rename one.`,
        { location: node.location },
      );
    }
    seen.set(key, node);
  }
}

function relationsOf(node: ProjectNode): Relation[] {
  const { relation } = node;
  if (node.kind === 'source' || isEphemeral(node) || (node.kind === 'test' && !node.storeFailures)) return [];
  if (node.kind === 'report_view') return [];
  if (node.kind === 'unit_test' || (node.kind === 'transfer' && node.to.kind !== 'project')) return [];
  return node.kind === 'report' ? relationsOfReport(relation) : [relation];
}

function checkRelation(node: ProjectNode, { schema, name }: Relation, location: Location): void {
  if (schema === LEDGER_SCHEMA) {
    throw new UsageError(
      'reserved_schema',
      `The ${node.kind} ${node.name} is in the schema ${LEDGER_SCHEMA}, which is reserved for the ledger. Choose another.`,
      { location },
    );
  }
  const long = [schema, name].find((part) => Buffer.byteLength(part) > MAX_NAME_BYTES);
  if (long) {
    throw new UsageError(
      'name_too_long',
      `${long} has ${Buffer.byteLength(long)} bytes, and PostgreSQL would cut it to ${MAX_NAME_BYTES}. Give the ${node.kind} a shorter ${long === name ? 'name or alias' : 'schema'}.`,
      { location },
    );
  }
}
