import { invalidFile, type Table } from './table.js';

/**
 * The known column that each header stands for, if any. `Joined On` is `joined_on`: letter case, spaces, underscores
 * and hyphens do not count, unless a name is there exactly.
 */
export function matchHeaders(
  { header, headerLine, options }: Pick<Table, 'header' | 'headerLine' | 'options'>,
  known: readonly string[],
): (string | undefined)[] {
  const [exact, written] = [new Set(known), new Set(header)];
  const unclaimed = [...exact].filter((name) => !written.has(name)).map((name) => ({ name, key: keyOf(name) }));
  const claims = new Map<string, string>();
  return header.map((name) => {
    if (exact.has(name)) return name;
    const key = keyOf(name);
    const [match, another] = unclaimed.filter((column) => key !== '' && column.key === key).map(({ name }) => name);
    if (match === undefined) return undefined;
    const rival = claims.get(match);
    claims.set(match, name);
    if (another === undefined && rival === undefined) return match;
    const problem =
      rival === undefined
        ? `"${name}" may be the column ${match} or ${another}. Write one of those.`
        : `Both "${rival}" and "${name}" stand for the column ${match}. Rename one.`;
    throw invalidFile(problem, options.file, headerLine);
  });
}

export function isSpeltLike(name: string, other: string): boolean {
  return keyOf(name) === keyOf(other);
}

function keyOf(name: string): string {
  return name
    .normalize('NFC')
    .toLowerCase()
    .replace(/[\s_-]+/g, '');
}
