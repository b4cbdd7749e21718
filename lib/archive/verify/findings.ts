import { counted } from '../../files/text/counted.js';
import { ArchiveDamageError } from '../errors.js';

const PROBLEMS_SHOWN = 10;
const FINDINGS_KEPT = 20;

/** Something that `verify` found. Its message holds names and counts, and never a row's values. */
export interface Finding {
  readonly code: string;
  /** Null for what belongs to no history table. */
  readonly table: string | null;
  readonly batch: number | null;
  readonly message: string;
}

export interface Place {
  readonly table?: string | undefined;
  readonly batch?: number | undefined;
}

export class Findings {
  readonly problems: Finding[] = [];
  readonly warnings: Finding[] = [];

  problem(code: string, place: Place, text: string): void {
    this.problems.push(finding(code, place, text));
  }

  warning(code: string, place: Place, text: string): void {
    this.warnings.push(finding(code, place, text));
  }

  addAll({ problems, warnings }: Findings): void {
    for (const problem of problems) this.problems.push(problem);
    for (const warning of warnings) this.warnings.push(warning);
  }

  /** Gives nothing, and notes the problem, if what is read is damaged. */
  async unlessDamaged<T>(place: Place, reading: Promise<T>): Promise<T | undefined> {
    try {
      return await reading;
    } catch (error) {
      if (!(error instanceof ArchiveDamageError)) throw error;
      this.problem(error.code, place, error.message);
      return undefined;
    }
  }
}

function finding(code: string, { table, batch }: Place, text: string): Finding {
  const where = [table, batch === undefined ? undefined : `batch ${batch}`].filter(Boolean).join(', ');
  return { code, table: table ?? null, batch: batch ?? null, message: where ? `${where}: ${text}` : text };
}

/** For a run's record: the first findings, and of the others one for each table and code, with their count. */
export function abridged(findings: readonly Finding[]): Pick<Finding, 'code' | 'message'>[] {
  const others = new Map<string, { first: Finding; count: number }>();
  for (const one of findings.slice(FINDINGS_KEPT)) {
    const key = `${one.code} ${one.table}`;
    const { first = one, count = 0 } = others.get(key) ?? {};
    others.set(key, { first, count: count + 1 });
  }
  const counts = [...others.values()].map(({ first: { code, message }, count }) => ({
    code,
    message:
      count === 1 ? message : `${message} (And ${counted(count - 1, 'more finding')} of the kind ${code} there.)`,
  }));
  return [...findings.slice(0, FINDINGS_KEPT).map(({ code, message }) => ({ code, message })), ...counts];
}

/** What `restore` says of damage that is in its way. */
export function listDamage(problems: readonly Finding[]): string {
  const lines = problems.slice(0, PROBLEMS_SHOWN).map(({ message }) => `  ${message}`);
  const more = problems.length > PROBLEMS_SHOWN ? ['  annals verify lists the others.'] : [];
  return ['Put these back from a copy or an older version, and run annals restore again:', ...lines, ...more].join(
    '\n',
  );
}
