import fc from 'fast-check';
import { expect, test } from 'vitest';
import { splitStatements } from '../../lib/database/split-statements.js';

const WHOLE = [
  `select ';', 'it''s; fine', '\\'`,
  `select E'\\'; x', e'a''\\';b'`,
  `select E'a'\n  '\\'; b'`,
  `select date'\\', "a;""b"`,
  'select $$;$$, $tag$ $$; $other$ $tag$',
  'select a$b$, $1',
  'select /* ; /* ; */ ; */ 1',
  `select -- ; it's\r 1`,
  'create rule r as on insert to t do (select 1; select 2)',
  'create function f() returns int BEGIN ATOMIC select case when true then t.end end as case from t; select 2; END',
  'create or replace procedure p(begin int) begin /* c */ atomic insert into t values (1); end',
  'select begin atomic from t',
  'begin',
];

test.each(WHOLE)('keeps %j whole', (text) => {
  expect(splitStatements(`${text};x`)).toEqual([
    { text, offset: 0 },
    { text: 'x', offset: text.length + 1 },
  ]);
});

test('drops empty statements and comments', () => {
  expect(splitStatements(' ;; -- a\n /* b */ ; -- c')).toEqual([]);
});

test.each([`select 'a; b`, 'select $x$ a; b', 'select "a; b', '/* a; /* b */ c;', `select E'a\\`])(
  'leaves the unclosed %j for PostgreSQL to refuse',
  (text) => expect(splitStatements(`x;${text}`)[1]).toEqual({ text, offset: 2 }),
);

test('finds each statement at its offset, whatever lies between', () => {
  const gap = fc.constantFrom(';', ' ;\r\n', `; -- it's;\n`, ' /* 😀; */ ;;');
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.constantFrom(...WHOLE), gap)), (parts) => {
      const script = parts.flat().join('');
      const statements = splitStatements(script);
      expect(statements.map(({ text }) => text)).toEqual(parts.map(([text]) => text));
      expect(statements.every(({ text, offset }) => script.startsWith(text, offset))).toBe(true);
    }),
    { seed: 1 },
  );
});
