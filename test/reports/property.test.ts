import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CURRENT_SALES, salesProject, totals } from '../support/reports.js';

const MONTHS = ['jan', 'feb'];
const ITEMS = ['tea', 'jam', 'egg'];

interface Sale {
  id: number;
  month: string;
  item: string;
  amount: number;
}
interface Formula {
  factor: number;
  least: number;
  materialized: string;
}

const sale = fc.record({
  id: fc.integer({ min: 1, max: 6 }),
  month: fc.constantFrom(...MONTHS),
  item: fc.constantFrom(...ITEMS),
  amount: fc.integer({ min: -20, max: 99 }),
});
const formula = fc.record({
  factor: fc.integer({ min: 1, max: 4 }),
  least: fc.constantFrom(-100, 0, 25),
  materialized: fc.constantFrom('view', 'table'),
});
const day = fc.record({
  sales: fc.option(fc.uniqueArray(sale, { selector: ({ id }) => id, minLength: 3 }), { freq: 4 }),
  formula: fc.option(formula, { freq: 2 }),
});

/** What the models compute, worked out apart from them. */
function expected(sales: Sale[], { factor, least }: Formula, month: string) {
  const sums = new Map<string, number>();
  for (const { item, amount } of sales.filter((one) => one.month === month && one.amount >= least)) {
    sums.set(item, (sums.get(item) ?? 0) + amount * factor);
  }
  return sums;
}

test('every version replays to its digest, and the data part and the logic part add up to the change', async () => {
  let splits = 0;
  const property = fc.asyncProperty(fc.array(day, { minLength: 5, maxLength: 5 }), async (days) => {
    const project = await salesProject(
      totals("select month, item, sum(net) as amount from {{ ref('net') }} group by 1, 2"),
    );
    let state = { sales: [] as Sale[], formula: { factor: 1, least: -100, materialized: 'view' } };
    const recorded = new Map(MONTHS.map((month) => [month, [] as (typeof state)[]]));
    for (const change of days) {
      state = { sales: change.sales ?? state.sales, formula: change.formula ?? state.formula };
      const { factor, least, materialized } = state.formula;
      await project.sql(`
        delete from app.sales;
        insert into app.sales select * from jsonb_populate_recordset(null::app.sales, '${JSON.stringify(state.sales)}')`);
      project.write({
        'models/net.sql': `{{ config(materialized='${materialized}') }}
          select month, item, amount * ${factor} as net from ${CURRENT_SALES} and amount >= ${least}`,
      });
      await project.build();
      for (const [month, states] of recorded) {
        const rows = (of?: typeof state) => JSON.stringify(of ? [...expected(of.sales, of.formula, month)].sort() : []);
        if (rows(state) !== rows(states.at(-1))) states.push(state);
      }
    }

    expect(await project.versions()).toHaveLength([...recorded.values()].flat().length);
    for (const [month, states] of recorded) {
      for (const [index, to] of states.entries()) {
        const version = String(index + 1);
        const replayed = await project.annals('replay', 'sales', month, '--logic-of', version, '--data-of', version);
        expect(replayed.reproduces).toBe(index + 1);

        const from = states[index >> 1];
        if (!from || index === 0) continue;
        const { changes } = await project.annals(
          'explain',
          'sales',
          month,
          '--from',
          `${(index >> 1) + 1}`,
          '--to',
          version,
        );
        const before = expected(from.sales, from.formula, month);
        const between = expected(to.sales, from.formula, month);
        const moved = [...expected(to.sales, to.formula, month)].sort().flatMap(([item, after]) => {
          const [start, middle = 0] = [before.get(item), between.get(item)];
          if (start === undefined || start === after) return [];
          return {
            key: { item },
            from: `${start}`,
            to: `${after}`,
            data: `${middle - start}`,
            logic: `${after - middle}`,
          };
        });
        expect(changes).toMatchObject(moved);
        splits += moved.filter(({ data, logic }) => data !== '0' && logic !== '0').length;
      }
    }
    await project.close();
  });
  await fc.assert(property, { seed: 20220130, numRuns: Number(process.env.ANNALS_TEST_RUNS ?? 4), endOnFailure: true });
  expect(splits).toBeGreaterThan(0);
});
