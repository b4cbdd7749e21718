import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { parseOptions } from '../../lib/cli/flags.js';
import { main } from '../../lib/cli/main.js';
import { programOf } from '../../lib/cli/program.js';
import { sessionSettings } from '../../lib/database/settings.js';
import { openTestDatabase, type TestDatabase } from './databases.js';
import { dbtBuild } from './dbt-build.js';
import { scratchFolder } from './scratch-folder.js';

const ANNALS = 'npx annals ';
const TIME = /\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?|\d\d\/\d\d\/\d\d \d\d:\d\d:\d\d|\b\d+ ms\b/g;
/** A run's id or a hash. */
const ID = /\b[0-9a-f]{8,}\b/g;

export function blocksOf(page: string) {
  const blocks = readFileSync(page, 'utf8').matchAll(/^ *```(\w*)\n(.*?)^ *```/gms);
  return [...blocks].map(([, language, text]) => ({ language, text }));
}

/**
 * Someone who has installed annals in an empty folder, and does what a page's blocks say:
 * - `console`: runs each line after `$`. It must succeed unless its comment says `exits with N`, and print the lines
 *   below it if there are any. Times may differ, `…` is any text, and an id stands for the one that was printed there.
 * - `yaml`: writes the file that its first comment names.
 * - `sh`: only parses the lines that call annals.
 */
export function reader() {
  const home = scratchFolder();
  mkdirSync(join(home, 'node_modules/annals'), { recursive: true });
  symlinkSync(resolve('examples'), join(home, 'node_modules/annals/examples'));
  let cwd = home;
  let output = '';
  const ids = new Map<string, string>();
  const databases = new Map<string, TestDatabase>();

  const print = (text: string) => {
    output += text;
  };
  const terminal = () => ({
    cwd,
    env: { HOME: home },
    interactive: false,
    color: false,
    interrupted: () => new AbortController().signal,
    out: print,
    err: print,
  });

  /** Each project folder and each value of `--db` gets a test database, so no address in a page is ever reached. */
  async function databaseAt(place: string) {
    const opened = databases.get(place) ?? (await openTestDatabase(undefined, { reuseLedger: true }));
    databases.set(place, opened);
    return opened;
  }

  async function annals(argv: string[]) {
    expect(argv, 'A command with --stack belongs in an sh block').not.toContain('--stack');
    if (argv[0] === 'init') return main(argv, terminal());
    const { database } = await databaseAt(argv.includes('--db') ? argv[argv.indexOf('--db') + 1] : cwd);
    return main(argv, terminal(), { database });
  }

  /** Stands in for dbt on the practice project's model. */
  async function dbt() {
    const { database, name } = await databaseAt(cwd);
    const sql = readFileSync(join(cwd, 'models/fct_revenue.sql'), 'utf8')
      .replace(/\{\{ source\('app', '(\w+)'\) }}/g, '@app.$1')
      .replace(/\{\{ config.*/, '');
    const built = dbtBuild({ fct_revenue: { sql, materialized: 'table' } }, { database: name });
    await database.execute([built.script], { settings: sessionSettings('UTC') });
    mkdirSync(join(cwd, 'target'), { recursive: true });
    writeFileSync(join(cwd, 'target/manifest.json'), built.manifest);
    writeFileSync(join(cwd, 'target/run_results.json'), built.results);
  }

  async function statusOf(command: string) {
    if (command.startsWith(ANNALS)) return annals(argumentsOf(command));
    if (command === 'dbt build') await dbt();
    else if (command.startsWith('cd ')) cwd = resolve(cwd, command.slice(3));
    else if (/^(cp|sed) /.test(command)) await promisify(execFile)('sh', ['-c', command], { cwd });
    else throw new Error(`The tests cannot run this, so it belongs in an sh block: ${command}`);
    return 0;
  }

  async function run(transcript: string) {
    for (const step of transcript.split(/^\$ /m).slice(1)) {
      const [line, ...below] = step.trimEnd().split('\n');
      output = '';
      const status = await statusOf(withoutComment(line).replace(ID, (id) => ids.get(id) ?? id));
      expect(status, `${line}\n${output}`).toBe(Number(/# exits with (\d)/.exec(line)?.[1] ?? 0));
      if (below.length === 0) continue;

      const shown = plain(below.join('\n'));
      const match = patternOf(shown).exec(plain(output));
      if (!match) expect.fail(`${line}\nprinted:\n${output}\nbut the page shows:\n${below.join('\n')}`);
      for (const [index, id] of (shown.match(ID) ?? []).entries()) {
        expect(match[index + 1], `${id} after ${line}`).toBe(ids.get(id) ?? match[index + 1]);
        ids.set(id, match[index + 1]);
      }
    }
  }

  async function parse(script: string) {
    for (const line of script.match(/npx annals .*/g) ?? []) {
      const program = programOf(terminal(), async (spec, parsed) => {
        parseOptions(spec.options, parsed.optsWithGlobals());
      });
      await expect(
        program.parseAsync(argumentsOf(withoutComment(line)), { from: 'user' }),
        line,
      ).resolves.toBeDefined();
    }
  }

  async function follow(page: string) {
    for (const { language, text } of blocksOf(page)) {
      const file = /^# (\S+\.yml)\n/.exec(text)?.[1];
      if (file) writeFileSync(join(cwd, file), text);
      if (language === 'console') await run(text);
      if (language === 'sh') await parse(text);
    }
  }

  return { run, follow };
}

function withoutComment(line: string) {
  return line.replace(/\s+# .*/, '');
}

function argumentsOf(command: string) {
  return [...command.slice(ANNALS.length).matchAll(/"([^"]*)"|\S+/g)].map((match) => match[1] ?? match[0]);
}

/** Without what differs from run to run: times, and the widths of columns. */
function plain(text: string) {
  return text.replace(TIME, 'TIME').replace(/─+/g, '─').replace(/ +/g, ' ').replace(/^ | $/gm, '').trim();
}

function patternOf(shown: string) {
  const literal = shown.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return new RegExp(`^${literal.replace(ID, '([0-9a-f]{8,})').replaceAll('…', '.*?')}$`, 's');
}
