/** Says which names nobody vouched for. It goes wherever a page or a file names those who decided. */
import type { VersionState } from '../../../reports/approvals/states.js';
import { listOfNames } from '../../../reports/approvals/wording.js';

export interface Signer {
  readonly name: string;
  readonly verified: boolean;
}

/** Those whose signatures count, or else the one who rejected the version. */
export function decidersOf({ signers, signatures, rejection }: VersionState): Signer[] {
  if (rejection) return [{ name: rejection.by, verified: rejection.verified }];
  return signers.map((name, index) => ({ name, verified: signatures[index]?.verified === true }));
}

/** For a list. Undefined if all are verified. */
export function unverifiedLabel(people: readonly Signer[]): string | undefined {
  const names = unverifiedNames(people);
  if (names.length === 0) return undefined;
  const label = `${names.length > 1 ? 'Names' : 'Name'} not verified`;
  return names.length === people.length ? label : `${label}: ${names.join(', ')}`;
}

/** The same with what it means. */
export function unverifiedSentence(people: readonly Signer[]): string | undefined {
  const names = unverifiedNames(people);
  if (names.length === 0) return undefined;
  const subject = names.length > 1 ? `The names ${listOfNames(names)} are` : `The name ${names[0]} is`;
  const risk =
    people.length > 1 ? 'one person could have signed under several names' : 'someone else could have used it';
  return `${subject} not verified: ${names.length > 1 ? 'they were' : 'it was'} given without a login, so ${risk}.`;
}

function unverifiedNames(people: readonly Signer[]): string[] {
  return people.filter(({ verified }) => !verified).map(({ name }) => name);
}
