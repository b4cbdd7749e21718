import { describeLogicChange, type LogicChange } from '../../../reports/replay/logic-changes.js';
import { type Content, html } from '../../frame/html.js';

/** The lines of a model's SQL, or of a seed, that differ between two versions. */
export function logicDiff(change: LogicChange): Content {
  const lines = change.diff
    .replace(/^@@ -.*\n/, '')
    .split('\n')
    .map((line) => {
      const text = `${line.charAt(0)} ${line.slice(1)}`;
      if (line.startsWith('+')) return html`<ins>${text}</ins>`;
      if (line.startsWith('-')) return html`<del>${text}</del>`;
      return html`<span class="absent">${line.startsWith('@@') ? line.replace(/^@@ -.*/, '  …') : text}</span>`;
    });
  return html`<h3>${describeLogicChange(change).replace(/^t/, 'T')}</h3><pre class="diff">${lines}</pre>`;
}
