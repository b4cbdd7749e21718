import { type FileRows, rowsInMemory } from '../../frame/downloads.js';
import { figure, keyName, signed, value } from '../../frame/format.js';
import type { Content } from '../../frame/html.js';
import { listOf } from '../../frame/list.js';
import type { PageRequest } from '../../frame/page.js';
import { listTable, type TableColumn } from '../../frame/table.js';
import type { Amounts, SplitLine } from './split.js';

const PARTS = ['change', 'data', 'logic'] as const;
const HEADINGS = { change: 'Change', data: 'From data', logic: 'From logic' };

/** Each change as its part from data and its part from logic. */
export function splitTable(request: PageRequest, lines: readonly SplitLine[], pageSize?: number): Content {
  const rowName = ({ key }: SplitLine): string => keyName(Object.values(key));
  const sizeOf =
    (part: keyof Amounts) =>
    ({ amounts }: SplitLine) =>
      amounts && Math.abs(Number(amounts[part]));
  const list = listOf(request, lines, {
    prefix: 'split_',
    ...(pageSize && { pageSize }),
    sorts: {
      row: rowName,
      column: ({ column }) => column ?? undefined,
      ...Object.fromEntries(PARTS.map((part) => [part, sizeOf(part)])),
    },
    searched: (line) => `${rowName(line)}\n${line.column ?? ''}`,
  });
  const keyHeading = Object.keys(lines[0]?.key ?? {}).join(' · ');
  const ofParts = PARTS.map(
    (part): TableColumn<SplitLine> => ({
      heading: HEADINGS[part],
      sort: part,
      isFigure: true,
      cell({ amounts, cause, column }) {
        if (amounts) return figure(amounts[part], signed);
        if (part === 'change') return column === null ? 'Row added or removed' : 'Other value';
        return (cause === part || cause === 'both') && 'Yes';
      },
    }),
  );
  return listTable(request, list, {
    name: 'Data against logic',
    stacks: true,
    columns: [
      ...(keyHeading ? [{ heading: keyHeading, sort: 'row', cell: (line: SplitLine) => value(rowName(line)) }] : []),
      { heading: 'Column', sort: 'column', cell: ({ column }) => column ?? undefined },
      ...ofParts,
    ],
  });
}

export function splitFile(lines: readonly SplitLine[]): FileRows {
  const texts = [...Object.keys(lines[0]?.key ?? {}), 'column', 'cause'];
  return rowsInMemory(
    [
      ...texts.map((name) => ({ name, type: 'text' })),
      ...PARTS.map((part) => ({ name: HEADINGS[part].toLowerCase(), type: 'numeric' })),
    ],
    lines.map(({ key, column, cause, amounts }) => [
      ...Object.values(key),
      column,
      cause,
      ...PARTS.map((part) => amounts?.[part] ?? null),
    ]),
  );
}
