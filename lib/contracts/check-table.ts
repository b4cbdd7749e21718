/**
 * Data contracts. `read/` turns ODCS, the Data Contract Specification and SodaCL into the model of
 * `project/contract.ts`, `checks/` compiles that to SQL, and `diff/` compares two versions. This file checks a table.
 */
import type { Database, ReadOptions } from '../database/database.js';
import { sql } from '../database/sql.js';
import { UsageError } from '../errors.js';
import { didYouMean } from '../files/text/suggest.js';
import { readJson } from '../ledger/json-queries.js';
import type { Contract, ContractObject, Rule } from '../project/contract.js';
import type { Manifest } from '../project/manifest.js';
import type { CheckedTable, CheckOptions } from './checks/checked-table.js';
import { planChecks } from './checks/plan.js';
import { programOf, REPORT } from './checks/program.js';
import { relationNamed } from './find-table.js';
import { type ContractReport, contractReportSchema } from './report.js';

const RULE_TIMEOUT_MS = 300_000;

/**
 * Checks structure, then every rule, on one snapshot of any PostgreSQL. The column rules share one scan.
 * With `groups: ['structure']` no row is read.
 */
export async function checkTable(
  database: Database,
  checked: CheckedTable,
  options: CheckOptions & ReadOptions & { readonly timeoutMs?: number | undefined },
): Promise<ContractReport> {
  const { settings, timeoutMs = RULE_TIMEOUT_MS } = options;
  const blocks = programOf(planChecks(checked, options), 'statements').map((block) => sql`do ${block.text}`.text);
  const setup = [...(options.setup ?? []), sql`set local statement_timeout = ${timeoutMs}`.text, ...blocks];
  const [report] = await readJson(database, sql`select ${REPORT}`, contractReportSchema, { settings, setup });
  return contractReportSchema.parse(report);
}

/** @throws UsageError `unknown_contract`, which lists the ids that there are */
export function contractNamed({ contracts = {} }: Manifest, id: string): Contract {
  const contract = Object.hasOwn(contracts, id) ? contracts[id] : undefined;
  if (contract) return contract;
  throw new UsageError('unknown_contract', `No contract has the id ${id}.${choices(id, Object.keys(contracts))}`);
}

/**
 * The checks of a Soda file in `contracts/`, named without its extension, for one object. A file with a single
 * `checks for` applies whatever table it names; otherwise the table must be the object's, or one of `otherNames`.
 * @throws UsageError `unknown_soda_file`, also when the file has no checks for the object
 */
export function sodaRules(
  { sodaFiles = {} }: Manifest,
  name: string,
  object: ContractObject,
  otherNames: readonly string[] = [],
): Rule[] {
  const stem = name.replace(/\.ya?ml$/, '');
  const soda = Object.hasOwn(sodaFiles, stem) ? sodaFiles[stem] : undefined;
  if (!soda) {
    throw new UsageError(
      'unknown_soda_file',
      `No Soda file is called ${name}.${choices(stem, Object.keys(sodaFiles))}`,
    );
  }
  const bare = (table: string): string => relationNamed(table.toLowerCase(), '').name;
  const names = ['', object.name, object.table, ...otherNames].map(bare);
  const isSingle = new Set(soda.tables.map(({ table }) => table.toLowerCase()).filter(Boolean)).size === 1;
  const rules = soda.tables.flatMap(({ table, rules }) => (isSingle || names.includes(bare(table)) ? rules : []));
  if (rules.length > 0) return rules;
  throw new UsageError('unknown_soda_file', `It has no checks for this table. Add "checks for ${object.table}:".`, {
    location: { file: soda.file },
  });
}

function choices(given: string, known: readonly string[]): string {
  return known.length > 0
    ? `${didYouMean(given, known)} contracts/ has: ${known.join(', ')}.`
    : ' contracts/ has none.';
}
