/** An explanation that is kept to one row of the report. */
import type { Cell } from '../../../database/database.js';
import { keyName } from '../../frame/format.js';
import type { Explained } from './explanations.js';

const LONGEST_NAME = 200;

export function rowInAddress(key: readonly Cell[]): string {
  return [...keyName(key)].slice(0, LONGEST_NAME).join('');
}

export function keptToRow({ explanation, lines }: Explained, row: string): Explained {
  const isOfRow = ({ key }: { key: Readonly<Record<string, Cell>> }): boolean =>
    rowInAddress(Object.values(key)) === row;
  const causes = explanation.causes
    .map((cause) => ({ ...cause, effects: cause.effects.filter(isOfRow) }))
    .filter(({ effects }) => effects.length > 0);
  return { explanation: { ...explanation, causes }, lines: lines.filter(isOfRow) };
}
