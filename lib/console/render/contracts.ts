import { counted } from '../../files/text/counted.js';
import type { Contract, ContractObject } from '../../project/contract.js';
import { excerpt } from '../excerpt.js';
import { type Content, html } from '../frame/html.js';
import type { ContractCheck } from '../gather/contracts.js';
import type { SiteData } from '../gather/site-data.js';
import { LIMITS } from '../limits.js';
import { clipped, grouped, time } from './format.js';
import { badge, leftOut, note, omittedNote, seeCommand, table } from './parts.js';

export function contractsSection({ manifest, contractChecks, operations }: SiteData): Content {
  const objects = Object.values(manifest.contracts ?? {}).flatMap((contract) =>
    contract.objects.map((object) => ({ contract, object })),
  );
  if (objects.length === 0) return note('The project has no data contracts.');
  const checkOf = ({ id }: Contract, { name }: ContractObject): ContractCheck | undefined =>
    contractChecks.find(({ report }) => report.contract === id && report.object === name);

  const listed = excerpt(objects, LIMITS.listedNodes);
  const rows = listed.shown.map(({ contract, object }) => {
    const check = checkOf(contract, object);
    const checked = check?.report.version ?? contract.version;
    return [
      html`${clipped(contract.name ?? contract.id)}<small>${clipped(contract.id)} ${clipped(contract.version)}</small>`,
      object.table,
      check ? outcomeOf(check) : badge('plain', 'not checked'),
      check && [
        time(check.at, manifest.timezone),
        checked !== contract.version && html`<small>as version ${checked}</small>`,
      ],
    ];
  });
  const mayBeOlder =
    operations.runCount > LIMITS.searchedRuns && objects.some(({ contract, object }) => !checkOf(contract, object));
  return [
    table('Contracts', ['Contract', 'Table', 'Outcome', 'Last checked'], rows),
    omittedNote(listed, 'tables under contract', seeCommand('annals contract test')),
    mayBeOlder && leftOut(`checks before the last ${grouped(LIMITS.searchedRuns)} runs.`),
  ];
}

function outcomeOf({ report: { code, message, rules }, warnings }: ContractCheck): Content {
  const ran = rules.filter(({ outcome }) => outcome !== 'info');
  const faults = ran
    .filter(({ outcome }) => outcome !== 'pass')
    .sort((one, other) => Number(one.outcome === 'warn') - Number(other.outcome === 'warn'));
  const lines = [
    ...warnings,
    ...faults.map(({ rule, outcome, message: what }) => `${rule}: ${what ?? outcome}`),
    ...(faults.length === 0 && message ? [message] : []),
  ];
  const shown = lines.slice(0, LIMITS.problems);
  return [
    code ? badge('bad', 'broken') : lines.length > 0 ? badge('warn', 'met, with warnings') : badge('good', 'met'),
    html`<small>${grouped(ran.length - faults.length)} of ${counted(ran.length, 'rule')} passed</small>`,
    shown.map((line) => html`<small class="message">${clipped(line, 400)}</small>`),
    lines.length > shown.length && html`<small>and ${grouped(lines.length - shown.length)} more</small>`,
  ];
}
