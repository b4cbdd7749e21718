import { relative, resolve, sep } from 'node:path';
import { CONTRACTS_FOLDER } from '../../contracts/contract-paths.js';
import { match } from '../../contracts/diff/change.js';
import { type ContractDiff, diffContracts, diffSodaFiles, type Version } from '../../contracts/diff/diff-contracts.js';
import { filesAt } from '../../contracts/diff/git-texts.js';
import { bindContract } from '../../contracts/read/bind-nodes.js';
import { type ContractFile, readContractFile } from '../../contracts/read/read-file.js';
import { readContractFolder, withoutReferredFiles } from '../../contracts/read/read-folder.js';
import { UsageError } from '../../errors.js';
import type { Contract, SodaFile } from '../../project/contract.js';
import { isTest } from '../../project/is-test.js';
import { ProjectFiles } from '../../project/load/files.js';
import type { Manifest } from '../../project/manifest.js';
import { transfersOf } from '../../project/transfer.js';
import type { Invocation } from '../invocation.js';
import type { ContractAction } from './action.js';
import { formatDiffs, markdownOf } from './diff-output.js';
import { contractFiles, manifestIfAny, versionOf } from './inputs.js';

type Pair = readonly [before: Version | undefined, after: Version | undefined];

interface Comparison {
  readonly pairs: readonly Pair[];
  readonly sodaDiffs: readonly ContractDiff[];
}

export const diff: ContractAction = async (invocation, names, { against, markdown }) => {
  const named = against === undefined && names.length === 2 ? contractFiles(invocation, names) : [];
  if (against === undefined && named.length !== 2) {
    throw new UsageError(
      'bad_usage',
      'Write: annals contract diff OLD-FILE NEW-FILE, or annals contract diff --against GIT-REF',
    );
  }
  const { pairs, sodaDiffs } = against === undefined ? compareFiles(named) : compareWithRef(invocation, against, names);
  const changed = pairs
    .map((pair) => ({ pair, found: diffContracts(...pair) }))
    .filter(({ found }) => found.changes.length > 0);

  const contracts = [];
  for (const { pair, found } of changed) {
    contracts.push({
      ...found,
      dependants: await dependantsIfKnown(
        invocation,
        pair.flatMap((side) => side?.contract ?? []),
      ),
    });
  }
  for (const found of sodaDiffs) if (found.changes.length > 0) contracts.push({ ...found, dependants: [] });
  const failed = contracts.some(({ allowed }) => !allowed);
  const comment = markdown ? markdownOf(contracts) : undefined;
  return {
    json: { status: failed ? 'fail' : 'pass', contracts, markdown: comment },
    text: comment ?? formatDiffs(contracts, invocation.paint),
    failed,
  };
};

function compareFiles(files: readonly ContractFile[]): Comparison {
  const [oldSoda, soda] = files.map((file) => file.soda);
  if (oldSoda && soda) return { pairs: [], sodaDiffs: [diffSodaFiles(oldSoda, soda)] };
  const [old, current] = files.map(versionOf);
  return { pairs: [[old, current]], sodaDiffs: [] };
}

function compareWithRef(invocation: Invocation, ref: string, names: readonly string[]): Comparison {
  const { root, terminal } = invocation;
  const project = new ProjectFiles(root);
  const files = names.length > 0 ? contractFiles(invocation, names) : readContractFolder(project);
  const current = files.filter(({ soda }) => !soda).map(versionOf);
  const pathOf = ({ contract: { file } }: Version): string =>
    project.isFile(file) && resolve(file) !== file
      ? file
      : relative(root, resolve(terminal.cwd, file)).replaceAll(sep, '/');

  const atRef = filesAt(root, ref, [CONTRACTS_FOLDER, ...current.map(pathOf)]);
  const oldFiles = withoutReferredFiles(atRef.files.map((file) => readContractFile(file, atRef.source)));
  const old = oldFiles.flatMap(({ file, contract, document, soda }) => {
    if (!contract && !soda) invocation.warn(`${file} was no valid contract at ${ref}, so it is not compared.`);
    return contract && document ? { contract, document } : [];
  });
  const { pairs, removed, added } = match(old, current, [({ contract }) => contract.id, pathOf]);
  const folders = names.map((name) => `${relative(root, resolve(terminal.cwd, name)).replaceAll(sep, '/')}/`);
  const isAsked = ({ contract: { file } }: Version): boolean =>
    names.length === 0 || folders.some((folder) => folder === '/' || file.startsWith(folder));
  const sodaPaths = [...files, ...(names.length > 0 ? [] : oldFiles)].flatMap(({ soda, path }) => (soda ? [path] : []));
  const sodaAt = (all: readonly ContractFile[], wanted: string | undefined): SodaFile | undefined =>
    all.find(({ path }) => path === wanted)?.soda;
  return {
    pairs: [
      ...pairs,
      ...added.map((after): Pair => [undefined, after]),
      ...removed.filter(isAsked).map((before): Pair => [before, undefined]),
    ],
    sodaDiffs: [...new Set(sodaPaths)].map((path) => diffSodaFiles(sodaAt(oldFiles, path), sodaAt(files, path))),
  };
}

/** The verdict needs no project, so one that cannot be read here, as in a CI without its variables, only warns. */
async function dependantsIfKnown(invocation: Invocation, versions: readonly Contract[]): Promise<string[]> {
  try {
    const manifest = await manifestIfAny(invocation);
    return manifest ? dependantsOf(manifest, versions) : [];
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    invocation.warn(`The dependent nodes are not listed. ${error.message}`);
    return [];
  }
}

function dependantsOf(manifest: Manifest, versions: readonly Contract[]): string[] {
  const gated = versions.flatMap((version) =>
    bindContract(version, manifest).objects.flatMap(({ node }) => node ?? []),
  );
  const transfers = transfersOf(manifest).filter(({ contract }) => versions.some(({ id }) => id === contract));
  const nodes = Object.values(manifest.nodes).filter((node) => !isTest(node));
  const reached = new Set([...gated, ...transfers.map(({ id }) => id)]);
  for (const id of reached) for (const node of nodes) if (node.dependsOn.includes(id)) reached.add(node.id);
  return nodes.filter(({ id }) => reached.has(id) && !gated.includes(id)).map(({ kind, name }) => `${kind} ${name}`);
}
