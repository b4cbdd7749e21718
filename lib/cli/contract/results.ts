import stringWidth from 'string-width';
import type { ContractReport, RuleResult } from '../../contracts/report.js';
import { describeRelation } from '../../database/sql.js';
import { type Paint, printable } from '../terminal.js';

const MARKS = {
  pass: ['green', 'pass'],
  info: ['dim', 'info'],
  warn: ['yellow', 'warn'],
  fail: ['red', 'FAIL'],
  error: ['red', 'ERROR'],
} as const;

export function formatReports(reports: readonly ContractReport[], paint: Paint): string {
  const results = reports.flatMap(({ rules }) => rules);
  const tally = Object.keys(MARKS).flatMap((kind) => {
    const { length } = results.filter(({ outcome }) => outcome === kind);
    return length > 0 ? `${length} ${kind}` : [];
  });
  const summary = paint(reports.some(({ code }) => code) ? 'red' : 'bold', `Rules: ${tally.join(', ')}.`);
  return [...reports.map((report) => formatReport(report, paint)), summary].join('\n\n');
}

function formatReport({ contract, version, relation, rowCount, rules }: ContractReport, paint: Paint): string {
  const heading = `${contract} ${version}: ${describeRelation(relation)}${rowCount === undefined ? '' : `, rows: ${rowCount}`}`;
  const width = Math.min(40, Math.max(...rules.map(({ rule }) => stringWidth(printable(rule)))));
  const lines = rules.map((result) => {
    const [style, mark] = MARKS[result.outcome];
    const description = printable(describeResult(result)).replaceAll('\n', `\n${' '.repeat(9)}`);
    const rule = printable(result.rule);
    const padding = ' '.repeat(Math.max(0, width - stringWidth(rule)));
    return `${paint(style, mark.padEnd(6))} ${rule}${padding}  ${description}`.trimEnd();
  });
  return [paint('bold', printable(heading)), ...lines].join('\n');
}

/** The measured value, or the sentence that holds it, and then a line for each sample. */
export function describeResult({ message, value, expected, samples, group }: RuleResult): string {
  const measured = expected === undefined || group === 'structure' ? value : `${value} (must be ${expected})`;
  const rows = samples?.rows.map((row) => row.map((cell, at) => `${samples.columns[at]}=${cell ?? 'null'}`).join(', '));
  return [message ?? measured ?? '', ...(rows ?? [])].join('\n');
}
