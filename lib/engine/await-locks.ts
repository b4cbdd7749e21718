import { qualified, type Relation, sql } from '../database/sql.js';
import type { Target } from '../ledger/describe.js';
import { named, run, type Step } from '../ledger/steps.js';

const ALTERS =
  /^\s*(alter\s+(table|view)|drop\s+(table|view|materialized)|create\s+or\s+replace\s+view|refresh|truncate)\b/i;
const STRIPS = /^select annals\.strip_table\b/;

interface NodeWork {
  readonly steps: readonly Step[];
  readonly inputs: readonly Relation[];
  readonly hasHooks: boolean;
  readonly hasPreHooks: boolean;
}

/**
 * Steps that time out at the start if a later one would. Otherwise each attempt would compute the rows in vain,
 * and repeat what a rollback does not undo in a hook, such as `nextval`.
 */
export function awaitLocks(
  relation: Relation,
  target: Target,
  { steps, inputs, hasHooks, hasPreHooks }: NodeWork,
): Step[] {
  const wait = ({ schema, name }: Relation, purpose: 'reading' | 'writing' | 'altering'): Step =>
    run(sql`select annals.await_lock(${schema}, ${name}, ${purpose})`);
  const alters = (step: Step): boolean =>
    step.do === 'run' &&
    (step.when === undefined || (hasPreHooks && target.kind === 'view')) &&
    step.sql.includes(qualified(relation).text) &&
    (ALTERS.test(step.sql) || (STRIPS.test(step.sql) && target.indexes.length > 0));
  const isAltered = target.kind !== null && steps.some(alters);
  return named(
    'wait for the locks that the work will need',
    hasHooks ? inputs.map((input) => wait(input, 'reading')) : [],
    isAltered || (hasHooks && target.kind !== null) ? wait(relation, isAltered ? 'altering' : 'writing') : [],
  );
}
