import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, isAbsolute, relative, resolve, sep } from 'node:path';
import { contractPaths } from '../../contracts/contract-paths.js';
import type { Version } from '../../contracts/diff/diff-contracts.js';
import { type ContractFile, readContractFile, refuseErrors } from '../../contracts/read/read-file.js';
import {
  isInside,
  readContractFolder,
  textsInside,
  textsOf,
  withoutReferredFiles,
} from '../../contracts/read/read-folder.js';
import { messageOf, systemErrorCode, UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { ProjectFiles } from '../../project/load/files.js';
import type { Manifest } from '../../project/manifest.js';
import type { Invocation } from '../invocation.js';

/** The contracts that are named, each by its file, its folder or its id, or else all of the project's. */
export function contractFiles({ root, terminal }: Invocation, names: readonly string[]): ContractFile[] {
  const project = new ProjectFiles(root);
  if (names.length === 0) {
    const all = readContractFolder(project);
    if (all.length > 0) return all;
    throw new UsageError(
      'no_contracts',
      `${root} has no contracts/*.yaml. Draft one with annals contract generate TABLE.`,
    );
  }
  return names.flatMap((name) => {
    const file = name.replaceAll(sep, '/');
    const places = [new ProjectFiles(terminal.cwd), project];
    const holder = places.find((files) => files.isFile(file));
    if (holder) return readNamedFile(file, holder, project);
    const all = readContractFolder(project);
    const found = all.find(({ contract, claimedId }) => (contract?.id ?? claimedId) === name);
    if (found) return found;
    for (const files of places) {
      const within = contractPaths(
        files,
        isAbsolute(name) ? relative(files.root, name).replaceAll(sep, '/') : file,
      ).map((path) => readNamedFile(path, files, project));
      if (within.length > 0) return withoutReferredFiles(within).filter(({ soda }) => !soda);
    }
    const known = all.flatMap(({ contract }) => (contract ? [contract.id, contract.file] : []));
    throw new UsageError(
      'unknown_contract',
      `${name} is no file, no folder of contracts and no contract's id.${didYouMean(name, known)}`,
    );
  });
}

/** Its `$ref`s stay inside the project, or for a file elsewhere inside the working folder, or else inside its own. */
function readNamedFile(file: string, holder: ProjectFiles, project: ProjectFiles): ContractFile {
  const absolute = resolve(holder.root, file);
  const root = [project.root, holder.root].find((folder) => isInside(folder, absolute)) ?? dirname(absolute);
  const path = relative(root, absolute).replaceAll(sep, '/');
  return readContractFile(file, textsOf(holder), { path, source: textsInside(new ProjectFiles(root)) });
}

/** @throws UsageError for a file with errors, and for one that holds no contract */
export function versionOf({ file, findings, contract, document }: ContractFile): Version {
  refuseErrors(findings);
  if (contract && document) return { contract, document };
  throw new UsageError('invalid_contract', 'This is a Soda file. Add it to a contract with --soda.', {
    location: { file },
  });
}

/** Contracts can be used without a project. */
export async function manifestIfAny(invocation: Invocation): Promise<Manifest | undefined> {
  return invocation.options.stack !== undefined || new ProjectFiles(invocation.root).isFile('dbt_project.yml')
    ? (await invocation.project()).manifest
    : undefined;
}

export function writeOutput({ terminal }: Invocation, file: string, text: string, flag: 'w' | 'wx'): void {
  const path = resolve(terminal.cwd, file);
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text, { flag });
  } catch (cause) {
    const exists = systemErrorCode(cause) === 'EEXIST';
    const message = exists
      ? 'The file exists. Remove it, or name another.'
      : `It cannot be written: ${messageOf(cause)}.`;
    throw new UsageError('unwritable_file', message, { location: { file }, cause });
  }
}
