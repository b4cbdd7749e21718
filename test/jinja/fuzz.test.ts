import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { fromPlain } from '../../lib/jinja/index.js';
import { outcomeOf } from './helpers.js';

const cases = readFileSync(new URL('cases.txt', import.meta.url), 'utf8')
  .split(/ ; |\n/)
  .map((text) => (text.includes('{%') ? text : `{{ ${text} }}`));
const SWAPS =
  `{{ }} {% %} {# ( ) [ ] , . | ' \\ * ** - none missing xs d s 0 -1 1e999 0.5 (10**400) (-10**30) '' () [[]] range ${'\n'}`.split(
    ' ',
  );

it('gives a result or a located error for any damaged template', async () => {
  const edits = fc.array(fc.tuple(fc.nat(), fc.constantFrom('', ...SWAPS)), { minLength: 1, maxLength: 2 });
  let results = 0;
  for (const [source, changes] of fc.sample(fc.tuple(fc.constantFrom(...cases), edits), { seed: 2, numRuns: 20000 })) {
    const words = source.match(/'[^']*'|\w+\s*|\{[{%]|[%}]\}|./g) ?? [''];
    for (const [at, word] of changes) words[at % words.length] = word;
    const outcome = await outcomeOf(words.join(''), { xs: fromPlain([3, 1]), d: fromPlain({ a: 1 }), s: 'a b' });
    if (typeof outcome === 'string') results++;
  }
  expect(results).toBeGreaterThan(1000);
});
