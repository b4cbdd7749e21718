import { Option } from 'commander';
import { z } from 'zod';
import { AnnalsError, UsageError } from '../../errors.js';
import { hideSecrets } from '../../files/text/secrets.js';
import { version } from '../../version.js';
import { type CommandSpec, command } from '../command.js';
import { checkConnection } from '../doctor/access.js';
import { type Finding, okFinding } from '../doctor/finding.js';
import { findingsOutput } from '../doctor/findings-output.js';
import type { Invocation } from '../invocation.js';

export const debugCommand: CommandSpec = command({
  usage: 'debug',
  summary: 'Check the profile, the project file and the connection',
  details: `
    It stops at the first check that fails, and then exits with 1. A missing profile is a failure unless --db or
    ANNALS_DB names the database. annals doctor checks much more.`,
  example: 'annals debug --target prod',
  flags: [new Option('--connection', 'report only on the connection')],
  options: z.object({ connection: z.boolean().default(false) }),
  async run(invocation, _args, { connection }) {
    const findings = [okFinding('annals', `${version}, on Node ${process.versions.node}.`)];
    const checks = invocation.stack() ? CHECKS.slice(-1) : CHECKS;
    for (const [subject, check] of checks) {
      findings.push(...(await check(invocation).catch((error: unknown) => failure(invocation, subject, error))));
      // Each check needs those before it.
      if (findings.some(({ status }) => status === 'error')) break;
    }
    const shown = findings.filter(({ subject, status }) => !connection || subject === 'connection' || status !== 'ok');
    const output = findingsOutput(invocation, shown);
    const verdict = output.failed ? '1 check failed.' : 'All checks passed! annals doctor checks more.';
    return { ...output, text: `${output.text}\n${verdict}` };
  },
});

const CHECKS: readonly (readonly [string, (invocation: Invocation) => Promise<Finding[]>])[] = [
  ['project', checkProjectFile],
  ['profile', checkProfile],
  [
    'connection',
    async (invocation) =>
      checkConnection({ project: await invocation.outline(), database: await invocation.database() }),
  ],
];

async function checkProjectFile(invocation: Invocation): Promise<Finding[]> {
  const { name } = await invocation.projectFile();
  return [okFinding('project', `${name}, in ${invocation.root}.`)];
}

async function checkProfile(invocation: Invocation): Promise<Finding[]> {
  const name = invocation.options.profile ?? (await invocation.projectFile()).profile;
  const profile = await invocation.profile();
  if (profile) {
    if (!invocation.namesDatabase()) await profile.connection();
    const schema = profile.schema === undefined ? '' : `, schema ${profile.schema}`;
    return [okFinding('profile', `${name}, target ${profile.name}${schema}.`)];
  }
  if (name === undefined || invocation.namesDatabase()) return [okFinding('profile', 'None is used.')];
  // Other commands would use the embedded database, which is not what a check of the profile is after.
  throw new UsageError(
    'invalid_profile',
    `No profiles.yml has the profile "${name}". Add it in the project's folder or in ~/.dbt, or pass --profiles-dir or --db.`,
  );
}

function failure({ terminal }: Invocation, subject: string, error: unknown): Finding[] {
  if (!(error instanceof AnnalsError)) throw error;
  return [{ status: 'error', subject, message: hideSecrets(error.message, terminal.env), fix: null }];
}
