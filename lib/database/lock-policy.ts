import { z } from 'zod';
import { UsageError } from '../errors.js';

export interface LockOptions {
  /** How long a statement stays in a lock's queue before it lets go. Default: `ANNALS_LOCK_TIMEOUT`, or 2. */
  readonly lockTimeoutSeconds?: number | undefined;
  /** For how long it is then tried again. Default: `ANNALS_LOCK_BUDGET`, or 300. */
  readonly lockBudgetSeconds?: number | undefined;
}

export interface LockPolicy {
  readonly timeoutMs: number;
  readonly budgetMs: number;
}

/** Longer than PostgreSQL's `deadlock_timeout`, after which an autovacuum gives way. */
const TIMEOUT_SECONDS = 2;
const BUDGET_SECONDS = 300;

const LONGEST_SECONDS = 86_400;

export function lockPolicy(
  { lockTimeoutSeconds, lockBudgetSeconds }: LockOptions = {},
  env: Readonly<Record<string, string | undefined>> = process.env,
): LockPolicy {
  const milliseconds = (name: string, given: number | undefined, byDefault: number, least: number): number => {
    const value = given ?? (env[name] || byDefault);
    const seconds = z.coerce.number().min(least).max(LONGEST_SECONDS).safeParse(value);
    if (seconds.success) return Math.round(seconds.data * 1000);
    throw new UsageError('bad_usage', `${name} is "${value}". Give seconds, from ${least} to ${LONGEST_SECONDS}.`);
  };
  return {
    timeoutMs: milliseconds('ANNALS_LOCK_TIMEOUT', lockTimeoutSeconds, TIMEOUT_SECONDS, 0.001),
    budgetMs: milliseconds('ANNALS_LOCK_BUDGET', lockBudgetSeconds, BUDGET_SECONDS, 0),
  };
}
