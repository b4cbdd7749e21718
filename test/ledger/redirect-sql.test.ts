import { expect, it } from 'vitest';
import { json, raw, sql } from '../../lib/database/sql.js';
import { redirectTo } from '../../lib/ledger/redirect-sql.js';

it('redirects SQL at any depth of quoting, and no text', () => {
  const scriptFor = (schema: string): string => {
    const ledger = raw(schema);
    const query = sql`select ${'a\\b annals.runs'}, '${ledger}.runs'::regclass from ${ledger}.runs /* annals.runs */`;
    const block = sql`begin execute ${query.text}; end`;
    const plan = { sql: 'select from annals.runs', steps: [{ name: 'annals.runs', sql: sql`do ${block.text}`.text }] };
    return sql`call ${ledger}.at_read_committed(${sql`${ledger}.apply(${json(plan)})`.text}, null)`.text;
  };
  expect(redirectTo('annals_dev').script(scriptFor('annals'))).toBe(scriptFor('annals_dev'));
});
