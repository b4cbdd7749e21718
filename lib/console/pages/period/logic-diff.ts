/** The lines of a model's SQL, or of a seed, that differ between two versions. */
import type { ReportPeriod } from '../../../reports/read/periods.js';
import type { Provenance } from '../../../reports/read/provenance.js';
import { type LogicChange, logicChanges } from '../../../reports/replay/logic-changes.js';
import { type FileRows, rowsInMemory } from '../../frame/downloads.js';
import { type Content, html } from '../../frame/html.js';
import { listOf } from '../../frame/list.js';
import type { PageRequest } from '../../frame/page.js';
import { note } from '../../frame/parts.js';
import { pager } from '../../frame/table.js';

const LINES_ON_A_PAGE = 500;
const FIRST_HUNK = /^@@ -.*\n/;

const KINDS: Readonly<Record<LogicChange['kind'], string>> = { model: 'The calculation', seed: 'The fixed list' };
const CHANGES: Readonly<Record<LogicChange['change'], string>> = {
  added: 'was added',
  removed: 'was removed',
  edited: 'was edited',
  rendered: 'was not edited, but something that it uses changed, such as a date or a setting',
};

/** Where too many lines differ to be paired, a diff has none. It then gets those that only one version has. */
export async function withEveryLine(
  period: ReportPeriod,
  pair: readonly [Provenance, Provenance],
  changes: readonly LogicChange[],
): Promise<readonly LogicChange[]> {
  if (changes.every(({ diff }) => FIRST_HUNK.test(diff))) return changes;
  const unpaired = await logicChanges(period, ...pair, (before, after) =>
    [...linesOnlyIn(before, after, '-'), ...linesOnlyIn(after, before, '+')].join('\n'),
  );
  return changes.map((change) =>
    FIRST_HUNK.test(change.diff)
      ? change
      : { ...change, diff: unpaired.find(({ name }) => name === change.name)?.diff ?? '' },
  );
}

export function logicDiffs(request: PageRequest, changes: readonly LogicChange[]): Content {
  return changes.map((change, index) => {
    const title = html`<h3>${KINDS[change.kind]} ${change.name} ${CHANGES[change.change]}</h3>`;
    if (change.diff === '') return [title, note('It has the same lines, in another order.')];
    const lines = listOf(request, change.diff.replace(FIRST_HUNK, '').split('\n'), {
      prefix: `diff${index + 1}_`,
      pageSize: LINES_ON_A_PAGE,
    });
    return [
      title,
      !FIRST_HUNK.test(change.diff) && note('Too many lines differ to pair them. The removed ones come first.'),
      html`<pre class="diff">${lines.items.map(diffLine)}</pre>`,
      pager(request, lines, `Lines of ${change.name}`),
    ];
  });
}

export function logicFile(changes: readonly LogicChange[]): FileRows {
  const rows = changes.flatMap(({ name, diff }) =>
    diff.split('\n').flatMap((line) => {
      const change = { '+': 'added', '-': 'removed', ' ': 'unchanged' }[line.charAt(0)];
      return change ? [[name, change, line.slice(1)]] : [];
    }),
  );
  return rowsInMemory(
    ['name', 'line', 'text'].map((name) => ({ name, type: 'text' })),
    rows,
  );
}

function diffLine(line: string): Content {
  const text = `${line.charAt(0)} ${line.slice(1)}`;
  if (line.startsWith('+')) return html`<ins>${text}</ins>`;
  if (line.startsWith('-')) return html`<del>${text}</del>`;
  return html`<span class="absent">${line.startsWith('@@') ? '  …' : text}</span>`;
}

/** A line counts as often as it occurs. */
function linesOnlyIn(text: string, other: string, sign: string): string[] {
  const linesOf = (whole: string): string[] => whole.split(/\r?\n/);
  const unmatched = new Map<string, number>();
  for (const line of linesOf(other)) unmatched.set(line, (unmatched.get(line) ?? 0) + 1);
  return linesOf(text).flatMap((line) => {
    const count = unmatched.get(line) ?? 0;
    unmatched.set(line, count - 1);
    return count > 0 ? [] : sign + line;
  });
}
