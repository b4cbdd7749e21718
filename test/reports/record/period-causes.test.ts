import { describe, expect, it } from 'vitest';
import { CURRENT_SALES, salesProject, salesReport, totals } from '../../support/reports.js';

const SOURCE = "{{ source('app', 'sales') }}";
const model = (amount: string, from = CURRENT_SALES, materialized = 'table') =>
  totals(`select month, item, ${amount} as amount from ${from}`, materialized);

describe("a version's cause", () => {
  it.each(['pglite', 'data-api'] as const)('is true of its period (%s)', async (driver) => {
    const { build, sql, write, versions } = await salesProject({}, { driver });
    await sql("insert into app.sales values (4, 'mar', 'jam', 1), (5, 'apr', 'tea', 1), (6, 'may', 'jam', 1)");
    await build();
    write(model("case item when 'jam' then amount * 2.0 else amount end", `${CURRENT_SALES} and month <> 'may'`));
    await sql("update app.sales set amount = amount + 1 where month in ('feb', 'mar')");
    await build();
    await sql("delete from app.sales where month = 'apr'");
    await build();
    expect((await versions()).filter((line) => !line.endsWith(' 1'))).toEqual([
      'apr 2 data',
      'feb 2 data',
      'jan 2 logic',
      'mar 2 both',
      'may 2 logic',
    ]);
  });

  it('is found for a view of floats on a tracked source, with a secret in the earlier logic', async () => {
    const secret = "length('{{ env_var('PEPPER_SECRET') }}')";
    const sums = (factor: string) =>
      totals(
        `select month, 'all' as item, sum(amount * ${factor} / ${secret}::float8) as amount from ${SOURCE} group by 1`,
        'view',
      );
    const { build, sql, write, versions, cli } = await salesProject(
      { ...sums('1'), ...salesReport({ period: 'month', key: 'item', track: true }) },
      { env: { PEPPER_SECRET: "it''s-hidden" } },
    );
    await build();
    write(sums("case month when 'jan' then 2 else 1.00000000000001 end"));
    await sql("update app.sales set amount = 31 where month = 'feb'");
    const { output } = await cli('build', '--dry-run');
    expect(output).toContain('run earlier logic');
    expect(output).not.toContain('s-hidden');
    await build();
    expect(await versions()).toEqual(['feb 1', 'feb 2 data', 'jan 1', 'jan 2 logic']);
  });

  it('is both where the earlier logic fails on the new data, which costs no version', async () => {
    const { build, sql, write, versions } = await salesProject(model('60 / amount'));
    await build();
    write(model('60 / nullif(amount, 0)'));
    await sql('update app.sales set amount = 0 where id = 3');
    await build();
    expect(await versions()).toEqual(['feb 1', 'feb 2 both', 'jan 1']);
  });

  it('does not take an edit of a tracked model for data', async () => {
    const copy = (amount: string) => ({
      'models/copy.sql': `{{ config(materialized='incremental', unique_key='id') }}
        select id, month, item, ${amount} as amount from ${SOURCE}`,
    });
    const { build, sql, write, versions } = await salesProject({
      ...copy('amount'),
      ...model('amount', "{{ ref('copy') }}"),
      ...salesReport({ period: 'month', key: 'item', track: true }),
    });
    await build();
    write(model('amount + 0', "{{ ref('copy') }}"));
    await sql('update app.sales set amount = 31 where id = 3');
    await build();
    write(copy("amount + (month = 'jan')::int"));
    await build();
    expect(await versions()).toEqual(['feb 1', 'feb 2 data', 'jan 1', 'jan 2 both']);
  });
});
