import { tokensOf } from '../../database/split-statements.js';

const CLAUSES = new Set('not null primary unique default check references collate constraint generated'.split(' '));
const SERIALS = new Map([
  ...['smallserial', 'serial2'].map((name) => [name, 'smallint'] as const),
  ...['serial', 'serial4'].map((name) => [name, 'integer'] as const),
  ...['bigserial', 'serial8'].map((name) => [name, 'bigint'] as const),
]);

/** dbt puts `column_types` into `create table` as written, so `serial primary key` will do. This gives the type alone. */
export function typeIn(declaration: string): string {
  const [, ...rest] = tokensOf(declaration);
  const clause = rest.find(({ text }) => CLAUSES.has(text.toLowerCase()));
  const type = clause ? declaration.slice(0, clause.offset).trim() : declaration;
  return SERIALS.get(type.toLowerCase()) ?? type;
}
