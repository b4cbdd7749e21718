/** The source rows that moved a period, with a line for each of their effects. */
import { isTracked } from '../../../history/tracked.js';
import type { TableRecord } from '../../../ledger/batches.js';
import type { Cause } from '../../../reports/causes/causes.js';
import { describeChange, describeKey, describeMove, describeRows } from '../../../reports/causes/describe-causes.js';
import type { Effect } from '../../../reports/causes/states.js';
import { type FileRows, rowsInMemory } from '../../frame/downloads.js';
import { figure, keyName, signed, value } from '../../frame/format.js';
import { type Content, html } from '../../frame/html.js';
import { listOf } from '../../frame/list.js';
import type { PageRequest } from '../../frame/page.js';
import { listTable } from '../../frame/table.js';
import { keyLink, keyNames } from '../snapshot/keys.js';

interface EffectLine {
  readonly cause: Cause;
  readonly effect: Effect;
}

function linesOf(causes: readonly Cause[]): EffectLine[] {
  return causes.flatMap((cause) => cause.effects.map((effect) => ({ cause, effect })));
}

export function causesTable(
  request: PageRequest,
  causes: readonly Cause[],
  inputs: readonly TableRecord[],
  pageSize?: number,
): Content {
  const rowName = ({ effect }: EffectLine): string => keyName(Object.values(effect.key));
  const list = listOf(request, linesOf(causes), {
    prefix: 'cause_',
    ...(pageSize && { pageSize }),
    sorts: {
      source: ({ cause }) => `${cause.input} ${describeRows(cause)}`,
      row: rowName,
      column: ({ effect }) => effect.column ?? undefined,
      effect: ({ effect }) => (effect.change === null ? undefined : Math.abs(Number(effect.change))),
    },
    searched: (line) =>
      [
        line.cause.input,
        describeRows(line.cause),
        ...describeChange(line.cause),
        rowName(line),
        line.effect.column,
      ].join('\n'),
  });
  const keyHeading = Object.keys(list.items[0]?.effect.key ?? {}).join(' · ');
  const isRepeat = (line: EffectLine): boolean => list.items[list.items.indexOf(line) - 1]?.cause === line.cause;
  return listTable(request, list, {
    name: 'Source rows',
    stacks: true,
    columns: [
      {
        heading: 'Source row',
        sort: 'source',
        cell: (line) =>
          isRepeat(line)
            ? html`<small class="same-row unseen">The same source row</small>`
            : sourceOf(request, line.cause, inputs),
      },
      {
        heading: 'What changed',
        cell: (line) => !isRepeat(line) && describeChange(line.cause).map((text) => html`<div>${value(text)}</div>`),
      },
      ...(keyHeading ? [{ heading: keyHeading, sort: 'row', cell: (line: EffectLine) => value(rowName(line)) }] : []),
      { heading: 'Column', sort: 'column', cell: ({ effect }) => effect.column ?? undefined },
      {
        heading: 'Effect',
        sort: 'effect',
        isFigure: true,
        cell: ({ effect }) =>
          effect.change === null ? value(describeMove(effect)) : html`<b>${figure(effect.change, signed)}</b>`,
      },
    ],
  });
}

export function causesFile(causes: readonly Cause[]): FileRows {
  const texts = ['source', 'source row', 'what changed in it', 'report row', 'column', 'effect on text'];
  const rows = linesOf(causes).map(({ cause, effect }) => [
    cause.input,
    describeRows(cause),
    describeChange(cause).join('; '),
    Object.keys(effect.key).length > 0 ? describeKey(effect.key) : null,
    effect.column,
    effect.change === null ? describeMove(effect) : null,
    effect.change,
  ]);
  return rowsInMemory([...texts.map((name) => ({ name, type: 'text' })), { name: 'effect', type: 'numeric' }], rows);
}

/** A row of a snapshot links to its timeline, unless the snapshot has had another key since. */
function sourceOf(request: PageRequest, cause: Cause, inputs: readonly TableRecord[]): Content {
  const { input, key } = cause;
  const snapshot = inputs.find(({ name, last }) => name === input && !isTracked(last));
  const parts = snapshot && key ? keyNames(snapshot.last).map((name) => key[name]) : [];
  const name = value(describeRows(cause));
  const isKnown = parts.length > 0 && parts.every((part) => part !== undefined);
  return html`${isKnown ? keyLink(request, input, parts, name) : name}<small>${input}</small>`;
}
