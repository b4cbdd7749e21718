import { posix } from 'node:path';
import { describeRelation } from '../../database/sql.js';
import { formatLocation, UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { isEphemeral } from '../../project/context/node-members.js';
import type { Contract, Rule } from '../../project/contract.js';
import type { ProjectFiles } from '../../project/load/files.js';
import type { Manifest, ProjectNode } from '../../project/manifest.js';
import { transfersOf } from '../../project/transfer.js';
import { contractPaths } from '../contract-paths.js';
import { type ContractFile, type Finding, readContractFile, refuseErrors, type TextSource } from './read-file.js';

const GATED_KINDS = ['source', 'seed', 'model', 'snapshot'];

export function textsOf(files: ProjectFiles): TextSource {
  return (file) => (files.isFile(file) ? files.text(file) : undefined);
}

/** The files of `contracts/`, with an error on the second of two that go by one id or name. */
export function readContractFolder(files: ProjectFiles): ContractFile[] {
  const taken = new Map<string, string>();
  return contractPaths(files).map((file) => {
    const read = readContractFile(file, textsOf(files));
    const label = read.contract ? `id ${read.contract.id}` : read.soda && `name ${posix.parse(file).name}`;
    const earlier = label && taken.get(label);
    if (label && !earlier) taken.set(label, file);
    if (!earlier) return read;
    const clash: Finding = {
      severity: 'error',
      file,
      path: '/id',
      message: `${earlier} has the ${label} too. Change one.`,
    };
    return { file, findings: [...read.findings, clash] };
  });
}

export function withContracts(manifest: Manifest, files: ProjectFiles): Manifest {
  const read = readContractFolder(files);
  const findings = read.flatMap((file) => file.findings);
  refuseErrors(findings);
  const contracts = read.flatMap(({ contract }) => (contract ? bindContract(contract, manifest) : []));
  const warnings = findings.filter(({ severity }) => severity === 'warning');
  return {
    ...manifest,
    contracts: Object.fromEntries(contracts.map((contract) => [contract.id, contract])),
    sodaFiles: Object.fromEntries(read.flatMap(({ file, soda }) => (soda ? [[posix.parse(file).name, soda]] : []))),
    notices: [
      ...manifest.notices,
      ...warnings.map((warning) => `${formatLocation(warning)}: ${warning.message}`),
      ...contracts.flatMap((contract) => unmatchedObjectNotices(contract, manifest)),
    ],
  };
}

/** The contract with the nodes that its objects, and the parents of its relationships, name. */
export function bindContract(contract: Contract, manifest: Pick<Manifest, 'nodes'>): Contract {
  const nodeOf = (table: string): { node?: string } => {
    const node = nodeNamed(table, manifest, contract.file);
    return node ? { node: node.id } : {};
  };
  const bindRule = (rule: Rule): Rule => {
    const { check } = rule;
    if (check.kind !== 'reference') return rule;
    return { ...rule, check: { ...check, parent: { ...check.parent, ...nodeOf(check.parent.table) } } };
  };
  const objects = contract.objects.map((object) => ({
    ...object,
    ...nodeOf(object.table),
    rules: object.rules.map(bindRule),
  }));
  return { ...contract, objects };
}

/** By its name or its table's, either of which may follow its schema. */
export function nodeNamed(table: string, { nodes }: Pick<Manifest, 'nodes'>, file?: string): ProjectNode | undefined {
  const named = Object.values(nodes).filter((node) => GATED_KINDS.includes(node.kind) && namesOf(node).includes(table));
  const stored = named.filter((node) => !isEphemeral(node));
  const relations = [...new Set(stored.map(({ relation }) => describeRelation(relation)))];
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

/** A misspelt name would otherwise leave a table unchecked, with no warning. */
function unmatchedObjectNotices({ id, file, objects }: Contract, manifest: Manifest): string[] {
  if (transfersOf(manifest).some(({ contract }) => contract === id)) return [];
  const names = Object.values(manifest.nodes).flatMap(({ kind, name }) => (GATED_KINDS.includes(kind) ? name : []));
  return objects
    .filter(({ node }) => node === undefined)
    .map(
      ({ table }) =>
        `${file}: ${table} is no source, seed, model or snapshot, so it gates nothing.${didYouMean(table, names)}`,
    );
}
