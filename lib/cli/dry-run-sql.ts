import type { Plan } from '../ledger/apply.js';
import type { Step } from '../ledger/steps.js';

type SqlStep = Extract<Step, { sql: string }>;

/** A node's statements as `--dry-run` shows them. Comments give the steps' names, conditions and purposes. */
export function formatDryRunSql({ kind, name, steps }: Plan): string {
  const shown = steps.filter((step) => 'sql' in step).filter((step) => step.do !== 'expect');
  const lines = shown.flatMap((step, index) => {
    const [previous, next] = [shown[index - 1], shown[index + 1]];
    return [
      step.name !== previous?.name && `\n${comment(step.name ?? 'run')}`,
      step.when !== undefined && step.when !== previous?.when && comment(`if ${step.when}`),
      purposeOf(step),
      `${step.sql.trim()};`,
      step.when !== undefined && step.when !== next?.when && comment('end if'),
    ];
  });
  return [comment(`${kind} ${name}`), ...lines.filter(Boolean)].join('\n');
}

/** What annals does with a statement besides running it once. */
function purposeOf(step: SqlStep): string | undefined {
  switch (step.do) {
    case 'assert':
      return comment(`stop with ${step.code} if this finds anything:`);
    case 'warn':
      return comment(`warn of ${step.code} if this finds anything:`);
    case 'repeat':
      return comment('repeat until no row changes:');
    case 'try':
      return comment(`go on if this fails with ${step.tolerate.join(' or ')}:`);
    default:
      return undefined;
  }
}

function comment(text: string): string {
  return text.trim().replace(/^/gm, '-- ');
}
