import type { Plan } from '../ledger/apply.js';
import type { Step } from '../ledger/steps.js';
import type { Secrets } from '../project/secrets/secrets.js';

/**
 * The plan as it is sent: with the values of secrets in the statements that it executes, and the masks for its
 * messages. What it stores, such as its SQL and a batch's configuration, keeps the markers.
 */
export async function withSecrets(plan: Plan, secrets: Secrets): Promise<Plan> {
  if (!secrets.inUse) return plan;
  return { ...plan, steps: await revealed(plan.steps, secrets), masks: secrets.masks() };
}

async function revealed(given: readonly Step[], secrets: Secrets): Promise<Step[]> {
  const steps: Step[] = [];
  for (const step of given) {
    steps.push({
      ...step,
      ...('sql' in step && { sql: await secrets.reveal(step.sql) }),
      ...('steps' in step && { steps: await revealed(step.steps, secrets) }),
      ...(step.when !== undefined && { when: await secrets.reveal(step.when) }),
    });
  }
  return steps;
}
