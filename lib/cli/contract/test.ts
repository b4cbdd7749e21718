import { checkTable, sodaRules } from '../../contracts/check-table.js';
import type { CheckedTable } from '../../contracts/checks/checked-table.js';
import { columnsOfTable } from '../../contracts/checks/columns.js';
import { findTable, relationNamed } from '../../contracts/find-table.js';
import { bindContract } from '../../contracts/read/bind-nodes.js';
import type { ContractReport } from '../../contracts/report.js';
import type { Database } from '../../database/database.js';
import { sessionSettings } from '../../database/settings.js';
import type { Relation } from '../../database/sql.js';
import { checkedTableOf } from '../../engine/gates/checked-table.js';
import { otherDatabaseError } from '../../engine/other-database.js';
import { AnnalsError, UsageError } from '../../errors.js';
import type { Contract, ContractObject } from '../../project/contract.js';
import type { Manifest } from '../../project/manifest.js';
import { transfersOf } from '../../project/transfer.js';
import { databaseName } from '../../run/run-context.js';
import type { ContractAction } from './action.js';
import { contractFiles, manifestIfAny, versionOf, writeOutput } from './inputs.js';
import { junitOf } from './junit.js';
import { formatReports } from './results.js';

export const test: ContractAction = async (invocation, names, { strict, schema, soda, timeout, junit }) => {
  const files = contractFiles(invocation, names).filter((file) => names.length > 0 || !file.soda);
  const contracts = files.map((file) => versionOf(file).contract);
  const empty = contracts.find(({ objects }) => objects.length === 0);
  if (empty || contracts.length === 0) {
    const location = empty && { file: empty.file };
    throw new AnnalsError('nothing_to_check', 'There is nothing to check. Give a contract an object under schema.', {
      location,
    });
  }
  const manifest = await manifestIfAny(invocation);
  if (soda !== undefined && !manifest)
    throw new UsageError('unknown_soda_file', '--soda needs a project with contracts/.');
  const database = await invocation.database();
  const options = {
    settings: sessionSettings(await invocation.timezone()),
    clock: await invocation.at(),
    timeoutMs: timeout && timeout * 1000,
  };

  const reports: ContractReport[] = [];
  for (const given of contracts) {
    const contract = manifest && schema === undefined ? bindContract(given, manifest) : given;
    for (const object of contract.objects) {
      const table = await locate(database, manifest, contract, { ...object, strict: strict ?? object.strict }, schema);
      const extraRules = manifest && soda !== undefined ? sodaRules(manifest, soda, object, [table.relation.name]) : [];
      reports.push(await checkTable(database, table, { ...options, extraRules }));
    }
  }
  if (junit !== undefined) writeOutput(invocation, junit, junitOf(reports), 'w');

  const failed = reports.some(({ code }) => code !== undefined);
  const hasWarning = reports.some(({ rules }) => rules.some(({ outcome }) => outcome === 'warn'));
  return {
    json: { status: failed ? 'fail' : hasWarning ? 'warn' : 'pass', contracts: reports },
    text: formatReports(reports, invocation.paint),
    failed,
  };
};

async function locate(
  database: Database,
  manifest: Manifest | undefined,
  contract: Contract,
  object: ContractObject,
  schema: string | undefined,
): Promise<CheckedTable> {
  const node = object.node === undefined ? undefined : manifest?.nodes[object.node];
  if (manifest && node) {
    const elsewhere = otherDatabaseError(manifest, node, await databaseName(database));
    if (elsewhere) throw elsewhere;
    return checkedTableOf(manifest, { contract, object, node }, await columnsOfTable(database, node.relation));
  }
  const relation =
    schema === undefined
      ? ((manifest && transferredTable(manifest, contract, object)) ?? (await findTable(database, object.table)))
      : { ...relationNamed(object.table, schema), schema };
  return { contract, object, relation, columns: await columnsOfTable(database, relation), nodes: manifest?.nodes };
}

/** The end of the contract's transfer that is in the project's database. */
function transferredTable(
  manifest: Manifest,
  { id, objects }: Contract,
  { name }: ContractObject,
): Relation | undefined {
  const transfers = transfersOf(manifest).filter(
    ({ contract, object }) => contract === id && (objects.length === 1 || object === name),
  );
  return transfers.flatMap(({ from, to }) => [from, to]).find((end) => end.kind === 'project')?.relation;
}
