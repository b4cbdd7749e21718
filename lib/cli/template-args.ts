import type { DataMap } from '../project/data.js';
import { toData } from '../project/data.js';
import { parseMapping } from './flags.js';

/** The options that dbt has too. The others stay out, as `--db` may hold a password. */
const SHARED =
  `select exclude selector indirectSelection fullRefresh failFast storeFailures threads empty target profile
  profilesDir warnError`.split(/\s+/);

const WHICH: Readonly<Record<string, string>> = { ls: 'list', source: 'freshness' };

/** A command line as templates see it in `invocation_args_dict`: under dbt's names, and without what was not given. */
export function templateArgs(command: string, args: readonly string[], options: Record<string, unknown>): DataMap {
  const given = Object.entries({ ...options, select: options.select ?? options.models }).filter(
    ([name, value]) => SHARED.includes(name) && value !== undefined,
  );
  const named = given.map(([name, value]): [string, unknown] => [
    name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
    name === 'threads' ? Number(value) : value,
  ]);
  const flags = named.map(([name, value]) =>
    [`--${name.replaceAll('_', '-')}`, ...(value === true ? [] : [value].flat())].join(' '),
  );
  const operation = command === 'run-operation' && {
    macro: args[0],
    args: parseMapping(String(options.args ?? ''), '--args'),
  };
  const all = {
    ...Object.fromEntries(named),
    ...operation,
    which: WHICH[command] ?? command,
    invocation_command: ['annals', command, ...(operation ? args : []), ...flags].join(' '),
  };
  return toData(all, 'plain') as DataMap;
}
