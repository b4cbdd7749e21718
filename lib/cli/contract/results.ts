import type { RuleResult } from '../../contracts/report.js';

/** The measured value, or the sentence that holds it, and then a line for each sample. */
export function describeResult({ message, value, expected, samples, group }: RuleResult): string {
  const measured = expected === undefined || group === 'structure' ? value : `${value} (must be ${expected})`;
  const rows = samples?.rows.map((row) => row.map((cell, at) => `${samples.columns[at]}=${cell ?? 'null'}`).join(', '));
  return [message ?? measured ?? '', ...(rows ?? [])].join('\n');
}
