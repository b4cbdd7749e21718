import { describeRelation } from '../../database/sql.js';
import { UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { isEphemeral } from '../../project/context/node-members.js';
import type { Contract, ContractObject, Rule } from '../../project/contract.js';
import type { Manifest, ProjectNode } from '../../project/manifest.js';
import { transfersOf } from '../../project/transfer.js';

const GATED_KINDS = ['source', 'seed', 'model', 'snapshot'];

/** The contract with the nodes that its objects, and the parents of its relationships, name. */
export function bindContract(contract: Contract, manifest: Pick<Manifest, 'nodes'>): Contract {
  const nodeOf = (table: string): { node?: string } => {
    const node = nodeNamed(table, manifest, contract.file);
    return node ? { node: node.id } : {};
  };
  const bindRule = (rule: Rule): Rule => {
    const { check } = rule;
    if (!('parent' in check)) return rule;
    return { ...rule, check: { ...check, parent: { ...check.parent, ...nodeOf(check.parent.table) } } };
  };
  const objects = contract.objects.map((object) => ({
    ...object,
    ...nodeOf(object.table),
    rules: object.rules.map(bindRule),
  }));
  return { ...contract, objects };
}

/** By its name or its table's, either of which may follow its schema. Letter case only decides between two nodes. */
export function nodeNamed(table: string, manifest: Pick<Manifest, 'nodes'>, file?: string): ProjectNode | undefined {
  const nodes = gatedNodes(manifest);
  const exact = nodes.filter((node) => namesOf(node).includes(table));
  const named =
    exact.length > 0
      ? exact
      : nodes.filter((node) => namesOf(node).some((name) => name.toLowerCase() === table.toLowerCase()));
  const stored = named.filter((node) => !isEphemeral(node));
  const relations = relationsOf(stored);
  const location = file === undefined ? undefined : { file };
  if (relations.length > 1) {
    const fix = `Write ${file ? 'physicalName with' : 'it with'} the schema, such as ${relations[0]}.`;
    throw new UsageError('ambiguous_table', `${table} may be ${relations.join(' or ')}. ${fix}`, { location });
  }
  if (named.length > 0 && stored.length === 0) {
    throw new UsageError('invalid_contract', `${table} is ephemeral, and has no rows to check. Make it a view.`, {
      location,
    });
  }
  return stored.find(({ kind }) => kind !== 'source') ?? stored[0];
}

/**
 * A notice for each object of a bound contract that gates nothing and that no transfer may use.
 * @throws UsageError `invalid_contract` for one that nearly names a node, which would leave that node unchecked
 */
export function unboundObjectNotices({ id, file, objects }: Contract, manifest: Manifest): string[] {
  const transfers = transfersOf(manifest).filter(({ contract }) => contract === id);
  const transferredNames = transfers.flatMap(({ object, from, to }) =>
    object === undefined
      ? [from, to].flatMap((end) => [end.label, 'relation' in end ? end.relation.name : ''])
      : object,
  );
  const isTransferred = ({ name, table }: ContractObject): boolean =>
    (transfers.length > 0 && objects.length === 1) || [name, table].some((own) => transferredNames.includes(own));
  // A name that is like another of the same contract, as `orders_eu` is like `orders_us`, is no misspelling of it.
  const ungated = gatedNodes(manifest).filter(({ id }) => !objects.some(({ node }) => node === id));

  return objects
    .filter((object) => object.node === undefined && !isTransferred(object))
    .flatMap((object) => {
      const fact = `${object.table} is no source, seed, model or snapshot, so it gates nothing.`;
      const hint = nearestNodeHint(object, ungated);
      if (!hint) return transfers.length > 0 ? [] : `${file}: ${fact}`;
      throw new UsageError('invalid_contract', `${fact}${hint} If it is another table, declare it as a source.`, {
        location: { file },
      });
    });
}

function nearestNodeHint({ name, table }: ContractObject, nodes: readonly ProjectNode[]): string {
  const [bare = '', schema] = table.split('.').reverse();
  const called = (wanted: string): ProjectNode[] =>
    nodes.filter((node) => [node.name, node.relation.name].some((own) => lettersOf(own) === lettersOf(wanted)));
  const namesakes = called(bare);
  if (schema !== undefined && relationsOf(namesakes).length > 1) {
    // The schema may be one of another target, and the name cannot do without it.
    const meant = namesakes.find(({ kind, relation }) => kind === 'source' && didYouMean(schema, [relation.schema]));
    return meant ? ` Did you mean ${describeRelation(meant.relation)}?` : '';
  }
  const [node] = [...namesakes, ...called(name)];
  if (node) return ` Did you mean ${node.name}?`;
  return didYouMean(
    bare,
    nodes.flatMap((candidate) => [candidate.name, candidate.relation.name]),
  );
}

function lettersOf(name: string): string {
  return name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');
}

function gatedNodes({ nodes }: Pick<Manifest, 'nodes'>): ProjectNode[] {
  return Object.values(nodes).filter(({ kind }) => GATED_KINDS.includes(kind));
}

function relationsOf(nodes: readonly ProjectNode[]): string[] {
  return [...new Set(nodes.map(({ relation }) => describeRelation(relation)))];
}

function namesOf(node: ProjectNode): string[] {
  const { name, relation } = node;
  const own = node.version && !node.version.latest ? [] : [name, `${relation.schema}.${name}`];
  return [
    ...own,
    relation.name,
    describeRelation(relation),
    ...(node.kind === 'source' ? [`${node.sourceName}.${name}`] : []),
  ];
}
