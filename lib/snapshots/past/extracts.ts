import { readFile } from 'node:fs/promises';
import { basename, resolve } from 'node:path';
import { messageOf, UsageError } from '../../errors.js';
import { readTable } from '../../files/table/read-table.js';
import type { ReadOptions, Table } from '../../files/table/table.js';
import { sha256 } from '../../files/text/hash.js';
import { parseMoment } from '../../history/moment.js';

/** A file that holds all of a source as it was at one time. */
export interface Extract {
  /** As the user named it. */
  readonly file: string;
  /** As `parseMoment` gives it. */
  readonly at: string;
  /** Its time and content, by which a backfill knows what it has played. */
  readonly identity: string;
  read(): Promise<Table>;
}

export interface ExtractOptions extends Omit<ReadOptions, 'file' | 'use'> {
  readonly cwd: string;
  readonly timezone: string;
}

const DATE_IN_NAME =
  /(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?:[T_ -]?([01]\d|2[0-3])([-_.:]?)([0-5]\d)(?:\6([0-5]\d))?(Z)?)?(?!\d)/g;

/** The files in date order. All are read once here, so that a bad one stops the backfill before it starts. */
export async function listExtracts(files: readonly string[], options: ExtractOptions): Promise<Extract[]> {
  const extracts = new Map<string, Extract>();
  for (const file of new Set(files)) {
    const time = timeInName(file);
    const twin = extracts.get(time);
    if (twin)
      throw new UsageError(
        'extracts_of_one_date',
        `${twin.file} and ${file} have the same date. Leave one out, or add times to their names.`,
      );
    const bytes = (): Promise<Buffer> =>
      readFile(resolve(options.cwd, file)).catch((error: unknown) => {
        throw new UsageError('unreadable_file', `The extract cannot be read: ${messageOf(error)}`, {
          location: { file },
        });
      });
    const at = parseMoment(time, options.timezone, `The date in the name of ${file}`);
    const read = async (): Promise<Table> => readTable(await bytes(), { ...options, file, use: 'extract' });
    await read();
    extracts.set(time, { file, at, identity: `${time} ${sha256(await bytes())}`, read });
  }
  return [...extracts].sort(([left], [right]) => (left < right ? -1 : 1)).map(([, extract]) => extract);
}

function timeInName(file: string): string {
  const [match, another] = basename(file).matchAll(DATE_IN_NAME);
  if (!match || another) {
    throw new UsageError(
      'undated_extract',
      `Its name has ${match ? 'several dates' : 'no date with the year first'}. Name it like orders_2026-01-31.csv or orders_20260131T1800.csv.`,
      { location: { file } },
    );
  }
  const [, year, , month, day, hour = '00', , minute = '00', second = '00', zone = ''] = match;
  return `${year}-${month}-${day}T${hour}:${minute}:${second}${zone}`;
}
