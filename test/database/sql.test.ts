import { describe, expect, it } from 'vitest';
import { nothing, raw, sql } from '../../lib/database/sql.js';

describe('the layout of a statement', () => {
  it('drops the common indent and empty lines, and indents a fragment to where it stands', () => {
    const inner = sql`
        select 1
        from t`;
    const outer = sql`
      select *
      from (
        ${inner}
      ) as x
      ${nothing}
      where true`;
    expect(outer.text).toBe('select *\nfrom (\n  select 1\n  from t\n) as x\nwhere true');
  });

  it('leaves values and raw text as they are, and keeps the line break that ends a comment', () => {
    const user = "select '\n    a\n\n' -- why";
    const inner = sql`
      ${raw(user)}
      , ${'b\n    c'}`;
    expect(
      sql`
      select (
        ${inner}
      )`.text,
    ).toBe(`select (\n  ${user}\n  , 'b\n    c'\n)`);
  });
});
