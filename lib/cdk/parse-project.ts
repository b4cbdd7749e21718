// A script. Constructs are synchronous and the parse is not, so synth runs it as a child process.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { readProject } from '../contracts/read-project.js';
import { AnnalsError, UsageError } from '../errors.js';
import { readAnnalsFile } from '../project/load/annals-file.js';
import { ProjectFiles } from '../project/load/files.js';
import { checkJobs } from '../project/load/jobs.js';
import type { LoadOptions } from '../project/load-project.js';
import type { Manifest } from '../project/manifest.js';
import { readOutline } from '../project/outline.js';
import { dataFiles } from '../project/parse-manifest.js';
import { transfersOf } from '../project/transfer.js';
import { checkProjectWarnings } from '../project/warnings.js';
import { contractedObjectOf } from '../transfers/contracted-object.js';
import { jobFaults } from './checks/jobs.js';
import type { ParseAnswer, ParseRequest } from './read-project.js';

async function parse({ root, vars, target }: ParseRequest): Promise<ParseAnswer> {
  try {
    const manifest = asLasting(await readManifest(root, { vars, target, secretsSetLater: true }));
    if (target.schema !== undefined && target.schema !== manifest.target.schema) {
      throw new UsageError(
        'bad_props',
        `annals.yml sets the schema ${manifest.target.schema}, and targetSchema is ${target.schema}. Keep one of them.`,
      );
    }
    const faults = jobFaults(manifest).map(({ name, fault }) => `annals.yml: job ${name}: ${fault}`);
    if (faults.length > 0) throw new UsageError('bad_job', faults.join('\n'));
    for (const transfer of transfersOf(manifest)) contractedObjectOf(manifest, transfer);
    refuseUnnamedTarget(manifest);
    const files = dataFiles(manifest).filter((file) => existsSync(join(root, file)));
    const notices = checkProjectWarnings(manifest);
    return {
      manifest: { ...manifest, notices },
      files,
      notify: readAnnalsFile(new ProjectFiles(root)).settings.notify.filter((item) => typeof item === 'string'),
    };
  } catch (error) {
    if (!(error instanceof AnnalsError)) throw error;
    return { error: { code: error.code, message: error.message } };
  }
}

/** A deployment that only records what dbt built has no use for the models, so they need not parse. */
async function readManifest(root: string, options: LoadOptions): Promise<Manifest> {
  const annals = readAnnalsFile(new ProjectFiles(root));
  const commands = Object.values(annals.settings.jobs).map(({ command }) => command);
  const onlyRecords =
    commands.includes('record') &&
    commands.every((command) => command === 'record' || command === 'verify') &&
    Object.keys(annals.settings.transfers).length === 0;
  if (!onlyRecords) return (await readProject(root, options)).manifest;
  const { manifest } = await readOutline(root, options);
  checkJobs(manifest, annals, []);
  return manifest;
}

function asLasting(manifest: Manifest): Manifest {
  const { isDisposable, ...target } = manifest.target;
  if (!isDisposable) return manifest;
  const notice = `The target ${target.name} is listed under disposable, but a deployment keeps and archives its history.`;
  return { ...manifest, target: { ...target, isOneOfSeveral: true }, notices: [...manifest.notices, notice] };
}

/** A deployment that forgot its target's name would skip these transfers every night. */
function refuseUnnamedTarget(manifest: Manifest): void {
  if (manifest.target.name !== 'default') return;
  const skipped = transfersOf(manifest).find(({ targets }) => targets?.includes('default') === false);
  if (!skipped) return;
  throw new UsageError(
    'bad_props',
    `The transfer ${skipped.name} runs only for ${skipped.targets?.join(', ')}. Set targetName to say which target this deployment is.`,
  );
}

const request: ParseRequest = JSON.parse(await text(process.stdin));
writeFileSync(request.answerFile, JSON.stringify(await parse(request)));
