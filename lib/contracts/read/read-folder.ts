import { realpathSync } from 'node:fs';
import { isAbsolute, posix, relative, resolve, sep } from 'node:path';
import { formatLocation, UsageError } from '../../errors.js';
import type { ProjectFiles } from '../../project/load/files.js';
import type { Manifest } from '../../project/manifest.js';
import { contractPaths } from '../contract-paths.js';
import { bindContract, unboundObjectNotices } from './bind-nodes.js';
import { type ContractFile, type Finding, readContractFile, refuseErrors } from './read-file.js';
import type { TextSource } from './referred-files.js';

export function textsOf(files: ProjectFiles): TextSource {
  return (file) => (files.isFile(file) ? files.text(file) : undefined);
}

/** For what a `$ref` names, which no link may take out of the folder. */
export function textsInside(files: ProjectFiles): TextSource {
  return (file) => {
    if (!files.isFile(file)) return undefined;
    if (isInside(realpathSync(files.root), realpathSync(resolve(files.root, file)))) return files.text(file);
    throw new UsageError('invalid_contract', 'It is a link that leads out of the project. Copy the file in.');
  };
}

export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return !isAbsolute(way) && way.split(sep)[0] !== '..';
}

/** Less the files that only hold what a `$ref` of another names. */
export function withoutReferredFiles(files: readonly ContractFile[]): ContractFile[] {
  const referred = new Set(files.flatMap(({ referredFiles = [] }) => referredFiles));
  const isNameShared = (file: string): boolean =>
    files.some((other) => other.soda && other.file !== file && posix.parse(other.file).name === posix.parse(file).name);
  return files.filter(
    ({ file, path = file, soda, declaresRules }) => !referred.has(path) || (soda ? !isNameShared(file) : declaresRules),
  );
}

/** The files of `contracts/`, with an error on the second of two that go by one id or name. */
export function readContractFolder(files: ProjectFiles): ContractFile[] {
  const taken = new Map<string, string>();
  const all = contractPaths(files).map((path) =>
    readContractFile(path, textsOf(files), { path, source: textsInside(files) }),
  );
  return withoutReferredFiles(all).map((read) => {
    const { file } = read;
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
  const warnings = findings.filter(({ severity }) => severity === 'warning' || severity === 'uncheckable');
  return {
    ...manifest,
    contracts: Object.fromEntries(contracts.map((contract) => [contract.id, contract])),
    sodaFiles: Object.fromEntries(read.flatMap(({ file, soda }) => (soda ? [[posix.parse(file).name, soda]] : []))),
    notices: [
      ...manifest.notices,
      ...warnings.map((warning) => `${formatLocation(warning)}: ${warning.message}`),
      ...contracts.flatMap((contract) => unboundObjectNotices(contract, manifest)),
    ],
  };
}
