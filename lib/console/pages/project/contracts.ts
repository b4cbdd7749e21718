import { z } from 'zod';
import { type ContractReport, contractReportSchema } from '../../../contracts/report.js';
import { counted } from '../../../files/text/counted.js';
import { runPath } from '../../../history/console-paths.js';
import { type LastContractCheck, readLastContractChecks } from '../../../ledger/run-summaries.js';
import type { Contract, ContractObject } from '../../../project/contract.js';
import type { ReportSession } from '../../../reports/report-table.js';
import { grouped, time } from '../../frame/format.js';
import { type Content, html } from '../../frame/html.js';
import { listOf } from '../../frame/list.js';
import { definePage, type Page, type PageRequest } from '../../frame/page.js';
import { badge, emptyState } from '../../frame/parts.js';
import { listTable, type TableSpec } from '../../frame/table.js';
import { PROJECT_PATHS, projectView } from './project-view.js';

type Check = LastContractCheck<ContractReport>;

/** A table under contract, and how it fared when it was last checked. */
export interface ContractedTable {
  readonly contract: Contract;
  readonly object: ContractObject;
  readonly check: Check | undefined;
}

export const contractsPage: Page = definePage({
  route: PROJECT_PATHS.Contracts,
  query: z.object({}),
  load: ({ session }) => readContractedTables(session),
  render(tables, request) {
    const list = listOf(request, tables, {
      sorts: { contract: ({ contract }) => contract.name ?? contract.id, checked: ({ check }) => check?.at },
      searched: ({ contract, object }) => [contract.name, contract.id, object.table].join(' '),
    });
    return projectView(request, 'Contracts', listTable(request, list, contractsTable(request)));
  },
});

/** The broken ones first. */
export async function readContractedTables({ database, scope, project }: ReportSession): Promise<ContractedTable[]> {
  const contracts = Object.values(project.manifest.contracts ?? {});
  const checks = contracts.length > 0 ? await readLastContractChecks(database, scope.id, contractReportSchema) : [];
  const tables = contracts.flatMap((contract) =>
    contract.objects.map((object) => {
      const check = checks.find(({ report }) => report.contract === contract.id && report.object === object.name);
      return { contract, object, check };
    }),
  );
  return tables.sort((one, other) => Number(isBroken(other)) - Number(isBroken(one)));
}

export function isBroken({ check }: ContractedTable): boolean {
  return check?.report.code !== undefined;
}

export function contractsTable({ link, timezone }: PageRequest): TableSpec<ContractedTable> {
  const lastChecked = ({ contract, check }: ContractedTable): Content =>
    check && [
      html`<a href="${link(runPath(check.run))}">${time(check.at, timezone)}</a>`,
      check.report.version !== contract.version && html`<small>as version ${check.report.version}</small>`,
    ];
  return {
    name: 'Contracts',
    stacks: true,
    columns: [
      {
        heading: 'Data contract',
        sort: 'contract',
        cell: ({ contract: { name, id, version } }) => html`${name ?? id}<small>${id} ${version}</small>`,
      },
      { heading: 'Table', cell: ({ object }) => object.table },
      { heading: 'Outcome', cell: ({ check }) => (check ? outcomeOf(check) : badge('plain', 'Not checked')) },
      { heading: 'Last checked', sort: 'checked', cell: lastChecked },
    ],
    below: ({ check }) => {
      const faults = check ? faultsOf(check) : [];
      return (
        faults.length > 0 && html`<div class="output ${check?.report.code ? 'bad' : 'warn'}">${faults.join('\n')}</div>`
      );
    },
    empty: emptyState('There are no data contracts', 'A contract says what a table must hold, and runs check it.'),
  };
}

function outcomeOf(check: Check): Content {
  const ran = check.report.rules.filter(({ outcome }) => outcome !== 'info');
  const passed = ran.filter(({ outcome }) => outcome === 'pass');
  const unbroken = faultsOf(check).length > 0 ? badge('warn', 'Met, with warnings') : badge('good', 'Met');
  return [
    check.report.code ? badge('bad', 'Not met') : unbroken,
    html`<small>${grouped(passed.length)} of ${counted(ran.length, 'rule')} passed</small>`,
  ];
}

function faultsOf({ report: { message, rules }, warnings }: Check): string[] {
  const faults = rules
    .filter(({ outcome }) => outcome !== 'pass' && outcome !== 'info')
    .sort((one, other) => Number(one.outcome === 'warn') - Number(other.outcome === 'warn'));
  return [
    ...warnings,
    ...faults.map(({ rule, outcome, message: what }) => `${rule}: ${what ?? outcome}`),
    ...(faults.length === 0 && message ? [message] : []),
  ];
}
