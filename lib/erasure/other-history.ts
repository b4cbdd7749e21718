/** Whether deleting a key from its snapshot would leave the person in other history. */
import { AnnalsError } from '../errors.js';
import { counted } from '../files/text/counted.js';
import type { Person } from './search/find-person.js';
import type { Finding } from './search/findings.js';

const MOST_NAMED = 20;

const KINDS: Readonly<Record<string, string>> = {
  snapshot: 'a snapshot',
  tracked: 'a tracked input',
  incremental: 'a history model',
  report: "a report's versions",
  seed: 'a stored seed',
};

/** A table that the next build makes again is no history. */
export function refuseOtherHistory({ findings: [, ...others], values }: Person): void {
  const found = others.filter(({ place, columns }) => place.kind in KINDS && columns.length > 0);
  if (found.length === 0) return;
  const places = [...new Set(found.map(describeFinding))];
  const more = places.length > MOST_NAMED ? [`and ${places.length - MOST_NAMED} more`] : [];
  const distinctive = values.filter(({ isDistinctive, hashedFrom }) => isDistinctive && !hashedFrom);
  const columns = [...new Set(distinctive.map(({ column }) => column.name))].join(',') || 'COLUMNS';
  throw new AnnalsError(
    'found_elsewhere',
    [
      "The key's values also stand in other history, so nothing was erased:",
      ...[...places.slice(0, MOST_NAMED), ...more].map((place) => `  ${place}`),
      'Add one of these:',
      `  --columns ${columns}: tokens replace the values of the columns that you name, everywhere. Rows and figures stay.`,
      "  --delete-rows: the person's rows are deleted everywhere. Figures change, also those of approved versions.",
      '  --only-here: the key is deleted from this snapshot, and the person stays in those places.',
    ].join('\n'),
  );
}

function describeFinding({ place, columns }: Finding): string {
  const cells = columns.map(({ name, rows }) => `${name} in ${counted(rows, 'row')}`);
  return `${place.name}, ${KINDS[place.kind]}: ${cells.join(', ')}`;
}
