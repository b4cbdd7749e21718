import { z } from 'zod';
import type { Claims } from './issuer.js';
import { groupsNamedIn, type Person } from './roles.js';
import type { OidcSettings } from './settings.js';

/** A look-alike such as the Kelvin sign would equal a listed name once its case is folded. */
const nameSchema = z
  .string()
  .regex(/^[^\p{C}]{1,320}$/u)
  .refine((name) => name === name.normalize('NFKC').trim());

const groupsSchema = z.union([z.array(z.string()), z.string().transform((group) => [group])]).catch([]);

/** The claims that {@link personOf} reads. */
export function wantedClaims(settings: OidcSettings): string[] {
  return [
    settings.nameClaim,
    ...(settings.nameClaim === 'email' ? ['email_verified'] : []),
    ...(groupsNamedIn(settings).length > 0 ? [settings.groupsClaim] : []),
  ];
}

/** Nobody, unless the issuer vouches for a name. At many issuers, anyone can type any email address. */
export function personOf(sources: readonly Claims[], settings: OidcSettings): Person | undefined {
  const { nameClaim, groupsClaim } = settings;
  const named = sources.find((claims) => nameClaim in claims && (nameClaim !== 'email' || isEmailVerified(claims)));
  const name = nameSchema.safeParse(named?.[nameClaim]).data;
  if (name === undefined) return undefined;
  const groups = sources.flatMap((claims) => groupsSchema.parse(claims[groupsClaim]));
  return {
    name,
    verified: true,
    issuer: settings.issuer,
    subject: z.string().parse(named?.sub),
    // Someone may be in hundreds of groups, and a cookie is small.
    groups: groupsNamedIn(settings).filter((group) => groups.includes(group)),
  };
}

/** Cognito's user info has it as text. */
function isEmailVerified({ email_verified: verified }: Claims): boolean {
  return verified === true || verified === 'true';
}
