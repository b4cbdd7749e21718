import { appendFileSync, existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { Option } from 'commander';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import { decodeText } from '../../files/text/decode.js';
import { parseYaml } from '../../files/yaml/yaml.js';
import { command } from '../command.js';
import { withDatabaseAdvice } from '../database-advice.js';
import { chooseSnapshotSettings } from '../init/choose-settings.js';
import { plainName, type SnapshotFile, snapshotFiles } from '../init/snapshot-files.js';
import { annalsFiles, dbtFiles, type Files, IGNORED, sampleFiles } from '../init/starter.js';
import type { Invocation } from '../invocation.js';
import { markServerUsed } from '../server-marker.js';
import { printable } from '../terminal.js';

const PROJECT_FILE = 'dbt_project.yml';
/** dbt and annals keep these names for their own macros. */
const RESERVED_NAMES = ['annals', 'dbt'];

const pathsSchema = z.object({ 'snapshot-paths': z.array(z.string()).optional() });

export const initCommand = command({
  usage: 'init [dir]',
  summary: 'Start a project, or add to a dbt project what it lacks',
  details: `
    It writes into DIR, or else into the current folder, and never overwrites a file. It adds annals.yml with a
    nightly job, annals.schema.json for editors, a CDK app, and lines in .gitignore. After an upgrade of annals,
    delete annals.schema.json and run init again.

    In a folder without a project, it also writes dbt_project.yml, a macro that names schemas, and a sample seed,
    snapshot, model and report.

    With --tables, it writes a source and a snapshot for each table in place of the sample, and does not store the
    database's URL. The key is the first that exists of: the primary key, a unique index on required columns, an id
    column with unique values, and a unique index without NULLs. The strategy is timestamp if a column such as
    updated_at is never NULL, and check otherwise.`,
  example: 'annals init history --db postgres://me@localhost/shop --tables app.orders app.customers',
  flags: [
    new Option(
      '--tables <names...>',
      "write a snapshot for each of these tables; 'app.*' is every table of that schema that has a key",
    ),
  ],
  options: z.object({ tables: z.array(z.string()).default([]) }),
  async run(given, [folder], { tables }) {
    const { project, projectDir } = given.options;
    const invocation = given.in(folder ?? project ?? projectDir ?? '.');
    try {
      const { root } = invocation;
      if (existsSync(root) && !statSync(root).isDirectory()) {
        throw new UsageError('bad_usage', `${root} is a file. Name a folder for the project.`);
      }
      const names = tables.flatMap((list) => list.split(',')).filter(Boolean);
      const isNew = !existsSync(join(root, PROJECT_FILE));
      const asksForTables = names.length > 0 || (isNew && (given.options.db ?? given.options.stack) !== undefined);
      const isSample = isNew && !asksForTables;
      const snapshots = asksForTables ? await snapshotsOf(invocation, names, isNew) : [];
      const written = writeMissing(root, {
        ...basicFiles(root, isNew),
        ...(isSample ? sampleFiles() : Object.fromEntries(snapshots.map(({ file, content }) => [file, content]))),
      });
      if (isNew && asksForTables && (await invocation.database()).driver === 'pg') markServerUsed(root);
      const lines = written.map((file) => {
        const choice = snapshots.find((snapshot) => snapshot.file === file)?.summary;
        return printable(`wrote ${file}${choice ? `: ${choice}` : ''}`);
      });
      return {
        json: { project: root, written },
        text: [
          lines.join('\n') || 'The project lacks nothing.',
          '',
          ...nextSteps(invocation, isSample, !isNew && !asksForTables),
        ].join('\n'),
      };
    } finally {
      await invocation.close();
    }
  },
});

function basicFiles(root: string, isNew: boolean): Files {
  const name = plainName(basename(root));
  const files = { ...(isNew ? dbtFiles(RESERVED_NAMES.includes(name) ? `my_${name}` : name) : {}), ...annalsFiles() };
  if (existsSync(join(root, 'annals.yaml'))) delete files['annals.yml'];
  return files;
}

async function snapshotsOf(invocation: Invocation, tables: readonly string[], isNew: boolean): Promise<SnapshotFile[]> {
  if (isNew && !invocation.namesDatabase()) {
    throw new UsageError('bad_usage', '--tables needs a database. Add --db postgres://…, or set ANNALS_DB.');
  }
  const choices = await chooseSnapshotSettings(await invocation.database(), tables, (problem) =>
    invocation.warn(problem),
  ).catch(async (error: unknown) => Promise.reject(await withDatabaseAdvice(error, invocation)));
  if (isNew) return snapshotFiles(choices, [], 'snapshots');
  const settings = parseYaml(
    decodeText(readFileSync(join(invocation.root, PROJECT_FILE)), PROJECT_FILE),
    PROJECT_FILE,
  ).value;
  const folder = pathsSchema.safeParse(settings).data?.['snapshot-paths']?.[0] ?? 'snapshots';
  return snapshotFiles(choices, Object.values((await invocation.project()).manifest.nodes), folder);
}

/** Never overwrites. Gives the files that it wrote or added to. */
function writeMissing(root: string, files: Files): string[] {
  const missing = Object.entries(files).filter(([file]) => !existsSync(join(root, file)));
  for (const [file, content] of missing) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), content, { flag: 'wx' });
  }
  const ignoreFile = join(root, '.gitignore');
  const ignoring = existsSync(ignoreFile) ? readFileSync(ignoreFile, 'utf8') : '';
  const bare = (line: string): string => line.trim().replace(/^\/|\/$/g, '');
  const unlisted = IGNORED.filter((entry) => !ignoring.split('\n').map(bare).includes(bare(entry)));
  if (unlisted.length > 0) appendFileSync(ignoreFile, `${/[^\n]$/.test(ignoring) ? '\n' : ''}${unlisted.join('\n')}\n`);
  return [...missing.map(([file]) => file), ...(unlisted.length > 0 ? ['.gitignore'] : [])];
}

function nextSteps({ root, terminal, options }: Invocation, isSample: boolean, isOfDbt: boolean): string[] {
  const folder = relative(terminal.cwd, root);
  // Whoever came through npx has no annals on the PATH.
  const annals = terminal.env.npm_command === 'exec' ? 'npx annals' : 'annals';
  const steps = [
    folder && `cd ${/^[\w./-]+$/.test(folder) ? folder : JSON.stringify(folder)}`,
    options.db !== undefined && 'export ANNALS_DB=…   # the URL that you gave; it is not written into the project',
    isSample && terminal.env.ANNALS_DB && 'unset ANNALS_DB   # unless you want the sample in that database',
    isOfDbt && `dbt build && ${annals} record   # beside dbt, once annals.yml declares a report`,
    isOfDbt && `${annals} doctor && ${annals} build   # or in dbt's place: annals then writes its tables`,
    !isOfDbt && (isSample ? `${annals} build` : `${annals} doctor && ${annals} build`),
    isSample && `${annals} build   # again, after you change an amount in seeds/orders.csv`,
    isSample && `${annals} versions revenue`,
  ];
  return [
    'Next:',
    ...steps.flatMap((step) => (step ? `  ${printable(step)}` : [])),
    'To run it on AWS:',
    '  npm install aws-cdk-lib constructs aws-cdk',
    '  npx cdk bootstrap && npx cdk deploy',
  ];
}
