/** One person of a report's `approvers`. */
export interface Approver {
  readonly name: string;
  /** The other names under which the same person decides, such as an IAM identity. */
  readonly aliases: readonly string[];
}

const ROLE = /^arn:([\w-]+):iam::(\d+):role\/(?:.*\/)?([^/]+)$/;

/** Letter case, spaces and the encoding of accents make no second person, and nor does an IAM role's path. */
function keyOf(name: string): string {
  const plain = name.normalize('NFC').trim().replace(/\s+/g, ' ').toLowerCase();
  return plain.replace(ROLE, 'arn:$1:sts::$2:assumed-role/$3/');
}

export function isSameName(one: string, other: string): boolean {
  return keyOf(one) === keyOf(other);
}

/** A role stands for all its sessions as one person, because whoever assumes it may choose the session's name. */
export function goesBy({ name, aliases }: Approver, given: string): boolean {
  const key = keyOf(given);
  const roleKey = /^arn:[\w-]+:sts::\d+:assumed-role\/[^/]+\//.exec(key)?.[0];
  return [name, ...aliases].map(keyOf).some((listed) => listed === key || listed === roleKey);
}
