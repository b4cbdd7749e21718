import { z } from 'zod';
import { type Approver, goesBy } from '../approvers.js';

/** An event names its signers, and has a limited size. */
const MOST_QUORUM = 20;

const personName = z
  .string()
  .trim()
  .min(1, 'must not be empty')
  .max(256, 'must be at most 256 characters')
  .refine((name) => !/@.*[,;\s].*@/.test(name), 'names several people. Write them as a list: [a@acme.com, b@acme.com]')
  .refine((name) => !/\*|^group:/i.test(name), 'must name one person, without a wildcard or a group');

const approver = z.union([
  personName,
  z.strictObject({ name: personName, aliases: z.union([personName, z.array(personName)]).default([]) }),
]);

export const APPROVER_SETTINGS = {
  approvers: z
    .union([personName, z.array(approver).min(1, 'must name someone. Without this key, anyone may approve')])
    .optional()
    .transform((given): Approver[] =>
      [given ?? []]
        .flat()
        .map((one) =>
          typeof one === 'string' ? { name: one, aliases: [] } : { ...one, aliases: [one.aliases].flat() },
        ),
    )
    .describe('Who may sign, as names or as {name, aliases}. Default: anyone.'),
  quorum: z
    .int()
    .min(1, 'must be 1 or more')
    .max(MOST_QUORUM, `must be at most ${MOST_QUORUM}`)
    .default(1)
    .describe('How many of the approvers must sign a version.'),
};

export function checkApprovers(
  { approvers, quorum }: { readonly approvers: readonly Approver[]; readonly quorum: number },
  context: z.RefinementCtx,
): void {
  const refuse = (key: string, message: string): void => context.addIssue({ code: 'custom', path: [key], message });
  for (const one of approvers) {
    for (const name of [one.name, ...one.aliases]) {
      const other = approvers.find((candidate) => candidate !== one && goesBy(candidate, name));
      if (other) refuse('approvers', `lists one person twice: ${name} also stands for ${other.name}. Remove one`);
    }
  }
  if (quorum > Math.max(approvers.length, 1)) {
    refuse(
      'quorum',
      `is ${quorum}, but approvers lists ${approvers.length || 'nobody'}. List more people, or lower it`,
    );
  }
}
