import { z } from 'zod';
import type { Manifest } from '../../project/manifest.js';
import { mayDecide, rulesOf } from '../../reports/approvals/rules.js';
import { declaredReports } from '../../reports/report-table.js';

export const EVERYONE = '*';
const GROUP = 'group:';

export const personSchema = z.object({
  name: z.string(),
  verified: z.boolean(),
  /** Who vouches for the name, and their id of this person. */
  issuer: z.string().optional(),
  subject: z.string().optional(),
  groups: z.array(z.string()),
});

export type Person = z.infer<typeof personSchema>;

/** Each lists names, `*@domain`, `group:name` or `*`. Letter case matters only in a group's name. */
export interface Roles {
  readonly viewers: readonly string[];
  /** Of the reports that name none of their own. */
  readonly approvers: readonly string[];
  /** Decisions go out under another name than the person's, and whoever takes them checks that one. */
  readonly isCheckedElsewhere?: boolean | undefined;
}

/** Whoever signs any report reads them all. */
export function mayRead(person: Person, roles: Roles, manifest: Manifest): boolean {
  return (
    isAmong(person, [...roles.viewers, ...roles.approvers]) ||
    declaredReports(manifest).some(({ name }) => maySign(person, roles, manifest, name))
  );
}

export function maySign(person: Person, roles: Roles, manifest: Manifest, report: string): boolean {
  if (roles.isCheckedElsewhere) return true;
  const rules = rulesOf(manifest, report);
  const isNamed = rules.approvers.length > 0 || isAmong(person, roles.approvers);
  return isNamed && mayDecide(rules, { by: person.name, verified: person.verified });
}

export function groupsNamedIn({ viewers, approvers }: Roles): string[] {
  const groups = [...viewers, ...approvers].filter((member) => member.startsWith(GROUP));
  return [...new Set(groups)].map((member) => member.slice(GROUP.length));
}

function isAmong({ name, groups }: Person, members: readonly string[]): boolean {
  const own = name.toLowerCase();
  return members.some((member) => {
    if (member.startsWith(GROUP)) return groups.includes(member.slice(GROUP.length));
    const listed = member.toLowerCase();
    return listed === EVERYONE || listed === own || listed === own.replace(/^[^@]+@/, '*@');
  });
}
