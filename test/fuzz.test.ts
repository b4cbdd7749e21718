import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { scheduleFault } from '../lib/cdk/checks/schedule.js';
import { translatePattern } from '../lib/contracts/pattern.js';
import { clientConfigs } from '../lib/database/pg/target.js';
import { splitStatements } from '../lib/database/split-statements.js';
import { typeCells } from '../lib/files/cells/type-cells.js';
import { readTable } from '../lib/files/table/read-table.js';
import { parseYaml } from '../lib/files/yaml/yaml.js';
import { parseMoment } from '../lib/history/moment.js';
import { AnnalsError, loadProject } from '../lib/index.js';
import { typeIn } from '../lib/models/seeds/column-types.js';
import { selectNodes } from '../lib/project/selection/selection.js';
import { monthsMeantBy, timesMeantBy } from '../lib/reports/read/written-times.js';

const SEED = Number(process.env.ANNALS_TEST_SEED ?? 9);
const PIECES = [
  ...`{}[]()'"\\:,;-+*@&!|#%$?/= \t\n01é😀`,
  '{{',
  '{%',
  '%}',
  '$$',
  '/*',
  '__proto__',
  'constructor',
  'null',
  '[]',
  '{}',
];

const edits = fc.array(fc.tuple(fc.nat(), fc.nat(6), fc.constantFrom('', ...PIECES)), { minLength: 1, maxLength: 3 });

/** Cuts and inserts at places that the edits choose. */
function damage(text: string, chosen: [number, number, string][]): string {
  return chosen.reduce((damaged, [place, cut, piece]) => {
    const at = place % (damaged.length + 1);
    return damaged.slice(0, at) + piece + damaged.slice(at + cut);
  }, text);
}

/** What happened, unless it was a result or a refusal in our own words. */
async function crashOf(parse: () => unknown, isLocated = false): Promise<string | undefined> {
  try {
    await parse();
    return undefined;
  } catch (error) {
    const isRefusal = error instanceof AnnalsError && (!isLocated || error.location !== undefined);
    return isRefusal ? undefined : error.stack;
  }
}

function copyOf(folder: string): string {
  const root = mkdtempSync(join(tmpdir(), 'annals-fuzz-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  cpSync(folder, root, { recursive: true });
  return root;
}

it.each(['examples/income', 'test/scenarios/stories/transfer/project'])(
  'loads a damaged %s, or says where it is wrong',
  async (folder) => {
    const root = copyOf(folder);
    const files = readdirSync(root, { recursive: true, encoding: 'utf8' })
      .filter((file) => /\.(sql|ya?ml)$/.test(file))
      .sort();
    for (const [pick, chosen] of fc.sample(fc.tuple(fc.nat(), edits), { seed: SEED, numRuns: 300 })) {
      const path = join(root, files[pick % files.length]);
      const sound = readFileSync(path, 'utf8');
      const damaged = damage(sound, chosen);
      writeFileSync(path, damaged);
      expect(await crashOf(() => loadProject(root, { env: {} }), true), damaged).toBeUndefined();
      writeFileSync(path, sound);
    }
  },
);

it('gives a result or a refusal for damaged input to the small parsers', async () => {
  const { manifest } = await loadProject('examples/income', { env: {} });
  const parsers: [string, (text: string) => unknown][] = [
    [
      'id;"a ""b""";at\r\n1;1,5;2025-01-01\r\n2;$3;\r\n',
      async (text) => {
        const table = await readTable(Buffer.from(text), { file: 'f', use: 'seed' });
        const types = [undefined, 'numeric(6,2)', 'timestamp'];
        return typeCells(
          table,
          table.header.map((name, index) => ({ name, type: types[index] })),
          'UTC',
        );
      },
    ],
    ["select $a$;$a$, E'\\'' /* /* ; */ */; do 'x'", splitStatements],
    [
      '2+tag:daily,path:models/* @fct_income source:app.costs+',
      (text) => selectNodes(manifest, { select: [text], exclude: [] }),
    ],
    ['cron(0/15 2-4 ? JAN,MAR 6#3 2030)', (text) => scheduleFault(text, 'UTC')],
    ['varchar(5) collate "C" not null default \'x\'', typeIn],
    ['a: &x [1, 0x1F, 1:30, "b\n c"]\nb: {<<: {k: *x}, t: !!str 1}', (text) => parseYaml(text, 'f')],
    ['postgres://u:p%40@h:5/d?sslmode=require&options=-c%20a', (url) => clientConfigs({ url })],
    ['^(?<a>[\\w\\-.]{1,3})\\b(?!x)\\u{1F600}$', translatePattern],
    ['2026-01-31T18:00:00.5+05:30', (text) => parseMoment(text, 'UTC', '--at')],
    ['02/10/22 08:00:00 PM', (text) => [timesMeantBy(text), monthsMeantBy(text)]],
  ];
  for (const [sample, parse] of parsers) {
    await parse(sample);
    for (const chosen of fc.sample(edits, { seed: SEED, numRuns: 1000 })) {
      const damaged = damage(sample, chosen);
      expect(await crashOf(() => parse(damaged)), damaged).toBeUndefined();
    }
  }
});

it('refuses a file past its limit', async () => {
  const root = copyOf('examples/income');
  writeFileSync(join(root, 'models', 'huge.sql'), Buffer.alloc(16 * 1024 * 1024 + 1, ' '));
  await expect(loadProject(root)).rejects.toThrow('models/huge.sql: The file has over 16 MiB');
});
