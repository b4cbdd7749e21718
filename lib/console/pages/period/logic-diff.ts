import { describeLogicChange, type LogicChange } from '../../../reports/replay/logic-changes.js';
import { type Content, html } from '../../frame/html.js';
import { command, note } from '../../frame/parts.js';

/** The lines of a model's SQL, or of a seed, that differ between two versions. */
export function logicDiff(change: LogicChange): Content {
  const title = html`<h3>${describeLogicChange(change).replace(/^t/, 'T')}</h3>`;
  if (!change.diff.startsWith('@@ -')) {
    return [
      title,
      note(html`Too many lines differ to pair them. ${command('annals versions --evidence')} writes both texts whole.`),
    ];
  }
  const lines = change.diff
    .replace(/^@@ -.*\n/, '')
    .split('\n')
    .map((line) => {
      const text = `${line.charAt(0)} ${line.slice(1)}`;
      if (line.startsWith('+')) return html`<ins>${text}</ins>`;
      if (line.startsWith('-')) return html`<del>${text}</del>`;
      return html`<span class="absent">${line.startsWith('@@') ? '  …' : text}</span>`;
    });
  return html`${title}<pre class="diff">${lines}</pre>`;
}
