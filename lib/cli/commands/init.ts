import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { Option } from 'commander';
import { z } from 'zod';
import { decodeText } from '../../text/decode.js';
import { parseYaml } from '../../text/yaml.js';
import { command } from '../command.js';
import { plainName, snapshotFiles } from '../init/snapshot-files.js';
import { annalsFiles, dbtFiles, type Files, IGNORED, sampleFiles } from '../init/starter.js';
import { surveyTables } from '../init/survey.js';
import type { Invocation } from '../invocation.js';
import { printable } from '../terminal.js';

const PROJECT_FILE = 'dbt_project.yml';
/** dbt and annals keep these names for their own macros. */
const RESERVED_NAMES = ['annals', 'dbt'];

const pathsSchema = z.object({ 'snapshot-paths': z.array(z.string()).optional() });

export const initCommand = command({
  usage: 'init [dir]',
  summary: 'Start a project, or add to a dbt project what it lacks',
  example: 'annals init history --db postgres://me@localhost/shop --tables app.orders app.customers',
  flags: [new Option('--tables <names...>', 'write a snapshot for each of these tables of the database')],
  options: z.object({ tables: z.array(z.string()).default([]) }),
  async run(given, [folder], { tables }) {
    const invocation = folder === undefined ? given : given.in(folder);
    try {
      const names = tables.flatMap((list) => list.split(',')).filter(Boolean);
      const isNew = !existsSync(join(invocation.root, PROJECT_FILE));
      const isSample = isNew && names.length === 0 && !namesDatabase(invocation);
      const written = writeMissing(invocation.root, await filesFor(invocation, isNew, isSample, names));
      const lines =
        written.length === 0 ? ['The project lacks nothing.'] : written.map((file) => `wrote ${printable(file)}`);
      return {
        json: { project: invocation.root, written },
        text: [...lines, '', ...nextSteps(invocation, isSample)].join('\n'),
      };
    } finally {
      if (invocation !== given) await invocation.close();
    }
  },
});

function namesDatabase({ options }: Invocation): boolean {
  return (options.db ?? options.stack) !== undefined;
}

async function filesFor(
  invocation: Invocation,
  isNew: boolean,
  isSample: boolean,
  tables: readonly string[],
): Promise<Files> {
  const { root } = invocation;
  const name = plainName(basename(root));
  const files = { ...(isNew ? dbtFiles(RESERVED_NAMES.includes(name) ? `my_${name}` : name) : {}), ...annalsFiles() };
  if (existsSync(join(root, 'annals.yaml'))) delete files['annals.yml'];
  if (isSample) return { ...files, ...sampleFiles() };
  if (tables.length === 0 && (!isNew || !namesDatabase(invocation))) return files;

  const choices = await surveyTables(await invocation.database(), tables);
  if (isNew) return { ...files, ...snapshotFiles(choices, [], 'snapshots') };
  const settings = parseYaml(decodeText(readFileSync(join(root, PROJECT_FILE))), PROJECT_FILE).value;
  const folder = pathsSchema.safeParse(settings).data?.['snapshot-paths']?.[0] ?? 'snapshots';
  return { ...files, ...snapshotFiles(choices, Object.values((await invocation.project()).manifest.nodes), folder) };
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

function nextSteps({ root, terminal, options }: Invocation, isSample: boolean): string[] {
  const folder = relative(terminal.cwd, root);
  const steps = [
    folder && `cd ${/^[\w./-]+$/.test(folder) ? folder : JSON.stringify(folder)}`,
    options.db !== undefined && 'export ANNALS_DB=…   # the URL that you gave; it is not written into the project',
    isSample ? 'annals build' : 'annals doctor && annals build',
    isSample && 'annals build         # again, after you change an amount in seeds/orders.csv',
    isSample && 'annals versions revenue',
  ];
  return [
    'Next:',
    ...steps.flatMap((step) => (step ? `  ${printable(step)}` : [])),
    'To run it on AWS: npm install aws-cdk-lib constructs aws-cdk && npx cdk deploy',
  ];
}
