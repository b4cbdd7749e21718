import fc from 'fast-check';
import { expect, test } from 'vitest';
import { type InputKind, ordersProject } from './orders-project.js';

type Row = Record<string, string | number | null>;
type Data = Record<'orders' | 'customers', Row[]>;

const sum = (amounts: number[]) => amounts.reduce((total, amount) => total + amount, 0);

/** Each as SQL, and as a function of a line's amounts and of all the month's. */
const FIGURES: [string, (amounts: number[], all: number[]) => number][] = [
  ['sum(amount * rate)', (amounts) => 2 * sum(amounts)],
  ['count(*)', (amounts) => amounts.length],
  ['max(amount)', (amounts) => Math.max(...amounts)],
  ['count(distinct amount)', (amounts) => new Set(amounts).size],
  ['sum(amount)::float8 / 4', (amounts) => sum(amounts) / 4],
  ['sum(sum(amount)) over (partition by month)', (_, all) => sum(all)],
];

const rowsOf = (ids: number, fields: Record<string, fc.Arbitrary<Row[string]>>) =>
  fc.uniqueArray(fc.record({ id: fc.integer({ min: 1, max: ids }), ...fields }), {
    selector: ({ id }) => id,
    minLength: ids - 1,
  });
const data = fc.record({
  customers: rowsOf(3, { region: fc.constantFrom('EU', 'US', null), email: fc.constantFrom('a@x.org', 'b@x.org') }),
  orders: rowsOf(6, {
    customer_id: fc.integer({ min: 1, max: 3 }),
    month: fc.constantFrom('jan', 'jan', 'feb'),
    amount: fc.constantFrom(-5, 0, 5, 12, 40),
    status: fc.constantFrom('open', 'open', 'paid', 'void'),
  }),
});
const report = fc.record({
  figures: fc.subarray(FIGURES, { minLength: 1, maxLength: 3 }),
  isLeftJoin: fc.boolean(),
  skipsVoid: fc.boolean(),
});
type Report = typeof report extends fc.Arbitrary<infer Value> ? Value : never;

function queryOf({ figures, isLeftJoin, skipsVoid }: Report): string {
  return `
    select month, region, ${figures.map(([text], index) => `${text} as f${index}`)}
    from orders ${isLeftJoin ? 'left' : ''} join customers on customers.id = customer_id, {{ ref('rates') }}
    ${skipsVoid ? "where status <> 'void'" : ''}
    group by 1, 2`;
}

/** January's figures by region and column, worked out apart from the database. */
function january({ figures, isLeftJoin, skipsVoid }: Report, { orders, customers }: Data): Map<string, number> {
  const lines = new Map<unknown, number[]>();
  for (const { customer_id, month, amount, status } of orders) {
    const customer = customers.find(({ id }) => id === customer_id);
    if (month !== 'jan' || (skipsVoid && status === 'void') || !(customer || isLeftJoin)) continue;
    const region = customer?.region ?? null;
    lines.set(region, [...(lines.get(region) ?? []), Number(amount)]);
  }
  const all = [...lines.values()].flat();
  return new Map(
    [...lines].flatMap(([region, amounts]) =>
      figures.map(([, figure], index): [string, number] => [`${region} f${index}`, figure(amounts, all)]),
    ),
  );
}

function load(tables: Data): string {
  return Object.entries(tables)
    .map(
      ([name, rows]) => `delete from app.${name};
        insert into app.${name} select * from jsonb_populate_recordset(null::app.${name}, '${JSON.stringify(rows)}')`,
    )
    .join(';');
}

test.each<InputKind>(['snapshot', 'tracked', 'bag'])('causes add up, and none is idle (%s)', async (kind) => {
  let found = 0;
  const property = fc.asyncProperty(report, fc.array(data, { minLength: 3, maxLength: 3 }), async (logic, days) => {
    const files = { 'seeds/rates.csv': 'rate\n2\n' };
    const project = await ordersProject({ kind, query: queryOf(logic), rows: load(days[0]), files });
    let before = days[0];
    for (const after of days.slice(1)) {
      await project.build(load(after));
      const [start, end] = [january(logic, before), january(logic, after)];
      if (JSON.stringify([...start].sort()) === JSON.stringify([...end].sort())) continue;
      if (start.size > 0) {
        const { causes, search } = await project.explain();
        expect(search).toMatchObject({ rowByRow: true, pastBudget: false });

        // In their order, the effects lead from the old figures to the new, and each one is a move.
        const figures = new Map(start);
        for (const { input, key, change, columns, effects } of causes.toSorted((a, b) => a.order - b.order)) {
          expect(effects).not.toEqual([]);
          for (const effect of effects) {
            const name = `${effect.key.region} ${effect.column}`;
            const [from, to] = [effect.from, effect.to].map((text) => (text === null ? undefined : Number(text)));
            expect(from).toBe(figures.get(name));
            expect(to).not.toBe(from);
            expect(Number(effect.change)).toBe((to ?? 0) - (from ?? 0));
            if (to === undefined) figures.delete(name);
            else figures.set(name, to);
          }

          // The row did change so, and is one that January can see.
          const table = input.includes('orders') ? 'orders' : 'customers';
          const rowsWith = (rows: Row[], side: 'from' | 'to') =>
            rows.filter(
              (row) =>
                (kind === 'bag' || String(row.id) === key.id) &&
                columns.every((one) => (row[one.column]?.toString() ?? null) === one[side]),
            );
          const [old, fresh] = [rowsWith(before[table], 'from'), rowsWith(after[table], 'to')];
          if (change !== 'added') expect(old).not.toEqual([]);
          if (change !== 'removed') expect(fresh).not.toEqual([]);
          if (change === 'changed') expect(columns).not.toEqual([]);
          if (table === 'orders') expect([...old, ...fresh].map(({ month }) => month)).toContain('jan');
          const names = columns.map(({ column }) => column);
          expect(names).not.toContain('email');
          if (!logic.skipsVoid) expect(names).not.toContain('status');
        }
        expect(figures).toEqual(end);

        const sizes = causes.map(({ effects }) => Math.max(...effects.map(({ change }) => Math.abs(change))));
        expect(sizes).toEqual(sizes.toSorted((a, b) => b - a));
        found += causes.length;
      }
      before = after;
    }
    await project.close();
  });
  const numRuns = Number(process.env.ANNALS_TEST_RUNS ?? 2);
  await fc.assert(property, { seed: 20260131 + kind.length, numRuns, endOnFailure: true });
  expect(found).toBeGreaterThan(numRuns);
});
