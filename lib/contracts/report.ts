import { z } from 'zod';
import type { ErrorCode } from '../error-codes.js';
import type { Entry } from '../ledger/entries.js';

const ruleResultSchema = z.object({
  /** The rule's name, such as `known_segment` or `score.maximum`. */
  rule: z.string(),
  /** `structure` needs no rows. `constraint` is declared on a property: required, unique, key, options. */
  group: z.enum(['structure', 'constraint', 'quality', 'relationship', 'service']),
  /** What is asserted, such as `type`, `required`, `maximum`, `rowCount` or `sql`. */
  check: z.string(),
  column: z.string().optional(),
  /** Whether breaking it fails, or only warns. */
  blocking: z.boolean(),
  /** `error`: it could not run, which blocks whatever its severity. `info`: there is nothing to run. */
  outcome: z.enum(['pass', 'warn', 'fail', 'error', 'info']),
  /** Such as `= 0`, `between 1 and 5` or `bigint`. */
  expected: z.string().optional(),
  /** What was measured. That of `min`, `max` and SQL rules may be a row's value: never log it. */
  value: z.string().optional(),
  /** A sentence, unless it simply passed. It may hold row values: never log it. */
  message: z.string().optional(),
  /** The keys of up to five offending rows, or their values where there is no key. Never log them. */
  samples: z.object({ columns: z.array(z.string()), rows: z.array(z.array(z.string().nullable())) }).optional(),
});

export const contractReportSchema = z.object({
  contract: z.string(),
  version: z.string(),
  object: z.string(),
  relation: z.object({ schema: z.string(), name: z.string() }),
  columns: z.array(z.object({ name: z.string(), type: z.string() })),
  /** Absent when no rule read the rows. */
  rowCount: z.string().optional(),
  /** Absent when nothing blocks. Otherwise the first of these that applies. */
  code: z.enum(['missing_table', 'structure_mismatch', 'rule_failed', 'rule_error'] satisfies ErrorCode[]).optional(),
  /** Given with `code`: names the contract, the table and the rules that block. It may hold row values. */
  message: z.string().optional(),
  rules: z.array(ruleResultSchema),
});

export type RuleResult = z.infer<typeof ruleResultSchema>;

/** How one table met one object of a contract. A ledger entry keeps a list of these as `details.contracts`. */
export type ContractReport = z.infer<typeof contractReportSchema>;

export function contractReportsOf({ details }: Pick<Entry, 'details'>): ContractReport[] {
  return z.array(contractReportSchema).safeParse(details.contracts).data ?? [];
}
